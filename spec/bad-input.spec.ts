import * as core from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import * as testing from 'gpu-ptr/testing';
import { device, failure, strictDevice, valuesOf } from './support/device.js';
import { doubling } from './support/kernels.js';
import { spyOn } from './support/wrappers.js';

// Every public function is given each bad value in each of its parameters.

const g: any = { ...core, ...testing };
let owner, shared, pool, batch, buffer, other, foreign, freed, stale, pipeline;

beforeAll(async () => {
  other = await strictDevice();
  foreign = g.makeUnique(other, Uint32Array, 4);
  owner = g.makeUnique(device, Uint32Array.of(1, 2, 3, 4));
  shared = g.makeShared(device, Uint32Array, 4);
  pool = new g.PoolResource(device);
  batch = new g.Batch(device);
  buffer = device.createBuffer({ size: 16, usage: g.BufferUsage.STORAGE });
  freed = g.makeUnique(device, Uint32Array, 4);
  stale = freed.view();
  freed.dispose();
  pipeline = doubling(device);
});

afterAll(() => {
  buffer.destroy();
  [owner, shared, pool, batch, foreign, other].forEach((each) => each.dispose());
});

function detached(view: (memory: ArrayBuffer) => unknown) {
  const memory = new ArrayBuffer(16);
  const result = view(memory);
  structuredClone(memory, { transfer: [memory] });
  return result;
}

function shrunk() {
  const memory = new ArrayBuffer(16, { maxByteLength: 16 });
  const array = new Uint32Array(memory, 0, 4);
  memory.resize(4);
  return array;
}

const hostile = new Proxy({}, { get: () => undefined });
const WRONG = ['4', true, Symbol('x'), {}, hostile, Object.create(null)];
const SIZES = [NaN, -1, 0.5, Infinity, 2 ** 53];
const lost = () => [shrunk(), detached((memory) => new Uint32Array(memory))];
const lostBytes = () => [detached((memory) => memory), detached((memory) => new DataView(memory))];

const BAD = {
  size: () => ({ range: SIZES, usage: [...WRONG, 4n] }),
  boundedSize: () => ({ range: [...SIZES, 2 ** 40], usage: [...WRONG, 4n] }),
  object: () => ({ usage: [...WRONG, null, undefined, 4] }),
  optional: () => ({ usage: [...WRONG, 4] }),
  options: () => ({ usage: ['4', true, 4] }),
  text: () => ({ usage: [4, {}, Symbol('x')] }),
  pointer: () => ({ usage: [...WRONG, null, undefined, 4], disposed: [freed, stale] }),
  operand: () => ({
    usage: [...WRONG, null, undefined, 4, foreign, ...lost(), ...lostBytes()],
    disposed: [freed, stale],
  }),
  data: () => ({ usage: [...WRONG, null, [1], ...lost()] }),
  values: () => ({ usage: [['1'], [1n], [null], Array(2)] }),
  value: () => ({ usage: [...WRONG, null, undefined, 4n, [1], ...lost()] }),
  reference: () => ({ usage: [...WRONG, null, owner, foreign.at(0)] }),
  list: () => ({ usage: [...WRONG, null, 4, owner] }),
  resource: () => ({
    usage: [...WRONG, null, 4, pipeline, foreign, foreign.buffer, ...lost(), ...lostBytes()],
    range: [owner.add(1), owner.strided(2), owner.subarray(0, 0), { buffer, offset: 4 }],
    disposed: [freed, stale],
  }),
  workgroups: () => ({
    usage: [...WRONG, null, undefined, 4n, ['1'], [1, null], U32.of(1, 1, 1), foreign],
    range: [[], [1, 1, 1, 1]],
    disposed: [freed, stale],
  }),
  policy: () => ({ usage: [...WRONG, null, device, new g.Batch(other)] }),
};

const U32 = Uint32Array;
const rows = { width: 1, height: 2, rowStride: 2 };
const hooks = { beforeEach() {}, afterEach() {} };

