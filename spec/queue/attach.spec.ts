import { attach, Batch, BufferUsage, copy, DevicePtr, dispatch, fill, makeUnique } from 'gpu-ptr';
import { recordInto, UniqueDevicePtr } from 'gpu-ptr';
import { device, failure, strictDevice, valuesOf, words } from '../support/device.js';
import { macrotask } from '../support/gc.js';
import { loadingTexel, oneTexel } from '../support/kernels.js';
import { doubler, submit } from '../support/shaders.js';
import { KiB, spyOn, wrap } from '../support/wrappers.js';

const USAGE = BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.COPY_DST;

const write = (pointer, ...values) =>
  device.queue.writeBuffer(pointer.buffer, pointer.byteOffset, Uint32Array.from(values));

describe('an attachment', () => {
  const ownProperties = (...objects) => objects.map(Object.getOwnPropertyDescriptors);

  test('touches no prototype and no other device', async () => {
    using other = await strictDevice();
    const objects = [device, device.queue, device.createCommandEncoder()];
    const untouched = [...objects.map(Object.getPrototypeOf), other, other.queue];
    const before = ownProperties(...untouched);
    using attachment = attach(device);
    submit(device, () => {});
    expect(ownProperties(...untouched)).toEqual(before);
  });

  test('puts back the methods of the device, its queue and its open encoders', () => {
    const before = ownProperties(device, device.queue, device.createCommandEncoder());
    const attachment = attach(device);
    const encoder = device.createCommandEncoder();
    recordInto(device, encoder).dispose();
    expect(ownProperties(device, device.queue, encoder)).not.toEqual(before);
    attachment.dispose();
    expect(ownProperties(device, device.queue, encoder)).toEqual(before);
  });

  test.each([0, 1])('lasts until the last of two ends, when number %i ends first', (first) => {
    using a = words(1);
    using spy = spyOn(device);
    const { submit: original } = device.queue;
    const attachments = [attach(device), attach(device)];
    fill(a, 2);
    attachments[first].dispose();
    attachments[first].dispose();
    fill(a, 3);
    expect(spy.count('submit')).toBe(0);
    attachments[1 - first].dispose();
    expect([spy.count('submit'), device.queue.submit]).toEqual([1, original]);
    fill(a, 4);
    expect(spy.count('submit')).toBe(2);
  });

  test('leaves a wrapper that was added later in place, and can start again over it', async () => {
    using own = await strictDevice();
    using a = makeUnique(own, Uint32Array.of(1));
    const attachment = attach(own);
    const spy = spyOn(own);
    const { submit: later } = own.queue;
    attachment.dispose();
    expect(own.queue.submit).toBe(later);

    // The wrappers that had to stay hold nothing.
    own.createCommandEncoder();
    makeUnique(own, Uint32Array, 1, { label: 'temporary' }).dispose();
    expect(spy.liveBytes('temporary')).toBe(0);

    using again = attach(own);
    fill(a, 3);
    submit(own, doubler(own, a));
    expect(await valuesOf(a)).toEqual([6]);
  });

  test('passes on labels, results, and command buffers that can be iterated only once', async () => {
    using attachment = attach(device);
    using a = words(1);
    const encoder = device.createCommandEncoder({ label: 'frame' });
    doubler(device, a)(encoder);
    const commands = encoder.finish({ label: 'commands' });
    expect([encoder.label, commands.label]).toEqual(['frame', 'commands']);
    device.queue.submit([commands].values());
    await expect(device.queue.onSubmittedWorkDone()).resolves.toBeUndefined();
    expect(await valuesOf(a)).toEqual([2]);
  });
});

