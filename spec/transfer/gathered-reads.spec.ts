import { attach, BufferUsage, copy, dispatch, fill, makeUnique, UniqueDevicePtr } from 'gpu-ptr';
import { assertSameBytes } from '../support/bytes.js';
import { device, failure, lateErrors, strictDevice, valuesOf, words } from '../support/device.js';
import { macrotask } from '../support/gc.js';
import { adding } from '../support/kernels.js';
import { doubler, submit } from '../support/shaders.js';
import { KiB, shrink, spyOn, wrap } from '../support/wrappers.js';

/** Voids the submit that it is gathered into, since the pipeline needs a second binding. */
const badDispatch = (pointer) => dispatch(device, adding(device), [pointer], 1);

describe('reads that start together on an attached device', () => {
  test('share a submit and a mapping, and each sees its source as it was at the call', async () => {
    using a = words(0, 0);
    const mapAsync = jest.spyOn(Object.getPrototypeOf(a.buffer), 'mapAsync');
    using restore = { [Symbol.dispose]: () => mapAsync.mockRestore() };
    using spy = spyOn(device);
    using attachment = attach(device);
    const reads = Array.from({ length: 200 }, (_, at) => {
      fill(a, at);
      return valuesOf(a);
    });
    expect(await Promise.all(reads)).toEqual(reads.map((_, at) => [at, at]));
    expect([spy.count('submit'), mapAsync.mock.calls.length]).toEqual([1, 1]);
  });

  test("are not overtaken by the user's queue calls, or by the end of their source", async () => {
    using attachment = attach(device);
    const a = words(1);
    const reads = [valuesOf(a)];
    device.queue.writeBuffer(a.buffer, 0, Uint32Array.of(2));
    reads.push(valuesOf(a));
    submit(device, doubler(device, a));
    reads.push(valuesOf(a));
    a.dispose();
    attachment.dispose();
    expect(await Promise.all(reads)).toEqual([[1], [2], [4]]);
  });

  test.each([
    ['default limits', {}],
    ['more bytes than one buffer holds', { maxBufferSize: 256 * KiB }],
  ])('can have any size, offset and stride, with %s', async (_, limits) => {
    using own = shrink(await strictDevice(), limits);
    using attachment = attach(own);
    const data = Uint8Array.from({ length: 200_000 }, (_, at) => at % 251);
    using a = makeUnique(own, data);
    const ends = [2, 1, 65_530, 8, 200_000, 4, 70_001, 199_999, 19];
    const reads = ends.map((end) => a.subarray(1, end).read());
    const strided = a.strided(3).read();
    for (const [at, end] of ends.entries()) assertSameBytes(await reads[at], data.subarray(1, end));
    const everyThird = data.filter((_, at) => at % 3 === 0);
    assertSameBytes(await strided, everyThird);
  });

  test('all reject when their submit fails, and later reads work', async () => {
    using a = words(1);
    using b = words(2);
    using attachment = attach(device);
    const target = Uint32Array.of(7);
    const before = copy(b, target);
    badDispatch(a);
    const results = await Promise.allSettled([before, a.read(), b.read()]);
    expect(results).toEqual(Array(3).fill({ status: 'rejected', reason: failure('gpu-error') }));
    expect([[...target], lateErrors.splice(0)]).toEqual([[7], [failure('gpu-error')]]);
    expect(await valuesOf(b)).toEqual([2]);
  });

  test('do not hide a write that came after them in the failed submit', async () => {
    using a = words(1);
    using attachment = attach(device);
    const read = a.read();
    badDispatch(a);
    await expect(read).rejects.toEqual(failure('gpu-error'));
    await expect(a.read()).rejects.toEqual(failure('gpu-error', 'was lost'));
    expect(lateErrors.splice(0)).toHaveLength(1);
  });

  test('fail alone when an earlier write to their source was lost', async () => {
    using a = words(1);
    using b = words(2);
    using attachment = attach(device);
    badDispatch(a);
    device.queue.submit([]);
    expect(await Promise.allSettled([a, b].map(valuesOf))).toEqual([
      { status: 'rejected', reason: failure('gpu-error', 'was lost') },
      { status: 'fulfilled', value: [2] },
    ]);
    expect(lateErrors.splice(0)).toHaveLength(1);
  });

  test('fail alone when their host array loses its memory', async () => {
    using attachment = attach(device);
    using a = words(1);
    const target = new Uint32Array(1);
    const reads = [copy(a, target), valuesOf(a)];
    structuredClone(target.buffer, { transfer: [target.buffer] });
    expect(await Promise.allSettled(reads)).toEqual([
      { status: 'rejected', reason: failure('usage', 'detached') },
      { status: 'fulfilled', value: [1] },
    ]);
  });

  test('all reject when the queue throws', async () => {
    using a = words(1);
    using fault = wrap(device.queue, 'submit', () => {
      throw new Error('Injected');
    });
    using attachment = attach(device);
    const rejected = { status: 'rejected', reason: failure('gpu-error', 'Injected') };
    expect(await Promise.allSettled([a.read(), a.read()])).toEqual([rejected, rejected]);
    expect(lateErrors.splice(0)).toHaveLength(1);
  });

  test('all reject when the device is destroyed before their submit', async () => {
    const own = await strictDevice();
    using attachment = attach(own);
    using a = makeUnique(own, Uint32Array.of(1));
    const reads = [a.read(), a.read()];
    own.dispose();
    const rejected = { status: 'rejected', reason: failure('device-lost') };
    expect(await Promise.allSettled(reads)).toEqual([rejected, rejected]);
    await macrotask();
    lateErrors.splice(0);
  });

  test('can come from a buffer that kernels cannot bind', async () => {
    const usage = BufferUsage.COPY_SRC | BufferUsage.COPY_DST;
    const buffer = device.createBuffer({ size: 12, usage });
    using unbindable = UniqueDevicePtr.adopt(device, buffer, Uint32Array);
    using attachment = attach(device);
    copy([1, 2, 3], unbindable);
    expect(await valuesOf(unbindable.strided(2))).toEqual([1, 3]);
  });
});
