import { ArenaResource, attach, Batch, BufferUsage, dispatch, fill, makeUnique } from 'gpu-ptr';
import { DeviceVector, recordInto, synchronize, UniqueHandle } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice, valuesOf, words } from '../support/device.js';
import { adding, doubling, kernel } from '../support/kernels.js';
import { submit } from '../support/shaders.js';
import { KiB, NO_IMMEDIATES, shrink, spyOn } from '../support/wrappers.js';

const U32 = Uint32Array;

/** The error of the read of a lost dispatch's result. */
async function lossOf(result) {
  const error = await result.read().catch((error) => error);
  expect([error, ...lateErrors.splice(0)]).toEqual(Array(2).fill(failure('gpu-error')));
  return error.message;
}

test('the options take a policy', async () => {
  const pipeline = doubling(device);
  using a = words(1);
  using batch = new Batch(device);
  using spy = spyOn(device);
  dispatch(device, pipeline, [a], 1, { policy: batch });
  dispatch(device, pipeline, [a], 1, batch);
  expect(spy.count('submit')).toBe(0);
  for (const other of [[], new Map(), new Set()] as any[])
    expect(() => dispatch(device, pipeline, [a], 1, other)).toThrow(failure('usage', 'policy'));
  dispatch(device, pipeline, [a], 1, {});
  expect(await valuesOf(a)).toEqual([8]);
});

describe('immediates', () => {
  const addingImmediates = (on = device) =>
    kernel(
      on,
      `@group(0) @binding(0) var<storage, read_write> sums: vec2u;
      var<immediate> addends: vec2u;
      @compute @workgroup_size(1) fn main() { sums += addends; }`,
    );

  test('are captured at the call, from any bytes', async () => {
    const pipeline = addingImmediates();
    using sums = words(0, 0);
    using policy = new Batch(device);
    const values = U32.of(9, 1, 2);
    for (const immediates of [values.subarray(1), Buffer.from(values.buffer, 4)]) {
      dispatch(device, pipeline, [sums], 1, { policy, immediates });
      values.set([10, 20], 1);
    }
    values.fill(0);
    expect(await valuesOf(sums)).toEqual([11, 22]);
  });

  test.each<[string, (other) => void, object]>([
    ['a short fill', (other) => fill(other.subarray(0, 1), 777), {}],
    ['a long fill', (other) => fill(other, 777), {}],
    ['a long fill, if it has too few', (other) => fill(other, 777), { immediates: U32.of(1) }],
    [
      'another dispatch',
      (other) => dispatch(device, addingImmediates(), [other], 1, { immediates: U32.of(7, 7) }),
      {},
    ],
  ])('that a dispatch lacks are an error, and not those of %s', async (_, before, options) => {
    const pipeline = addingImmediates();
    using other = makeUnique(device, U32, 64 * KiB);
    using sums = words(0, 0);
    using _attachment = attach(device);
    before(other);
    dispatch(device, pipeline, [sums], 1, options);
    expect(await lossOf(sums)).toMatch(/immediate/i);
  });

  test('are refused at the call if WebGPU could not take them', async () => {
    using sums = words(0, 0);
    const pipeline = addingImmediates();
    const given = (immediates) => () => dispatch(device, pipeline, [sums], 1, { immediates });
    expect(given([1, 2])).toThrow(failure('usage', 'a typed array'));
    for (const size of [0, 6, 4 * KiB])
      expect(given(new Uint8Array(size))).toThrow(failure('range'));
    using plain = shrink(await strictDevice(), NO_IMMEDIATES);
    expect(() => dispatch(plain, doubling(plain), [], 1, { immediates: U32.of(1) })).toThrow(
      failure('usage', 'as a uniform'),
    );
  });
});

