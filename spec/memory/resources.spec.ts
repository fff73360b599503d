import { ArenaResource, BufferUsage, DeviceResource, LimitResource, makeUnique } from 'gpu-ptr';
import { Batch, fill, GpuPtrError, PoolResource, UniqueDevicePtr } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice } from '../support/device.js';
import { KiB, MiB, shrink, spyOn } from '../support/wrappers.js';

const storage = { usage: BufferUsage.STORAGE };
const cycle = (resource, size, options = storage) => {
  const block = resource.allocate(size, options);
  resource.deallocate(block);
  return block;
};

/** A user's resource that passes everything on, but for the methods given. */
const passing = (upstream, methods) => ({
  device,
  allocate: (size, options) => upstream.allocate(size, options),
  deallocate: (block) => upstream.deallocate(block),
  ...methods,
});

test('fresh buffers and uninitialized memory are not zeroed', () => {
  using fresh = new LimitResource(new DeviceResource(device), { maxBytes: 100 });
  using pool = new PoolResource(device);
  using spy = spyOn(device);
  makeUnique(fresh, Uint8Array, 5, { label: 'five' }).dispose();
  makeUnique(pool, Uint8Array, 5, { uninitialized: true }).dispose();
  expect(spy.count('submit')).toBe(0);
  makeUnique(pool, Uint32Array.of(1)).dispose();
  expect(spy.count('dispatchWorkgroups')).toBe(1);
});

test("a user's resource that passes allocations on to a pool leaves a batch whole", () => {
  using pool = new PoolResource(device);
  using spy = spyOn(device);
  {
    using policy = new Batch(device);
    for (let turn = 0; turn < 3; turn++) {
      using owner = makeUnique(passing(pool, {}), Uint8Array, 4, { policy });
      fill(owner, turn, policy);
      makeUnique(pool, Uint8Array, 4, { policy }).dispose();
    }
  }
  expect([spy.count('submit'), pool.stats.liveCount]).toEqual([1, 0]);
});

test('a block can be adopted with a deleter that returns it, but not with one that destroys it', () => {
  using pool = new PoolResource(device);
  const block = pool.allocate(4, storage);
  const adopt = (deleter?) => UniqueDevicePtr.adopt(device, block.buffer, Uint8Array, { deleter });
  expect(adopt).toThrow(failure('usage', 'has an owner already'));
  adopt(() => pool.deallocate(block)).dispose();
  expect(pool.stats.liveCount).toBe(0);
});

test("a buffer that a user's resource has got back can be adopted", () => {
  const buffer = device.createBuffer({ size: 4, usage: 0x8c });
  const allocate = (byteLength) => ({ buffer, byteOffset: 0, byteLength });
  makeUnique({ device, allocate, deallocate() {} }, Uint8Array, 4).dispose();
  using owner = UniqueDevicePtr.adopt(device, buffer, Uint8Array);
  expect(owner.length).toBe(4);
});

test("a subclass's overrides are called, also from a resource over it", () => {
  const calls = [];
  class Logged extends PoolResource {
    override allocate = (size, options) => (calls.push('allocate'), super.allocate(size, options));
    override deallocate = (block) => (calls.push('deallocate'), super.deallocate(block));
  }
  using logged = new Logged(device);
  using limit = new LimitResource(logged, { maxBytes: 4 });
  for (const source of [logged, limit]) makeUnique(source, Uint8Array, 4).dispose();
  expect(calls).toEqual(['allocate', 'deallocate', 'allocate', 'deallocate']);
});

