import { Batch, convert, copy, fill, makeUnique, precompile, swap } from 'gpu-ptr';
import { failure, strictDevice, valuesOf } from '../support/device.js';
import { KiB, MiB, NO_IMMEDIATES, shrink, spyOn, wrap } from '../support/wrappers.js';

test.each([
  ['default limits', {}],
  ['small bindings and no immediates', { maxStorageBufferBindingSize: MiB, ...NO_IMMEDIATES }],
])('after precompile no call waits for a pipeline, with %s', async (_, limits) => {
  using own = shrink(await strictDevice(), limits);
  using spy = spyOn(own);
  await precompile(own, { conversions: [[Uint8Array, Float32Array]] });

  using a = makeUnique(own, Uint8Array, 2 * MiB);
  using b = makeUnique(own, Uint8Array, 2 * MiB);
  for (const Type of [Uint8Array, Uint16Array, Float32Array, Float64Array]) {
    for (const bytes of [64, 256 * KiB]) {
      const part = (owner, at) => owner.subarray(at, at + bytes).cast(Type);
      const to = part(a, 0);
      const rows = (pointer, width) => pointer.pitched({ width, height: 2, rowStride: width + 1 });
      fill(to, 1);
      fill(to.strided(3), 2);
      fill(to.subarray(0, to.length - (to.length % 3)), Uint8Array.of(1, 2, 3));
      copy(new Type(to.length), to);
      for (const from of [part(b, 0), part(a, 8), part(a, 512 * KiB), part(a, MiB)]) {
        copy(from, to);
        copy(from.add(1), to);
        copy(from.strided(3), to.strided(2));
        copy(rows(from, to.length / 4), to);
        swap(from.at(1), to.at(0));
      }
      await to.strided(2).read();
    }
  }
  {
    using batch = new Batch(own);
    for (let count = 1; count <= 12; count++) {
      const all = Array.from({ length: count }, () =>
        makeUnique(own, Uint8Array.of(1), { policy: batch }),
      );
      batch.submit();
      all.forEach((each, at) => copy(each, a.add(4 * at), batch));
      batch.submit();
      all.forEach((each) => each.dispose());
    }
  }
  fill(a, 3);
  for (const length of [2, 64 * KiB]) {
    for (const to of [b, a.add(512 * KiB), a.add(MiB)]) {
      convert(a.subarray(0, length), to.cast(Float32Array));
    }
  }
  expect(await valuesOf(b.cast(Float32Array).subarray(0, 2))).toEqual([3, 3]);
  expect(spy.count('createComputePipeline')).toBe(0);

  // A second call has nothing to compile, but a conversion that was not listed still works.
  const compile = jest.fn();
  {
    using watch = wrap(own, 'createComputePipelineAsync', compile);
    await precompile(own);
  }
  expect(compile).not.toHaveBeenCalled();
  convert(a.subarray(0, 2), b.cast(Int16Array));
  expect(await valuesOf(b.cast(Int16Array).subarray(0, 2))).toEqual([3, 3]);
});

test('precompile rejects if the driver cannot compile, and copies still work', async () => {
  using own = await strictDevice();
  using fault = wrap(own, 'createComputePipelineAsync', () => Promise.reject(new Error('No room')));
  await expect(precompile(own)).rejects.toEqual(failure('gpu-error', 'No room'));
  using a = makeUnique(own, Uint32Array.of(1));
  expect(await valuesOf(a)).toEqual([1]);
});

test('precompile compiles a conversion between numbers and bigints', async () => {
  using own = await strictDevice();
  await precompile(own, { conversions: [[Uint8Array, BigInt64Array]] });
  using spy = spyOn(own);
  using bytes = makeUnique(own, Uint8Array.of(1, 2));
  using longs = makeUnique(own, BigInt64Array, 2);
  convert(bytes, longs);
  expect([await valuesOf(longs), spy.count('createComputePipeline')]).toEqual([[1n, 2n], 0]);
});
