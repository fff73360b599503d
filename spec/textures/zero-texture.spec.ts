import { attach, Batch, makeTexture, PoolResource, recordInto } from 'gpu-ptr';
import { device, strictDevice } from '../support/device.js';
import { submit } from '../support/shaders.js';
import { ATTACHMENT, COPY_DST, COPY_SRC, SAMPLED, STORAGE } from '../support/textures.js';
import { soil, sumsOf, TRANSIENT } from '../support/textures.js';

const plain: GPUTextureDescriptor = { size: [12, 8], format: 'rgba8unorm', usage: SAMPLED };
const target = { usage: SAMPLED | ATTACHMENT };
const levelsAndLayers = { size: [12, 8, 3], mipLevelCount: 4 };
const volume = { size: [6, 4, 5], dimension: '3d', mipLevelCount: 3 } as const;

type Kind = [string, Partial<GPUTextureDescriptor>];
const KINDS: Kind[] = [
  ['a sampled texture', {}],
  ['a storage texture', { usage: SAMPLED | STORAGE, format: 'rgba32uint' }],
  ['a 1D texture of odd bytes', { size: [7], dimension: '1d', format: 'r8uint' }],
  ['levels and layers', levelsAndLayers],
  ['a volume', volume],
  ['depth16unorm', { ...levelsAndLayers, format: 'depth16unorm' }],
  ['stencil8', { ...levelsAndLayers, format: 'stencil8' }],
  [
    'compressed levels and layers',
    { ...levelsAndLayers, format: 'bc1-rgba-unorm', usage: COPY_SRC },
  ],
  ['a target', target],
  ['an integer target with levels and layers', { ...target, ...levelsAndLayers, format: 'r8uint' }],
  ['a target that is a volume', { ...target, ...volume }],
  ['a multisampled target', { ...target, sampleCount: 4 }],
  ['a depth target', { ...target, ...levelsAndLayers, format: 'depth32float' }],
  ['a multisampled depth target', { ...target, format: 'depth24plus', sampleCount: 4 }],
  ['a depth and stencil target', { ...target, ...levelsAndLayers, format: 'depth24plus-stencil8' }],
  ['a stencil target', { ...target, format: 'stencil8' }],
];

/** Leaves a texture with no zeros idle in the pool. */
async function leaveSoiled(pool: PoolResource, descriptor: GPUTextureDescriptor) {
  using first = makeTexture(pool, descriptor);
  soil(pool.device, first.value);
  const sums = await sumsOf(pool.device, first.value);
  expect(Math.min(...sums)).toBeGreaterThan(0);
  return { texture: first.value, sums, zeros: sums.map(() => 0) };
}

test.each(KINDS)('a pool zeroes all of %s for its next owner', async (_, rest) => {
  const descriptor = { ...plain, ...rest };
  const isCompressed = descriptor.format.startsWith('bc');
  using own = isCompressed
    ? await strictDevice({ requiredFeatures: ['texture-compression-bc'] })
    : null;
  using pool = new PoolResource(own ?? device);
  const { texture, zeros } = await leaveSoiled(pool, descriptor);
  using next = makeTexture(pool, descriptor);
  expect(next.value).toBe(texture);
  expect(await sumsOf(pool.device, texture)).toEqual(zeros);
});

test.each<Kind>([
  ['a copy', levelsAndLayers],
  ['a pass', { ...target, ...levelsAndLayers }],
])('zeroing by %s follows each policy, and is skipped if it is not wanted', async (_, rest) => {
  const descriptor = { ...plain, ...rest };
  using pool = new PoolResource(device);
  const ways = {
    attached() {
      using attachment = attach(device);
      return makeTexture(pool, descriptor);
    },
    batched() {
      using policy = new Batch(device);
      return makeTexture(pool, descriptor, { policy });
    },
    recorded() {
      let made;
      submit(device, (encoder) => {
        using policy = recordInto(device, encoder);
        made = makeTexture(pool, descriptor, { policy });
      });
      return made;
    },
    uninitialized: () => makeTexture(pool, descriptor, { uninitialized: true }),
  };
  for (const [way, make] of Object.entries(ways)) {
    const { texture, sums, zeros } = await leaveSoiled(pool, descriptor);
    using next = make();
    expect(next.value).toBe(texture);
    const expected = way === 'uninitialized' ? sums : zeros;
    expect([way, await sumsOf(device, texture)]).toEqual([way, expected]);
  }
});

test.each<Kind>([
  ['a copy', levelsAndLayers],
  ['a pass', { ...target, ...levelsAndLayers }],
])('zeroing by %s works in compatibility mode', async (_, rest) => {
  using own = await strictDevice({ featureLevel: 'compatibility' });
  using pool = new PoolResource(own);
  const { texture, zeros } = await leaveSoiled(pool, { ...plain, ...rest });
  using next = makeTexture(pool, { ...plain, ...rest });
  expect([next.value === texture, await sumsOf(own, texture)]).toEqual([true, zeros]);
});

test('depth that neither a pass nor a copy can zero is reused only uninitialized', async () => {
  const depth = { ...plain, format: 'depth32float', usage: SAMPLED | COPY_DST } as const;
  using pool = new PoolResource(device);
  using source = makeTexture(device, { ...depth, usage: ATTACHMENT | COPY_SRC });
  soil(device, source.value);
  using first = makeTexture(pool, depth);
  const { value: texture } = first;
  submit(device, (it) => it.copyTextureToTexture({ texture: source.value }, { texture }, [12, 8]));
  first.dispose();
  using zeroed = makeTexture(pool, depth);
  using reused = makeTexture(pool, depth, { uninitialized: true });
  expect([await sumsOf(device, zeroed.value), await sumsOf(device, reused.value)]).toEqual([
    [0],
    [48],
  ]);
});

test('a transient attachment is reused with no error', async () => {
  const descriptor = { ...plain, usage: ATTACHMENT | TRANSIENT };
  using pool = new PoolResource(device);
  using first = makeTexture(pool, descriptor);
  const { value: texture } = first;
  first.dispose();
  using next = makeTexture(pool, descriptor);
  await next.ready();
  expect(next.value).toBe(texture);
});

test('only a pooled texture that is no attachment gains COPY_DST', () => {
  using pool = new PoolResource(device);
  using own = makeTexture(device, plain);
  using pooled = makeTexture(pool, plain);
  using attachment = makeTexture(pool, { ...plain, ...target });
  expect([own, pooled, attachment].map(({ value }) => value.usage)).toEqual([
    SAMPLED,
    SAMPLED | COPY_DST,
    SAMPLED | ATTACHMENT,
  ]);
});
