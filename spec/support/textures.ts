// Writes, reads, counts and fails textures by plain WebGPU, so that a fault in the library cannot hide itself.

import { readBuffer } from '../conformance/sweep/raw.js';
import { kernel } from './kernels.js';
import { submit } from './shaders.js';
import { FORMATS } from './texture-formats.js';
import { wrap } from './wrappers.js';

export const [COPY_SRC, COPY_DST, SAMPLED, STORAGE, ATTACHMENT, TRANSIENT] = [1, 2, 4, 8, 16, 32];

/** The descriptor of a row of `r32uint` texels that allows everything. */
export const row = (width: number, label = ''): GPUTextureDescriptor => ({
  label,
  size: [width],
  format: 'r32uint',
  usage: COPY_SRC | COPY_DST | SAMPLED | ATTACHMENT,
});

/** Records a pass that sets every texel of a colour view. */
export function paint(encoder: GPUCommandEncoder, view: GPUTextureView, value: number, rest = {}) {
  const clearValue = [value, value, value, value];
  const attachment = { view, clearValue, loadOp: 'clear', storeOp: 'store', ...rest } as const;
  encoder.beginRenderPass({ colorAttachments: [attachment] }).end();
}

/** The first texel of an `r32uint` texture. */
export async function firstTexel(device: GPUDevice, texture: GPUTexture) {
  const buffer = device.createBuffer({ size: 4, usage: 4 | 8 });
  submit(device, (encoder) => encoder.copyTextureToBuffer({ texture }, { buffer }, [1]));
  const bytes = await readBuffer(device, buffer, 0, 4);
  buffer.destroy();
  return new Uint32Array(bytes.buffer)[0];
}

const layersOf = (texture: GPUTexture, level: number) =>
  Math.max(texture.depthOrArrayLayers >> (texture.dimension === '3d' ? level : 0), 1);

/** Gives every texel of every level, layer and aspect a value that is not zero. */
export function soil(device: GPUDevice, texture: GPUTexture) {
  for (let level = 0; level < texture.mipLevelCount; level++) {
    if (!(texture.usage & ATTACHMENT)) soilByWriting(device, texture, level);
    else {
      for (let layer = 0; layer < layersOf(texture, level); layer++) {
        submit(device, (encoder) => soilByClearing(encoder, texture, level, layer));
      }
    }
  }
}

function soilByWriting(device: GPUDevice, texture: GPUTexture, mipLevel: number) {
  const { block, blockBytes } = FORMATS.find(({ name }) => name === texture.format);
  const [columns, rows] = [texture.width, texture.height].map((size, axis) =>
    Math.ceil(Math.max(size >> mipLevel, 1) / block[axis]),
  );
  const layers = layersOf(texture, mipLevel);
  device.queue.writeTexture(
    { texture, mipLevel },
    new Uint8Array(columns * rows * layers * blockBytes).fill(0x35),
    { bytesPerRow: columns * blockBytes, rowsPerImage: rows },
    [columns * block[0], rows * block[1], layers],
  );
}

function soilByClearing(encoder: GPUCommandEncoder, texture: GPUTexture, level, layer) {
  const mip = { baseMipLevel: level, mipLevelCount: 1 };
  if (texture.dimension === '3d') {
    return paint(encoder, texture.createView(mip), 1, { depthSlice: layer });
  }
  const view = texture.createView({ ...mip, dimension: '2d', baseArrayLayer: layer });
  const [hasDepth, hasStencil] = ['depth', 'stencil'].map((it) => texture.format.includes(it));
  if (!hasDepth && !hasStencil) return paint(encoder, view, 1);
  const depthStencilAttachment = {
    view,
    ...(hasDepth && { depthClearValue: 0.5, depthLoadOp: 'clear', depthStoreOp: 'store' }),
    ...(hasStencil && { stencilClearValue: 7, stencilLoadOp: 'clear', stencilStoreOp: 'store' }),
  } as GPURenderPassDepthStencilAttachment;
  encoder.beginRenderPass({ colorAttachments: [], depthStencilAttachment }).end();
}

/** For each aspect, the sum of the first channel over all levels, layers and samples, as a shader sees them. */
export async function sumsOf(device: GPUDevice, texture: GPUTexture) {
  if (texture.format.startsWith('bc1')) return [await sumOfBlocks(device, texture)];
  const aspects = ['depth', 'stencil'].filter((name) => texture.format.includes(name));
  const sums: number[] = [];
  for (const name of aspects.length > 0 ? aspects : ['colour']) {
    const aspect = (name === 'colour' ? 'all' : `${name}-only`) as GPUTextureAspect;
    const isArray = texture.dimension === '2d' && texture.sampleCount === 1;
    const view = texture.createView({ aspect, ...(isArray && { dimension: '2d-array' }) });
    const pipeline = kernel(device, summing(texture, name));
    const buffer = device.createBuffer({ size: 4, usage: 128 | 4 });
    const entries = [view, { buffer }].map((resource, binding) => ({ binding, resource }));
    submit(device, (encoder) => {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      const layout = pipeline.getBindGroupLayout(0);
      pass.setBindGroup(0, device.createBindGroup({ layout, entries }));
      pass.dispatchWorkgroups(1);
      pass.end();
    });
    sums.push(new Float32Array((await readBuffer(device, buffer, 0, 4)).buffer)[0]);
    buffer.destroy();
  }
  return sums;
}