describe('a pool', () => {
  test('reuses a buffer within its size class and usage', () => {
    using pool = new PoolResource(device);
    const { buffer } = cycle(pool, 1000);
    expect(cycle(pool, 1024).buffer).toBe(buffer);
    expect(cycle(pool, 1025).buffer).not.toBe(buffer);
    expect(cycle(pool, 1000, { usage: BufferUsage.VERTEX } as any).buffer).not.toBe(buffer);
    expect(cycle(pool, 1).buffer).toBe(cycle(pool, 256).buffer);
  });

  test('wastes at most a quarter of any buffer above 4 KiB', () => {
    using pool = new PoolResource(device, { maxCachedBytes: 0 });
    for (let size = 4 * KiB + 1; size < MiB; size = cycle(pool, size).buffer.size + 1) {
      expect(cycle(pool, size).buffer.size).toBeLessThanOrEqual(1.25 * size);
    }
  });

  test('gives up what has been idle longest', () => {
    using pool = new PoolResource(device, { maxCachedBytes: 2 * KiB });
    const [oldest, newer] = [cycle(pool, KiB), cycle(pool, 512)];
    cycle(pool, 768);
    cycle(pool, 4 * KiB);
    expect(pool.stats.reservedBytes).toBe(512 + 768);
    expect(cycle(pool, 512).buffer).toBe(newer.buffer);
    expect(cycle(pool, KiB).buffer).not.toBe(oldest.buffer);
  });

  test('reports an upstream that throws when it takes a block back', () => {
    const upstream = new DeviceResource(device);
    const deallocate = (block) => JSON.parse(upstream.deallocate(block) as any);
    using pool = new PoolResource(passing(upstream, { deallocate }));
    [256, 512].forEach((size) => cycle(pool, size));
    pool.trim();
    expect([lateErrors.splice(0).length, upstream.stats.liveCount]).toEqual([2, 0]);
  });
});

describe.each<[string, (upstream) => any]>([
  ['a pool', (upstream) => new PoolResource(upstream)],
  ['an arena', (upstream) => new ArenaResource(upstream, { slabBytes: KiB })],
])('%s', (_, over) => {
  test('trims and tries once more when its upstream refuses', () => {
    using limit = new LimitResource(device, { maxBytes: 2 * KiB });
    using resource = over(limit);
    cycle(resource, KiB);
    expect(cycle(resource, 2 * KiB).byteLength).toBe(2 * KiB);
    expect(() => cycle(resource, 3 * KiB)).toThrow(failure('out-of-memory'));
  });

  test("submits a batch that keeps trimmed memory from a budget or a user's upstream", () => {
    using limit = new LimitResource(device, { maxBytes: 2 * KiB });
    using spy = spyOn(device);
    const submits = [limit, passing(limit, {})].map((upstream) => {
      using resource = over(upstream);
      using policy = new Batch(device);
      spy.log.length = 0;
      makeUnique(resource, Uint8Array, KiB, { policy }).dispose();
      using larger = makeUnique(resource, Uint8Array, 2 * KiB, { policy });
      return spy.count('submit');
    });
    expect(submits).toEqual([1, 1]);
  });

  test("takes a user's error for a refusal, but not the library's other codes", () => {
    for (const [error, tries] of [
      [new Error('full'), 2],
      [new GpuPtrError('usage', 'no'), 1],
    ]) {
      const allocate = jest.fn(() => {
        throw error;
      });
      using resource = over(passing(null, { allocate }));
      expect(() => cycle(resource, 4)).toThrow(error as Error);
      expect(allocate).toHaveBeenCalledTimes(tries as number);
    }
  });
});

test("a pool and an arena stay within the device's largest buffer", async () => {
  using small = shrink(await strictDevice(), { maxBufferSize: 4500 });
  using pool = new PoolResource(small);
  using arena = new ArenaResource(small);
  expect([cycle(pool, 4400).buffer.size, cycle(arena, 4).buffer.size]).toEqual([4500, 4352]);
  expect(cycle(arena, 4500).buffer.size).toBe(4500);
  expect(() => new ArenaResource(small, { slabBytes: 5000 })).toThrow(
    failure('range', 'slabBytes'),
  );
});

