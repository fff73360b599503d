import { ArenaResource, Batch, copy, DeviceVector, LimitResource, PoolResource } from 'gpu-ptr';
import { bindGroup, synchronize } from 'gpu-ptr';
import { assertSameBytes } from '../support/bytes.js';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { destroyed } from '../support/failure-cases.js';
import { doubling } from '../support/kernels.js';
import { injectOutOfMemory, KiB, MiB } from '../support/wrappers.js';

/** Appends a row to each vector in turn until the budget refuses, and counts what the moves copy. */
function fillUp(vectors: DeviceVector<Uint32Array>[], rowLength: number) {
  using batch = new Batch(device);
  const row = new Uint32Array(rowLength);
  let [rows, movedRows] = [0, 0];
  expect(() => {
    for (; ; rows++) {
      const vector = vectors[rows % vectors.length];
      const { capacity, length } = vector;
      vector.append(row.fill(rows), batch);
      if (vector.capacity !== capacity) movedRows += length / rowLength;
    }
  }).toThrow(failure('out-of-memory'));
  return { rows, movedRows };
}

test.each<[string, (budget) => any]>([
  ['directly', () => undefined],
  ['through a pool', (budget) => new PoolResource(budget)],
  ['through an arena', (budget) => new ArenaResource(budget)],
])('64 vectors that take from one budget %s reach 80%% of it', async (_, resourceOn) => {
  const [COUNT, ROWS, ROW_LENGTH] = [64, 50, 64];
  using budget = new LimitResource(device, { maxBytes: COUNT * ROWS * ROW_LENGTH * 4 });
  using resource = resourceOn(budget);
  const vectors = Array.from(
    { length: COUNT },
    () => new DeviceVector(resource ?? budget, Uint32Array),
  );
  try {
    const { rows, movedRows } = fillUp(vectors, ROW_LENGTH);
    expect(rows / (COUNT * ROWS)).toBeGreaterThanOrEqual(0.8);
    // Growth by a sixteenth at the least copies each element at most 17 times.
    expect(movedRows / rows).toBeLessThanOrEqual(17);
    const last = vectors.at(-1);
    const rowOf = (_, at) => Math.floor(at / ROW_LENGTH) * COUNT + COUNT - 1;
    assertSameBytes(await last.read(), Uint32Array.from({ length: last.length }, rowOf));
  } finally {
    vectors.forEach((vector) => vector.dispose());
  }
});

test('a vector doubles while its budget has room', () => {
  using budget = new LimitResource(device, { maxBytes: MiB });
  using vector = new DeviceVector(budget, Uint32Array, { capacity: 1 });
  const capacities = [];
  while (vector.capacity < 16 * KiB) {
    vector.resize(vector.capacity + 1);
    capacities.push(vector.capacity);
  }
  expect(capacities).toEqual(Array.from({ length: 14 }, (_, at) => 2 << at));
});

test('one vector that fills its budget copies each element at most 17 times', () => {
  using budget = new LimitResource(device, { maxBytes: 16 * KiB });
  using vector = new DeviceVector(budget, Uint32Array);
  const { rows, movedRows } = fillUp([vector], 1);
  // A move needs both blocks at once.
  expect(rows * 4).toBeGreaterThanOrEqual(8 * KiB);
  expect(movedRows / rows).toBeLessThanOrEqual(17);
});

describe("under a user's unsubmitted encoder", () => {
  test("growth throws if it binds the vector with an 'auto' layout, and loses no write", async () => {
    const pipeline = doubling(device);
    using vector = new DeviceVector(device, Uint32Array);
    vector.append([1, 2]);
    const encoder = device.createCommandEncoder({ label: 'frame' });
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindGroup(device, pipeline, [vector]));
    pass.dispatchWorkgroups(1);
    pass.end();
    expect(() => vector.append([3])).toThrow(failure('usage', '"frame"'));
    device.queue.submit([encoder.finish()]);
    vector.append([3]);
    expect(await valuesOf(vector)).toEqual([2, 4, 3]);
  });

  test('growth works if that only reads the vector', async () => {
    using seen = words(0, 0);
    using vector = new DeviceVector(device, Uint32Array);
    vector.append([1, 2]);
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(vector.buffer, 0, seen.buffer, 0, 8);
    vector.append([3]);
    await synchronize(device);
    device.queue.submit([encoder.finish()]);
    expect([await valuesOf(seen), await valuesOf(vector)].join(' ')).toBe('1,2 1,2,3');
  });
});

describe('a move that fails is undone, and the next use throws once', () => {
  async function expectUndone(vector: DeviceVector, code: string) {
    await synchronize(device).catch(() => {});
    expect(lateErrors.splice(0)).toContainEqual(failure(code));
    expect([vector.length, vector.capacity]).toEqual([2, 2]);
    expect(() => vector.append([9])).toThrow(failure(code, '"points" could not move'));
    vector.append([3]);
    expect(await valuesOf(vector)).toEqual([1, 2, 3]);
  }
  let budget, vector;
  beforeEach(() => {
    budget = new LimitResource(device, { maxBytes: 64 * MiB });
    vector = new DeviceVector(budget, Uint32Array, { label: 'points' });
    vector.append([1, 2]);
  });
  afterEach(() => {
    vector.dispose();
    expect(budget.stats.liveCount).toBe(0);
    budget.dispose();
  });

  test('when the GPU has no room for the new block', async () => {
    using _ = injectOutOfMemory(device, ({ label, size }) => label === 'points' && size > KiB);
    vector.resize(KiB);
    await expectUndone(vector, 'out-of-memory');
  });

  test('when its submit is lost, with the moves after it', async () => {
    using other = words(0);
    {
      using batch = new Batch(device);
      vector.append([7], batch);
      copy(destroyed(device), other, batch);
    }
    vector.resize(100);
    await expectUndone(vector, 'gpu-error');
  });
});
