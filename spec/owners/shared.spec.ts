import { BufferUsage, makeShared, SharedDevicePtr } from 'gpu-ptr';
import { device, failure, valuesOf } from '../support/device.js';

test("disposing a shared owner twice never takes a clone's count", async () => {
  const original = makeShared(device, Uint32Array.of(1, 2));
  using clone = original.clone();
  expect(original.useCount).toBe(2);
  original.dispose();
  original.dispose();
  expect([original.useCount, clone.useCount, await valuesOf(clone)]).toEqual([0, 1, [1, 2]]);
  expect(() => original.clone()).toThrow(failure('disposed'));
});

test('a last owner that is an alias hands the deleter the whole buffer', async () => {
  const deleter = jest.fn((buffer) => buffer.destroy());
  const whole = makeShared(device, Uint16Array.of(1, 2, 3, 4), { deleter });
  const buffer = whole.get();
  const part = whole.alias(whole.add(2).cast(Uint8Array));
  expect(part.sameOwner(whole)).toBe(true);
  whole.dispose();
  expect([await valuesOf(part), deleter.mock.calls]).toEqual([[3, 0, 4, 0], []]);
  part.dispose();
  expect(deleter).toHaveBeenCalledTimes(1);
  expect(deleter.mock.calls[0][0]).toBe(buffer);
});

test('only a view of the same memory can be aliased', () => {
  using a = makeShared(device, Uint8Array, 4, { label: 'a' });
  using b = makeShared(device, Uint8Array, 4, { label: 'b' });
  expect(() => a.alias(b)).toThrow(failure('usage', '"b" is no part of "a"'));
  expect([a.useCount, a.sameOwner(b)]).toEqual([1, false]);
  expect(new SharedDevicePtr().sameOwner(new SharedDevicePtr())).toBe(false);
});

test('assign and move keep the count, and assigning a clone shares', () => {
  using a = makeShared(device, Uint8Array, 4);
  using b = new SharedDevicePtr<Uint8Array>();
  b.assign(a.clone());
  b.assign(a.clone());
  using c = b.move();
  expect([a.useCount, b.useCount, c.sameOwner(a)]).toEqual([2, 0, true]);
  a.assign(c);
  expect([a.useCount, c.empty]).toEqual([1, true]);
});

test('a shared owner adopts a buffer', () => {
  const buffer = device.createBuffer({ size: 8, usage: BufferUsage.STORAGE });
  using owner = SharedDevicePtr.adopt(device, buffer, Uint16Array);
  expect([owner.length, owner.useCount]).toEqual([4, 1]);
});

test('a weak pointer locks while an owner is left, and points where its owner did', async () => {
  const owner = makeShared(device, Uint8Array.of(1, 2, 3));
  const part = owner.alias(owner.add(1));
  const weak = part.weak();
  part.dispose();
  expect([weak.expired, weak.useCount]).toEqual([false, 1]);
  const locked = weak.lock();
  owner.dispose();
  expect([weak.useCount, await valuesOf(locked)]).toEqual([1, [2, 3]]);
  locked.dispose();
  expect([weak.expired, weak.useCount, weak.lock()]).toEqual([true, 0, null]);
});
