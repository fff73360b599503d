import { DeviceCache, DeviceVector, LimitResource, makeShared, makeTexture } from 'gpu-ptr';
import { Batch, dispatch, keep, recordInto } from 'gpu-ptr';
import { makeUnique, PoolResource, SharedHandle, tidy, UniqueHandle } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice, valuesOf } from '../support/device.js';
import { collect, macrotask } from '../support/gc.js';
import { doubling } from '../support/kernels.js';
import { injectFullGpu, row } from '../support/textures.js';

function open(on = device) {
  const budget = new LimitResource(on, { maxBytes: 1024 });
  const cache = new DeviceCache<any, any>(budget);
  const word = (value = 0) => makeUnique(budget, Uint32Array.of(value));
  const live = () => budget.stats.liveBytes;
  return { budget, cache, word, live, [Symbol.dispose]: () => cache.dispose() };
}

function gate() {
  let pass: (value?) => void;
  const passed = new Promise<any>((resolve) => (pass = resolve));
  return { pass, passed };
}

describe('an entry', () => {
  test('is made once, and counted', async () => {
    using it = open();
    const { cache, budget } = it;
    const make = jest.fn(() => ({
      mesh: it.word(7),
      images: [makeTexture(budget, row(3))],
      name: 'tile',
    }));
    expect([cache.find('a'), cache.has('a')]).toEqual([undefined, false]);
    using first = cache.get('a', make);
    using second = cache.get('a', make);
    using third = cache.find('a');
    cache.get('b', it.word).dispose();
    expect(first).toBeInstanceOf(SharedHandle);
    expect([second.value, third.value].map((value) => value === first.value)).toEqual([true, true]);
    expect([make.mock.calls.length, await valuesOf(first.value.mesh)]).toEqual([1, [7]]);
    expect(cache.stats).toEqual({
      entries: 2,
      liveBytes: 20,
      pinnedBytes: 16,
      hits: 2,
      misses: 3,
      evictions: 0,
    });
  });

  test.each(['delete', 'clear', 'dispose'])('outlasts %s() only while it is pinned', (method) => {
    using it = open();
    using pinned = it.cache.get('a', it.word);
    using clone = pinned.clone();
    it.cache[method]('a');
    pinned.dispose();
    expect([it.cache.has('a'), clone.value.empty, it.live()]).toEqual([false, false, 4]);
    clone.dispose();
    expect(it.live()).toBe(0);
    expect(it.cache.stats).toMatchObject({ entries: 0, liveBytes: 0, pinnedBytes: 0 });
  });

  test('is not disturbed by the last pin of the one that it replaced', () => {
    using it = open();
    using old = it.cache.get('a', it.word);
    expect([it.cache.delete('a'), it.cache.delete('a')]).toEqual([true, false]);
    it.cache.get('a', it.word).dispose();
    old.dispose();
    expect([it.cache.has('a'), it.live()]).toEqual([true, 4]);
  });

  test('is counted again after a vector in it has grown', () => {
    using it = open();
    using entry = it.cache.get('a', () => new DeviceVector(it.budget, Uint32Array));
    entry.value.reserve(100);
    entry.dispose();
    expect(it.cache.stats).toMatchObject({ liveBytes: it.live(), pinnedBytes: 0 });
    expect(it.live()).toBeGreaterThanOrEqual(400);
  });

  test('is left alone by tidy, which frees its pin and the temporaries of make', () => {
    using it = open();
    tidy(() => void it.cache.get('a', () => (it.word(), [it.word()])));
    expect([it.live(), it.cache.stats.pinnedBytes]).toEqual([4, 0]);
  });
});

