import fc from 'fast-check';
import { ArenaResource, attach, Batch, BufferUsage, copy, DeviceVector, dispatch } from 'gpu-ptr';
import { fill, LimitResource, makeUnique, PoolResource, recordInto, synchronize } from 'gpu-ptr';
import { checkLeaks } from 'gpu-ptr/testing';
import { ALL_TYPES, assertSameBytes, INTEGER_TYPES } from '../support/bytes.js';
import { device, failure, lateErrors, strictDevice, valuesOf, words } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { doubling } from '../support/kernels.js';
import { injectOutOfMemory, KiB, MiB, shrink, spyOn } from '../support/wrappers.js';

function vectorOf(source, ...values: number[]) {
  const vector = new DeviceVector(source, Uint32Array, { label: 'points' });
  vector.append(values);
  return vector;
}

/** Calls `append` so many times, and counts the moves to a new block. */
function countMoves(vector: DeviceVector, times: number, append: (turn: number) => void) {
  let moves = 0;
  for (let turn = 0; turn < times; turn++) {
    const { capacity } = vector;
    append(turn);
    if (vector.capacity !== capacity) moves++;
  }
  return moves;
}

test('100,000 appends of 3 floats in a batch take at most 30 reallocations', async () => {
  const all = Float32Array.from({ length: 300_000 }, (_, at) => at);
  using vector = new DeviceVector(device, Float32Array);
  using batch = new Batch(device);
  const moves = countMoves(vector, 100_000, (at) =>
    vector.append(all.subarray(at * 3, at * 3 + 3), batch),
  );
  expect(moves).toBeLessThanOrEqual(30);
  assertSameBytes(await vector.read(), all);
});

test('appending a vector to itself doubles it, whether or not it has to move', async () => {
  using vector = vectorOf(device, 1, 2);
  vector.append(vector);
  vector.reserve(100);
  vector.append(vector);
  vector.append(vector.strided(3));
  expect(await valuesOf(vector)).toEqual([1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1]);
});

test.each(ALL_TYPES.map((Type) => [Type.name, Type]))(
  'new elements of a %s are zero, also where old ones lay',
  async (_, Type) => {
    const [zero, nine] = Type.of(...(Type.name.startsWith('Big') ? [0n, 9n] : [0, 9]));
    using vector = new DeviceVector<any>(device, Type, { capacity: 4 });
    vector.append([nine, nine, nine]);
    vector.resize(1);
    vector.resize(3);
    vector.resize(5);
    expect(await valuesOf(vector)).toEqual([nine, zero, zero, zero, zero]);
  },
);

