// The library cannot know what a user's pass writes. If one is lost, any exposed memory may be stale.
import { ArenaResource, attach, Batch, copy, DevicePtr, makeUnique, synchronize } from 'gpu-ptr';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { destroyed, loseUsersPass } from '../support/failure-cases.js';

const mayBeLost = failure('gpu-error', 'may have been lost');
const failures = () => lateErrors.splice(0).length;

test.each<[string, (target) => Promise<unknown>]>([
  ['read()', (target) => target.read()],
  ['get()', (target) => target.at(0).get()],
  ['a copy to the host', (target) => copy(target, new Uint32Array(1))],
  ['a borrowed view', (target) => DevicePtr.borrow(device, target.buffer, Uint32Array).read()],
])('a lost pass rejects %s, once', async (_, read) => {
  using target = words(0);
  loseUsersPass(device, target);
  await expect(read(target)).rejects.toEqual(mayBeLost);
  expect([await valuesOf(target), failures()]).toEqual([[0], 1]);
});

test('a lost pass rejects a mapping of staging', async () => {
  using staging = makeUnique(device, Uint32Array, 1, { staging: 'download' });
  loseUsersPass(device, staging);
  await expect(staging.mapAsync()).rejects.toEqual(mayBeLost);
  expect(failures()).toBe(1);
});

test("a lost pass rejects a read of a slab's other block", async () => {
  using arena = new ArenaResource(device, { slabBytes: 1024 });
  using target = makeUnique(arena, Uint32Array, 1);
  using neighbour = makeUnique(arena, Uint32Array, 1);
  loseUsersPass(device, target);
  await expect(neighbour.read()).rejects.toEqual(mayBeLost);
  expect(failures()).toBe(1);
});

test('a pass that is itself invalid rejects a gathered read', async () => {
  using attachment = attach(device);
  using target = words(1);
  await synchronize(device);
  {
    using batch = new Batch(device);
    batch.encode((encoder) => encoder.copyBufferToBuffer(destroyed(device).buffer, target.buffer));
  }
  await expect(target.read()).rejects.toEqual(mayBeLost);
  expect([await valuesOf(target), failures()]).toEqual([[1], 1]);
});

test('a read from before the pass resolves', async () => {
  using target = words(1);
  const before = valuesOf(target);
  loseUsersPass(device, target);
  expect(await before).toEqual([1]);
  await expect(target.read()).rejects.toEqual(mayBeLost);
  expect(failures()).toBe(1);
});

describe('once a promise has reported the failure, reads resolve', () => {
  /** Loses a pass that clears `target`, and a copy to `written`. */
  function loseBoth(target, written) {
    using batch = new Batch(device);
    batch.encode((encoder) => encoder.clearBuffer(target.buffer));
    copy(destroyed(device), written, batch);
  }

  test.each<[string, (written) => Promise<unknown>]>([
    ['synchronize', () => synchronize(device)],
    ['a read of what the same submit wrote', (written) => written.read()],
  ])('after %s', async (_, report) => {
    using target = words(1);
    using written = words(2);
    loseBoth(target, written);
    await expect(report(written)).rejects.toEqual(failure('gpu-error'));
    expect([await valuesOf(target), failures()]).toEqual([[1], 1]);
  });

  test('but not while a later lost pass is unreported', async () => {
    using target = words(1);
    using written = words(2);
    loseBoth(target, written);
    loseUsersPass(device, target);
    await expect(written.read()).rejects.toEqual(failure('gpu-error', 'was lost'));
    await expect(target.read()).rejects.toEqual(mayBeLost);
    expect([await valuesOf(target), failures()]).toEqual([[1], 2]);
  });
});