describe('get leaves the cache whole, and leaks nothing,', () => {
  test('if make throws', () => {
    using it = open();
    const make = () => ({ mesh: it.word(), image: makeTexture(it.budget, row(999)) });
    expect(() => it.cache.get('a', make)).toThrow(failure('out-of-memory'));
    expect([it.cache.has('a'), it.live()]).toEqual([false, 0]);
  });

  test.each<[string, (word) => unknown, string, string]>([
    ['nothing', (word) => void word(), 'usage', 'the value'],
    ['a view', (word) => word().view(), 'usage', 'the value'],
    ['an instance of a class', (word) => new WeakRef(word()), 'usage', 'plain object'],
    ['a promise', async (word) => (await macrotask(), word()), 'usage', 'load()'],
    [
      'a disposed owner',
      (word) => [word(), tidy(() => new WeakRef(word())).deref()],
      'disposed',
      '',
    ],
  ])('if make gives %s', async (_, make, code, words) => {
    using it = open();
    expect(() => it.cache.get('a', () => make(it.word))).toThrow(failure(code, words));
    await macrotask();
    expect([it.cache.has('a'), it.live()]).toEqual([false, 0]);
  });

  test("if make gives another entry's owner, which would then be freed with either", async () => {
    using it = open();
    using shared = it.cache.get('a', () => makeShared(it.budget, Uint32Array.of(7)));
    const sharing = (image) => () => ({ mesh: it.word(), image });
    expect(() => it.cache.get('b', sharing(shared.value))).toThrow(failure('usage', 'clone()'));
    expect([it.live(), await valuesOf(shared.value)]).toEqual([4, [7]]);
    using fine = it.cache.get('b', sharing(shared.value.clone()));
  });

  test('if make asks for the same key, or disposes the cache', async () => {
    using it = open();
    const { cache, word } = it;
    using entry = cache.get('a', () => (cache.get('a', () => word(1)).dispose(), word(2)));
    expect([await valuesOf(entry.value), it.live()]).toEqual([[1], 4]);
    expect(() => cache.get('b', () => (cache.dispose(), word()))).toThrow(failure('disposed'));
    expect(it.live()).toBe(4);
  });

  test('if the deleter of a value that came second deletes the first', () => {
    using it = open();
    const { cache, word } = it;
    using entry = cache.get('a', () => {
      cache.get('a', word).dispose();
      return UniqueHandle.adopt(device, {}, { deleter: () => cache.delete('a') });
    });
    expect([entry.value.empty, cache.stats.pinnedBytes]).toEqual([false, 4]);
  });
});

test('a deleter that throws, or calls the cache, stops nothing from being freed', () => {
  using it = open();
  const { cache, word } = it;
  const problem = new Error('The deleter failed');
  const withDeleter = (deleter) => () => [UniqueHandle.adopt(device, {}, { deleter }), word()];
  const throwing = () => {
    throw problem;
  };
  cache.get('a', withDeleter(throwing)).dispose();
  cache
    .get(
      'b',
      withDeleter(() => (cache.clear(), cache.get('new', word).dispose())),
    )
    .dispose();
  cache.get('c', word).dispose();
  cache.clear();
  expect(lateErrors.splice(0)).toEqual([expect.objectContaining({ message: problem.message })]);
  expect([cache.has('new'), cache.stats.entries, it.live()]).toEqual([true, 1, 4]);
});