test('random calls match an array, on every resource and under every policy', async () => {
  const property = fc.asyncProperty(fc.noShrink(fc.nat()), async (seed) => {
    const dice = new Dice(seed);
    const Type = dice.pick<any>(INTEGER_TYPES);
    using _ = dice.oneIn(3) ? attach(device) : undefined;
    using pool = new PoolResource(device);
    using arena = new ArenaResource(device, { slabBytes: 4 * KiB });
    using vector = new DeviceVector<any>(dice.pick([device, pool, arena]), Type);
    using batch = dice.oneIn(2) ? new Batch(device) : undefined;
    let model: number[] = [];
    const reads = [];
    const steps = [
      () => {
        const values = [...dice.bytes(dice.size(200))].map((byte) => byte >> 1);
        vector.append(dice.oneIn(2) ? values : Type.from(values), batch);
        model.push(...values);
      },
      () => {
        const begin = dice.size(model.length);
        vector.append(vector.subarray(begin), batch);
        model.push(...model.slice(begin));
      },
      () => {
        const length = dice.size(300);
        vector.resize(length, batch);
        model = Array.from({ length }, (_, at) => model[at] ?? 0);
      },
      () => vector.reserve(dice.size(1000), batch),
      () => vector.shrinkToFit(batch),
      () => {
        const expected = [...model];
        reads.push(valuesOf(vector).then((values) => expect(values).toEqual(expected)));
      },
    ];
    for (let step = 0; step < 15; step++) dice.pick(steps)();
    await Promise.all(reads);
    expect(await valuesOf(vector)).toEqual(model);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('it goes wherever a pointer does, as its first elements', async () => {
  const usage = BufferUsage.VERTEX;
  using vector = new DeviceVector(device, Uint32Array, { capacity: 2, usage, label: 'points' });
  vector.resize(3);
  fill(vector, 4);
  copy([1], vector);
  dispatch(device, doubling(device), [vector], 1);
  using out = words(9, 9, 9, 9);
  copy(vector, out);
  expect(await valuesOf(out)).toEqual([2, 8, 8, 9]);
  expect([vector.capacity, vector.buffer.label, vector.buffer.usage & usage]).toEqual([
    4,
    'points',
    usage,
  ]);
  expect(() => copy(out, vector)).toThrow(failure('range'));
});

test('clear keeps the capacity, and shrinkToFit gives it up', async () => {
  using spy = spyOn(device);
  using vector = vectorOf(device, 1, 2, 3);
  vector.reserve(100);
  vector.reserve(5);
  expect(vector.capacity).toBe(100);
  vector.shrinkToFit();
  await synchronize(device);
  expect([vector.capacity, spy.liveBytes('points'), await valuesOf(vector)]).toEqual([
    3,
    12,
    [1, 2, 3],
  ]);
  vector.clear();
  expect([vector.length, vector.capacity, await valuesOf(vector)]).toEqual([0, 3, []]);
});

test('views end when it moves to a new block, and say so', async () => {
  using vector = vectorOf(device, 1);
  vector.reserve(2);
  const view = vector.view();
  vector.append([2]);
  expect(await valuesOf(view)).toEqual([1]);
  vector.append([3]);
  expect(() => view.read()).toThrow(failure('disposed', '"points" has moved to another block'));
});

test('move hands over the memory, and keeps the views', async () => {
  using first = vectorOf(device, 1, 2);
  const view = first.view();
  using second = first.move();
  expect(await valuesOf(view)).toEqual([1, 2]);
  second.append([3]);
  expect([second.label, await valuesOf(second)]).toEqual(['points', [1, 2, 3]]);
  for (const call of [() => first.length, () => first.append([1]), () => first.clear()]) {
    expect(call).toThrow(failure('moved'));
  }
  second.dispose();
  expect(() => second.resize(1)).toThrow(failure('disposed', '"points"'));
});

test('a vector that has grown is one leak, with the line that made it', async () => {
  let kept;
  const error = await checkLeaks(() => {
    kept = vectorOf(device, 1);
    kept.resize(10);
  }).catch((e) => e);
  kept.dispose();
  const stack = expect.stringMatching(/^.*vectorOf.*device-vector\.spec\.ts/);
  expect(error.leaks).toEqual([
    expect.objectContaining({ label: 'points', byteLength: 40, stack }),
  ]);
});

test("it grows inside a recordInto scope, in the encoder's order", async () => {
  using vector = vectorOf(device, 1);
  {
    const encoder = device.createCommandEncoder();
    using policy = recordInto(device, encoder);
    for (let value = 2; value <= 5; value++) vector.append([value], policy);
    expect(() => vector.reserve(100)).toThrow(failure('usage'));
    device.queue.submit([encoder.finish()]);
  }
  expect(await valuesOf(vector)).toEqual([1, 2, 3, 4, 5]);
});

describe("when it grows while a user's encoder is open", () => {
  let attachment, encoder, vector;
  const submit = () => device.queue.submit([encoder.finish()]);
  function record(operation, into = encoder) {
    using policy = recordInto(device, into);
    operation(policy);
  }
  beforeEach(() => {
    attachment = attach(device);
    vector = vectorOf(device, 1, 2);
    encoder = device.createCommandEncoder();
  });
  afterEach(() => [vector, attachment].forEach((each) => each.dispose()));

  test('work in that encoder refuses any other move, even after its scope has ended', async () => {
    const older = device.createCommandEncoder();
    record((policy) => vector.append([3], policy), older);
    record((policy) => vector.append([4], policy), older);
    const refusal = failure('usage', 'Submit that first');
    expect(() => vector.append([5])).toThrow(refusal);
    expect(() => record((policy) => vector.append([5], policy))).toThrow(refusal);
    // The other encoder stays open, and is no reason to refuse.
    device.queue.submit([older.finish()]);
    vector.append([5]);
    expect(await valuesOf(vector)).toEqual([1, 2, 3, 4, 5]);
  });

  test('several scopes on one encoder can grow it in turn', async () => {
    for (const value of [3, 4, 5]) record((policy) => vector.append([value], policy));
    submit();
    expect(await valuesOf(vector)).toEqual([1, 2, 3, 4, 5]);
  });

  test('it keeps what was recorded, even if the device is detached meanwhile', async () => {
    vector.reserve(3);
    record((policy) => {
      vector.append([3], policy);
      attachment.dispose();
      vector.append([4], policy);
      submit();
    });
    expect(await valuesOf(vector)).toEqual([1, 2, 3, 4]);
  });

  test('after a dropped encoder, the remedy in the refusal works', async () => {
    record((policy) => fill(vector, 7, policy));
    expect(() => vector.append([3])).toThrow(failure('usage', 'clear() and shrinkToFit()'));
    vector.clear();
    vector.shrinkToFit();
    vector.append([4, 5]);
    vector.append([6]);
    expect(await valuesOf(vector)).toEqual([4, 5, 6]);
    submit();
  });

  test('its old elements can be used before the submit', async () => {
    using seen = words(0, 0);
    record((policy) => vector.append([3], policy));
    copy(vector.subarray(0, 2), seen);
    copy([9], vector);
    submit();
    expect([await valuesOf(seen), await valuesOf(vector)]).toEqual([
      [1, 2],
      [9, 2, 3],
    ]);
  });

  test('its old elements can be read before the submit, and its new ones cannot', async () => {
    record((policy) => vector.append([3], policy));
    expect(await valuesOf(vector.subarray(0, 2))).toEqual([1, 2]);
    expect(() => vector.read()).toThrow(failure('usage', 'first contents'));
    submit();
  });

  test("it keeps what the user's own commands write, if it is given the policy", async () => {
    encoder.clearBuffer(vector.buffer, vector.byteOffset, 4);
    record((policy) => vector.append([3], policy));
    submit();
    expect(await valuesOf(vector)).toEqual([0, 2, 3]);
  });
});

test.each<[string, (vector) => void, number[]]>([
  ['append', (vector) => vector.append([3]), [1, 2, 3, 7, 8, 9]],
  ['resize', (vector) => vector.resize(4), [1, 2, 0, 0, 7, 8, 9]],
  ['reserve', (vector) => vector.reserve(4), [1, 2, 7, 8, 9]],
  ['shrinkToFit', (vector) => vector.shrinkToFit(), [1, 2, 7, 8, 9]],
])('a deleter that appends, and that %s lets run, comes after it', async (name, call, expected) => {
  using pool = new PoolResource(device);
  using vector = vectorOf(pool, 1, 2);
  if (name === 'shrinkToFit') vector.reserve(3);
  using batch = new Batch(device);
  const deleter = (buffer) => (buffer.destroy(), vector.append([7, 8, 9]));
  {
    using held = makeUnique(device, Uint32Array, 1, { deleter });
    fill(held, 1, batch);
  }
  call(vector);
  expect(await valuesOf(vector)).toEqual(expected);
  expect(pool.stats.liveCount).toBe(1);
});

describe('a refused call leaves it as it was', () => {
  test.each<[string, (vector) => unknown, string]>([
    ['another element type', (v) => v.append(Float32Array.of(1)), 'usage'],
    ['a value that is no number', (v) => v.append([1, 'two']), 'usage'],
    ['a part of an element', (v) => v.append(new ArrayBuffer(6)), 'range'],
    ['a negative length', (v) => v.resize(-1), 'range'],
    ['a policy that is none', (v) => v.append([1], {}), 'usage'],
    ['a length past maxBufferSize', (v) => v.resize(2 ** 40), 'range'],
    ['growth past the budget', (v) => v.append(new Uint32Array(KiB)), 'out-of-memory'],
    ['a capacity past the budget', (v) => v.reserve(KiB), 'out-of-memory'],
  ])('%s', async (_, call, code) => {
    using budget = new LimitResource(device, { maxBytes: KiB });
    using vector = vectorOf(budget, 1, 2, 3);
    await synchronize(device);
    const view = vector.view();
    expect(() => call(vector)).toThrow(failure(code));
    expect([vector.length, vector.capacity, budget.stats.liveCount]).toEqual([3, 3, 1]);
    expect(await valuesOf(view)).toEqual([1, 2, 3]);
  });
});

test('it takes the exact size where a budget refuses spare room', () => {
  using budget = new LimitResource(device, { maxBytes: 880 });
  using vector = new DeviceVector(budget, Uint32Array);
  vector.resize(100);
  vector.resize(120);
  expect(vector.capacity).toBe(120);
});

test('near maxBufferSize it fills up without moving at every append', async () => {
  using small = shrink(await strictDevice(), { maxBufferSize: 4 * KiB });
  using vector = new DeviceVector(small, Uint32Array);
  vector.resize(600);
  expect(countMoves(vector, 424, (at) => vector.append([at]))).toBeLessThan(15);
  expect(() => vector.append([0])).toThrow(failure('range', 'maxBufferSize'));
  expect((await valuesOf(vector)).slice(599)).toEqual([0, ...Array(424).keys()]);
});

describe('reserveAsync', () => {
  test('keeps what is appended meanwhile', async () => {
    using vector = vectorOf(device, 1);
    const reserving = vector.reserveAsync(100);
    vector.append([2]);
    await reserving;
    expect([vector.capacity, await valuesOf(vector)]).toEqual([100, [1, 2]]);
  });

  test('rejects when the GPU is full, and the vector still reads right', async () => {
    using spy = spyOn(device);
    using vector = vectorOf(device, 1, 2, 3);
    using _ = injectOutOfMemory(device, ({ size }) => size >= MiB);
    await expect(vector.reserveAsync(MiB)).rejects.toEqual(failure('out-of-memory'));
    expect(lateErrors.splice(0)).toEqual([failure('out-of-memory', '"points"')]);
    expect([vector.capacity, spy.liveBytes('points'), await valuesOf(vector)]).toEqual([
      3,
      12,
      [1, 2, 3],
    ]);
  });

  test('leaks nothing if the vector is disposed meanwhile', async () => {
    using spy = spyOn(device);
    const vector = vectorOf(device, 1);
    const reserving = vector.reserveAsync(100);
    vector.dispose();
    await expect(reserving).rejects.toEqual(failure('disposed'));
    expect(spy.liveBytes('points')).toBe(0);
  });
});

test('a plain growth on a full GPU does not read as data', async () => {
  using vector = vectorOf(device, 1, 2, 3);
  using _ = injectOutOfMemory(device, ({ size }) => size >= MiB);
  vector.reserve(MiB);
  await expect(vector.read()).rejects.toEqual(failure('out-of-memory'));
  await synchronize(device).catch(() => {});
  lateErrors.length = 0;
});

test('a lost write is still reported after the vector has moved', async () => {
  using vector = vectorOf(device, 1);
  using dead = makeUnique(device, Uint32Array, 1);
  {
    using batch = new Batch(device);
    fill(vector, 2, batch);
    fill(dead, 1, batch);
    dead.buffer.destroy();
  }
  vector.reserve(10);
  await expect(vector.read()).rejects.toEqual(failure('gpu-error'));
  await synchronize(device).catch(() => {});
  lateErrors.length = 0;
});
