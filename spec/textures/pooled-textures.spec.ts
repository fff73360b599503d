import { attach, bindGroup, copy, dispatch, LimitResource, makeTexture } from 'gpu-ptr';
import { makeUnique, PoolResource, recordInto, texels, textureView } from 'gpu-ptr';
import { device, failure, valuesOf, words } from '../support/device.js';
import { collect } from '../support/gc.js';
import { loadingTexel } from '../support/kernels.js';
import { submit } from '../support/shaders.js';
import { ATTACHMENT, firstTexel, paint, row, spyOnTextures } from '../support/textures.js';
import { KiB } from '../support/wrappers.js';

const finish = (encoder: GPUCommandEncoder) => device.queue.submit([encoder.finish()]);

/** Takes a texture and frees it, and gives the raw object. */
function borrow(pool: PoolResource, descriptor: GPUTextureDescriptor) {
  using handle = makeTexture(pool, descriptor);
  return handle.value;
}

describe('a pool', () => {
  test('reuses a texture of the same descriptor, however that is spelt or labelled', () => {
    using pool = new PoolResource(device);
    const texture = borrow(pool, row(4, 'first'));
    const spelt = { size: { width: 4, height: 1 }, dimension: '2d', sampleCount: 1 } as const;
    using next = makeTexture(pool, { ...row(4, 'second'), ...spelt, viewFormats: [] });
    expect(next.value).toBe(texture);
    expect([next.label, texture.label]).toEqual(['second', 'second']);
  });

  test('gives another for any other difference', () => {
    using pool = new PoolResource(device);
    const base = { size: [4, 4], format: 'rgba8unorm', usage: ATTACHMENT } as const;
    const differences: Partial<GPUTextureDescriptor>[] = [
      {},
      { size: [2, 8] },
      { size: [4, 4, 2] },
      { size: [4, 4, 2], dimension: '3d' },
      { format: 'bgra8unorm' },
      { usage: ATTACHMENT | 1 },
      { mipLevelCount: 2 },
      { sampleCount: 4 },
      { viewFormats: ['rgba8unorm-srgb'] },
    ];
    const all = () => differences.map((each) => borrow(pool, { ...base, ...each }));
    expect(new Set([...all(), ...all()]).size).toBe(differences.length);
  });

  test('keeps idle textures and buffers together under maxCachedBytes, until trim()', () => {
    using spy = spyOnTextures(device);
    using pool = new PoolResource(device, { maxCachedBytes: 2 * KiB });
    makeUnique(pool, Uint8Array, KiB).dispose();
    for (const width of [256, 255, 254, 513]) {
      borrow(pool, row(width));
      expect(pool.stats.reservedBytes).toBeLessThanOrEqual(2 * KiB);
    }
    expect([...spy.live].map(({ width }) => width)).toEqual([255, 254]);
    pool.trim();
    expect([spy.live.size, pool.stats.reservedBytes]).toEqual([0, 0]);
  });

  test('lets the sizes that a resize left behind age out, and keeps the one in use', async () => {
    using spy = spyOnTextures(device);
    using pool = new PoolResource(device);
    for (let frame = 0; frame < 100; frame++) {
      borrow(pool, row(Math.min(frame, 10) + 1));
      await Promise.resolve();
    }
    expect([...spy.live].map(({ width }) => width)).toEqual([11]);
    expect(spy.made.textures).toBe(11);
  });

  test('lets idle textures age out when drawing stops', () => {
    jest.useFakeTimers();
    using _ = { [Symbol.dispose]: () => void jest.useRealTimers() };
    using pool = new PoolResource(device);
    borrow(pool, row(1));
    jest.advanceTimersByTime(1000);
    expect(pool.stats.reservedBytes).toBe(4);
    jest.advanceTimersByTime(3000);
    expect(pool.stats.reservedBytes).toBe(0);
  });

  test('does not reuse a texture that an open encoder uses, without its policy', async () => {
    using pool = new PoolResource(device);
    const encoder = device.createCommandEncoder();
    using first = makeTexture(pool, row(1));
    paint(encoder, first.value.createView(), 5);
    first.dispose();
    using next = makeTexture(pool, row(1));
    expect(pool.stats).toMatchObject({ heldBytes: 4, reservedBytes: 8 });
    finish(encoder);
    expect(await firstTexel(device, next.value)).toBe(0);
  });
});