describe('a load', () => {
  test('is shared by the callers of one key, who each get a pin', async () => {
    using it = open();
    const load = jest.fn(async () => (await macrotask(), it.word(7)));
    const loading = [it.cache.load('a', load), it.cache.load('a', load)];
    expect([it.cache.has('a'), it.cache.find('a')]).toEqual([false, undefined]);
    const handles = [...(await Promise.all(loading)), await it.cache.load('a', load)];
    expect([load.mock.calls.length, await valuesOf(handles[2].value)]).toEqual([1, [7]]);
    const pinned = handles.map((handle) => (handle.dispose(), it.cache.stats.pinnedBytes));
    expect(pinned).toEqual([4, 4, 0]);
  });

  test('gives a live handle, though a tidy around the call has ended', async () => {
    using it = open();
    for (const hits of [0, 1]) {
      using entry = await tidy(() => it.cache.load('a', async () => it.word(7)));
      expect([await valuesOf(entry.value), it.cache.stats.hits]).toEqual([[7], hits]);
    }
  });

  const problem = new Error('No such tile');
  const fail = () => {
    throw problem;
  };
  test.each<[string, (word) => unknown]>([
    ['at once', (word) => [word(), fail()]],
    ['in an async function', async (word) => [word(), fail()]],
    ['after an await', async (word) => [word(), await macrotask(), fail()]],
    [
      'inside tidy, after an await',
      async (word) => (await macrotask(), tidy(() => [word(), fail()])),
    ],
  ])('that throws %s rejects each caller, leaks nothing and can be retried', async (_, load) => {
    using it = open();
    const loading = [0, 1].map(() => it.cache.load('a', () => load(it.word)));
    for (const each of loading) await expect(each).rejects.toBe(problem);
    expect([it.cache.has('a'), it.live()]).toEqual([false, 0]);
    using retry = await it.cache.load('a', () => it.word());
  });

  test.each(['delete', 'clear', 'dispose'])(
    'is aborted by %s(), and its late value is freed',
    async (method) => {
      using it = open();
      const { pass, passed } = gate();
      let signal: AbortSignal;
      const loading = it.cache.load('a', async (given) => {
        signal = given;
        return [it.word(), await passed, it.word()];
      });
      it.cache[method]('a');
      await expect(loading).rejects.toBe(signal.reason);
      expect(signal.reason.name).toBe('AbortError');
      pass();
      await macrotask();
      expect([it.cache.has('a'), it.live()]).toEqual([false, 0]);
    },
  );

  test('that was aborted does not disturb the next one of its key', async () => {
    using it = open();
    const [first, second] = [gate(), gate()];
    const aborted = it.cache.load('a', () => first.passed.then(fail));
    it.cache.delete('a');
    const loading = it.cache.load('a', () => second.passed.then(it.word));
    first.pass();
    await expect(aborted).rejects.toMatchObject({ name: 'AbortError' });
    await macrotask();
    const joined = it.cache.load('a', fail);
    second.pass(2);
    using entry = await loading;
    using same = await joined;
    expect(await valuesOf(same.value)).toEqual([2]);
  });

  test('that get overtakes gives that entry, and frees its own value', async () => {
    using it = open();
    const loading = it.cache.load('a', async () => it.word(1));
    it.cache.get('a', () => it.word(2)).dispose();
    using entry = await loading;
    expect([await valuesOf(entry.value), it.live()]).toEqual([[2], 4]);
  });

  test('rejects when the device is lost, without waiting for its source', async () => {
    using own = await strictDevice();
    using it = open(own);
    const { pass, passed } = gate();
    let signal: AbortSignal;
    it.cache.get('old', it.word).dispose();
    const loading = it.cache.load('a', async (given) => {
      signal = given;
      return [it.word(), await passed, it.word()];
    });
    own.destroy();
    await expect(loading).rejects.toEqual(failure('device-lost'));
    await expect(it.cache.load('b', fail)).rejects.toEqual(failure('device-lost'));
    pass();
    await macrotask();
    expect([signal.aborted, it.cache.stats.entries, it.live()]).toEqual([true, 1, 4]);
    expect(lateErrors.splice(0).filter(({ code }) => code !== 'device-lost')).toEqual([]);
  });

  test('rejects, and leaves no entry, if the GPU had no room for what it made', async () => {
    using own = await strictDevice();
    using full = injectFullGpu(own, () => true);
    using it = open(own);
    const loading = it.cache.load('a', async () => {
      const image = makeTexture(it.budget, row(1, 'image'));
      await image.ready().catch(() => {});
      return { image };
    });
    await expect(loading).rejects.toEqual(failure('out-of-memory', '"image"'));
    expect([it.cache.has('a'), it.live(), lateErrors.splice(0).length]).toEqual([false, 0, 1]);
  });
});

