// What resources do when memory is short, and how much real memory stands behind their figures.
import { ArenaResource, attach, Batch, DeviceResource, fill, LimitResource } from 'gpu-ptr';
import { makeUnique, PoolResource, scratchStats, synchronize, trimScratch } from 'gpu-ptr';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { injectOutOfMemory, KiB, MiB, spyOn } from '../support/wrappers.js';

const budget = (maxBytes, upstream: any = device) => new LimitResource(upstream, { maxBytes });
const take = (source, byteLength, options = {}) =>
  makeUnique(source, Uint8Array, byteLength, { uninitialized: true, ...options });

/** A user's resource that passes everything on. */
const passing = (upstream) => ({
  device,
  allocate: (size, options) => upstream.allocate(size, options),
  deallocate: (block) => upstream.deallocate(block),
});

describe.each([
  ['in a batch', () => new Batch(device)],
  ['under attach', () => attach(device)],
])('%s, owners that are made, used and disposed in turn', (_, open) => {
  function peakOf(source) {
    using scope = open();
    const policy = scope instanceof Batch ? scope : undefined;
    using spy = spyOn(device);
    let peak = 0;
    for (let turn = 0; turn < 250; turn++) {
      using owner = take(source, 2 * MiB, { label: 'turn', policy });
      fill(owner.subarray(0, 4), turn, policy);
      peak = Math.max(peak, spy.liveBytes('turn'));
    }
    return peak / MiB;
  }

  test.each([
    ['a device', () => device],
    ['a DeviceResource', () => new DeviceResource(device)],
    ['a pool that keeps nothing', () => new PoolResource(device, { maxCachedBytes: 0 })],
    ["a user's resource", () => passing(new DeviceResource(device))],
    ['a large budget', () => budget(1024 * MiB)],
  ])('hold at most 256 MiB from %s', (_, source) => {
    expect(peakOf(source())).toBe(256);
  });

  test.each([
    ['a budget', () => budget(8 * MiB)],
    ["a budget over a user's resource", () => budget(8 * MiB, passing(new DeviceResource(device)))],
    ["a user's resource over a budget", () => passing(budget(8 * MiB))],
    ['a pool over a budget', () => new PoolResource(budget(8 * MiB), { maxCachedBytes: 0 })],
    ['a budget over a budget', () => budget(8 * MiB, budget(64 * MiB))],
  ])('stay within %s', (_, source) => {
    expect(peakOf(source())).toBe(8);
  });
});

test('a budget counts a buffer until it is destroyed, and submits before it refuses', () => {
  using limit = budget(KiB);
  using policy = new Batch(device);
  using spy = spyOn(device);
  makeUnique(limit, new Uint8Array(KiB), { policy, label: 'held' }).dispose();
  expect([limit.stats.reservedBytes, spy.liveBytes('held')]).toEqual([KiB, KiB]);
  using next = take(limit, KiB, { policy });
  expect([spy.count('submit'), spy.liveBytes('held')]).toEqual([1, 0]);
  expect(() => take(limit, 4, { policy })).toThrow(failure('out-of-memory', 'budget'));
});

test('a budget names its largest holders, and the encoder that holds freed memory', () => {
  using attachment = attach(device);
  using budget = new LimitResource(device, { maxBytes: KiB });
  const encoder = device.createCommandEncoder({ label: 'shadows' });
  const other = device.createCommandEncoder({ label: 'other' });
  using kept = words(1);
  other.clearBuffer(kept.buffer);
  {
    using held = makeUnique(budget, Uint8Array, KiB, { label: 'cascade' });
    encoder.clearBuffer(held.buffer);
  }
  const use = () => makeUnique(budget, Uint8Array, KiB).dispose();
  expect(budget.stats.heldBytes).toBe(KiB);
  expect(use).toThrow(
    failure('out-of-memory', /"cascade" \(1024 bytes\).*submit the encoder "shadows"\.$/),
  );
  device.queue.submit([encoder.finish()]);
  expect(budget.stats.heldBytes).toBe(0);
  expect(use).not.toThrow();
  device.queue.submit([other.finish()]);
});

