import { fill, makeUnique } from 'gpu-ptr';
import { assertSameBytes } from '../support/bytes.js';
import { device, failure, valuesOf } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { MiB } from '../support/wrappers.js';

test('a fill past the default binding limit sets every element', async () => {
  const length = 33_554_433;
  expect(4 * length).toBeGreaterThan(device.limits.maxStorageBufferBindingSize);
  using words = makeUnique(device, Uint32Array, length);
  fill(words, 5);
  const expected = new Uint32Array(length).fill(5);
  expect(Buffer.from((await words.read()).buffer).equals(Buffer.from(expected.buffer))).toBe(true);
});

test('a strided fill of bytes leaves their neighbours alone', async () => {
  using bytes = makeUnique(device, Uint8Array, 7);
  fill(bytes.strided(3), 9);
  expect(await valuesOf(bytes)).toEqual([9, 0, 0, 9, 0, 0, 9]);
  // Neighbours that are zero would not show a fill that cleared them.
  fill(bytes.add(1).strided(3), 5);
  expect(await valuesOf(bytes)).toEqual([9, 5, 0, 9, 5, 0, 9]);
});

test.each([
  [1000, 12],
  [2, 4 * MiB + 1],
])('%i records of %i bytes leave the bytes on both sides alone', async (count, size) => {
  const record = new Dice(1).bytes(size);
  const expected = new Uint8Array(count * size + 10).fill(0xee);
  using bytes = makeUnique(device, expected);
  fill(bytes.subarray(5, 5 + count * size), record);
  for (let at = 0; at < count; at++) expected.set(record, 5 + at * size);
  assertSameBytes(await bytes.read(), expected);
});

test('a pattern keeps a signalling NaN', async () => {
  using floats = makeUnique(device, Float32Array, 2);
  fill(floats, Uint32Array.of(0x7f800001));
  expect(await valuesOf(floats.cast(Uint32Array))).toEqual([0x7f800001, 0x7f800001]);
});

test('a pattern that does not divide the range, and a value of the other kind, are refused', () => {
  using words = makeUnique(device, Uint32Array, 4);
  using longs = makeUnique(device, BigInt64Array, 4);
  expect(() => fill(words, new Uint8Array(3))).toThrow(failure('range', /3 bytes.*16 bytes/));
  expect(() => fill(words, new Uint8Array(0))).toThrow(failure('range'));
  expect(() => fill(longs, 1 as any)).toThrow(failure('usage', 'bigint'));
  expect(() => fill(words, 1n as any)).toThrow(failure('usage', 'number'));
});

test('a host array is filled with a value or a pattern', () => {
  const array = new Uint16Array(4);
  fill(array, Uint16Array.of(1, 2));
  fill(array.subarray(3), -1);
  expect([...array]).toEqual([1, 2, 1, 65535]);
});
