import { ArenaResource, attach, Batch, copy, DeviceResource, LimitResource } from 'gpu-ptr';
import { makeTexture, makeUnique, PoolResource, recordInto, synchronize } from 'gpu-ptr';
import { texels, textureView, UniqueHandle } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice, valuesOf } from '../support/device.js';
import { submit } from '../support/shaders.js';
import { ATTACHMENT, COPY_DST, COPY_SRC, SAMPLED, STORAGE } from '../support/textures.js';
import { firstTexel, injectFullGpu, paint, row, spyOnTextures } from '../support/textures.js';
import { TRANSIENT } from '../support/textures.js';
import { KiB } from '../support/wrappers.js';

const base: GPUTextureDescriptor = { size: [8, 8], format: 'rgba8unorm', usage: SAMPLED };

describe('a texture', () => {
  test('from the device is zeroed, labelled, and destroyed with its owner', async () => {
    using spy = spyOnTextures(device);
    using image = makeTexture(device, row(4, 'image'));
    await image.ready();
    expect(image).toBeInstanceOf(UniqueHandle);
    expect([image.label, image.value.label, spy.live.size]).toEqual(['image', 'image', 1]);
    expect(await firstTexel(device, image.value)).toBe(0);
    image.dispose();
    expect(spy.live.size).toBe(0);
  });

  test.each<[string, Partial<GPUTextureDescriptor>, number]>([
    ['one level', {}, 256],
    ['levels', { mipLevelCount: 4 }, 4 * (64 + 16 + 4 + 1)],
    ['layers, which do not shrink', { size: [2, 2, 6], mipLevelCount: 2 }, 4 * 6 * (4 + 1)],
    ['slices, which do', { size: [2, 2, 4], dimension: '3d', mipLevelCount: 3 }, 4 * (16 + 2 + 1)],
    ['samples', { sampleCount: 4, usage: ATTACHMENT }, 1024],
    ['a size in a dictionary', { size: { width: 3, height: 4 }, format: 'rgba16float' }, 96],
    ['nothing of a transient attachment', { usage: ATTACHMENT | TRANSIENT }, 0],
  ])('counts %s', async (_, rest, byteLength) => {
    using budget = new LimitResource(device, { maxBytes: byteLength });
    using image = makeTexture(budget, { ...base, ...rest });
    await image.ready();
    expect([image.byteLength, budget.stats.liveBytes]).toEqual([byteLength, byteLength]);
  });

  test('that is transient counts as nothing when it is adopted too', () => {
    const transient = device.createTexture({ ...base, usage: ATTACHMENT | TRANSIENT });
    using handle = UniqueHandle.adopt(device, transient);
    expect(handle.byteLength).toBe(0);
  });

  test("of a resource's can be neither released nor adopted", () => {
    using resource = new DeviceResource(device);
    using image = makeTexture(resource, base);
    expect(() => image.release()).toThrow(failure('usage', "a resource's"));
    expect(() => UniqueHandle.adopt(device, image.value)).toThrow(failure('usage', 'an owner'));
    expect(resource.stats.liveBytes).toBe(256);
  });
});

describe('a budget', () => {
  test('counts buffers and textures together, and names a texture that holds it', () => {
    using budget = new LimitResource(device, { maxBytes: 3 * KiB });
    using image = makeTexture(budget, row(512, 'atlas'));
    using data = makeUnique(budget, Uint8Array, KiB);
    expect(budget.stats).toMatchObject({ liveBytes: 3 * KiB, liveCount: 2 });
    using spy = spyOnTextures(device);
    expect(() => makeTexture(budget, row(1, 'late'))).toThrow(
      failure('out-of-memory', /4 bytes for "late".*"atlas" \(2048 bytes\)/),
    );
    expect(spy.made.textures).toBe(0);
    image.dispose();
    using next = makeUnique(budget, Uint8Array, 2 * KiB);
  });

  test('counts a freed texture until the encoder that uses it is submitted', () => {
    using attachment = attach(device);
    using spy = spyOnTextures(device);
    using budget = new LimitResource(device, { maxBytes: KiB });
    const encoder = device.createCommandEncoder({ label: 'frame' });
    {
      using target = makeTexture(budget, row(256));
      paint(encoder, textureView(target), 1);
    }
    expect([budget.stats.heldBytes, spy.live.size]).toEqual([KiB, 1]);
    expect(() => makeTexture(budget, row(1))).toThrow(failure('out-of-memory', '"frame"'));
    device.queue.submit([encoder.finish()]);
    expect([budget.stats.heldBytes, budget.stats.liveBytes, spy.live.size]).toEqual([0, 0, 0]);
  });

  test("takes a pool's idle textures for a buffer, and its idle buffers for a texture", () => {
    using spy = spyOnTextures(device);
    using budget = new LimitResource(device, { maxBytes: KiB });
    using pool = new PoolResource(budget);
    makeTexture(pool, row(256)).dispose();
    expect([pool.stats.liveBytes, pool.stats.reservedBytes]).toEqual([0, KiB]);
    makeUnique(pool, Uint8Array, KiB).dispose();
    expect(spy.live.size).toBe(0);
    using image = makeTexture(budget, row(256));
    expect(pool.stats.reservedBytes).toBe(0);
  });
});

