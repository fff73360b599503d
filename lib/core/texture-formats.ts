// The sizes of texture formats, from the tables in the WebGPU specification.

/** WebGPU's texture usage flags, for code that runs where `GPUTextureUsage` is no global. */
export const TextureUsage = {
  COPY_SRC: 0x1,
  COPY_DST: 0x2,
  RENDER_ATTACHMENT: 0x10,
  TRANSIENT_ATTACHMENT: 0x20,
};

/** What settles how many bytes a texture has. */
export type TextureShape = Pick<
  GPUTexture,
  | 'width'
  | 'height'
  | 'depthOrArrayLayers'
  | 'dimension'
  | 'format'
  | 'mipLevelCount'
  | 'sampleCount'
  | 'usage'
>;

/** The least that a format stores: one texel, or for a compressed format a rectangle of them. */
export interface TexelBlock {
  readonly width: number;
  readonly height: number;
  readonly byteLength: number;
}

/** The bytes of one block of each family of formats that its name does not spell out. */
const BLOCK_BYTES: readonly [RegExp, number][] = [
  [/^(bc1|bc4|etc2-rgb8|eac-r11)/, 8],
  [/^(bc|etc2|eac|astc)/, 16],
  [/^stencil8/, 1],
  [/^depth16/, 2],
  [/^depth32float-stencil8/, 5],
  [/^(depth|rgb9e5|rgb10a2|rg11b10)/, 4],
];

const knownBlocks = new Map<string, TexelBlock>();
/** There are about a hundred formats. Any other string is a mistake, and is not worth keeping. */
const MAX_KNOWN_BLOCKS = 256;

export function texelBlock(format: string): TexelBlock {
  const block = knownBlocks.get(format) ?? parseBlock(format);
  if (knownBlocks.size < MAX_KNOWN_BLOCKS) knownBlocks.set(format, block);
  return block;
}

function parseBlock(format: string): TexelBlock {
  const side = /^(bc|etc2|eac)/.test(format) ? 4 : 1;
  const [, width = side, height = side] = /^astc-(\d+)x(\d+)/.exec(format) ?? [];
  const listed = BLOCK_BYTES.find(([family]) => family.test(format));
  const [, channels = 'rgba', bits = 8] = /^([rgba]+)(\d+)/.exec(format) ?? [];
  const byteLength = listed?.[1] ?? (channels.length * Number(bits)) / 8;
  return { width: Number(width), height: Number(height), byteLength };
}

/** The width, height and depth of a mip level in blocks. Only a 3D texture gets shallower. */
export function levelInBlocks(
  texture: TextureShape,
  level: number,
  block: TexelBlock,
): [number, number, number] {
  const shrunk = (size: number): number => Math.max(size >>> level, 1);
  const { width, height, depthOrArrayLayers: depth } = texture;
  return [
    Math.ceil(shrunk(width) / block.width),
    Math.ceil(shrunk(height) / block.height),
    texture.dimension === '3d' ? shrunk(depth) : depth,
  ];
}

/** The bytes of a texture's texels. A driver's padding, which WebGPU hides, comes on top. */
export function textureBytes(texture: TextureShape): number {
  // It lives in a GPU's tile memory, and only during a pass.
  if (texture.usage & TextureUsage.TRANSIENT_ATTACHMENT) return 0;
  const block = texelBlock(texture.format);
  let blocks = 0;
  for (let level = 0; level < texture.mipLevelCount && level < 32; level++) {
    const [width, height, depth] = levelInBlocks(texture, level, block);
    blocks += width * height * depth;
  }
  return blocks * block.byteLength * texture.sampleCount;
}
