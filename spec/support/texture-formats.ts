// WebGPU's formats that can be copied both ways, written out from the specification's tables. The
// library derives the same facts from a format's name, so this is an independent account of them.

export interface Format {
  name: GPUTextureFormat;
  /** The width and height of a block, in texels. */
  block: [number, number];
  blockBytes: number;
  feature?: GPUFeatureName;
  /** Depth and stencil name their aspect. */
  aspect?: GPUTextureAspect;
}

const formats = (blockBytes: number, names: string, rest: Partial<Format> = {}) =>
  names.split(/\s+/).map((name) => ({ name, blockBytes, block: [1, 1], ...rest }) as Format);

const tier1 = { feature: 'texture-formats-tier1' } as const;
const bc: Partial<Format> = { block: [4, 4], feature: 'texture-compression-bc' };
const etc2: Partial<Format> = { block: [4, 4], feature: 'texture-compression-etc2' };
const ASTC_BLOCKS = '4x4 5x4 5x5 6x5 6x6 8x5 8x6 8x8 10x5 10x6 10x8 10x10 12x10 12x12';

export const FORMATS: Format[] = [
  ...formats(1, 'r8unorm r8snorm r8uint r8sint'),
  ...formats(2, 'r16uint r16sint r16float rg8unorm rg8snorm rg8uint rg8sint'),
  ...formats(4, 'r32uint r32sint r32float rg16uint rg16sint rg16float'),
  ...formats(4, 'rgba8unorm rgba8unorm-srgb rgba8snorm rgba8uint rgba8sint'),
  ...formats(4, 'bgra8unorm bgra8unorm-srgb rgb9e5ufloat rgb10a2uint rgb10a2unorm rg11b10ufloat'),
  ...formats(8, 'rg32uint rg32sint rg32float rgba16uint rgba16sint rgba16float'),
  ...formats(16, 'rgba32uint rgba32sint rgba32float'),
  ...formats(2, 'r16unorm r16snorm', tier1),
  ...formats(4, 'rg16unorm rg16snorm', tier1),
  ...formats(8, 'rgba16unorm rgba16snorm', tier1),
  ...formats(2, 'depth16unorm', { aspect: 'depth-only' }),
  ...formats(1, 'stencil8 depth24plus-stencil8', { aspect: 'stencil-only' }),
  ...formats(1, 'depth32float-stencil8', {
    aspect: 'stencil-only',
    feature: 'depth32float-stencil8',
  }),
  ...formats(8, 'bc1-rgba-unorm bc1-rgba-unorm-srgb bc4-r-unorm bc4-r-snorm', bc),
  ...formats(16, 'bc2-rgba-unorm bc2-rgba-unorm-srgb bc3-rgba-unorm bc3-rgba-unorm-srgb', bc),
  ...formats(16, 'bc5-rg-unorm bc5-rg-snorm bc6h-rgb-ufloat bc6h-rgb-float', bc),
  ...formats(16, 'bc7-rgba-unorm bc7-rgba-unorm-srgb', bc),
  ...formats(8, 'etc2-rgb8unorm etc2-rgb8unorm-srgb etc2-rgb8a1unorm etc2-rgb8a1unorm-srgb', etc2),
  ...formats(8, 'eac-r11unorm eac-r11snorm', etc2),
  ...formats(16, 'etc2-rgba8unorm etc2-rgba8unorm-srgb eac-rg11unorm eac-rg11snorm', etc2),
  ...ASTC_BLOCKS.split(' ').flatMap((block) =>
    formats(16, `astc-${block}-unorm astc-${block}-unorm-srgb`, {
      block: block.split('x').map(Number) as [number, number],
      feature: 'texture-compression-astc',
    }),
  ),
];

/** The features that add formats, of those that an adapter has. */
export const formatFeatures = ({ features }: { features: GPUSupportedFeatures }) =>
  [...new Set(FORMATS.map(({ feature }) => feature))].filter((name) => name && features.has(name));

export const formatsOf = ({ features }: GPUDevice) =>
  FORMATS.filter(({ feature }) => !feature || features.has(feature));