describe('what is refused at the call, and takes nothing', () => {
  test.each<[string, any, string, string]>([
    ['no descriptor', null, 'usage', 'descriptor'],
    ['no format', { format: undefined }, 'usage', 'format'],
    ['an unknown format', { format: 'rgb8unorm' }, 'usage', 'rgb8unorm'],
    ['a format that needs a feature', { format: 'bc1-rgba-unorm' }, 'usage', 'feature'],
    ['an unknown view format', { viewFormats: ['srgb'] }, 'usage', '"bad"'],
    ['view formats that are no list', { viewFormats: 5 }, 'usage', 'viewFormats'],
    ['an unknown dimension', { dimension: 'cube' }, 'usage', 'dimension'],
    ['a width of 0', { size: [0, 8] }, 'range', 'width'],
    ['a fractional height', { size: [8, 7.5] }, 'range', 'height'],
    ['a size past the limit', { size: [1 << 20, 1] }, 'range', 'width'],
    ['too many levels', { mipLevelCount: 5 }, 'range', 'mipLevelCount'],
    ['two samples', { sampleCount: 2, usage: ATTACHMENT }, 'range', 'sampleCount'],
    ['no usage', { usage: 0 }, 'range', 'usage'],
    ['a part of a block', { size: [6, 4], format: 'bc1-rgba-unorm' }, 'range', 'whole blocks'],
  ])('%s', (_, rest, code, words) => {
    using budget = new LimitResource(device, { maxBytes: KiB });
    using pool = new PoolResource(budget);
    for (const source of [device, pool]) {
      const descriptor = rest && { ...base, label: 'bad', ...rest };
      expect(() => makeTexture(source, descriptor)).toThrow(failure(code, words));
    }
    expect([pool.stats.liveCount, budget.stats.reservedBytes]).toEqual([0, 0]);
  });

  test("an arena, a resource of the user's, a pool on one, and a disposed pool", () => {
    using arena = new ArenaResource(device);
    using onArena = new PoolResource(arena);
    const own = { device, allocate: jest.fn(), deallocate: jest.fn() };
    for (const source of [arena, onArena, own]) {
      expect(() => makeTexture(source, base)).toThrow(failure('usage', 'a budget, or a pool'));
    }
    onArena.dispose();
    expect(() => makeTexture(onArena, base)).toThrow(failure('disposed'));
  });

  test("another device's policy", async () => {
    using other = await strictDevice();
    using batch = new Batch(other);
    expect(() => makeTexture(device, base, { policy: batch })).toThrow(failure('usage'));
  });

  test('zeroing inside an open pass or an encode() callback, whether or not the pool is warm', () => {
    using pool = new PoolResource(device);
    using batch = new Batch(device);
    batch.encode(() => {
      expect(() => makeTexture(pool, base)).toThrow(failure('usage', 'encode()'));
      makeTexture(pool, row(1), { uninitialized: true }).dispose();
    });
    submit(device, (encoder) => {
      using policy = recordInto(device, encoder);
      const pass = encoder.beginComputePass();
      expect(() => makeTexture(pool, base, { policy })).toThrow(failure('usage', 'pass open'));
      makeTexture(pool, row(1), { policy, uninitialized: true }).dispose();
      pass.end();
    });
    expect(pool.stats.reservedBytes).toBe(4);
  });
});

describe('a descriptor that only WebGPU can fault', () => {
  const usage = COPY_SRC | COPY_DST | STORAGE;
  const bad = { label: 'bad', size: [1], format: 'rgba8unorm-srgb', usage } as const;
  const refusal = failure('usage', /refused the descriptor of "bad".*Storage/s);

  test.each(['device', 'pool'])('fails ready() and a read, from the %s', async (name) => {
    using pool = new PoolResource(device);
    using image = makeTexture(name === 'pool' ? pool : device, bad);
    await expect(texels(device, image).read()).rejects.toEqual(refusal);
    await expect(image.ready()).rejects.toEqual(refusal);
    image.dispose();
    expect(pool.stats.reservedBytes).toBe(0);
    expect(lateErrors.splice(0)).toContainEqual(refusal);
  });

  test('leaves a pool that took it back before WebGPU had answered', async () => {
    using spy = spyOnTextures(device);
    using pool = new PoolResource(device);
    using image = makeTexture(pool, bad);
    const ready = image.ready();
    image.dispose();
    await expect(ready).rejects.toEqual(refusal);
    expect([pool.stats.reservedBytes, spy.live.size]).toEqual([0, 0]);
    expect(lateErrors.splice(0)).toEqual([refusal]);
  });
});

describe('a texture that the GPU has no room for', () => {
  test('rejects ready() and reads, has idle memory given back, and fits on a retry', async () => {
    using own = await strictDevice();
    using spy = spyOnTextures(own);
    using full = injectFullGpu(own, () => spy.live.size > 0);
    using pool = new PoolResource(own);
    makeTexture(pool, row(1, 'idle')).dispose();
    const shortage = failure('out-of-memory', '"large"');
    {
      using large = makeTexture(pool, row(2, 'large'));
      copy(Uint32Array.of(1, 2), texels(own, large));
      await expect(texels(own, large).read()).rejects.toEqual(shortage);
      await expect(large.ready()).rejects.toEqual(shortage);
    }
    expect([pool.stats.reservedBytes, spy.live.size]).toEqual([0, 0]);
    using retry = makeTexture(pool, row(2));
    copy(Uint32Array.of(3, 4), texels(own, retry));
    expect(await firstTexel(own, retry.value)).toBe(3);
    expect(new Set(lateErrors.splice(0).map(({ code }) => code))).toEqual(
      new Set(['out-of-memory']),
    );
  });

  test('takes no unrelated upload with it, if it is large', async () => {
    using own = await strictDevice();
    using full = injectFullGpu(own, () => true);
    using attachment = attach(own);
    using data = makeUnique(own, Uint32Array.of(7));
    using large = makeTexture(own, { ...row(1), size: [1024, 1024] });
    copy(Uint32Array.of(1), texels(own, large, { size: [1] }));
    await expect(synchronize(own)).rejects.toEqual(failure('out-of-memory'));
    expect(await valuesOf(data)).toEqual([7]);
    expect(lateErrors.splice(0)).not.toEqual([]);
  });
});
