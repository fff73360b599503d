import { ArenaResource, BufferUsage, DeviceAllocator, DevicePtr, fill, free } from 'gpu-ptr';
import { makeUnique, malloc, PoolResource } from 'gpu-ptr';
import { device, failure, valuesOf } from '../support/device.js';
import { spyOn } from '../support/wrappers.js';

test('malloc gives bytes or elements, and free destroys them', () => {
  using spy = spyOn(device);
  const bytes = malloc(device, 5, { label: 'bytes', usage: BufferUsage.INDEX });
  const floats = malloc(device, Float32Array, 3);
  expect([bytes.type, bytes.length, bytes.label, floats.byteLength]).toEqual([
    Uint8Array,
    5,
    'bytes',
    12,
  ]);
  expect(bytes.buffer.usage & BufferUsage.INDEX).toBeTruthy();
  [bytes, floats.cast(Uint8Array), null, undefined].forEach((pointer) => free(pointer));
  expect(spy.liveBytes()).toBe(0);
  expect(() => free(bytes)).toThrow(failure('disposed', '"bytes"'));
});

test('malloc does not zero', () => {
  using pool = new PoolResource(device);
  using spy = spyOn(device);
  free(malloc(pool, 16));
  expect(spy.log).toEqual(['createBuffer']);
});

test("freeing an interior pointer, an owner's memory or a borrowed view harms nothing", async () => {
  using arena = new ArenaResource(device, { slabBytes: 4096 });
  using owner = makeUnique(arena, Uint8Array.of(1));
  const manual = malloc(arena, 2);
  expect(() => free(manual.add(1))).toThrow(failure('usage', 'is 1 bytes in'));
  expect(() => free(owner)).toThrow(failure('usage', 'has an owner'));
  expect(() => free(DevicePtr.borrow(device, owner.buffer, Uint8Array))).toThrow(
    failure('usage', 'borrowed'),
  );
  fill(manual, 2);
  expect([await valuesOf(owner), await valuesOf(manual)]).toEqual([[1], [2, 2]]);
  free(manual);
});

test('an allocator rebinds to an equal one, and takes back only what an equal one gave', () => {
  using pool = new PoolResource(device);
  const floats = new DeviceAllocator(pool, Float32Array);
  const doubles = floats.rebind(Float64Array);
  const stranger = new DeviceAllocator(device, Float64Array);
  const pointer = doubles.allocate(3, { label: 'three' });
  expect([pointer.byteLength, pointer.label, pool.stats.liveBytes]).toEqual([24, 'three', 24]);
  expect([floats.equals(doubles), stranger.equals(doubles)]).toEqual([true, false]);
  expect(doubles.maxSize).toBe(device.limits.maxBufferSize / 8);
  expect(() => doubles.allocate(doubles.maxSize + 1)).toThrow(failure('range', 'maxBufferSize'));
  expect(() => stranger.deallocate(pointer)).toThrow(failure('usage', 'another source'));
  floats.deallocate(pointer.cast(Float32Array));
  expect(pool.stats.liveCount).toBe(0);
});
