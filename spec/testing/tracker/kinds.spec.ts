// What counts as a leak besides a forgotten pointer, and what a report says of it.
import { ArenaResource, attach, Batch, BufferUsage, DeviceVector, fill, makeUnique } from 'gpu-ptr';
import { PoolResource, recordInto, SharedHandle, UniqueDevicePtr, UniqueHandle } from 'gpu-ptr';
import { checkLeaks, ignoreLeak, trackMemory } from 'gpu-ptr/testing';
import { device, failure } from '../../support/device.js';
import { collect } from '../../support/gc.js';
import { leak } from '../litter.js';

const HERE = expect.stringMatching(/^ +at .*kinds\.spec\.ts:\d+/);

const rawBuffer = (label = '') =>
  device.createBuffer({ size: 8, usage: BufferUsage.VERTEX, label });
const rawTexture = (label = '') =>
  device.createTexture({ size: [4, 4], format: 'rgba8unorm', usage: 0x14, label });
const rawQueries = () => device.createQuerySet({ type: 'occlusion', count: 3, label: 'queries' });
const labels = (tracker) => tracker.live().map(({ label }) => label);

test('each raw resource has its kind, size and usage, which the report names', () => {
  using tracker = trackMemory({ device });
  const made = [rawBuffer('vertices'), rawTexture('target'), rawQueries()];
  expect(tracker.live()).toEqual([
    { kind: 'buffer', label: 'vertices', byteLength: 8, usage: BufferUsage.VERTEX, stack: HERE },
    { kind: 'texture', label: 'target', byteLength: 64, usage: 0x14, stack: HERE },
    { kind: 'query-set', label: 'queries', byteLength: 24, usage: 0, stack: HERE },
  ]);
  expect(() => tracker.assertNoLeaks()).toThrow(
    failure(
      'leak',
      /texture, 4x4 rgba8unorm, TEXTURE_BINDING \| RENDER_ATTACHMENT.*query-set\n.*buffer, VERTEX/s,
    ),
  );
  made.forEach((each) => each.destroy());
  expect([tracker.live(), tracker.liveBytes]).toEqual([[], 0]);
});

test('a label that is set after creation is the one that is reported and ignored', () => {
  using tracker = trackMemory({ device, ignore: ['font'] });
  for (const make of [rawBuffer, rawTexture, rawQueries]) {
    leak(make()).label = 'level';
    leak(make()).label = 'font';
  }
  expect(labels(tracker)).toEqual(['level', 'level', 'level']);
  expect(tracker.toHtml()).toContain('level');
});

test('such a label outlasts a resource that was collected', async () => {
  await jest.isolateModulesAsync(async () => {
    // The suite's own check is to overlook a texture that nobody can destroy any more.
    using tracker = jest.requireActual('gpu-ptr/testing').trackMemory({ device });
    const reference = new WeakRef(ignoreLeak(rawTexture()));
    reference.deref().label = 'late';
    await collect();
    expect([reference.deref(), labels(tracker)]).toEqual([undefined, ['late']]);
  });
});

describe.each([
  ['watched', () => trackMemory({ device })],
  ['not watched', () => trackMemory({ raw: false })],
])('on a device that is %s', (_, track) => {
  test.each([
    ['texture', rawTexture, 64],
    ['query-set', rawQueries, 24],
    ['buffer', rawBuffer, 8],
    ['handle', () => ({ destroy() {} }), 0],
  ])("a forgotten handle is one leak of kind %s, at its owner's line", (kind, make, byteLength) => {
    using tracker = track();
    const resource = make();
    const adopts = () => UniqueHandle.adopt(device, resource, { label: 'owned' });
    const handle = adopts();
    const stack = expect.stringMatching(/^ +at adopts /);
    expect(tracker.live()).toMatchObject([{ kind, label: 'owned', byteLength, stack }]);
    expect([tracker.liveBytes, tracker.peakBytes]).toEqual([byteLength, byteLength]);
    handle.dispose();
    expect([tracker.live(), tracker.liveBytes]).toEqual([[], 0]);
  });

  test('a texture that two forgotten handles share counts its bytes once', () => {
    using tracker = track();
    leak(leak(SharedHandle.adopt(device, rawTexture())).clone());
    expect(() => tracker.assertNoLeaks()).toThrow(failure('leak', /^2 leaks, 64 bytes/));
  });

  test('a forgotten vector is one leak at its own line, however often it grew', () => {
    using tracker = track();
    const makes = () => new DeviceVector(device, Uint32Array, { label: 'points' });
    const points = makes();
    for (const length of [4, 400]) points.append(new Uint32Array(length));
    const [byteLength, stack] = [4 * points.capacity, expect.stringMatching(/^ +at makes /)];
    expect(tracker.live()).toMatchObject([{ kind: 'buffer', label: 'points', byteLength, stack }]);
    points.dispose();
    expect([tracker.live(), tracker.liveBytes]).toEqual([[], 0]);
  });
});

