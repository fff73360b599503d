// A pass in `Batch.encode` is part of the library's submit, and fails what it uses if that is lost.
import { ArenaResource, attach, Batch, copy, DevicePtr, fill, makeUnique } from 'gpu-ptr';
import { synchronize } from 'gpu-ptr';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { destroyed, loseUsersPass } from '../support/failure-cases.js';
import { doubling } from '../support/kernels.js';

const lost = failure('gpu-error', 'was lost');
const failures = () => lateErrors.splice(0).length;

test.each<[string, (target) => Promise<unknown>]>([
  ['read()', (target) => target.read()],
  ['get()', (target) => target.at(0).get()],
  ['a copy to the host', (target) => copy(target, new Uint32Array(1))],
  ['a borrowed view', (target) => DevicePtr.borrow(device, target.buffer, Uint32Array).read()],
])('a lost pass rejects %s until its target is written again', async (_, read) => {
  using target = words(0);
  loseUsersPass(device, target);
  await expect(read(target)).rejects.toEqual(lost);
  await expect(read(target)).rejects.toEqual(lost);
  fill(target, 4);
  expect([await valuesOf(target), failures()]).toEqual([[4], 1]);
});

test('a lost pass rejects a mapping of staging', async () => {
  using staging = makeUnique(device, Uint32Array, 1, { staging: 'download' });
  loseUsersPass(device, staging);
  await expect(staging.mapAsync()).rejects.toEqual(lost);
  expect(failures()).toBe(1);
});

test("a lost pass leaves a slab's other blocks alone", async () => {
  using arena = new ArenaResource(device, { slabBytes: 1024 });
  using target = makeUnique(arena, Uint32Array, 1);
  using neighbour = makeUnique(arena, Uint32Array.of(3));
  loseUsersPass(device, target);
  expect([await valuesOf(neighbour), failures()]).toEqual([[3], 1]);
  await expect(target.read()).rejects.toEqual(lost);
});

test('a pass that is itself invalid rejects a gathered read', async () => {
  using attachment = attach(device);
  using target = words(1);
  await synchronize(device);
  {
    using batch = new Batch(device);
    batch.encode((encoder) => encoder.copyBufferToBuffer(destroyed(device).buffer, target.buffer));
  }
  await expect(target.read()).rejects.toEqual(lost);
  expect(failures()).toBe(1);
});

test('a read from before the pass resolves', async () => {
  using target = words(1);
  const before = valuesOf(target);
  loseUsersPass(device, target);
  expect(await before).toEqual([1]);
  await expect(target.read()).rejects.toEqual(lost);
  expect(failures()).toBe(1);
});

test('a lost pass with a group from before the batch fails all that could be in it', async () => {
  using target = words(1);
  using unseen = words(2);
  const pipeline = doubling(device);
  const entries = [{ binding: 0, resource: { buffer: target.buffer } }];
  const group = device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
  {
    using other = words(0);
    using batch = new Batch(device);
    batch.encode((encoder) => {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(1);
      pass.end();
    });
    copy(destroyed(device), other, batch);
  }
  expect(await valuesOf(unseen)).toEqual([2]);
  await expect(target.read()).rejects.toEqual(failure('gpu-error', 'may have been lost'));
  expect(failures()).toBe(1);
});
