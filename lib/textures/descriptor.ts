// Checks the descriptor of a texture at the call, as far as that is simple. WebGPU checks the rest late.

import { floorLog2 } from '../core/alignment.js';
import { checkInteger, checkLabel, hasMethod, wrongType } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { texelBlock, textureBytes, TextureUsage } from '../core/texture-formats.js';
import type { Limits } from '../device/limits.js';
import type { TextureKind } from '../memory/allocator.js';
import { SIZE_KEYS } from '../usage/texel-extent.js';
import { checkedTriple } from './texel-box.js';

const { COPY_DST, RENDER_ATTACHMENT, TRANSIENT_ATTACHMENT } = TextureUsage;
const MEMBERS = [
  'label',
  'size',
  'format',
  'usage',
  'dimension',
  'mipLevelCount',
  'sampleCount',
  'viewFormats',
  'textureBindingViewDimension',
];

export interface CheckedDescriptor extends TextureKind {
  readonly label: string;
  readonly byteLength: number;
}

/** A texture that `mayComeBack` has to be zeroed for its next owner, unless that takes it `uninitialized`. */
export function checkDescriptor(
  given: GPUTextureDescriptor,
  limits: Limits,
  mayComeBack: boolean,
  uninitialized: boolean,
): CheckedDescriptor {
  if (typeof given !== 'object' || given === null) wrongType('the descriptor', 'an object', given);
  checkOptions(given, MEMBERS);
  const {
    format,
    dimension = '2d',
    viewFormats = [],
    textureBindingViewDimension,
  } = given as GPUTextureDescriptor & { textureBindingViewDimension?: string };
  const label = checkLabel(given.label ?? '');
  if (typeof format !== 'string') wrongType('the format', 'a string', format);
  if (!hasMethod(viewFormats, Symbol.iterator)) wrongType('viewFormats', 'an array', viewFormats);
  const most =
    limits.maxTextureSize[dimension] ?? wrongType('the dimension', "'1d', '2d' or '3d'", dimension);
  const size = checkedTriple('size', given.size, SIZE_KEYS, [undefined, 1, 1]).map((value, axis) =>
    checkInteger(SIZE_KEYS[axis]!, value, 1, most[axis], label),
  );
  const [width, height, depthOrArrayLayers] = size as [number, number, number];
  const longest =
    dimension === '1d' ? 1 : Math.max(width, height, dimension === '3d' ? depthOrArrayLayers : 1);
  const mipLevelCount = checkInteger(
    'mipLevelCount',
    given.mipLevelCount ?? 1,
    1,
    floorLog2(longest) + 1,
    label,
  );
  const sampleCount = checkInteger('sampleCount', given.sampleCount ?? 1, 1, 4, label);
  const asked = checkInteger('usage', given.usage, 1, 2 * TRANSIENT_ATTACHMENT - 1, label);
  const block = texelBlock(format);
  const refuse = (why: string): never =>
    fail('range', `Cannot make the texture ${named(label)}: ${why}.`);
  if (sampleCount !== 1 && sampleCount !== 4)
    refuse(`its sampleCount is ${sampleCount}, and has to be 1 or 4`);
  if (width % block.width !== 0 || height % block.height !== 0) {
    refuse(`${format} needs whole blocks of ${block.width} by ${block.height}`);
  }

  // Zeroing takes a render pass or a copy.
  const isAttachment = (asked & RENDER_ATTACHMENT) !== 0;
  const usage = mayComeBack && !isAttachment ? asked | COPY_DST : asked;
  const formats = [...viewFormats];
  const members = { format, usage, dimension, mipLevelCount, sampleCount };
  return {
    descriptor: {
      ...members,
      size,
      viewFormats: formats,
      ...(textureBindingViewDimension && { textureBindingViewDimension }),
    },
    key: `${size.join()} ${format} ${usage} ${dimension} ${mipLevelCount} ${sampleCount} ${formats.join()} ${textureBindingViewDimension}`,
    mayBeReused: uninitialized || isAttachment || !/^depth(24|32)/.test(format),
    label,
    byteLength: textureBytes({ ...members, width, height, depthOrArrayLayers }),
  };
}