describe('dynamic offsets', () => {
  /** Binding 0 gets the word of binding 1. `dynamic` lists the bindings that have an offset. */
  function copying(dynamic: number[], group = 0) {
    const entries = (['storage', 'storage'] as const).map((type, binding) => ({
      binding,
      visibility: GPUShaderStage.COMPUTE,
      buffer: { type, hasDynamicOffset: dynamic.includes(binding) },
    }));
    const bindGroupLayouts = [
      ...Array(group).fill(null),
      device.createBindGroupLayout({ entries }),
    ];
    const code = `
      @group(${group}) @binding(0) var<storage, read_write> result: u32;
      @group(${group}) @binding(1) var<storage, read_write> given: u32;
      @compute @workgroup_size(1) fn main() { result = given; }`;
    return device.createComputePipeline({
      layout: device.createPipelineLayout({ bindGroupLayouts }),
      compute: { module: device.createShaderModule({ code }) },
    });
  }
  function observed<T>(make: () => T) {
    using _ = attach(device);
    return make();
  }
  /** Three words, 256 bytes apart. */
  const tableOf = (source: any = device) =>
    makeUnique(source, Object.assign(new U32(129), { 0: 10, 64: 11, 128: 12 }), { label: 'table' });
  const first = (pointer) => pointer.subarray(0, 1);

  describe.each([
    ['that the library saw made', (...args: [any, any?]) => observed(() => copying(...args))],
    ['from before it observed', copying],
  ])('of a layout %s', (_, pipelineOf) => {
    test('move a binding, with one bind group for all', async () => {
      const pipeline = pipelineOf([0, 1]);
      using table = tableOf();
      using results = makeUnique(device, U32, 129);
      using policy = new Batch(device);
      using spy = spyOn(device);
      const dynamicOffsets = [0, 0];
      for (const offset of [0, 256, 512]) {
        dynamicOffsets.splice(0, 2, offset, 512 - offset);
        dispatch(device, pipeline, [first(results), first(table)], 1, { policy, dynamicOffsets });
      }
      policy.dispose();
      expect(spy.count('createBindGroup')).toBe(1);
      expect(await valuesOf(results.strided(64))).toEqual([12, 11, 10]);
    });

    test('can be for a later group, and keep their order with writes of what they reach', async () => {
      const pipeline = pipelineOf([1], 1);
      using table = tableOf();
      using result = words(0);
      using policy = new Batch(device);
      const dynamicOffsets = [undefined, U32.of(512)];
      fill(table.add(128), 1, policy);
      fill(table.add(128), 2, policy);
      dispatch(device, pipeline, [undefined, [result, first(table)]], 1, {
        policy,
        dynamicOffsets,
      });
      fill(table.add(128), 3, policy);
      expect(await valuesOf(result)).toEqual([2]);
    });

    test('are refused if they are misaligned, too many or past the allocation', () => {
      const pipeline = pipelineOf([1]);
      using table = tableOf();
      using result = words(0);
      for (const dynamicOffsets of [[4], [-256], [768], [0, 0, 0], [[0], [0]]]) {
        expect(() =>
          dispatch(device, pipeline, [result, first(table)], 1, { dynamicOffsets }),
        ).toThrow(failure('range'));
      }
    });
  });

  test("stay within a vector's length, whatever its capacity", () => {
    const [known, unknown] = [observed(() => copying([0])), copying([0])];
    using vector = new DeviceVector(device, U32, { capacity: 256, label: 'rows' });
    using table = tableOf();
    const moving = (pipeline) => () =>
      dispatch(device, pipeline, [first(vector), first(table)], 1, { dynamicOffsets: [256] });
    vector.resize(65);
    moving(known)();
    vector.resize(64);
    expect(moving(known)).toThrow(failure('range', 'of group 0 for "rows"'));
    expect(moving(unknown)).toThrow(failure('usage', '"rows"'));
  });

  test("never move a block of an arena, or host bytes, onto a neighbour's", () => {
    const [known, unknown] = [observed(() => copying([0])), copying([0])];
    using arena = new ArenaResource(device);
    using block = makeUnique(arena, U32, 64, { label: 'block' });
    using table = tableOf();
    const moving = (pipeline, resource) => () =>
      dispatch(device, pipeline, [resource, first(table)], 1, { dynamicOffsets: [256] });
    for (const resource of [first(block), U32.of(1)]) {
      expect(moving(known, resource)).toThrow(failure('range'));
      expect(moving(unknown, resource)).toThrow(failure('usage', /"block"|host bytes/));
    }
  });

  test('are zeros by default, for a layout that the library saw made', async () => {
    const pipeline = observed(() => copying([0, 1]));
    using table = tableOf();
    using result = words(0);
    dispatch(device, pipeline, [result, table.add(64)], 1);
    expect(await valuesOf(result)).toEqual([11]);
  });

  test('that are left out for any other layout lose the dispatch, and the error says why', async () => {
    using table = tableOf();
    using result = words(0);
    dispatch(device, copying([1]), [result, table], 1);
    expect(await lossOf(result)).toMatch(/dynamic/i);
  });
});