describe('a request that fits is not refused', () => {
  test('by a default arena under a budget smaller than its slab', async () => {
    using limit = budget(32 * MiB);
    using arena = new ArenaResource(limit);
    {
      using first = makeUnique(arena, new Uint8Array(64).fill(1));
      using second = makeUnique(arena, Uint8Array.of(2));
      using empty = makeUnique(arena, Uint8Array, 0);
      using rest = take(arena, 31 * MiB);
      expect([await first.at(63).get(), await valuesOf(second)]).toEqual([1, [2]]);
      expect(() => take(arena, MiB)).toThrow(failure('out-of-memory'));
    }
    arena.trim();
    expect([arena.stats.reservedBytes, limit.stats.reservedBytes]).toEqual([0, 0]);
  });

  test.each([4 * KiB, MiB])(
    'by such an arena, which soon keeps one slab for %i-byte temporaries',
    (size) => {
      using limit = budget(60 * MiB);
      using arena = new ArenaResource(limit);
      using spy = spyOn(device);
      const made = Array.from({ length: 8 }, () => {
        for (const each of Array.from({ length: 20 }, () => take(arena, size))) each.dispose();
        return spy.log.splice(0).filter((name) => name === 'createBuffer').length;
      });
      if (size < MiB) expect(made[0]).toBe(1);
      expect(made.slice(size < MiB ? 1 : 3).filter(Boolean)).toEqual([]);
    },
  );

  test.each([200 * MiB, 1028, 4])('by a pool that would round %d bytes up', (size) => {
    using pool = new PoolResource(budget(size));
    using spy = spyOn(device);
    for (let turn = 0; turn < 2; turn++) take(pool, size).dispose();
    expect([pool.stats.reservedBytes, spy.count('createBuffer')]).toEqual([size, 1]);
  });

  test.each<[string, (limit) => any]>([
    ['a pool', (limit) => new PoolResource(limit)],
    ['an arena', (limit) => new ArenaResource(limit, { slabBytes: 48 * MiB })],
    ["a pool behind a user's resource", (limit) => new PoolResource(passing(limit))],
    ['a pool under a budget of its own', (limit) => new PoolResource(budget(48 * MiB, limit))],
    [
      'a pool over an arena',
      (limit) => new PoolResource(new ArenaResource(limit, { slabBytes: 48 * MiB })),
    ],
  ])('while %s on the same budget keeps idle memory', (_, over) => {
    using limit = budget(64 * MiB);
    using other = new PoolResource(limit);
    using idle = over(limit);
    using unrelated = new PoolResource(device);
    using small = words(1);
    take(unrelated, KiB).dispose();
    for (const source of [other, limit]) {
      using policy = new Batch(device);
      take(idle, 48 * MiB).dispose();
      fill(small, 2, policy);
      take(source, 32 * MiB, { policy }).dispose();
      expect([idle.stats.reservedBytes, unrelated.stats.reservedBytes]).toEqual([0, KiB]);
    }
  });

  test('when it is tried again after the GPU ran out of memory', async () => {
    using spy = spyOn(device);
    trimScratch(device);
    using pool = new PoolResource(device);
    using arena = new ArenaResource(device, { slabBytes: 4 * MiB });
    for (const source of [pool, arena]) {
      using owner = take(source, 4 * MiB);
      await owner.read();
    }
    using fault = injectOutOfMemory(device, ({ size }) => spy.liveBytes() + size > 20 * MiB);
    {
      using first = take(device, 19 * MiB);
      await expect(first.ready()).rejects.toEqual(failure('out-of-memory'));
    }
    const kept = [pool.stats, arena.stats, scratchStats(device)];
    expect(kept.map(({ reservedBytes }) => reservedBytes)).toEqual([0, 0, 0]);
    using second = take(device, 19 * MiB);
    await second.ready();
    expect(lateErrors.splice(0)).toEqual([failure('out-of-memory')]);
  });
});

test('a burst of reads leaves few idle buffers', async () => {
  using owner = words(1);
  trimScratch(device);
  using spy = spyOn(device);
  const values = await Promise.all(Array.from({ length: 1000 }, () => owner.at(0).get()));
  await synchronize(device);
  expect(new Set(values)).toEqual(new Set([1]));
  expect(spy.count('createBuffer') - spy.count('destroy')).toBeLessThanOrEqual(256);
});

test('each adaptor names its upstream', () => {
  const user = passing(new DeviceResource(device));
  for (const upstream of [device, user, new PoolResource(device)]) {
    const adaptors = [new PoolResource(upstream), new ArenaResource(upstream), budget(1, upstream)];
    expect(adaptors.map((adaptor) => adaptor.upstream === upstream)).toEqual([true, true, true]);
  }
});