describe('calls without a policy', () => {
  test('share one submit, which goes out by the end of the task', async () => {
    using a = words(1, 2);
    using b = words(0, 0);
    using spy = spyOn(device);
    using attachment = attach(device);
    copy([3], a);
    copy(a, b);
    fill(a, 9);
    expect(spy.count('submit')).toBe(0);
    await macrotask();
    expect(spy.count('submit')).toBe(1);
    expect([await valuesOf(a), await valuesOf(b)].flat()).toEqual([9, 9, 3, 2]);
  });

  test("go before the user's submit, even of an encoder that was finished earlier", async () => {
    using attachment = attach(device);
    using a = words(1);
    const encoder = device.createCommandEncoder();
    doubler(device, a)(encoder);
    const commands = encoder.finish();
    fill(a, 5);
    device.queue.submit([commands]);
    expect(await valuesOf(a)).toEqual([10]);
  });

  test('go before a queue write to what they read or write, but not to anything else', async () => {
    using a = words(1);
    using b = words(0);
    using unrelated = words(0);
    using spy = spyOn(device);
    using attachment = attach(device);
    copy(a, b);
    write(unrelated, 7);
    expect(spy.count('submit')).toBe(0);
    write(a, 2);
    fill(unrelated, 8);
    write(unrelated, 9);
    expect(await Promise.all([a, b, unrelated].map(valuesOf))).toEqual([[2], [1], [9]]);
  });

  test('go before onSubmittedWorkDone', async () => {
    using a = words(1);
    using spy = spyOn(device);
    using submitsSeen = wrap(device.queue, 'onSubmittedWorkDone', (original) => {
      spy.log.push('wait');
      return original();
    });
    using attachment = attach(device);
    fill(a, 2);
    await device.queue.onSubmittedWorkDone();
    expect(spy.log.slice(-2)).toEqual(['submit', 'wait']);
  });

  test('are submitted at once with a borrowed buffer, so it can be destroyed next', async () => {
    using attachment = attach(device);
    using a = words(0);
    const buffer = device.createBuffer({ size: 4, usage: USAGE });
    const borrowed = DevicePtr.borrow(device, buffer, Uint32Array);
    fill(borrowed, 4);
    copy(borrowed, a);
    const read = valuesOf(borrowed);
    buffer.destroy();
    expect([await read, await valuesOf(a)]).toEqual([[4], [4]]);
  });

  test('are submitted at once with a mappable buffer, so it can be mapped next', async () => {
    using attachment = attach(device);
    using a = words(6);
    const usage = BufferUsage.MAP_READ | BufferUsage.COPY_DST;
    const buffer = device.createBuffer({ size: 4, usage });
    using staging = UniqueDevicePtr.adopt(device, buffer, Uint32Array);
    copy(a, staging);
    await buffer.mapAsync(BufferUsage.MAP_READ);
    expect([...new Uint32Array(buffer.getMappedRange())]).toEqual([6]);
  });

  test('are submitted at once with a bare texture, so it can be destroyed next', async () => {
    using attachment = attach(device);
    using a = words(0);
    {
      using image = oneTexel(device, 7);
      dispatch(device, loadingTexel(device), [a, image.texture.createView()], 1);
    }
    expect(await valuesOf(a)).toEqual([7]);
  });

  test("survive a bad command buffer of the user's", async () => {
    using attachment = attach(device);
    using a = words(1);
    fill(a, 2);
    device.pushErrorScope('validation');
    submit(device, (encoder) => encoder.clearBuffer(a.buffer, 1));
    expect(await device.popErrorScope()).not.toBeNull();
    expect(await valuesOf(a)).toEqual([2]);
  });
});