describe('timestampWrites', () => {
  let timed, querySet, pipeline;
  beforeAll(async () => {
    timed = await strictDevice({ requiredFeatures: ['timestamp-query'] });
    pipeline = doubling(timed);
  });
  afterAll(() => timed.dispose());
  beforeEach(() => {
    querySet = UniqueHandle.adopt(timed, timed.createQuerySet({ type: 'timestamp', count: 4 }));
  });
  afterEach(() => querySet.dispose());
  const from = (index: number) => ({
    querySet,
    beginningOfPassWriteIndex: index,
    endOfPassWriteIndex: index + 1,
  });
  async function times() {
    using stamps = makeUnique(timed, BigUint64Array, 4, { usage: BufferUsage.QUERY_RESOLVE });
    submit(timed, (encoder) => encoder.resolveQuerySet(querySet.value, 0, 4, stamps.buffer, 0));
    return await valuesOf(stamps);
  }

  test.each(['attached', 'by recordInto'])('time each dispatch apart, %s', async (how) => {
    using a = makeUnique(timed, U32.of(1));
    using spy = spyOn(timed);
    {
      using _ = attach(timed);
      const encoder = timed.createCommandEncoder();
      using policy = how === 'attached' ? undefined : recordInto(timed, encoder);
      for (const timestampWrites of [undefined, from(0), from(2), undefined])
        dispatch(timed, pipeline, [a], 1, { policy, timestampWrites });
      timed.queue.submit([encoder.finish()]);
    }
    expect([spy.count('beginComputePass'), await valuesOf(a)]).toEqual([4, [16]]);
    const stamps = await times();
    expect(stamps.every((time, at) => time >= (stamps[at - 1] ?? 1n))).toBe(true);
  });

  test('are written for no workgroups too, so that no older times pass for theirs', async () => {
    using a = makeUnique(timed, U32.of(1));
    dispatch(timed, pipeline, [a], 0, { timestampWrites: from(0) });
    expect((await times()).map((time) => time > 0n)).toEqual([true, true, false, false]);
  });

  test('keep a query set that is freed before the submit', async () => {
    using a = makeUnique(timed, U32.of(1));
    using policy = new Batch(timed);
    dispatch(timed, pipeline, [a], 1, { policy, timestampWrites: from(0) });
    querySet.dispose();
    expect(await valuesOf(a)).toEqual([2]);
  });

  test('are refused at the call if WebGPU could not take them', () => {
    using a = makeUnique(timed, U32.of(1));
    const given = (timestampWrites) => () => dispatch(timed, pipeline, [a], 1, { timestampWrites });
    for (const bad of [from(3), { querySet }, { ...from(0), endOfPassWriteIndex: 0 }])
      expect(given(bad)).toThrow(failure('range'));
    expect(given({ ...from(0), querySet: a })).toThrow(failure('usage', 'GPUQuerySet'));
    querySet.dispose();
    expect(given(from(0))).toThrow(failure('disposed'));
  });
});

describe("a lost dispatch's error", () => {
  test('names the one that WebGPU refused, among all of its submit', async () => {
    const pipeline = adding(device);
    using a = words(1);
    using policy = new Batch(device);
    for (let layer = 0; layer < 10; layer++) {
      const resources = layer === 7 ? [a] : [a, U32.of(1)];
      dispatch(device, pipeline, resources, 1, { policy, label: `layer "${layer}"` });
    }
    expect(await lossOf(a)).toContain('refuses the dispatch "layer \\"7\\"".');
  });

  test("names the pipeline if it has no label, and never an earlier dispatch's", async () => {
    const pipeline = Object.assign(adding(device), { label: 'add' });
    using a = words(1);
    dispatch(device, pipeline, [a, U32.of(1)], 1, { label: 'earlier' });
    await synchronize(device);
    dispatch(device, pipeline, [a], 1);
    expect(await lossOf(a)).toContain('refuses the dispatch "add".');
  });
});

describe.each(['uniform', 'storage, read'])('host bytes as var<%s>', (space) => {
  const summing = () =>
    kernel(
      device,
      `struct Three { a: u32, b: u32, c: u32 }
      @group(0) @binding(0) var<storage, read_write> sum: u32;
      @group(0) @binding(1) var<${space}> given: Three;
      @compute @workgroup_size(1) fn main() { sum += given.a + given.b + given.c; }`,
    );

  test('give each dispatch of a submit its own values', async () => {
    const pipeline = summing();
    using sum = words(0);
    using batch = new Batch(device);
    for (const scale of [1, 10, 100])
      dispatch(device, pipeline, [sum, U32.of(scale, 2 * scale, 4 * scale)], 1, batch);
    expect(await valuesOf(sum)).toEqual([777]);
  });

  test('are an error if they are too few, as the same bytes in a pointer are', async () => {
    const pipeline = summing();
    using pointer = makeUnique(device, U32.of(1, 2), { usage: BufferUsage.UNIFORM });
    for (const given of [pointer, U32.of(1, 2)]) {
      using sum = words(0);
      dispatch(device, pipeline, [sum, given], 1);
      expect(await lossOf(sum)).toMatch(/\b8\b.*\b12\b/s);
    }
  });
});
