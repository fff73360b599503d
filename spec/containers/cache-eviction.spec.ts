import { ArenaResource, attach, Batch, DeviceCache, LimitResource, makeShared } from 'gpu-ptr';
import { makeTexture, makeUnique, PoolResource, textureView } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice } from '../support/device.js';
import { firstTexel, injectFullGpu, paint, row, spyOnTextures } from '../support/textures.js';
import { KiB } from '../support/wrappers.js';

const bytes = (source, byteLength = KiB) => makeUnique(source, Uint8Array, byteLength);
const image = (source) => makeTexture(source, row(KiB / 4));

/** A cache under a budget of four entries. */
function open({ on = device, onEvict = null } = {}) {
  const budget = new LimitResource(on, { maxBytes: 4 * KiB });
  const evicted = [];
  const cache = new DeviceCache<string, any>(budget, {
    onEvict: (key, value) => (evicted.push(key), onEvict?.(key, value)),
  });
  function put(keys: string, make: () => object = () => image(budget)) {
    for (const key of keys) cache.get(key, make).dispose();
  }
  const kept = () => [...'abcdefgh'].filter((key) => cache.has(key)).join('');
  return { budget, cache, evicted, put, kept, [Symbol.dispose]: () => cache.dispose() };
}

describe('a request that the budget would refuse', () => {
  test('evicts the least recently used entries, and only as many as make room', () => {
    using it = open();
    it.put('abcd');
    it.cache.find('a').dispose();
    it.cache.has('b');
    using outside = bytes(it.budget, KiB + 4);
    expect([it.evicted, it.kept(), it.cache.stats.evictions]).toEqual([['b', 'c'], 'ad', 2]);
  });

  test('takes idle memory first', () => {
    using it = open();
    using pool = new PoolResource(it.budget);
    it.put('abc');
    image(pool).dispose();
    it.put('d');
    expect([it.kept(), pool.stats.reservedBytes]).toEqual(['abcd', 0]);
  });

  test("spares a pool's idle textures, if the cache has a smaller budget inside that one", () => {
    using budget = new LimitResource(device, { maxBytes: 3 * KiB });
    using pool = new PoolResource(budget);
    using inner = new LimitResource(budget, { maxBytes: 2 * KiB });
    using cache = new DeviceCache(inner);
    image(pool).dispose();
    for (const key of 'abcd') cache.get(key, () => image(inner)).dispose();
    expect([cache.stats.evictions, pool.stats.reservedBytes]).toEqual([2, KiB]);
  });

  test('passes over an entry that is pinned, or that an open encoder uses', () => {
    using it = open();
    const [encoder, empty] = [device.createCommandEncoder(), device.createCommandEncoder()];
    using pinned = it.cache.get('a', () => image(it.budget));
    using drawn = it.cache.get('b', () => image(it.budget));
    paint(encoder, textureView(drawn.value), 1);
    drawn.dispose();
    it.put('cde');
    expect(it.evicted).toEqual(['c']);
    device.queue.submit([encoder.finish()]);
    it.put('f');
    expect(it.evicted).toEqual(['c', 'b']);
    empty.finish();
  });

  test('evicts nothing if all the rest would not make room', () => {
    using it = open();
    it.put('abcd');
    using pinned = it.cache.find('d');
    for (const size of [3 * KiB + 4, 5 * KiB]) {
      expect(() => bytes(it.budget, size)).toThrow(failure('out-of-memory'));
    }
    expect(it.kept()).toBe('abcd');
  });

  test("passes over entries that have none of that budget's memory", () => {
    using it = open();
    it.put('a', () => image(device));
    it.put('bcdef');
    expect(it.kept()).toBe('acdef');
  });

  test('takes the oldest entries of all caches', () => {
    using it = open();
    using other = new DeviceCache<string, any>(it.budget);
    it.put('a');
    other.get('b', () => image(it.budget)).dispose();
    it.put('cd');
    using outside = bytes(it.budget, 2 * KiB);
    expect([it.kept(), other.has('b')]).toEqual(['cd', false]);
  });

  test('evicts one entry whose upload is still gathered', () => {
    using attachment = attach(device);
    using it = open();
    it.put('abcde', () => makeUnique(it.budget, new Uint8Array(KiB).fill(1)));
    expect(it.kept()).toBe('bcde');
  });

  test('evicts one entry from inside an encode() callback', () => {
    using it = open();
    using batch = new Batch(device);
    it.put('abcd', () => makeUnique(it.budget, new Uint8Array(KiB).fill(1), { policy: batch }));
    batch.encode(() => it.put('e'));
    expect(it.kept()).toBe('bcde');
  });

  test('gets the very texture that it evicts from a pool, zeroed', async () => {
    using spy = spyOnTextures(device);
    using it = open();
    using pool = new PoolResource(it.budget);
    it.put('abcd', () => {
      const made = image(pool);
      device.queue.writeTexture({ texture: made.value }, Uint32Array.of(9), {}, [1]);
      return made;
    });
    using next = image(pool);
    expect([it.kept(), spy.made.textures]).toEqual(['bcd', 4]);
    expect(await firstTexel(device, next.value)).toBe(0);
  });

  test('evicts one block for its own arena, and a whole slab for anyone else', () => {
    using it = open();
    using arena = new ArenaResource(it.budget, { slabBytes: 2 * KiB });
    it.put('abcde', () => bytes(arena));
    expect(it.kept()).toBe('bcde');
    using pinned = it.cache.find('e');
    {
      using second = it.cache.find('d');
      expect(() => image(it.budget)).toThrow(failure('out-of-memory'));
      expect(it.kept()).toBe('bcde');
    }
    using outside = image(it.budget);
    expect(it.kept()).toBe('be');
  });

  test('evicts all the entries that share some memory, unless it has an owner outside', () => {
    using it = open();
    using shared = makeShared(it.budget, Uint8Array, 2 * KiB);
    it.put('ab', () => shared.clone());
    it.put('cde');
    expect(it.kept()).toBe('abde');
    shared.dispose();
    it.put('f');
    expect(it.kept()).toBe('def');
  });
});

