import { ArenaResource, copy, LimitResource, makeUnique, PoolResource, recordInto } from 'gpu-ptr';
import { sanitize } from 'gpu-ptr/testing';
import { device } from '../support/device.js';
import { submit } from '../support/shaders.js';

/** Allocates and frees, and gives where the block was. */
function place(resource, byteLength = 256, options = {}) {
  using block = makeUnique(resource, Uint8Array, byteLength, options);
  return { buffer: block.buffer, byteOffset: block.byteOffset };
}

test('under sanitize a pool keeps nothing, and afterwards it reuses again', async () => {
  using pool = new PoolResource(device);
  await sanitize(() => {
    expect(place(pool).buffer).not.toBe(place(pool).buffer);
    expect(pool.stats.reservedBytes).toBe(0);
  });
  expect(place(pool).buffer).toBe(place(pool).buffer);
});

test('a pool still reuses a block within one encoder', () =>
  sanitize(() => {
    using pool = new PoolResource(device);
    submit(device, (encoder) => {
      using policy = recordInto(device, encoder);
      expect(place(pool, 256, { policy }).buffer).toBe(place(pool, 256, { policy }).buffer);
    });
  }));

test('an arena hands out freed blocks last, and takes no slab for their sake', async () => {
  using arena = new ArenaResource(device, { slabBytes: 1024 });
  await sanitize(() => {
    const offsets = Array.from({ length: 9 }, () => place(arena).byteOffset);
    expect(offsets).toEqual([0, 256, 512, 768, 0, 256, 512, 768, 0]);
    place(arena, 1024);
    place(arena);
    expect([arena.stats.reservedBytes, arena.largestFreeBytes]).toEqual([1024, 1024]);
    place(arena);
  });
  expect([place(arena).byteOffset, place(arena).byteOffset]).toEqual([0, 0]);
});

test("an arena's quarantine is bounded, and ends with trim and with dispose", () =>
  sanitize(() => {
    const arena = new ArenaResource(device, { slabBytes: 4 << 20 });
    const offsets = Array.from({ length: 4200 }, () => place(arena, 0).byteOffset);
    expect(Math.max(...offsets)).toBe(4096 * 256);
    arena.trim();
    expect(arena.stats.reservedBytes).toBe(0);
    place(arena);
    arena.dispose();
    expect(arena.stats.reservedBytes).toBe(0);
  }));

test('a budget that fits without the sanitizer fits with it', () =>
  sanitize(async () => {
    using budget = new LimitResource(device, { maxBytes: 4096 });
    using arena = new ArenaResource(budget, { slabBytes: 4096 });
    using pool = new PoolResource(budget);
    for (const resource of [arena, pool, pool, arena, arena, budget]) {
      using all = makeUnique(resource, Uint8Array, 4096, { uninitialized: true });
      copy(Uint8Array.of(7), all);
      expect([...(await all.subarray(0, 1).read())]).toEqual([7]);
    }
  }));
