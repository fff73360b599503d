// Pipelines of a user's, for `dispatch` and `bindGroup`.

export function kernel(device: GPUDevice, code: string) {
  const module = device.createShaderModule({ code });
  return device.createComputePipeline({ layout: 'auto', compute: { module } });
}

/** Doubles each word of binding 0. */
export const doubling = (device: GPUDevice) =>
  kernel(
    device,
    `@group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @compute @workgroup_size(1) fn main() {
      for (var i = 0u; i < arrayLength(&words); i++) { words[i] *= 2; }
    }`,
  );

/** Adds the uniform at binding 1 to each word of binding 0. */
export const adding = (device: GPUDevice) =>
  kernel(
    device,
    `@group(0) @binding(0) var<storage, read_write> words: array<u32>;
    @group(0) @binding(1) var<uniform> addend: u32;
    @compute @workgroup_size(1) fn main() {
      for (var i = 0u; i < arrayLength(&words); i++) { words[i] += addend; }
    }`,
  );

/** Copies the first texel of the `r32uint` texture at binding 1 to binding 0. */
export const loadingTexel = (device: GPUDevice) =>
  kernel(
    device,
    `@group(0) @binding(0) var<storage, read_write> word: u32;
    @group(0) @binding(1) var image: texture_2d<u32>;
    @compute @workgroup_size(1) fn main() { word = textureLoad(image, vec2u(), 0).x; }`,
  );

/** A texture of one `r32uint` texel, which is destroyed at the end of its scope. */
export function oneTexel(device: GPUDevice, value: number) {
  // The usage is COPY_DST, TEXTURE_BINDING and STORAGE_BINDING.
  const texture = device.createTexture({ size: [1, 1], format: 'r32uint', usage: 2 | 4 | 8 });
  const write = (texel: number) =>
    device.queue.writeTexture({ texture }, Uint32Array.of(texel), {}, [1, 1]);
  write(value);
  return { texture, write, [Symbol.dispose]: () => texture.destroy() };
}