describe('a chain of ten passes in one encoder', () => {
  function chainOn(pool: PoolResource, uninitialized: boolean) {
    const module = device.createShaderModule({
      code: `
        @group(0) @binding(0) var image: texture_2d<u32>;
        @group(0) @binding(1) var<uniform> addend: u32;
        @vertex fn vertex() -> @builtin(position) vec4f { return vec4f(0, 0, 0, 1); }
        @fragment fn fragment() -> @location(0) u32 {
          return 2 * textureLoad(image, vec2u(), 0).x + addend;
        }`,
    });
    const pipeline = device.createRenderPipeline({
      layout: 'auto',
      vertex: { module },
      fragment: { module, targets: [{ format: 'r32uint' }] },
      primitive: { topology: 'point-list' },
    });
    return (seed: number) => {
      const encoder = device.createCommandEncoder();
      using policy = recordInto(device, encoder);
      using image = makeTexture(pool, row(1), { policy, uninitialized });
      paint(encoder, textureView(image), seed);
      for (let step = 0; step < 10; step++) {
        using target = makeTexture(pool, row(1), { policy, uninitialized });
        const pass = encoder.beginRenderPass({
          colorAttachments: [{ view: textureView(target), loadOp: 'load', storeOp: 'store' }],
        });
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, bindGroup(device, pipeline, [image, Uint32Array.of(step)]));
        pass.draw(1);
        pass.end();
        image.assign(target);
      }
      finish(encoder);
      return image.move();
    };
  }

  test.each([
    [false, false],
    [true, false],
    [false, true],
  ])(
    'needs two targets, and then makes nothing (uninitialized: %p, attached: %p)',
    async (uninitialized, isAttached) => {
      using spy = spyOnTextures(device);
      using attachment = isAttached ? attach(device) : null;
      using budget = new LimitResource(device, { maxBytes: 8 });
      using pool = new PoolResource(budget);
      const frame = chainOn(pool, uninitialized);
      const made = [];
      for (let seed = 0; seed < 5; seed++) {
        using result = frame(seed);
        made.push({ ...spy.made });
        expect(await firstTexel(device, result.value)).toBe(1024 * seed + 1013);
      }
      expect(made).toEqual(Array(5).fill({ textures: 2, views: 2, groups: 10 }));
      expect(pool.stats).toMatchObject({ liveBytes: 0, heldBytes: 0, liveCount: 0 });
    },
  );
});

