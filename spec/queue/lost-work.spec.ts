// No read resolves with bytes that depend on lost work, and all other memory goes on working.

import { attach, Batch, copy, DevicePtr, DeviceVector, dispatch, fill, makeUnique } from 'gpu-ptr';
import { LimitResource, recordInto, synchronize } from 'gpu-ptr';
import { device, expectLateErrors, failure, valuesOf, words } from '../support/device.js';
import { adder } from '../support/drawing.js';
import { submit } from '../support/shaders.js';
import { injectOutOfMemory, MiB } from '../support/wrappers.js';

const LOST = failure('gpu-error', 'was lost');

/** Runs operations in a batch that a destroyed buffer makes WebGPU refuse. */
function lose(record: (batch: Batch) => void) {
  const doomed = device.createBuffer({ size: 4, usage: 0x80 | 0x4 | 0x8 });
  using batch = new Batch(device);
  fill(DevicePtr.borrow(device, doomed, Uint32Array), 1, batch);
  record(batch);
  doomed.destroy();
}

expectLateErrors();

test('a lost range fails every read until it is written again, and no other range does', async () => {
  using data = words(1, 2, 3, 4);
  lose((batch) => copy([8, 9], data.subarray(1, 3), batch));
  await expect(data.read()).rejects.toEqual(LOST);
  await expect(data.read()).rejects.toEqual(LOST);
  expect([await data.at(0).get(), await data.at(3).get()]).toEqual([1, 4]);
  fill(data.subarray(1, 2), 5);
  await expect(data.read()).rejects.toEqual(LOST);
  device.queue.writeBuffer(data.buffer, 8, Uint32Array.of(6));
  expect(await valuesOf(data)).toEqual([1, 5, 6, 4]);
});

test.each(['before', 'after'])('a copy made %s the loss is known inherits it', async (when) => {
  using data = words(1, 2);
  using byLibrary = words(0, 0);
  using byUser = words(0, 0);
  using attachment = attach(device);
  lose((batch) => fill(data.subarray(1), 7, batch));
  if (when === 'after') await synchronize(device).catch(() => {});
  copy(data, byLibrary);
  submit(device, (encoder) => encoder.copyBufferToBuffer(data.buffer, 0, byUser.buffer, 0, 8));
  fill(data, 3);
  for (const each of [byLibrary, byUser]) {
    await expect(each.read()).rejects.toEqual(LOST);
    expect(await each.at(0).get()).toBe(1);
  }
  expect(await valuesOf(data)).toEqual([3, 3]);
});

test.each(['dispatch', 'pass', 'recordInto'])('what a later %s makes of it fails', async (kind) => {
  using attachment = attach(device);
  using term = words(0);
  using sum = words(1);
  const add = adder(device);
  lose((batch) => fill(term, 7, batch));
  if (kind === 'dispatch') dispatch(device, add.pipeline, [term, sum], 1);
  else {
    submit(device, (encoder) => {
      if (kind === 'pass') return add.run(encoder, add.group(term, sum));
      using policy = recordInto(device, encoder);
      dispatch(device, add.pipeline, [term, sum], 1, policy);
    });
  }
  await expect(sum.read()).rejects.toEqual(LOST);
});

test("a lost dispatch is named, and does not fail a model's weights for ever", async () => {
  using weights = words(5);
  using first = words(0);
  const { pipeline } = adder(device, { label: 'attention' });
  lose((batch) => dispatch(device, pipeline, [weights, first], 1, batch));
  await expect(first.read()).rejects.toEqual(failure('gpu-error', '"attention"'));
  using second = words(1);
  dispatch(device, pipeline, [weights, second], 1);
  expect([await valuesOf(second), await valuesOf(weights)]).toEqual([[6], [5]]);
});

test('a large optional buffer that fails takes no other work with it', async () => {
  using attachment = attach(device);
  using before = words(0);
  using after = words(0);
  using fault = injectOutOfMemory(device, ({ label }) => label === 'optional');
  copy([1], before);
  using optional = makeUnique(device, Uint8Array, 8 * MiB, { label: 'optional' });
  fill(optional, 1);
  copy([2], after);
  await expect(optional.ready()).rejects.toEqual(failure('out-of-memory'));
  expect([await valuesOf(before), await valuesOf(after)]).toEqual([[1], [2]]);
});

describe.each([
  ['its new block fails', 'out-of-memory'],
  ['its copy is lost', 'gpu-error'],
])('a vector whose move fails because %s', (_, code) => {
  function growBadly(vector) {
    if (code === 'gpu-error') return lose((batch) => vector.append([3], batch));
    using fault = injectOutOfMemory(device, ({ label }) => label === 'rows');
    vector.append([3]);
  }

  test('has its old elements again, and throws once', async () => {
    using budget = new LimitResource(device, { maxBytes: MiB });
    using vector = new DeviceVector(budget, Uint32Array, { capacity: 2, label: 'rows' });
    vector.append([1, 2]);
    growBadly(vector);
    vector.append([4, 5, 6, 7, 8, 9]);
    await synchronize(device).catch(() => {});
    expect([vector.length, vector.capacity]).toEqual([2, 2]);
    expect(() => vector.append([3])).toThrow(failure(code, 'is as it was before'));
    expect(await valuesOf(vector)).toEqual([1, 2]);
    expect(budget.stats.liveBytes).toBe(8);
    vector.append([3]);
    expect(await valuesOf(vector)).toEqual([1, 2, 3]);
  });

  test('rejects its reads if a budget had taken the old block back', async () => {
    using budget = new LimitResource(device, { maxBytes: 32 });
    using vector = new DeviceVector(budget, Uint32Array, { capacity: 2, label: 'rows' });
    vector.append([1, 2]);
    growBadly(vector);
    using rest = makeUnique(budget, Uint8Array, 32 - 4 * vector.capacity);
    await expect(vector.read()).rejects.toEqual(failure(code));
  });
});

test('a dispatch that is known only to read lost weights does not make them good', async () => {
  using attachment = attach(device);
  const { pipeline } = adder(device);
  using weights = words(0);
  using sum = words(0);
  lose((batch) => copy([5], weights, batch));
  await expect(weights.read()).rejects.toEqual(LOST);
  dispatch(device, pipeline, [weights, sum], 1);
  await expect(sum.read()).rejects.toEqual(LOST);
  await expect(weights.read()).rejects.toEqual(LOST);
  copy([5], weights);
  dispatch(device, pipeline, [weights, sum], 1);
  expect(await valuesOf(weights)).toEqual([5]);
});
