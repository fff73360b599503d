import { BufferUsage, copy, DevicePtr, deviceSystem, makeUnique, swap } from 'gpu-ptr';
import { defaultDeviceDelete } from 'gpu-ptr';
import { device, failure, valuesOf } from '../support/device.js';
import { doubler, submit } from '../support/shaders.js';
import { spyOn } from '../support/wrappers.js';

const counting = (length) =>
  makeUnique(
    device,
    Uint32Array.from({ length }, (_, at) => at),
    { label: 'counting' },
  );

test('a view says what it is', () => {
  using owner = counting(8);
  const view = owner.subarray(2, 5);
  expect(view).toMatchObject({ length: 3, byteOffset: 8, offset: 8, byteLength: 12 });
  expect(view).toMatchObject({ type: Uint32Array, label: 'counting', system: deviceSystem });
  expect(view.device).toBe(device);
  expect(view.buffer).toBe(owner.get());
});

test('arithmetic out of bounds throws, and nothing is clamped', () => {
  using owner = counting(4);
  expect(owner.add(4).length).toBe(0);
  for (const call of [() => owner.add(5), () => owner.add(-1), () => owner.subarray(3, 2)]) {
    expect(call).toThrow(failure('range', '"counting"'));
  }
  expect(() => owner.at(4)).toThrow(failure('range', 'from 0 to 3'));
  expect(() => owner.cast(Uint8Array).add(1).cast(Uint16Array)).toThrow(failure('range', 'cast'));
});

test('equals and distanceTo compare places', () => {
  using owner = counting(8);
  using other = counting(8);
  expect(owner.add(1).add(2).equals(owner.add(3))).toBe(true);
  expect(owner.equals(other) || owner.equals(owner.cast(Int32Array))).toBe(false);
  expect([owner.distanceTo(owner), owner.add(5).distanceTo(owner.add(2))]).toEqual([0, -3]);
  expect(owner.strided(2).distanceTo(owner.add(6))).toBe(3);
  expect(() => owner.strided(2).distanceTo(owner.add(3))).toThrow(failure('range'));
  expect(() => owner.distanceTo(other)).toThrow(failure('usage'));
});

test('views compose while the result is regular, and throw where it is not', async () => {
  using owner = counting(12);
  const rows = owner.pitched({ width: 3, height: 3, rowStride: 4 });
  expect(await valuesOf(rows)).toEqual([0, 1, 2, 4, 5, 6, 8, 9, 10]);
  expect(await valuesOf(rows.add(3))).toEqual([4, 5, 6, 8, 9, 10]);
  expect(await valuesOf(rows.subarray(4, 6))).toEqual([5, 6]);
  expect(await valuesOf(rows.strided(3))).toEqual([0, 4, 8]);
  expect(await valuesOf(owner.strided(2).add(1).strided(2))).toEqual([2, 6, 10]);
  expect(await valuesOf(rows.pitched({ width: 2, height: 2, rowStride: 6 }))).toEqual([0, 1, 8, 9]);
  expect((await valuesOf(rows.cast(Uint16Array))).slice(4, 8)).toEqual([2, 0, 4, 0]);
  for (const call of [
    () => rows.add(1),
    () => rows.strided(2),
    () => owner.strided(2).cast(Uint8Array),
  ]) {
    expect(call).toThrow(failure('range', 'no regular layout'));
  }
  expect(() => owner.pitched({ width: 3, height: 4, rowStride: 4 })).toThrow(
    failure('range', '15'),
  );
});

test('a column composes as the strided view that it is', async () => {
  using owner = counting(24);
  const column = owner.pitched({ width: 1, height: 8, rowStride: 3 });
  const pitch = { width: 2, height: 3, rowStride: 3 };
  expect(await valuesOf(column.pitched(pitch))).toEqual([0, 3, 9, 12, 18, 21]);
  expect(column.pitched(pitch).equals(owner.strided(3).pitched(pitch))).toBe(true);
});

test('an image copied from a texture reads back as packed bytes', async () => {
  const pixels = Uint8Array.from({ length: 24 }, (_, at) => at + 1);
  const usage = GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST;
  const texture = device.createTexture({ size: [3, 2], format: 'rgba8unorm', usage });
  using padded = makeUnique(device, Uint8Array, 256 + 12);
  device.queue.writeTexture({ texture }, pixels, { bytesPerRow: 12 }, [3, 2]);
  const target = { buffer: padded.buffer, bytesPerRow: 256 };
  submit(device, (encoder) => encoder.copyTextureToBuffer({ texture }, target, [3, 2]));
  defaultDeviceDelete(texture);
  expect(await padded.pitched({ width: 12, height: 2, rowStride: 256 }).read()).toEqual(pixels);
});

test('a pointer binds just its range', async () => {
  using owner = counting(68);
  submit(device, doubler(device, owner.subarray(64, 66)));
  expect(await valuesOf(owner.add(63))).toEqual([63, 128, 130, 66, 67]);
});

test("size pads only an allocation's tail, and throws for what cannot be bound", () => {
  using bytes = makeUnique(device, Uint8Array, 259);
  using staging = makeUnique(device, Uint8Array, 4, { staging: 'upload' });
  expect([bytes.size, bytes.add(256).size]).toEqual([260, 4]);
  for (const view of [bytes.subarray(0, 3), bytes.add(4), bytes.subarray(0, 0), bytes.strided(2)]) {
    expect(() => view.size).toThrow(failure('range', 'Cannot bind'));
  }
  expect(() => staging.size).toThrow(failure('usage', 'Cannot bind'));
  const borrowed = (length) => DevicePtr.borrow(device, bytes.buffer, Uint8Array, { length });
  expect(borrowed(257).size).toBe(260);
  expect(() => borrowed(255).size).toThrow(failure('range', 'Cannot bind'));
});

test('a borrowed buffer is never freed', async () => {
  const buffer = device.createBuffer({ size: 16, usage: BufferUsage.STORAGE, label: 'mine' });
  const view = DevicePtr.borrow(device, buffer, Uint16Array, { byteOffset: 2, length: 2 });
  copy([1, 2], view);
  expect([view.label, 'dispose' in view]).toEqual(['mine', false]);
  expect(await valuesOf(DevicePtr.borrow(device, buffer, Uint32Array))).toEqual([65536, 2, 0, 0]);
  expect(() => DevicePtr.borrow(device, buffer, Uint16Array, { byteOffset: 1 })).toThrow(
    failure('range'),
  );
  buffer.destroy();
});

describe('a reference', () => {
  test('gets and sets one element', async () => {
    using bytes = makeUnique(device, Int8Array.of(1, 2, 3));
    bytes.strided(2).at(1).set(-7);
    expect([await bytes.at(2).get(), await bytes.at(1).get()]).toEqual([-7, 2]);
  });

  test('is assigned from another type and swapped with no trip to the host', async () => {
    using bytes = makeUnique(device, Uint8Array.of(1, 2, 3));
    using floats = makeUnique(device, Float64Array.of(300.7));
    bytes.at(0).set(floats.at(0));
    swap(bytes.at(0), bytes.at(0));
    {
      using spy = spyOn(device);
      bytes.at(1).set(floats.at(0));
      swap(bytes.at(1), bytes.at(2));
      expect(spy.log.filter((call) => /Buffer$/.test(call))).toEqual([]);
    }
    expect(await valuesOf(bytes)).toEqual([44, 3, 44]);
    expect(() => swap<any>(bytes.at(0), floats.at(0))).toThrow(failure('usage', 'differ'));
  });
});
