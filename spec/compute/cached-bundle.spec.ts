import { ArenaResource, bindGroup, BufferUsage, CachedBundle, copy, DeviceCache } from 'gpu-ptr';
import { LimitResource, makeUnique, PoolResource } from 'gpu-ptr';
import { device, failure } from '../support/device.js';
import { pixelRow } from '../support/drawing.js';

const uniform = (source, value: number, options = {}) =>
  makeUnique(source, Uint32Array.of(value), { usage: BufferUsage.UNIFORM, ...options });

/** A bundle that sets the first pixel to the uniform which `current` gives. */
function sceneOf(current: () => any) {
  const row = pixelRow(device);
  const record = jest.fn((encoder) =>
    row.draw(encoder, 0, bindGroup(device, row.layout, [current()])),
  );
  const bundle = new CachedBundle(device, { ...row.bundleDescriptor, label: 'scene' }, record);
  return {
    row,
    bundle,
    /** Draws a frame, and gives its pixel and how often the bundle has been recorded. */
    async frame() {
      const { value } = bundle;
      row.frame((pass) => pass.executeBundles([value]));
      return [...(await row.pixels(1)), record.mock.calls.length];
    },
    [Symbol.dispose]: () => [bundle, row].forEach((each) => each[Symbol.dispose]()),
  };
}

test('it is recorded once while its memory lives, and again after invalidate()', async () => {
  using value = uniform(device, 1);
  using scene = sceneOf(() => value);
  expect(await scene.frame()).toEqual([1, 1]);
  copy([2], value);
  uniform(device, 0).dispose();
  expect(await scene.frame()).toEqual([2, 1]);
  scene.bundle.invalidate();
  expect(await scene.frame()).toEqual([2, 2]);
  expect(scene.bundle.value.label).toBe('scene');
});

test.each([
  ['the device', () => null, {}],
  ['a pool', () => new PoolResource(device), {}],
  ['an arena', () => new ArenaResource(device, { slabBytes: 1024 }), {}],
  ["the device, with a deleter of the user's", () => null, { deleter: (raw) => raw.destroy() }],
])('it is recorded again once it binds freed memory of %s', async (_, open, options) => {
  using resource = open();
  using value = uniform(resource ?? device, 1, options);
  using scene = sceneOf(() => value);
  await scene.frame();
  value.assign(uniform(resource ?? device, 2, options));
  using successor = uniform(resource ?? device, 99);
  expect([await scene.frame(), await scene.frame()]).toEqual([
    [2, 2],
    [2, 2],
  ]);
});

test('it is recorded again after an eviction, which loads the entry again', async () => {
  using budget = new LimitResource(device, { maxBytes: 4 });
  using cache = new DeviceCache<string, any>(budget);
  let loads = 0;
  using scene = sceneOf(() => {
    using entry = cache.get('tint', () => uniform(budget, ++loads));
    return entry.value;
  });
  expect(await scene.frame()).toEqual([1, 1]);
  uniform(budget, 0).dispose();
  expect(await scene.frame()).toEqual([2, 2]);
});

test('the cache entries that it draws in every frame are not the ones to go', async () => {
  using budget = new LimitResource(device, { maxBytes: 12 });
  using cache = new DeviceCache<unknown, any>(budget);
  using scene = sceneOf(() => {
    using entry = cache.get('tint', () => uniform(budget, 7));
    return entry.value;
  });
  for (let frame = 0; frame < 6; frame++) {
    expect(await scene.frame()).toEqual([7, 1]);
    cache.get(frame, () => uniform(budget, 0)).dispose();
  }
  expect(cache.stats.evictions).toBe(4);
});

test('it cannot ask for itself while it is recorded', () => {
  using scene = sceneOf(() => scene.bundle.value);
  expect(() => scene.bundle.value).toThrow(failure('usage', '"scene" asks for itself'));
});

test.each(['invalidate', 'dispose'])('it holds freed memory only until %s()', (method) => {
  using pool = new PoolResource(device);
  using value = uniform(pool, 1);
  using scene = sceneOf(() => value);
  void scene.bundle.value;
  value.dispose();
  expect(pool.stats.heldBytes).toBe(4);
  scene.bundle[method]();
  expect(pool.stats.heldBytes).toBe(0);
});

test('an encoder that has executed it keeps its memory, after it is disposed', async () => {
  using pool = new PoolResource(device);
  using value = uniform(pool, 1);
  using scene = sceneOf(() => value);
  const encoder = device.createCommandEncoder();
  scene.row.pass(encoder, (pass) => pass.executeBundles([scene.bundle.value]));
  scene.bundle.dispose();
  value.dispose();
  using successor = uniform(pool, 99);
  device.queue.submit([encoder.finish()]);
  expect(await scene.row.pixels(1)).toEqual([1]);
  expect(() => scene.bundle.value).toThrow(failure('disposed', '"scene"'));
});

test('a kept bundle is stale once its memory is freed', async () => {
  using pool = new PoolResource(device);
  using value = uniform(pool, 1, { label: 'tint' });
  using scene = sceneOf(() => value);
  await scene.frame();
  const kept = scene.bundle.value;
  value.dispose();
  scene.row.frame((pass) =>
    expect(() => pass.executeBundles([kept])).toThrow(failure('disposed', /"scene".*"tint"/)),
  );
});

test('a recording that throws holds nothing, and is tried again', async () => {
  using pool = new PoolResource(device);
  using row = pixelRow(device);
  let problem = new Error('Not yet');
  using bundle = new CachedBundle(device, row.bundleDescriptor, (encoder) => {
    using value = uniform(pool, 3);
    row.draw(encoder, 0, bindGroup(device, row.layout, [value]));
    if (problem) throw problem;
  });
  expect(() => bundle.value).toThrow(problem);
  expect(pool.stats.liveBytes).toBe(0);
  problem = null;
  row.frame((pass) => pass.executeBundles([bundle.value]));
  expect([await row.pixels(1), pool.stats.liveBytes]).toEqual([[3], 0]);
});

test('host bytes, an async function and wrong arguments are refused', () => {
  using scene = sceneOf(() => Uint32Array.of(1));
  expect(() => scene.bundle.value).toThrow(failure('usage', 'host bytes'));
  const descriptor = scene.row.bundleDescriptor;
  using late = new CachedBundle(device, descriptor, async () => {});
  expect(() => late.value).toThrow(failure('usage', 'synchronous'));
  for (const args of [
    [null, descriptor, () => {}],
    [device, undefined, () => {}],
    [device, {}, () => {}],
    [device, descriptor],
  ]) {
    expect(() => Reflect.construct(CachedBundle, args)).toThrow(failure('usage'));
  }
});