test('wrong arguments, and use after dispose(), are refused', () => {
  using it = open();
  const { cache, budget, word } = it;
  using unbounded = new PoolResource(device);
  for (const args of [[device], [unbounded], [], [budget, { onEvict: 1 }]]) {
    expect(() => Reflect.construct(DeviceCache, args)).toThrow(failure('usage'));
  }
  expect(() => cache.get('a', null)).toThrow(failure('usage', 'make'));
  expect(() => cache.load('a', null)).toThrow(failure('usage', 'load'));
  cache.dispose();
  for (const method of ['get', 'find', 'load']) {
    expect(() => cache[method]('a', word)).toThrow(failure('disposed', 'cache'));
  }
  expect(it.live()).toBe(0);
});

describe('an owner that is made for an entry', () => {
  class Mesh {
    constructor(readonly vertices) {}
  }

  test('is found in a Map and in a Set', () => {
    using it = open();
    const make = () => ({ levels: new Map([[0, it.word()]]), parts: new Set([it.word()]) });
    it.cache.get('a', make).dispose();
    expect(it.cache.stats.liveBytes).toBe(8);
    it.cache.clear();
    expect(it.live()).toBe(0);
  });

  test.each(['get', 'load'])('is refused by %s where the cache cannot find it', async (method) => {
    using it = open();
    const asking = async () => it.cache[method]('a', () => [it.word(), new Mesh(it.word())]);
    await expect(asking()).rejects.toEqual(failure('usage', 'is not in its value'));
    expect([it.cache.has('a'), it.live()]).toEqual([false, 0]);
  });

  test('outlasts an aborted load if it is kept', async () => {
    using it = open();
    let atlas;
    async function load(signal: AbortSignal) {
      atlas ??= keep(makeShared(it.budget, Uint32Array.of(5)));
      await macrotask();
      signal.throwIfAborted();
      return atlas.clone();
    }
    const [first, second] = [it.cache.load(1, load), it.cache.load(2, load)];
    it.cache.delete(1);
    await expect(first).rejects.toMatchObject({ name: 'AbortError' });
    using entry = await second;
    atlas.dispose();
    expect(await valuesOf(entry.value)).toEqual([5]);
  });
});

describe('an entry that never got its contents is made again', () => {
  test('after its encoder was dropped', async () => {
    using it = open();
    it.cache.get('other', it.word).dispose();
    (() => {
      using policy = recordInto(device, device.createCommandEncoder());
      it.cache.get('a', () => makeUnique(it.budget, Uint32Array.of(1), { policy })).dispose();
    })();
    await collect();
    using entry = it.cache.get('a', () => it.word(2));
    expect([await valuesOf(entry.value), it.cache.has('other'), it.live()]).toEqual([[2], true, 8]);
  });

  test('after its submit was lost', async () => {
    using it = open();
    it.cache.get('other', it.word).dispose();
    using policy = new Batch(device);
    it.cache.get('a', () => makeUnique(it.budget, Uint32Array.of(1), { policy })).dispose();
    // The shader needs bindings, so WebGPU refuses this.
    dispatch(device, doubling(device), [], 1, policy);
    await expect(policy.synchronize()).rejects.toEqual(failure('gpu-error'));
    expect([it.cache.has('a'), it.cache.has('other')]).toEqual([false, true]);
    expect(lateErrors.splice(0)).toEqual([failure('gpu-error')]);
  });
});

test("a budget's error says that pins keep its caches from making room", () => {
  using it = open();
  using _pin = it.cache.get('a', () => makeUnique(it.budget, Uint8Array, 1024));
  expect(it.word).toThrow(failure('out-of-memory', '1024 bytes in caches, 1024 are pinned'));
});
