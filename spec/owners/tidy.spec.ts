import { copy, DeviceCache, DeviceVector, dispatch, keep, LimitResource } from 'gpu-ptr';
import { makeShared, makeTexture, makeUnique, PoolResource, tidy, UniqueDevicePtr } from 'gpu-ptr';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { doubling } from '../support/kernels.js';
import { KiB } from '../support/wrappers.js';

let budget: LimitResource;
beforeEach(() => void (budget = new LimitResource(device, { maxBytes: 64 * KiB })));
afterEach(() => {
  expect(budget.stats.liveCount).toBe(0);
  budget.dispose();
});

const make = (...values: number[]) => makeUnique(budget, Uint32Array.from(values));
const liveCount = () => budget.stats.liveCount;

test('a chain of calls leaves only its result, and a pool reuses the rest', async () => {
  const pipeline = doubling(device);
  using pool = new PoolResource(device);
  const doubled = (x) => {
    const y = makeUnique(pool, Uint32Array, x.length);
    copy(x, y);
    dispatch(device, pipeline, [y], 1);
    return y;
  };
  using x = words(1, 2);
  for (let run = 0; run < 3; run++) {
    using y = tidy(() => doubled(doubled(doubled(x))));
    expect([pool.stats.liveCount, await valuesOf(y)]).toEqual([1, [8, 16]]);
  }
  expect(pool.stats.peakBytes).toBe(3 * 8);
});

test('it frees every kind of owner, the latest first', () => {
  const order = [];
  const deleter = (buffer) => void (order.push(buffer.label), buffer.destroy());
  tidy(() => {
    for (const label of ['first', 'second']) makeUnique(device, Uint8Array, 4, { label, deleter });
    makeShared(budget, Uint32Array, 1).clone();
    make(1).move().share();
    new DeviceVector(budget, Uint32Array, { capacity: 4 });
    makeTexture(budget, { size: [1], format: 'r32uint', usage: GPUTextureUsage.COPY_DST });
    expect(liveCount()).toBe(4);
  });
  expect([liveCount(), order]).toEqual([0, ['second', 'first']]);
});

test('owners at any depth of arrays and plain objects are the result, even in a cycle', async () => {
  const result = tidy(() => {
    make(0);
    const tree: any = { list: [make(1), [make(2)]], none: null, bare: Object.create(null) };
    tree.bare.owner = make(3);
    return Object.assign(tree, { tree, again: tree.list[0] });
  });
  const owners = [...result.list.flat(), result.bare.owner];
  expect([liveCount(), await Promise.all(owners.map(valuesOf))]).toEqual([3, [[1], [2], [3]]]);
  owners.forEach((owner) => owner.dispose());
});

test('any other result is passed on, and a read outlives its source', async () => {
  for (const value of [undefined, null, 0, 'text', new Map()])
    expect(tidy(() => (make(1), value))).toBe(value);
  expect([...(await tidy(() => make(7).read()))]).toEqual([7]);
});

test('a view does not keep its owner, and says so when it is used', () => {
  const view = tidy(() => make(1, 2).add(1));
  expect(() => view.read()).toThrow(failure('disposed'));
});

test("an inner call's result belongs to the outer call", () => {
  using outer = tidy(() => {
    tidy(() => [make(1), make(2)].at(0));
    expect(liveCount()).toBe(1);
    return tidy(() => ({ kept: make(3), dropped: make(4) })).kept;
  });
  expect([liveCount(), outer.length]).toEqual([1, 1]);
});

test("an older owner that an inner call returns does not become the outer call's", async () => {
  using older = make(1);
  tidy(() => void tidy(() => older));
  expect(await valuesOf(older)).toEqual([1]);
});

test('keep takes an owner out of every call, also one that throws', async () => {
  let kept;
  const body = () => {
    tidy(() => void (kept = keep(make(1))));
    throw new Error('mine');
  };
  expect(() => tidy(body)).toThrow('mine');
  expect(await valuesOf(kept)).toEqual([1]);
  kept.dispose();
});