const CALLS: Record<keyof typeof BAD, ((bad) => unknown)[]> = {
  size: [
    (x) => owner.strided(x),
    (x) => new g.PoolResource(device, { maxCachedBytes: x }),
    (x) => new g.LimitResource(device, { maxBytes: x }),
    (x) => g.checkLeaks(() => {}, { maxPeakBytes: x }),
  ],
  boundedSize: [
    (x) => g.makeUnique(device, U32, x),
    (x) => g.makeShared(pool, U32, x),
    (x) => g.makeUnique(device, U32, 1, { usage: x }),
    (x) => g.malloc(device, x),
    (x) => g.malloc(pool, U32, x),
    (x) => new g.DeviceAllocator(pool, U32).allocate(x),
    (x) => pool.allocate(x, { usage: 128 }),
    (x) => pool.allocate(4, { usage: x }),
    (x) => new g.ArenaResource(device, { slabBytes: x }),
    (x) => owner.add(x),
    (x) => owner.subarray(0, x),
    (x) => owner.at(x),
    (x) => owner.pitched({ ...rows, width: x }),
    (x) => owner.pitched({ ...rows, height: x }),
    (x) => owner.pitched({ ...rows, rowStride: x }),
    (x) => g.uninitializedCopyN(shared, x, owner),
    (x) => g.DevicePtr.borrow(device, buffer, U32, { length: x }),
    (x) => g.UniqueDevicePtr.adopt(device, buffer, U32, { byteOffset: x }),
    (x) => g.dispatch(device, pipeline, [owner], x),
    (x) => g.dispatch(device, pipeline, [owner], [1, x]),
    (x) => g.dispatch(device, pipeline, [owner], [0, 1, x]),
    (x) => g.dispatch(device, pipeline, [{ buffer, size: x }], 1),
    (x) => g.bindGroup(device, pipeline, [{ buffer, offset: x }]),
    (x) => g.bindGroup(device, pipeline, [owner], { group: x }),
  ],
  object: [
    (x) => g.makeUnique(x, U32, 1),
    (x) => g.makeShared(device, x, 1),
    (x) => g.malloc(x, 4),
    (x) => g.DevicePtr.borrow(x, buffer, U32),
    (x) => g.SharedDevicePtr.adopt(device, x, U32),
    (x) => g.UniqueDevicePtr.adopt(device, buffer, x),
    (x) => owner.cast(x),
    (x) => owner.pitched(x),
    (x) => owner.assign(x),
    (x) => shared.swap(x),
    (x) => shared.sameOwner(x),
    (x) => new g.DeviceAllocator(x, U32),
    (x) => new g.DeviceAllocator(device, U32).rebind(x),
    (x) => new g.DeviceAllocator(device, U32).equals(x),
    (x) => new g.DeviceResource(x),
    (x) => new g.PoolResource(x),
    (x) => new g.ArenaResource(x),
    (x) => new g.LimitResource(device, x),
    (x) => pool.allocate(4, x),
    (x) => pool.deallocate(x),
    (x) => new g.Batch(x),
    (x) => batch.encode(x),
    (x) => g.recordInto(device, x),
    (x) => g.synchronize(x),
    (x) => g.trimScratch(x),
    (x) => g.attach(x),
    (x) => g.dispatch(x, pipeline, [owner], 1),
    (x) => g.dispatch(device, x, [owner], 1),
    (x) => g.dispatch(device, pipeline, x, 1),
    (x) => g.bindGroup(x, pipeline, [owner]),
    (x) => g.bindGroup(device, x, [owner]),
    (x) => g.bindGroup(device, pipeline, x),
    (x) => g.precompile(x),
    (x) => g.precompile(device, { conversions: [x] }),
    (x) => g.precompile(device, { conversions: [[x, U32]] }),
    (x) => g.precompile(device, { conversions: [[U32, x]] }),
    (x) => g.onLeak(x),
    (x) => g.onError(x),
    (x) => g.checkLeaks(x),
    (x) => g.checkAllocationFailures(x),
    (x) => g.setupLeakChecks(x),
    (x) => g.ignoreLeak(x),
  ],
  optional: [
    (x) => g.makeUnique(device, U32, 1, { deleter: x }),
    (x) => g.makeUnique(device, U32, 1, { staging: x }),
    (x) => g.UniqueDevicePtr.adopt(device, buffer, U32, { deleter: x }),
    (x) => g.free(x),
    (x) => g.defaultDeviceDelete(x),
    (x) => g.defaultHostDelete(x),
    (x) => g.trackMemory({ device: x }),
    (x) => g.checkLeaks(() => {}, { device: x }),
    (x) => g.checkAllocationFailures(() => {}, { device: x }),
    (x) => g.setupLeakChecks({ ...hooks, device: x }),
  ],
  options: [
    (x) => g.makeUnique(device, U32, 1, x),
    (x) => g.makeShared(device, U32.of(1), x),
    (x) => g.malloc(device, 4, x),
    (x) => g.DevicePtr.borrow(device, buffer, U32, x),
    (x) => new g.PoolResource(device, x),
    (x) => new g.ArenaResource(device, x),
    (x) => g.trackMemory(x),
    (x) => g.bindGroup(device, pipeline, [owner], x),
    (x) => g.precompile(device, x),
  ],
  text: [
    (x) => g.makeUnique(device, U32, 1, { label: x }),
    (x) => g.DevicePtr.borrow(device, buffer, U32, { label: x }),
    (x) => pool.allocate(4, { usage: 128, label: x }),
    (x) => g.bindGroup(device, pipeline, [owner], { label: x }),
  ],
  pointer: [
    (x) => owner.equals(x),
    (x) => owner.distanceTo(x),
    (x) => shared.alias(x),
    (x) => g.fill(x, 1),
    (x) => g.selectSystem(x, owner),
    (x) => g.selectSystem(owner, x),
  ],
  operand: [
    (x) => g.copy(x, owner),
    (x) => g.copy(owner, x),
    (x) => g.convert(x, owner, batch),
    (x) => g.convert(owner, x),
    (x) => g.uninitializedCopy(x, owner),
    (x) => g.uninitializedCopyN(owner, 1, x),
  ],
  data: [(x) => g.makeUnique(device, x), (x) => g.fill(x, 1)],
  values: [(x) => g.copy(x, owner)],
  value: [(x) => g.fill(owner, x), (x) => owner.at(0).set(x)],
  reference: [
    (x) => g.swap(x, owner.at(0)),
    (x) => g.swap(owner.at(0), x),
    (x) => owner.at(0).set(x),
  ],
  list: [
    (x) => g.dispatch(device, pipeline, [[owner], x], 1),
    (x) => g.precompile(device, { conversions: x }),
  ],
  resource: [
    (x) => g.dispatch(device, pipeline, [x], 1),
    (x) => g.dispatch(device, pipeline, [[owner], [U32.of(1), x]], 1, batch),
    (x) => g.dispatch(device, pipeline, [x], 0),
    (x) => g.bindGroup(device, pipeline, [owner, x]),
  ],
  workgroups: [(x) => g.dispatch(device, pipeline, [owner], x)],
  policy: [
    (x) => g.dispatch(device, pipeline, [owner], 1, { policy: x }),
    (x) => g.dispatch(device, pipeline, [owner], 0, { policy: x }),
    (x) => g.makeUnique(device, U32, 1, { policy: x }),
    (x) => g.malloc(pool, 4, { policy: x }),
    (x) => g.copy(shared, owner, x),
    (x) => g.copy([9], owner, x),
    (x) => g.copy(owner, new U32(4), x),
    (x) => g.fill(owner, 9, x),
    (x) => g.swap(owner.at(0), owner.at(1), x),
  ],
};

