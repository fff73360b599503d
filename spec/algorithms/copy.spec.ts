import { runInNewContext } from 'node:vm';
import { BufferUsage, copy, CrossSystem, deviceSystem, fill, hostSystem } from 'gpu-ptr';
import { makeUnique, selectSystem, UniqueDevicePtr } from 'gpu-ptr';
import { ALL_TYPES, assertSameBytes } from '../support/bytes.js';
import { device, failure, strictDevice, valuesOf } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { KiB, MiB, shrink, spyOn } from '../support/wrappers.js';

const adopt = (size, usage, Type: any = Uint8Array) =>
  UniqueDevicePtr.adopt(device, device.createBuffer({ size, usage }), Type);

test('a copy to an odd offset leaves the bytes on both sides alone', async () => {
  using bytes = makeUnique(device, new Uint8Array(8).fill(255));
  copy([1, 2, 3], bytes.add(3));
  expect(await valuesOf(bytes)).toEqual([255, 255, 255, 1, 2, 3, 255, 255]);
});

test('three Uint16 values and an empty array round-trip', async () => {
  using three = makeUnique(device, Uint16Array.of(1, 2, 65535));
  using none = makeUnique(device, new Uint16Array(0));
  copy(none, three);
  expect(await three.read()).toEqual(Uint16Array.of(1, 2, 65535));
  expect(await none.read()).toEqual(new Uint16Array(0));
});

test.each(ALL_TYPES.map((Type) => [Type.name, Type]))('%s round-trips', async (_, Type) => {
  const data = new Type(new Dice(1).bytes(7 * Type.BYTES_PER_ELEMENT).buffer);
  using owner = makeUnique(device, data);
  const result = await owner.read();
  expect(result).toBeInstanceOf(Type);
  assertSameBytes(result, data);
});

test('overlapping ranges give what TypedArray.set gives', async () => {
  using words = makeUnique(device, Uint32Array.of(0, 1, 2, 3, 4, 5, 6, 7));
  copy(words.subarray(0, 5), words.add(2));
  expect(await valuesOf(words)).toEqual([0, 1, 0, 1, 2, 3, 4, 7]);
});

test('subnormals, NaN payloads and -0 survive a copy', async () => {
  const bits = Uint32Array.of(0x32, 0x7fc00001, 0x7f800001, 0x80000000);
  using a = makeUnique(device, new Float32Array(bits.buffer));
  using b = makeUnique(device, Float32Array, 4);
  copy(a, b);
  expect(new Uint32Array((await b.read()).buffer)).toEqual(bits);
});

test('long copies are right at every pair of offsets within a lane', async () => {
  const length = 70 * KiB;
  const data = new Dice(2).bytes(length + 16);
  using from = makeUnique(device, data);
  using to = makeUnique(device, Uint8Array, length + 32);
  for (let shift = 0; shift < 16; shift++) {
    for (const start of [0, 5]) {
      fill(to, 0xee);
      copy(from.subarray(shift, shift + length), to.add(start));
      const expected = new Uint8Array(to.length).fill(0xee);
      expected.set(data.subarray(shift, shift + length), start);
      assertSameBytes(await to.read(), expected, `${shift} to ${start}`);
    }
  }
});

test('a shift that is longer than the scratch is right in both directions', async () => {
  using small = shrink(await strictDevice(), { maxStorageBufferBindingSize: 4 * KiB });
  const expected = new Dice(3).bytes(30 * KiB);
  using bytes = makeUnique(small, expected);
  copy(bytes.subarray(0, 25 * KiB), bytes.add(3));
  copy(bytes.add(1000), bytes);
  assertSameBytes(await bytes.read(), expected.copyWithin(3, 0, 25 * KiB).copyWithin(0, 1000));
});

test('a copy and a fill on the device are one dispatch each, and nothing native', () => {
  using a = makeUnique(device, Uint32Array, MiB / 4);
  using b = makeUnique(device, Uint32Array, MiB / 4);
  using spy = spyOn(device);
  fill(a, 0);
  copy(a, b);
  expect([spy.count('dispatchWorkgroups'), spy.count('submit')]).toEqual([2, 2]);
  expect(spy.log.filter((call) => /Buffer$/.test(call))).toEqual([]);
});

test('a kernel is compiled on first use, and once', async () => {
  using fresh = await strictDevice();
  using spy = spyOn(fresh);
  using a = makeUnique(fresh, Uint32Array, 64);
  using b = makeUnique(fresh, Uint32Array, 64);
  expect(spy.count('createComputePipeline')).toBe(0);
  for (const start of [0, 4, 8]) copy(a.add(start), b);
  expect([spy.count('createComputePipeline'), spy.count('createBindGroup')]).toEqual([1, 1]);
});