describe('memory that was freed earlier in the same encoder', () => {
  /** Paints a texture, copies it to `seen` and frees it, and then takes it again. */
  function takeAgain(pool, encoder: GPUCommandEncoder, seen: GPUBuffer, uninitialized = false) {
    using policy = recordInto(device, encoder);
    using first = makeTexture(pool, row(1), { policy });
    const { value: texture } = first;
    paint(encoder, textureView(first), 5);
    encoder.copyTextureToBuffer({ texture }, { buffer: seen }, [1]);
    first.dispose();
    using next = makeTexture(pool, row(1, 'next'), { policy, uninitialized });
    expect(next.value).toBe(texture);
    return next.move();
  }

  test("is zeroed after its last owner's commands", async () => {
    using pool = new PoolResource(device);
    using seen = words(0);
    const encoder = device.createCommandEncoder();
    using next = takeAgain(pool, encoder, seen.buffer);
    finish(encoder);
    expect([await valuesOf(seen), await firstTexel(device, next.value)]).toEqual([[5], 0]);
  });

  test.each([false, true])(
    'cannot be used anywhere else before the submit (uninitialized: %p)',
    async (uninitialized) => {
      using pool = new PoolResource(device);
      using seen = words(0);
      using other = makeTexture(device, row(1));
      const [encoder, elsewhere] = [device.createCommandEncoder(), device.createCommandEncoder()];
      using next = takeAgain(pool, encoder, seen.buffer, uninitialized);
      const [{ value: texture }, pipeline] = [next, loadingTexel(device)];
      const uses = [
        () => texels(device, next).read(),
        () => copy(Uint32Array.of(1), texels(device, next)),
        () => copy(texels(device, next), texels(device, other)),
        () => dispatch(device, pipeline, [seen, next], 1),
        () => dispatch(device, pipeline, [seen, textureView(next)], 1),
        () => device.queue.writeTexture({ texture }, Uint32Array.of(1), {}, [1]),
        () => paint(elsewhere, textureView(next), 1),
        () => elsewhere.copyTextureToTexture({ texture }, { texture: other.value }, [1]),
        () => {
          using policy = recordInto(device, elsewhere);
          copy(texels(device, next), seen, policy);
        },
      ];
      for (const use of uses) expect(use).toThrow(failure('usage', '"next"'));
      finish(encoder);
      for (const use of uses) await use();
      finish(elsewhere);
      expect(await firstTexel(device, texture)).toBe(1);
    },
  );

  test('is not given to another encoder, nor to this one while another uses it too', () => {
    using pool = new PoolResource(device);
    const encoders = [device.createCommandEncoder(), device.createCommandEncoder()];
    const isReusedAfter = (users: GPUCommandEncoder[], width: number) => {
      using first = makeTexture(pool, row(width));
      const { value: texture } = first;
      for (const user of users) paint(user, textureView(first), 1);
      first.dispose();
      using policy = recordInto(device, encoders[0]);
      using next = makeTexture(pool, row(width), { policy });
      return next.value === texture;
    };
    const users = [[encoders[0]], [encoders[1]], encoders, encoders.toReversed()];
    expect(users.map((each, at) => isReusedAfter(each, at + 1))).toEqual([
      true,
      false,
      false,
      false,
    ]);
    encoders.forEach(finish);
    expect(pool.stats).toMatchObject({ liveBytes: 0, heldBytes: 0 });
  });

  test('is not given out inside a pass, where the two owners would not be in order', () => {
    using pool = new PoolResource(device);
    submit(device, (encoder) => {
      using policy = recordInto(device, encoder);
      using first = makeTexture(pool, row(1), { policy });
      const pass = encoder.beginRenderPass({
        colorAttachments: [{ view: textureView(first), loadOp: 'load', storeOp: 'store' }],
      });
      first.dispose();
      using next = makeTexture(pool, row(1), { policy, uninitialized: true });
      expect(pool.stats.reservedBytes).toBe(8);
      pass.end();
    });
  });

  test('fails to read, and goes back to the pool, if that encoder is dropped', async () => {
    using pool = new PoolResource(device);
    using seen = words(0);
    using next = takeAgain(pool, device.createCommandEncoder(), seen.buffer);
    await collect();
    await expect(texels(device, next).read()).rejects.toEqual(failure('usage', 'dropped'));
    next.dispose();
    using last = makeTexture(pool, row(1));
    expect([pool.stats.reservedBytes, await valuesOf(texels(device, last))]).toEqual([
      4,
      [0, 0, 0, 0],
    ]);
  });

  test('may be a buffer too', async () => {
    using pool = new PoolResource(device);
    using result = words(0, 0, 0);
    submit(device, (encoder) => {
      using policy = recordInto(device, encoder);
      for (const at of [0, 1, 2]) {
        using temporary = makeUnique(pool, Uint32Array.of(at + 1), { policy });
        encoder.copyBufferToBuffer(temporary.buffer, 0, result.buffer, 4 * at, 4);
        expect(() => temporary.read()).toThrow(failure('usage'));
      }
    });
    expect([await valuesOf(result), pool.stats.reservedBytes]).toEqual([[1, 2, 3], 256]);
  });
});
