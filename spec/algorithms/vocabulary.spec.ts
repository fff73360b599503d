import { ArenaResource, Batch, copy, DeviceAllocator, deviceSystem, fill, free } from 'gpu-ptr';
import { hostSystem, makeShared, makeUnique, PoolResource, recordInto } from 'gpu-ptr';
import { DevicePtr, selectSystem, swapRanges, uninitializedCopy } from 'gpu-ptr';
import { device, failure, strictDevice, valuesOf, words } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { MiB, spyOn } from '../support/wrappers.js';

const counting = (length) => Uint32Array.from({ length }, (_, at) => at);

describe.each([makeUnique, makeShared] as any[])('%p of a pointer', (make) => {
  test('is a packed copy with a life of its own', async () => {
    using original = makeUnique(device, counting(8));
    using whole = make(device, original, { label: 'copy' });
    using rows = make(device, original.pitched({ width: 2, height: 2, rowStride: 5 }));
    using none = make(device, original.subarray(0, 0));
    fill(original, 9);
    original.dispose();
    expect([whole.label, whole.type, rows.size]).toEqual(['copy', Uint32Array, 16]);
    expect(await Promise.all([whole, rows, none].map(valuesOf))).toEqual([
      [...counting(8)],
      [0, 1, 5, 6],
      [],
    ]);
  });

  test("zeroes the padding of a resource's block, and keeps a batch's order", async () => {
    using pool = new PoolResource(device);
    using original = makeUnique(device, Uint8Array, 1);
    makeUnique(pool, Uint32Array.of(-1)).dispose();
    using policy = new Batch(device);
    fill(original, 5, policy);
    using copied = make(pool, original, { policy });
    using staging = make(device, original, { policy, staging: 'download' });
    fill(original, 6, policy);
    const word = DevicePtr.borrow(device, copied.buffer, Uint32Array, { length: 1 });
    expect([await valuesOf(word), await valuesOf(staging)]).toEqual([[5], [5]]);
  });

  test('allocates nothing when it is refused', async () => {
    using other = await strictDevice();
    using foreign = makeUnique(other, Uint8Array, 4);
    using download = makeUnique(device, Uint8Array, 4, { staging: 'download' });
    using live = words(1);
    const gone = words(1);
    gone.dispose();
    using spy = spyOn(device);
    expect(() => make(device, foreign)).toThrow(failure('usage', 'another device'));
    expect(() => make(device, download)).toThrow(failure('usage', 'download staging'));
    expect(() => make(device, live, { staging: 'upload' })).toThrow(failure('usage', 'upload'));
    expect(() => make(device, gone)).toThrow(failure('disposed'));
    expect(spy.log).toEqual([]);
  });
});

/** A random view of `owner`, whose elements are their own indices, with those indices. */
function randomView(owner, dice: Dice) {
  const [first, step] = [dice.below(12), 1 + dice.below(3)];
  const [width, height] = [1 + dice.below(4), 1 + dice.below(4)];
  const rowStride = width + dice.below(4);
  const view = owner.add(first).strided(step).pitched({ width, height, rowStride });
  const indexOf = (at) => first + step * (Math.floor(at / width) * rowStride + (at % width));
  return { view, width, indices: Array.from({ length: view.length }, (_, at) => indexOf(at)) };
}

describe('swapRanges', () => {
  test('exchanges a range with the start of another, in the order of a batch', async () => {
    using a = makeUnique(device, Uint8Array.of(1, 2, 3));
    using b = makeUnique(device, Uint8Array.of(4, 5, 6, 7));
    using batch = new Batch(device);
    swapRanges(a, b, batch);
    swapRanges(a.add(2), b.add(3), batch);
    swapRanges(a, a, batch);
    swapRanges(a.add(3), b, batch);
    expect([...(await valuesOf(a)), ...(await valuesOf(b))]).toEqual([4, 5, 7, 1, 2, 3, 6]);
  });

  test('exchanges long ranges through a bounded scratch', async () => {
    using arena = new ArenaResource(device);
    using a = makeUnique(arena, Uint32Array, 5 * MiB);
    using b = makeUnique(arena, Uint32Array, 5 * MiB);
    fill(a, 1);
    using spy = spyOn(device);
    swapRanges(a, b);
    expect(spy.liveBytes()).toBeLessThan(17 * MiB);
    const ends = [a, b].flatMap((each) => [each.at(0).get(), each.at(5 * MiB - 1).get()]);
    expect(await Promise.all(ends)).toEqual([0, 0, 1, 1]);
  });

  test('exchanges any two views of one buffer, unless they share only some elements', async () => {
    const dice = new Dice(5);
    using owner = makeUnique(device, Uint32Array, 128);
    const outcomes = { exchanged: 0, refused: 0 };
    for (let turn = 0; turn < 300; turn++) {
      const [a, b] = [1, 2]
        .map(() => randomView(owner, dice))
        .sort((x, y) => x.view.length - y.view.length);
      const others = b.indices.slice(0, a.indices.length);
      if (String(others) !== String(a.indices) && others.some((at) => a.indices.includes(at))) {
        expect(() => swapRanges(a.view, b.view)).toThrow(failure('range', 'overlap'));
        outcomes.refused++;
        continue;
      }
      const expected = counting(128);
      copy(expected, owner);
      a.indices.forEach((at, n) => ([expected[at], expected[others[n]]] = [others[n], at]));
      swapRanges(a.view, b.view);
      expect(await owner.read()).toEqual(expected);
      outcomes.exchanged++;
    }
    expect(Math.min(outcomes.exchanged, outcomes.refused)).toBeGreaterThan(50);
  });

  test('exchanges two interleaved channels', async () => {
    using pixels = makeUnique(device, Uint8Array.of(1, 2, 3, 4, 5, 6));
    swapRanges(pixels.strided(3), pixels.add(2).strided(3));
    expect(await valuesOf(pixels)).toEqual([3, 2, 1, 6, 5, 4]);
  });

  test('refuses a shorter range, another type, and what is no pointer', () => {
    using a: any = words(1, 2);
    using b: any = words(3);
    expect(() => swapRanges(a, b)).toThrow(failure('range'));
    expect(() => swapRanges(b, a.cast(Int32Array))).toThrow(failure('usage', 'types differ'));
    expect(() => swapRanges(b, [1] as any)).toThrow(failure('usage', 'DevicePtr'));
  });
});

