import { convert, copy, makeUnique, uninitializedCopy, uninitializedCopyN } from 'gpu-ptr';
import { device, failure, valuesOf } from '../support/device.js';
import { spyOn } from '../support/wrappers.js';

test.each<any[]>([
  [Float32Array.of(-1.5, 300.7, NaN), Uint8Array, [255, 44, 0]],
  [Float32Array.of(-1.5, 300.7, NaN), Uint8ClampedArray, [0, 255, 0]],
  [Uint32Array.of(16777217), Float32Array, [16777216]],
  [BigInt64Array.of(-1n), BigUint64Array, [2n ** 64n - 1n]],
  [Float64Array.of(-1.9, 2 ** 63, NaN, -Infinity), BigInt64Array, [-1n, -(2n ** 63n), 0n, 0n]],
  [Int32Array.of(-1, 50256), BigUint64Array, [2n ** 64n - 1n, 50256n]],
  [BigInt64Array.of(-1n, 2n ** 32n + 7n), Uint32Array, [2 ** 32 - 1, 7]],
  [BigUint64Array.of(2n ** 53n + 1n, 2n ** 64n - 1n), Float64Array, [2 ** 53, 2 ** 64]],
])('%p converts to %p in every direction', async (values, Type, expected) => {
  using source = makeUnique(device, values);
  using onDevice: any = makeUnique(device, Type, values.length);
  using uploaded: any = makeUnique(device, Type, values.length);
  const [downloaded, onHost] = [new Type(values.length), new Type(values.length)];
  convert(source, onDevice);
  convert(values, uploaded);
  await convert(source, downloaded);
  await convert(values, onHost);
  const results = [
    await valuesOf(onDevice),
    await valuesOf(uploaded),
    [...downloaded],
    [...onHost],
  ];
  expect(results).toEqual(Array(4).fill(expected));
});

test('rows convert to a strided view in one dispatch, with no trip to the host', async () => {
  using rows = makeUnique(device, Float64Array.of(1, 2, 0, 3, 4, 0, 5, 6));
  using bytes = makeUnique(device, Int8Array, 11);
  {
    using spy = spyOn(device);
    convert(rows.pitched({ width: 2, height: 3, rowStride: 3 }), bytes.strided(2));
    expect(spy.log.filter((call) => /Buffer$|dispatch/.test(call))).toEqual(['dispatchWorkgroups']);
  }
  expect(await valuesOf(bytes)).toEqual([1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6]);
});

test('a widening conversion works in place', async () => {
  using words = makeUnique(device, Uint32Array.of(0x04030201, 0, 0, 0));
  convert(words.cast(Uint8Array).subarray(0, 4), words);
  expect(await valuesOf(words)).toEqual([1, 2, 3, 4]);
});

test('a plain array of numbers converts to bigints, but is not copied to them', async () => {
  using bigints: any = makeUnique(device, BigInt64Array, 1);
  expect(() => copy([1], bigints)).toThrow(failure('usage', 'bigint'));
  convert([1], bigints);
  expect(await valuesOf(bigints)).toEqual([1n]);
});

test('uninitializedCopy returns the pointer past the last element, so calls chain', async () => {
  using bytes = makeUnique(device, Uint8Array.of(1, 2));
  using floats = makeUnique(device, Float32Array, 6);
  const rest = uninitializedCopyN([3.5, 4.5, 99], 2, uninitializedCopy(bytes, floats));
  expect(rest.equals(floats.add(4))).toBe(true);
  expect(await valuesOf(floats)).toEqual([1, 2, 3.5, 4.5, 0, 0]);
  expect(() => uninitializedCopyN(bytes, 3, floats)).toThrow(failure('range', 'count'));
});

test('uninitializedCopy goes on from the middle of a row', async () => {
  using bytes = makeUnique(device, Uint8Array, 7);
  const rows = bytes.pitched({ width: 3, height: 2, rowStride: 4 });
  expect(uninitializedCopy([3, 4, 5], uninitializedCopy([1, 2], rows)).length).toBe(1);
  expect(await valuesOf(bytes)).toEqual([1, 2, 3, 0, 4, 5, 0]);
});

test('uninitializedCopy to the host resolves to the rest of the array', async () => {
  using bytes = makeUnique(device, Uint8Array.of(1, 2));
  const target = new Float64Array(3);
  expect((await uninitializedCopyN(bytes, 1, target)).byteOffset).toBe(8);
  expect([...target]).toEqual([1, 0, 0]);
});