describe('host data', () => {
  const shared = new Uint8Array(new SharedArrayBuffer(4));
  shared.set([1, 0, 2, 0]);
  const bytes = () => Uint8Array.of(9, 1, 0, 2, 0);

  /** Reads the 16-bit words of any kind of host data without the library's help. */
  const wordsIn = (data) => {
    if (Array.isArray(data)) return data;
    const view = new DataView(data.buffer ?? data, data.byteOffset ?? 0);
    return [view.getUint16(0, true), view.getUint16(2, true)];
  };

  test.each([
    ['an array of numbers', [1, 2]],
    ['an ArrayBuffer', bytes().buffer.slice(1)],
    ['an unaligned DataView', new DataView(bytes().buffer, 1)],
    ['a SharedArrayBuffer', shared.buffer],
    ['a view of shared memory', new Uint16Array(shared.buffer)],
    ['an array of another realm', runInNewContext('Uint16Array.of(1, 2)')],
    ['an ArrayBuffer of another realm', runInNewContext('Uint16Array.of(1, 2).buffer')],
  ])('%s is a source and a destination', async (_, data) => {
    using owner = makeUnique(device, Uint16Array, 2);
    copy(data, owner);
    expect(await valuesOf(owner)).toEqual([1, 2]);
    await copy(Uint16Array.of(0, 0), data);
    expect(wordsIn(data)).toEqual([0, 0]);
    await copy(owner, data);
    expect(wordsIn(data)).toEqual([1, 2]);
    const seen = new Uint16Array(2);
    await copy(data, seen);
    expect([...seen]).toEqual([1, 2]);
  });

  test("Node's Buffer is a Uint8Array", async () => {
    using owner = makeUnique(device, Buffer.from('hello').subarray(1));
    const target = Buffer.from('.....');
    await copy(owner, target);
    expect([target.toString(), owner.type]).toEqual(['ello.', Uint8Array]);
  });

  test('it is captured before the call returns', async () => {
    const data = Uint32Array.of(1, 2);
    using owner = makeUnique(device, data);
    data.fill(0);
    expect(await valuesOf(owner)).toEqual([1, 2]);
  });

  test('host to host is TypedArray.set, overlap included', async () => {
    const data = Uint8Array.of(1, 2, 3, 4);
    await copy(data.subarray(0, 3), data.subarray(1));
    expect([...data]).toEqual([1, 1, 2, 3]);
  });
});

test('a longer source and another type are refused, and nothing changes', async () => {
  using words = makeUnique(device, Uint32Array.of(1, 2), { label: 'words' });
  using floats = makeUnique(device, Float32Array, 2);
  expect(() => copy([7, 8, 9], words)).toThrow(failure('range', /3 elements.*"words".*2/));
  expect(() => copy(words, new Uint32Array(1))).toThrow(failure('range'));
  expect(() => copy(floats as any, words)).toThrow(failure('usage', 'convert()'));
  expect(() => copy(new ArrayBuffer(3), words)).toThrow(failure('range', '3 bytes'));
  expect(await valuesOf(words)).toEqual([1, 2]);
});

describe('an adopted buffer', () => {
  const { COPY_DST, COPY_SRC, STORAGE, UNIFORM } = BufferUsage;

  test('with only STORAGE is read and written', async () => {
    using owner = adopt(8, STORAGE);
    copy([1, 2, 3], owner.add(2));
    expect(await valuesOf(owner)).toEqual([0, 0, 1, 2, 3, 0, 0, 0]);
  });

  test('that cannot be read takes only whole words', () => {
    using owner = adopt(16, UNIFORM | COPY_DST);
    copy([1, 2, 3, 4], owner.add(4));
    expect(() => copy([1, 2, 3], owner)).toThrow(failure('range', 'whole words'));
    expect(() => fill(owner.strided(4), 1)).toThrow(failure('range', 'whole words'));
    expect(() => owner.read()).toThrow(failure('usage', 'COPY_SRC'));
  });

  test('that cannot be written is refused', () => {
    using owner = adopt(16, COPY_SRC);
    expect(() => fill(owner, 1)).toThrow(failure('usage', 'COPY_DST'));
  });

  test('whose size is no multiple of 4 is reached up to its last whole word', async () => {
    using owner = adopt(6, STORAGE);
    fill(owner.subarray(0, 4), 1);
    expect(await valuesOf(owner.subarray(1, 4))).toEqual([1, 1, 1]);
    expect(() => fill(owner, 1)).toThrow(failure('range', 'multiple of 4'));
  });

  test('that is still mapped is refused until it is unmapped', async () => {
    const buffer = device.createBuffer({ size: 4, usage: STORAGE, mappedAtCreation: true });
    using owner = UniqueDevicePtr.adopt(device, buffer, Uint32Array);
    new Uint32Array(buffer.getMappedRange())[0] = 7;
    expect(() => owner.read()).toThrow(failure('usage', 'mapped'));
    buffer.unmap();
    expect(await valuesOf(owner)).toEqual([7]);
  });
});

test('selectSystem names where a copy runs', () => {
  using onDevice = makeUnique(device, Uint8Array, 4);
  using staging = makeUnique(device, Uint8Array, 4, { staging: 'upload' });
  const up = selectSystem(staging, onDevice) as CrossSystem;
  expect(selectSystem(onDevice, onDevice)).toBe(deviceSystem);
  expect(selectSystem([1], staging)).toBe(hostSystem);
  expect(up).toBeInstanceOf(CrossSystem);
  expect([up.from.name, up.to.name]).toEqual(['host', 'device']);
  expect(up.rotate()).toBe(selectSystem(onDevice, new Uint8Array(4)));
});

test("a refusal of types or values names the pointer's label", () => {
  using floats: any = makeUnique(device, Float32Array, 4, { label: 'floats' });
  const calls = [
    () => copy(new Uint8Array(1), floats),
    () => copy(floats, new BigInt64Array(4) as any),
    () => copy([1n], floats),
    () => copy(new ArrayBuffer(3), floats),
    () => fill(floats, 1n),
  ];
  for (const call of calls) expect(call).toThrow('"floats"');
  expect(() => copy(floats, Object.freeze([0, 0, 0, 0]) as any)).toThrow(
    failure('usage', 'frozen'),
  );
});