describe('an arena', () => {
  test('cuts aligned blocks from a slab, and joins them up in any order', () => {
    using arena = new ArenaResource(device, { slabBytes: 1000 });
    for (const order of ['012', '021', '102', '120', '201', '210']) {
      const blocks = [0, 256, 3, 4].map((size) => arena.allocate(size, storage));
      expect(blocks.map(({ byteOffset }) => byteOffset)).toEqual([0, 256, 512, 768]);
      for (const at of order) arena.deallocate(blocks[at]);
      expect([cycle(arena, 768).byteOffset, arena.stats.reservedBytes]).toEqual([0, KiB]);
      arena.deallocate(blocks[3]);
    }
  });

  test('aligns its blocks for both kinds of binding', async () => {
    for (const limit of ['minStorageBufferOffsetAlignment', 'minUniformBufferOffsetAlignment']) {
      using coarse = shrink(await strictDevice(), { [limit]: 512 });
      using arena = new ArenaResource(coarse, { slabBytes: KiB });
      const first = arena.allocate(4, storage);
      expect(cycle(arena, 4).byteOffset).toBe(512);
      arena.deallocate(first);
    }
  });

  test('keeps every hole of one size, whichever of them are joined up', () => {
    using arena = new ArenaResource(device, { slabBytes: 8 * 256 });
    const take = () => arena.allocate(256, storage);
    const blocks = Array.from({ length: 8 }, take);
    for (const at of [0, 3, 6, 1, 7]) arena.deallocate(blocks[at]);
    const refills = Array.from({ length: 5 }, take);
    expect(refills.map(({ byteOffset }) => byteOffset / 256).sort()).toEqual([0, 1, 3, 6, 7]);
    expect(arena.stats.reservedBytes).toBe(8 * 256);
    [...refills, ...[2, 4, 5].map((at) => blocks[at])].forEach((block) => arena.deallocate(block));
  });

  test('finds a hole that fits, and passes over one that nearly does', () => {
    using arena = new ArenaResource(device, { slabBytes: 32 * 256 });
    const blocks = [16, 1, 15].map((units) => arena.allocate(units * 256, storage));
    arena.deallocate(blocks[2]);
    expect(cycle(arena, 15 * 256).byteOffset).toBe(17 * 256);
    arena.deallocate(blocks[0]);
    expect(cycle(arena, 17 * 256).buffer).not.toBe(blocks[1].buffer);
    arena.deallocate(blocks[1]);
  });

  test('keeps one empty slab for each usage, and none that is oversized', () => {
    using arena = new ArenaResource(device, { slabBytes: KiB });
    cycle(arena, 5 * KiB);
    expect(arena.stats.reservedBytes).toBe(0);
    const blocks = [1, 2, 3].map(() => arena.allocate(KiB, storage));
    blocks.forEach((block) => arena.deallocate(block));
    cycle(arena, 4, { usage: BufferUsage.VERTEX } as any);
    const live = arena.allocate(4, storage);
    expect(arena.stats.reservedBytes).toBe(2 * KiB);
    arena.trim();
    expect(arena.stats.reservedBytes).toBe(KiB);
    arena.deallocate(live);
    arena.trim();
    expect(blocks.map(({ buffer }) => buffer)).not.toContain(cycle(arena, 4).buffer);
  });
});

test('a limit throws at the call past its budget, and allows it again once memory is freed', () => {
  using limit = new LimitResource(device, { maxBytes: 100 });
  const first = makeUnique(limit, Uint8Array, 60);
  const more = (length) => makeUnique(limit, Uint8Array, length, { label: 'more' }).dispose();
  more(40);
  expect(() => more(41)).toThrow(failure('out-of-memory', /44 bytes for "more": 60 of .* 100/));
  first.dispose();
  more(100);
});

test.each([
  ['too short', { byteLength: 4 }],
  ['misaligned', { byteOffset: 4 }],
  ['before its buffer', { byteOffset: -8 }],
  ['past its buffer', { byteOffset: 16 }],
  ['without the usage', { usage: BufferUsage.STORAGE }],
])("a user's block that is %s is refused and given back", (_, fault: any) => {
  const deallocate = jest.fn(({ buffer }) => buffer.destroy());
  const allocate = (byteLength, { usage }) => {
    const buffer = device.createBuffer({ size: 16, usage: fault.usage ?? usage });
    return { buffer, byteOffset: 0, byteLength, ...fault };
  };
  const resource = { device, allocate, deallocate };
  expect(() => makeUnique(resource, Uint8Array, 8)).toThrow(failure('usage', 'Fix its allocate()'));
  expect(deallocate).toHaveBeenCalledTimes(1);
});

test('a resource must have both methods and a device, and give a block', () => {
  for (const broken of [{ allocate: 1 }, { deallocate: 1 }, { device: {} }]) {
    expect(() => makeUnique(passing(null, broken), Uint8Array, 8)).toThrow(
      failure('usage', 'MemoryResource'),
    );
  }
  const empty = passing(null, { allocate: () => undefined });
  expect(() => makeUnique(empty, Uint8Array, 8)).toThrow(failure('usage', 'a Block'));
});
