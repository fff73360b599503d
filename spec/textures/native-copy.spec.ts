import { attach, copy, makeTexture, scratchStats, texels } from 'gpu-ptr';
import { device, failure, strictDevice, valuesOf } from '../support/device.js';
import { ATTACHMENT, COPY_DST, COPY_SRC, row, SAMPLED, soil, sumsOf } from '../support/textures.js';
import { wrap } from '../support/wrappers.js';

const usage = COPY_SRC | COPY_DST | SAMPLED | ATTACHMENT;

/** Logs the commands of each new encoder. */
function spyOnCommands(on: GPUDevice) {
  const log: string[] = [];
  const names = ['copyTextureToTexture', 'copyTextureToBuffer', 'copyBufferToTexture'];
  const wrapper = wrap(on, 'createCommandEncoder', (create, ...args) => {
    const encoder = create(...args);
    for (const name of [...names, 'beginComputePass']) {
      wrap(encoder, name, (original, ...rest) => (log.push(name), original(...rest)));
    }
    return encoder;
  });
  return { log, ...wrapper };
}

test.each<[GPUTextureFormat, number, number[]]>([
  ['rgba8unorm', 1, [12]],
  ['rgba8unorm', 4, [48]],
  ['depth32float', 1, [6]],
  ['depth24plus', 1, [6]],
  ['depth24plus', 4, [24]],
  ['depth24plus-stencil8', 1, [6, 84]],
])('%s with %i samples takes one command and no scratch', async (format, sampleCount, sums) => {
  using own = await strictDevice();
  using source = makeTexture(own, { size: [4, 3], format, sampleCount, usage });
  using destination = makeTexture(own, { size: [4, 3], format, sampleCount, usage });
  soil(own, source.value);
  {
    using spy = spyOnCommands(own);
    copy(texels(own, source), texels(own, destination));
    expect([spy.log, scratchStats(own).peakBytes]).toEqual([['copyTextureToTexture'], 0]);
  }
  expect(await sumsOf(own, destination.value)).toEqual(sums.map((sum) => expect.closeTo(sum)));
});

test.each<[string, Partial<GPUTextureDescriptor>, Partial<GPUTextureDescriptor>]>([
  ['linear and sRGB', {}, { format: 'rgba8unorm-srgb' }],
  ['2D and 3D', {}, { dimension: '3d' }],
  ['1D and 2D', { dimension: '1d' }, {}],
])('a box goes natively between %s', async (_, from, to) => {
  const base = { size: [3], format: 'rgba8unorm', usage: COPY_SRC | COPY_DST } as const;
  using source = makeTexture(device, { ...base, ...from });
  using destination = makeTexture(device, { ...base, ...to });
  copy(Uint32Array.of(1, 2, 3), texels(device, source));
  {
    using spy = spyOnCommands(device);
    copy(texels(device, source, { size: [2] }), texels(device, destination, { origin: [1] }));
    expect(spy.log).toEqual(['copyTextureToTexture']);
  }
  expect([...(await texels(device, destination).read(Uint32Array))]).toEqual([0, 1, 2]);
});

test('gathered copies keep their order, between layers and within one', async () => {
  using attachment = attach(device);
  using image = makeTexture(device, { ...row(2), size: [2, 1, 2], format: 'r8uint' });
  const box = (x: number, layer: number, width: number) =>
    texels(device, image, { origin: [x, 0, layer], size: [width] });
  copy([1, 2], box(0, 0, 2));
  copy(box(0, 0, 2), box(0, 1, 2));
  copy(box(1, 0, 1), box(0, 0, 1));
  copy([3], box(1, 0, 1));
  expect(await valuesOf(texels(device, image))).toEqual([2, 3, 1, 2]);
});

test('what WebGPU would refuse throws at the call', () => {
  const colour = { size: [4, 4], format: 'rgba8unorm', usage } as const;
  using plain = makeTexture(device, colour);
  using sampled = makeTexture(device, { ...colour, sampleCount: 4 });
  using other = makeTexture(device, { ...colour, sampleCount: 4 });
  using sealed = makeTexture(device, { ...colour, usage: SAMPLED });
  const copying = (from, to, options?) => () =>
    copy(texels(device, from, options), texels(device, to, options));
  expect(copying(sampled, plain)).toThrow(failure('usage', 'multisampled'));
  expect(copying(sampled, other, { size: [2, 2] })).toThrow(failure('usage', 'multisampled'));
  expect(copying(plain, sealed)).toThrow(failure('usage', 'COPY_DST'));
  expect(copying(sealed, plain)).toThrow(failure('usage', 'COPY_SRC'));
});