test('keep refuses a view', () => {
  using owner = make(1);
  expect(() => keep(owner.view() as any)).toThrow(failure('usage', 'keep its owner'));
});

test('a throw frees all, and the outer call goes on', () => {
  tidy(() => {
    expect(() => tidy(() => [make(1), makeUnique(budget, Uint8Array, 64 * KiB)])).toThrow(
      failure('out-of-memory'),
    );
    expect(liveCount()).toBe(0);
    make(2);
  });
  using after = make(3);
  tidy(() => {});
  expect(liveCount()).toBe(1);
});

test('a result with a getter that throws leaks nothing', () => {
  const body = () => ({
    owner: make(1),
    get broken() {
      throw new Error('mine');
    },
  });
  expect(() => tidy(body)).toThrow('mine');
  expect(liveCount()).toBe(0);
});

test('a deleter that throws goes to onError, and the others still run', () => {
  const deleter = (buffer) => {
    buffer.destroy();
    throw new Error('mine');
  };
  expect(tidy(() => (make(1), makeUnique(device, Uint8Array, 4, { deleter }), 5))).toBe(5);
  expect([liveCount(), lateErrors.splice(0)]).toEqual([0, [new Error('mine')]]);
});

test('owners in maps, in sets and under symbols are the result too', () => {
  const key = Symbol();
  const result = tidy(() => ({
    [key]: make(1),
    map: new Map([[0, make(2)]]),
    set: new Set([make(3)]),
  }));
  expect(liveCount()).toBe(3);
  for (const owner of [result[key], ...result.map.values(), ...result.set]) owner.dispose();
});

test('the error for the use of what it has freed says so', () => {
  let escaped;
  tidy(() => void (escaped = make(1)));
  expect(() => escaped.read()).toThrow(failure('disposed', 'inside tidy()'));
});

test('an async function is refused before it runs', () => {
  let hasRun = false;
  expect(() => tidy(async () => (hasRun = true))).toThrow(failure('usage', 'async'));
  expect(() => tidy(function* () {})).toThrow(failure('usage', 'generator'));
  expect(() => tidy(async function* () {})).toThrow(failure('usage', 'generator'));
  expect(() => tidy(1 as any)).toThrow(failure('usage', 'a function'));
  expect(hasRun).toBe(false);
});

describe('it leaves alone', () => {
  test('what an older owner has taken', async () => {
    using older = new UniqueDevicePtr<Uint32Array>();
    using swapped = make(1);
    tidy(() => {
      older.assign(make(2));
      swapped.swap(make(3));
    });
    expect([await valuesOf(older), await valuesOf(swapped), liveCount()]).toEqual([[2], [3], 2]);
  });

  test('the new block of an older vector', async () => {
    using vector = new DeviceVector(budget, Uint32Array);
    for (const value of [1, 2, 3]) tidy(() => vector.append(make(value)));
    expect(await valuesOf(vector)).toEqual([1, 2, 3]);
  });

  test('what a cache has taken, but not the pin or the temporaries', async () => {
    using cache = new DeviceCache<string, any>(budget);
    tidy(() => void cache.get('a', () => (make(0), { mesh: make(1) })));
    expect([liveCount(), cache.stats.pinnedBytes]).toEqual([1, 0]);
    using loaded = await tidy(() => cache.load('b', async () => make(2)));
    using found = await tidy(() => cache.load('a', () => null));
    expect([await valuesOf(found.value.mesh), await valuesOf(loaded.value)]).toEqual([[1], [2]]);
  });

  test("the owners that a user's resource makes for its blocks", async () => {
    const owners = new Map();
    const resource = {
      device,
      allocate(byteLength) {
        const owner = makeUnique(budget, Uint8Array, byteLength);
        const block = { buffer: owner.buffer, byteOffset: 0, byteLength };
        owners.set(block, owner);
        return block;
      },
      deallocate: (block) => owners.get(block).dispose(),
    };
    using result = tidy(() => makeUnique(resource, Uint32Array.of(1)));
    expect(await valuesOf(result)).toEqual([1]);
  });
});