describe("a batch is not overtaken by the user's", () => {
  test('writeBuffer or submit', async () => {
    using attachment = attach(device);
    using a = words(0, 0);
    using batch = new Batch(device);
    fill(a, 1, batch);
    write(a, 2);
    copy([3], a.add(1), batch);
    submit(device, doubler(device, a));
    expect(await valuesOf(a)).toEqual([4, 6]);
  });

  test('writeBuffer to what only an encode callback uses', async () => {
    using a = words(1);
    using attachment = attach(device);
    using batch = new Batch(device);
    batch.encode(doubler(device, a));
    write(a, 5);
    expect(await valuesOf(a)).toEqual([5]);
  });

  test('writeTexture', async () => {
    using attachment = attach(device);
    using a = words(0);
    using image = oneTexel(device, 1);
    using batch = new Batch(device);
    dispatch(device, loadingTexel(device), [a, image.texture.createView()], 1, batch);
    image.write(2);
    expect(await valuesOf(a)).toEqual([1]);
  });

  test('queue calls inside an encode callback, whose own passes come after them', async () => {
    using attachment = attach(device);
    using a = words(0, 0);
    const temporary = words(3);
    const earlier = valuesOf(a);
    using batch = new Batch(device);
    fill(a, 1, batch);
    batch.encode((encoder) => {
      encoder.copyBufferToBuffer(temporary.buffer, 0, a.buffer, 4, 4);
      temporary.dispose();
      write(a, 5);
      submit(device, doubler(device, a));
      expect(() => fill(a, 0)).toThrow(failure('usage', 'encode()'));
      expect(() => a.read()).toThrow(failure('usage', 'encode()'));
    });
    expect([await earlier, await valuesOf(a)].flat()).toEqual([0, 0, 10, 3]);
  });
});

test("the library's own writeBuffer is not taken for the user's", async () => {
  // An upload of exactly one page is written while it is still being recorded.
  const page = new Uint32Array(16 * KiB).fill(7);
  using a = makeUnique(device, Uint32Array, page.length);
  using b = words(0);
  using attachment = attach(device);
  using batch = new Batch(device);
  batch.encode(() => {});
  copy(page, a, batch);
  copy([9], b, batch);
  expect([await a.at(0).get(), await b.at(0).get()]).toEqual([7, 9]);
});

describe('recordInto', () => {
  test('merges its operations', async () => {
    using a = makeUnique(device, Uint32Array, 100);
    using spy = spyOn(device);
    using attachment = attach(device);
    const encoder = device.createCommandEncoder();
    using policy = recordInto(device, encoder);
    for (let at = 0; at < 100; at++) copy([at], a.add(at), policy);
    device.queue.submit([encoder.finish()]);
    policy.dispose();
    expect(['beginComputePass', 'dispatchWorkgroups', 'submit'].map(spy.count)).toEqual([1, 1, 1]);
    expect(await valuesOf(a)).toEqual([...Array(100).keys()]);
  });

  test("keeps its place among the user's commands, and among another scope's", async () => {
    using attachment = attach(device);
    using a = words(0, 0, 0);
    using b = words(0, 0, 0);
    submit(device, (encoder) => {
      using first = recordInto(device, encoder);
      using second = recordInto(device, encoder);
      fill(a, 1, first);
      doubler(device, a)(encoder);
      fill(a.add(1), 3, first);
      fill(a.add(1), 4, second);
      fill(a.add(2), 5, first);
      encoder.copyBufferToBuffer(a.buffer, 0, b.buffer, 0, 12);
      fill(a, 6, second);
    });
    expect([await valuesOf(a), await valuesOf(b)].flat()).toEqual([6, 6, 6, 2, 4, 5]);
  });

  test('keeps its host bytes when the scope ends long before the submit', async () => {
    using attachment = attach(device);
    using a = words(0, 0);
    const encoder = device.createCommandEncoder();
    {
      using policy = recordInto(device, encoder);
      copy([1], a, policy);
    }
    copy([2], a.add(1));
    expect(await valuesOf(a)).toEqual([0, 2]);
    device.queue.submit([encoder.finish()]);
    expect(await valuesOf(a)).toEqual([1, 2]);
  });

  test('loses nothing when the attachment ends first', async () => {
    using a = words(0, 0);
    const attachment = attach(device);
    const encoder = device.createCommandEncoder();
    {
      using policy = recordInto(device, encoder);
      copy([1, 1], a, policy);
      attachment.dispose();
      copy([2], a.add(1), policy);
      device.queue.submit([encoder.finish()]);
    }
    expect(await valuesOf(a)).toEqual([1, 2]);
  });
});