describe('onEvict', () => {
  test('is called once the request has returned, with the disposed value, and not for delete', () => {
    const seen = [];
    using it = open({ onEvict: (_, value) => seen.push(value.empty, it.budget.stats.liveBytes) });
    it.put('abcde');
    it.cache.delete('b');
    it.cache.clear();
    expect([it.evicted, seen]).toEqual([['a'], [true, 4 * KiB]]);
  });

  test.each(['throws', 'rejects'])('that %s is reported, and the request succeeds', async (how) => {
    const problem = new Error('The listener failed');
    const throwing = () => {
      throw problem;
    };
    using it = open({ onEvict: how === 'throws' ? throwing : async () => throwing() });
    it.put('abcd');
    using outside = bytes(it.budget, 2 * KiB);
    await outside.ready();
    expect(it.kept()).toBe('cd');
    expect(lateErrors.splice(0).map(({ message }) => message)).toEqual(
      Array(2).fill(problem.message),
    );
  });

  test.each<[string, (it) => void, string]>([
    ['clears the cache', (it) => it.cache.clear(), 'e'],
    ['adds an entry', (it) => it.put('f'), 'cdef'],
    ['asks for the key that is being made', (it) => it.put('e'), 'cde'],
  ])('that %s leaves it whole', (_, call, kept) => {
    using it = open({ onEvict: (key) => key === 'a' && call(it) });
    it.put('abcde');
    const { liveBytes } = it.budget.stats;
    expect([it.kept(), liveBytes]).toEqual([kept, kept.length * KiB]);
    expect(it.cache.stats).toMatchObject({ liveBytes, pinnedBytes: 0 });
    using all = bytes(it.budget, 4 * KiB);
  });
});

describe('when the GPU itself has no room', () => {
  test.each(['the budget', 'a pool'])('an entry from %s goes, so a retry fits', async (from) => {
    using own = await strictDevice();
    using spy = spyOnTextures(own);
    using full = injectFullGpu(own, ({ label }) => label === 'large' && spy.live.size > 1);
    using it = open({ on: own });
    using pool = new PoolResource(it.budget);
    it.put('ab', () => image(from === 'a pool' ? pool : it.budget));
    const large = () => makeTexture(own, row(KiB / 4, 'large'));
    {
      using first = large();
      await expect(first.ready()).rejects.toEqual(failure('out-of-memory'));
    }
    using retry = large();
    await retry.ready();
    expect([it.evicted, lateErrors.splice(0).length]).toEqual([['a'], 1]);
  });

  test('the entry whose texture failed is dropped, so the next get makes it again', async () => {
    using own = await strictDevice();
    using it = open({ on: own });
    using full = injectFullGpu(own, () => true);
    using entry = it.cache.get('a', () => image(it.budget));
    await expect(entry.value.ready()).rejects.toEqual(failure('out-of-memory'));
    entry.dispose();
    expect([it.kept(), it.budget.stats.liveBytes, lateErrors.splice(0).length]).toEqual(['', 0, 1]);
  });
});