describe.each(Object.entries(CALLS))('a bad %s', (kind, calls) => {
  test.each(calls.map((call) => [String(call), call] as const))(
    'throws at once and changes nothing: %s',
    async (_, call) => {
      {
        using spy = spyOn(device);
        for (const [code, values] of Object.entries<unknown[]>(BAD[kind]())) {
          for (const value of values) expect(() => call(value)).toThrow(failure(code));
        }
        batch.submit();
        expect(spy.log).toEqual([]);
      }
      expect([await valuesOf(owner), shared.useCount, pool.stats.liveCount]).toEqual([
        [1, 2, 3, 4],
        1,
        0,
      ]);
    },
  );
});

test("another device's buffer is refused", () => {
  expect(() => g.DevicePtr.borrow(device, foreign.buffer, U32)).toThrow(
    failure('usage', 'another device'),
  );
});

test('a host array that loses its memory during a read rejects it', async () => {
  const target = new U32(4);
  const read = g.copy(owner, target);
  structuredClone(target.buffer, { transfer: [target.buffer] });
  await expect(read).rejects.toEqual(failure('usage', 'detached'));
});

test('openDevice rejects options that WebGPU refuses', async () => {
  const refused = [4, { requiredLimits: { maxBufferSize: 2 ** 52 } }, { powerPreference: 'x' }];
  for (const options of refused)
    await expect(openDevice(options as any)).rejects.toEqual(failure('usage'));
});
