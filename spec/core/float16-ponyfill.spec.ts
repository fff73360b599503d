// Node 20 has no Float16Array, so programs bring their own. It is a proxy, and no real typed array.
import { Float16Array } from '@petamoriken/float16';
import { convert, copy, fill, makeUnique, uninitializedCopyN } from 'gpu-ptr';
import { device, failure, valuesOf } from '../support/device.js';
import { MiB } from '../support/wrappers.js';

const Half: any = Float16Array;

test('read() and get() give its values', async () => {
  using halves: any = makeUnique(device, Half, 3);
  fill(halves, 1.5);
  halves.at(1).set(0.1);
  const array = await halves.read();
  expect([...array, await halves.at(2).get()]).toEqual([1.5, 0.0999755859375, 1.5, 1.5]);
  expect([array[Symbol.toStringTag], array instanceof halves.type]).toEqual(['Float16Array', true]);
});

test('its arrays are sources, patterns and destinations, bit for bit', async () => {
  const bits = Uint16Array.of(0x7e01, 0x8000, 0x3c00, 0x0001);
  const values = new Half(bits.buffer);
  using halves: any = makeUnique(device, values);
  expect(await valuesOf(halves.cast(Uint16Array))).toEqual([...bits]);
  fill(halves, values.subarray(2));
  copy(values.subarray(0, 1), halves.add(1));
  const target = new Half(4);
  await copy(halves, target);
  expect([...new Uint16Array(target.buffer)]).toEqual([0x3c00, 0x7e01, 0x3c00, 0x0001]);
  expect(() => copy(new Uint16Array(1), halves)).toThrow(failure('usage', 'Float16Array'));
});

test('a long array is uploaded in parts', async () => {
  const bits = new Uint16Array(3 * MiB).fill(0x3c00).fill(0x4000, -1);
  using halves: any = makeUnique(device, Half, bits.length);
  copy(new Half(bits.buffer), halves);
  expect(await valuesOf(halves.add(bits.length - 2))).toEqual([1, 2]);
});

test('it converts in every direction', async () => {
  using halves: any = makeUnique(device, Half, 3);
  using floats = makeUnique(device, Float32Array, 3);
  uninitializedCopyN(Half.of(3, 9), 1, uninitializedCopyN([0.1, 65520], 2, halves) as any);
  convert(halves, floats);
  const [plain, onHost, longs] = [[0, 0, 0], new Half(3), new BigInt64Array(3)];
  await Promise.all([copy(halves, plain), convert(floats, onHost), convert(halves, longs)]);
  const expected = [0.0999755859375, Infinity, 3];
  expect([await valuesOf(floats), plain, [...onHost]]).toEqual([expected, expected, expected]);
  expect([...longs]).toEqual([0n, 0n, 3n]);
});

test('staging maps as one', async () => {
  using staging: any = makeUnique(device, Half.of(1, 2), { staging: 'download' });
  using mapping = await staging.mapAsync();
  expect([...mapping.array]).toEqual([1, 2]);
});