test("a handle's released texture is a leak until it is destroyed", () => {
  using tracker = trackMemory({ device });
  const texture = UniqueHandle.adopt(device, rawTexture('released')).release();
  expect([labels(tracker), tracker.liveBytes]).toEqual([['released'], 64]);
  texture.destroy();
  expect(tracker.live()).toEqual([]);
});

test("what a deleter returned to an engine's pool is no leak", async () => {
  const idle = [];
  const deleter = (resource) => idle.push(leak(resource));
  const body = () => {
    UniqueDevicePtr.adopt(device, rawBuffer(), Uint8Array, { deleter }).dispose();
    UniqueHandle.adopt(device, rawTexture(), { deleter }).dispose();
  };
  await checkLeaks(body, { device });
  expect(idle).toHaveLength(2);
});

test('what attach holds for an unsubmitted encoder is no leak', async () => {
  using attachment = attach(device);
  const encoder = device.createCommandEncoder();
  const deleter = jest.fn((resource) => resource.destroy());
  const body = () => {
    using owner = makeUnique(device, Uint8Array, 4, { deleter });
    using adopted = UniqueDevicePtr.adopt(device, rawBuffer(), Uint8Array, { deleter });
    using handle = UniqueHandle.adopt(device, rawTexture(), { deleter });
    const layout = device.createBindGroupLayout({ entries: [] });
    // An invalid group still says what it binds.
    device.pushErrorScope('validation');
    const entries = [owner.buffer, adopted.buffer, handle.value].map((resource, binding) => ({
      binding,
      resource,
    }));
    const pass = encoder.beginComputePass();
    pass.setBindGroup(0, device.createBindGroup({ layout, entries }));
    pass.end();
  };
  await checkLeaks(body, { device, strict: true });
  expect(deleter).not.toHaveBeenCalled();
  device.queue.submit([encoder.finish()]);
  await device.popErrorScope();
  expect(deleter).toHaveBeenCalledTimes(3);
});

test('a recordInto scope is a leak until it ends', () => {
  using tracker = trackMemory();
  const policy = recordInto(device, device.createCommandEncoder());
  expect(tracker.live()).toEqual([
    { kind: 'policy', label: 'recordInto', byteLength: 0, usage: 0, stack: HERE },
  ]);
  expect(() => tracker.assertNoLeaks()).toThrow(failure('leak', 'holds the frees'));
  policy.dispose();
  expect(tracker.live()).toEqual([]);
});

describe('only to a strict check', () => {
  test('a batch is a leak while it has unsubmitted work', () => {
    using target = makeUnique(device, Uint32Array, 4);
    using strict = trackMemory({ strict: true });
    using lenient = trackMemory();
    using batch = new Batch(device);
    expect(strict.live()).toEqual([]);
    fill(target, 1, batch);
    expect(strict.live()).toMatchObject([{ kind: 'policy', label: 'Batch', stack: HERE }]);
    expect(lenient.live()).toEqual([]);
    batch.submit();
    expect(strict.live()).toEqual([]);
  });

  test.each([
    ['PoolResource', () => new PoolResource(device)],
    ['ArenaResource', () => new ArenaResource(device, { slabBytes: 1024 })],
  ])('an undisposed %s is a leak while it keeps memory', (label, make) => {
    using strict = trackMemory({ strict: true });
    using lenient = trackMemory();
    const resource = make();
    expect(strict.live()).toEqual([]);
    makeUnique(resource, Uint8Array, 1024, { uninitialized: true }).dispose();
    expect(strict.live()).toEqual([
      { kind: 'resource', label, byteLength: 1024, usage: 0, stack: HERE },
    ]);
    expect(lenient.live()).toEqual([]);
    resource.dispose();
    expect(strict.live()).toEqual([]);
  });
});

test('ignoreLeak excuses a handle, a vector, a query set, a policy and a resource', () => {
  using tracker = trackMemory({ device, strict: true });
  leak(leak(ignoreLeak(SharedHandle.adopt(device, rawTexture()))).clone());
  leak(ignoreLeak(UniqueHandle.adopt(device, { destroy() {} })));
  leak(UniqueHandle.adopt(device, ignoreLeak(rawTexture())));
  leak(ignoreLeak(new DeviceVector(device, Uint32Array))).append(new Uint32Array(400));
  leak(ignoreLeak(rawQueries()));
  makeUnique(leak(ignoreLeak(new PoolResource(device))), Uint8Array, 4).dispose();
  leak(ignoreLeak(recordInto(device, device.createCommandEncoder())));
  expect(tracker.live()).toEqual([]);
  expect(() => ignoreLeak({} as any)).toThrow(failure('usage', 'what to ignore'));
});

test.each<[string, any, string[]]>([
  ['whole labels', ['atlas'], ['atlas 1', 'atlas 2']],
  ['patterns', [/\d/g], ['atlas']],
  ['a predicate', ({ kind }) => kind === 'texture', ['atlas 1', 'atlas 2']],
])('ignore takes %s', (_, ignore, rest) => {
  using tracker = trackMemory({ device, ignore });
  [rawTexture('atlas'), rawBuffer('atlas 1'), rawBuffer('atlas 2')].forEach(leak);
  expect(labels(tracker)).toEqual(rest);
});