/** A block of zeros need not decode to zeros, so this sums the bytes of a BC1 texture. */
async function sumOfBlocks(device: GPUDevice, texture: GPUTexture) {
  const { width, height, depthOrArrayLayers: layers, mipLevelCount } = texture;
  const [bytesPerRow, rowsPerImage] = [256, height / 4];
  const levelBytes = bytesPerRow * rowsPerImage * layers;
  const buffer = device.createBuffer({ size: levelBytes * mipLevelCount, usage: 4 | 8 });
  for (let mipLevel = 0; mipLevel < mipLevelCount; mipLevel++) {
    const size = [width, height].map((it) => 4 * Math.ceil(Math.max(it >> mipLevel, 1) / 4));
    const rows = { buffer, offset: mipLevel * levelBytes, bytesPerRow, rowsPerImage };
    submit(device, (it) => it.copyTextureToBuffer({ texture, mipLevel }, rows, [...size, layers]));
  }
  const bytes = await readBuffer(device, buffer, 0, buffer.size);
  buffer.destroy();
  return bytes.reduce((sum, byte) => sum + byte, 0);
}

function summing(texture: GPUTexture, aspect: string) {
  const { dimension, sampleCount, format, mipLevelCount, depthOrArrayLayers } = texture;
  const [shape, place] =
    sampleCount > 1
      ? ['multisampled_2d', 'vec2(x, y), z']
      : ({ '1d': ['1d', 'x, level'], '2d': ['2d_array', 'vec2(x, y), z, level'] }[dimension] ?? [
          '3d',
          'vec3(x, y, z), level',
        ]);
  const scalar = aspect === 'stencil' || format.endsWith('uint') ? 'u32' : 'f32';
  const type = aspect === 'depth' ? `texture_depth_${shape}` : `texture_${shape}<${scalar}>`;
  return `
    @group(0) @binding(0) var image: ${type};
    @group(0) @binding(1) var<storage, read_write> sum: f32;
    @compute @workgroup_size(1) fn main() {
      for (var level = 0u; level < ${mipLevelCount}; level++) {
        let depth = ${depthOrArrayLayers * sampleCount}u >> ${dimension === '3d' ? 'level' : 0};
        let size = max(vec3(${texture.width}u >> level, ${texture.height}u >> level, depth), vec3(1));
        for (var at = 0u; at < size.x * size.y * size.z; at++) {
          let x = at % size.x;
          let y = at / size.x % size.y;
          let z = at / size.x / size.y;
          sum += vec4f(vec4(textureLoad(image, ${place}))).x;
        }
      }
    }`;
}

/** Counts the textures, views and groups that are made, and keeps the textures that are not destroyed. */
export function spyOnTextures(device: GPUDevice) {
  const made = { textures: 0, views: 0, groups: 0 };
  const live = new Set<GPUTexture>();
  const wrappers = [
    wrap(device, 'createBindGroup', (create, descriptor) => (made.groups++, create(descriptor))),
    wrap(device, 'createTexture', (create, descriptor) => {
      const texture = create(descriptor);
      made.textures++;
      live.add(texture);
      wrap(texture, 'createView', (createView, ...args) => (made.views++, createView(...args)));
      wrap(texture, 'destroy', (destroy) => (live.delete(texture), destroy()));
      return texture;
    }),
  ];
  return { made, live, [Symbol.dispose]: () => wrappers.forEach((it) => it[Symbol.dispose]()) };
}

/** Fails the textures that `doomed` picks as a full GPU does: with an invalid one, and a late error. */
export function injectFullGpu(device, doomed: (descriptor: GPUTextureDescriptor) => boolean) {
  const scopes: { filter: string; error?: object }[] = [];
  const wrappers = [
    wrap(device, 'pushErrorScope', (push, filter) => (scopes.push({ filter }), push(filter))),
    wrap(device, 'popErrorScope', (pop) => {
      const { error } = scopes.pop();
      return pop().then((real) => error ?? real);
    }),
    wrap(device, 'createTexture', (create, descriptor) => {
      if (!doomed(descriptor)) return create(descriptor);
      const scope = scopes.findLast(({ filter }) => filter === 'out-of-memory');
      scope.error ??= { message: 'Injected: out of memory' };
      device.pushErrorScope('validation');
      const invalid = create({ ...descriptor, viewFormats: ['stencil8'] });
      void device.popErrorScope();
      return invalid;
    }),
  ];
  return { [Symbol.dispose]: () => wrappers.forEach((it) => it[Symbol.dispose]()) };
}