test('a reference swaps with another', async () => {
  using owner = makeUnique(device, Int16Array.of(1, 2, 3));
  using batch = new Batch(device);
  owner.at(0).swap(owner.at(1));
  owner.at(1).swap(owner.at(2), batch);
  expect(await valuesOf(owner)).toEqual([2, 3, 1]);
  expect(() => owner.at(0).swap(1 as any)).toThrow(failure('usage', 'reference'));
});

test('selectSystem takes systems, policies and iterables', () => {
  using owner = words(1);
  using batch = new Batch(device);
  using scope = recordInto(device, device.createCommandEncoder());
  const values = [1].values();
  const up = selectSystem([1], owner);
  for (const onDevice of [deviceSystem, batch, scope, owner]) {
    for (const onHost of [hostSystem, values]) {
      expect(selectSystem(onDevice, deviceSystem)).toBe(deviceSystem);
      expect(selectSystem(onHost, hostSystem)).toBe(hostSystem);
      expect(selectSystem(onHost, onDevice)).toBe(up);
      expect(selectSystem(onDevice, onHost)).toMatchObject({ from: deviceSystem, to: hostSystem });
    }
  }
  expect([...values]).toEqual([1]);
  expect(() => selectSystem(up, owner)).toThrow(failure('usage'));
});

test('deviceSystem is the policy that means none, and hostSystem is no policy', async () => {
  using pool = new PoolResource(device);
  using owner = makeUnique(pool, Uint32Array, 2, { policy: deviceSystem });
  using spy = spyOn(device);
  fill(owner, 1, deviceSystem);
  copy([2], owner, deviceSystem);
  owner.at(0).swap(owner.at(1), deviceSystem);
  expect(spy.count('submit')).toBe(3);
  const target = [0, 0];
  await copy(owner, target, deviceSystem);
  expect(target).toEqual([1, 2]);
  expect(() => fill(owner, 1, hostSystem as any)).toThrow(failure('usage', 'policy'));
});

test('an allocator with no type allocates bytes, and rebinds', () => {
  const bytes = new DeviceAllocator(device);
  const floats = bytes.rebind(Float32Array);
  const [a, b] = [bytes.allocate(3), floats.allocate(3)];
  expect([a.type, a.byteLength, b.byteLength]).toEqual([Uint8Array, 3, 12]);
  expect([bytes.equals(floats), bytes.maxSize]).toEqual([true, 4 * floats.maxSize]);
  free(a);
  bytes.deallocate(b);
  expect(() => bytes.rebind(undefined)).toThrow(failure('usage', 'element type'));
});

test('the view that uninitializedCopy returns in the middle of a row works as any other', async () => {
  const dice = new Dice(8);
  const initial = counting(128);
  using owner = makeUnique(device, initial);
  for (let turn = 0; turn < 60; turn++) {
    const { view, width, indices } = randomView(owner, dice);
    const count = dice.below(view.length);
    const rest = uninitializedCopy(indices.slice(0, count), view);
    const left = indices.slice(count);
    const [begin, step] = [dice.below(left.length + 1), dice.pick([1, width, 2 * width])];
    const end = begin + dice.below(left.length - begin + 1);
    const views = [rest, rest.add(0), rest.cast(Int32Array), rest.strided(step)];
    const expected = [left, left, left, left.filter((_, at) => at % step === 0)];
    // From the start of a row it is an ordinary view, which refuses some ranges.
    if (count % width !== 0) {
      views.push(rest.subarray(begin, end), rest.add(begin));
      expected.push(left.slice(begin, end), left.slice(begin));
    }
    expect(await Promise.all(views.map(valuesOf))).toEqual(expected);
    expect([await rest.at(left.length - 1).get(), view.distanceTo(rest)]).toEqual([
      left.at(-1),
      count,
    ]);
    fill(rest, 999);
    expect(await owner.read()).toEqual(initial.map((at) => (left.includes(at) ? 999 : at)));
    copy(left, rest);
  }
});

test('a view from the middle of a row can be cast, and strided by a divisor of the width', async () => {
  using owner = makeUnique(device, Uint16Array.from(counting(10)));
  const rest = uninitializedCopy([0], owner.pitched({ width: 4, height: 2, rowStride: 6 }));
  expect(await valuesOf(rest.strided(2))).toEqual([1, 3, 7, 9]);
  expect(await valuesOf(rest.cast(Uint8Array).strided(2))).toEqual([1, 2, 3, 6, 7, 8, 9]);
  expect(rest.add(3).equals(owner.add(6))).toBe(true);
});
