/** The bytes of one block of each family of formats that its name does not spell out. */
const BLOCK_BYTES: readonly [RegExp, number][] = [
  [/^(bc1|bc4|etc2-rgb8|eac-r11)/, 8],
  [/^(bc|etc2|eac|astc)/, 16],
  [/^stencil8/, 1],
  [/^depth16/, 2],
  [/^depth32float-stencil8/, 5],
  [/^(depth|rgb9e5|rgb10a2|rg11b10)/, 4],
];

/** The bytes of a texture's texels. A driver's padding, which WebGPU hides, comes on top. */
export function textureBytes(texture: GPUTexture): number {
  const { format, width, height, depthOrArrayLayers, dimension } = texture;
  const [blockWidth, blockHeight] = blockSize(format);
  let blocks = 0;
  for (let level = 0; level < texture.mipLevelCount && level < 32; level++) {
    const shrunk = (size: number): number => Math.max(size >>> level, 1);
    const depth = dimension === '3d' ? shrunk(depthOrArrayLayers) : depthOrArrayLayers;
    blocks +=
      Math.ceil(shrunk(width) / blockWidth) * Math.ceil(shrunk(height) / blockHeight) * depth;
  }
  return blocks * blockBytes(format) * texture.sampleCount;
}

function blockSize(format: string): [number, number] {
  const [, width = 4, height = 4] = /^astc-(\d+)x(\d+)/.exec(format) ?? [];
  return /^(bc|etc2|eac|astc)/.test(format) ? [Number(width), Number(height)] : [1, 1];
}

function blockBytes(format: string): number {
  const listed = BLOCK_BYTES.find(([family]) => family.test(format));
  const [, channels = 'rgba', bits = 8] = /^([rgba]+)(\d+)/.exec(format) ?? [];
  return listed?.[1] ?? (channels.length * Number(bits)) / 8;
}
