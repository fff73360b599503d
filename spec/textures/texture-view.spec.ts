import { bindGroup, copy, dispatch, makeTexture, PoolResource, texels } from 'gpu-ptr';
import { textureView, UniqueHandle } from 'gpu-ptr';
import { device, failure, valuesOf, words } from '../support/device.js';
import { kernel, loadingTexel } from '../support/kernels.js';
import { submit } from '../support/shaders.js';
import { firstTexel, paint, row } from '../support/textures.js';

test('a view is cached by its descriptor, whatever the label, for an adopted texture too', () => {
  using image = UniqueHandle.adopt(device, device.createTexture({ ...row(1), size: [1, 1, 2] }));
  const views = (label: string) => [
    textureView(image),
    textureView(image, { label, dimension: '2d' }),
    textureView(image, { label, dimension: '2d', baseArrayLayer: 1 }),
    textureView(image, { label, arrayLayerCount: 1 }),
  ];
  expect(new Set([...views('a'), ...views('b')]).size).toBe(4);
});

test('a cube map is bound by its view, which is stale once the handle is freed', async () => {
  const pipeline = kernel(
    device,
    `@group(0) @binding(0) var<storage, read_write> word: u32;
    @group(0) @binding(1) var sky: texture_cube<f32>;
    @group(0) @binding(2) var nearest: sampler;
    @compute @workgroup_size(1) fn main() {
      word = pack4x8unorm(textureSampleLevel(sky, nearest, vec3f(0, 1, 0), 0));
    }`,
  );
  using word = words(0);
  using sky = makeTexture(device, { ...row(1, 'sky'), size: [1, 1, 6], format: 'rgba8unorm' });
  copy(Uint32Array.of(10, 11, 12, 13, 14, 15), texels(device, sky));
  const resources = [word, textureView(sky, { dimension: 'cube' }), device.createSampler()];
  dispatch(device, pipeline, resources, 1);
  expect(await valuesOf(word)).toEqual([12]);
  sky.dispose();
  const stale = failure('disposed', /Binding 1.*"sky"/);
  expect(() => dispatch(device, pipeline, resources, 1)).toThrow(stale);
  expect(() => bindGroup(device, pipeline, resources)).toThrow(stale);
  expect(() => textureView(sky)).toThrow(failure('disposed'));
});

test.each(['textureView', 'createView'])(
  "a kept view from %s, and a group of it, do not reach a pooled texture's next owner",
  async (maker) => {
    using pool = new PoolResource(device);
    using word = words(0);
    using first = makeTexture(pool, row(1, 'first'));
    const view = maker === 'textureView' ? textureView(first) : first.value.createView();
    const group = bindGroup(device, loadingTexel(device), [word, view]);
    first.dispose();
    using next = makeTexture(pool, row(1, 'next'));
    submit(device, (encoder) => {
      expect(() => paint(encoder, view, 9)).toThrow(failure('disposed', '"first"'));
      const pass = encoder.beginComputePass();
      expect(() => pass.setBindGroup(0, group)).toThrow(failure('disposed', /Binding 1.*"first"/));
      pass.end();
    });
    expect(await firstTexel(device, next.value)).toBe(0);
  },
);

test('the next owner of a pooled texture gets the same view, which is good again', async () => {
  using pool = new PoolResource(device);
  using first = makeTexture(pool, row(1));
  const view = textureView(first);
  first.dispose();
  using next = makeTexture(pool, row(1));
  expect(textureView(next)).toBe(view);
  submit(device, (encoder) => paint(encoder, view, 9));
  expect(await firstTexel(device, next.value)).toBe(9);
});

test('anything but a handle of a texture is refused', () => {
  using image = makeTexture(device, row(1));
  using word = words(0);
  using object = UniqueHandle.adopt(device, { destroy() {} });
  for (const wrong of [image.value, word, object, null]) {
    expect(() => textureView(wrong as any)).toThrow(failure('usage', 'a handle of a GPUTexture'));
  }
});
