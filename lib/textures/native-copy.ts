// WebGPU's own copy between two textures. It needs no scratch, and reaches texels that have no bytes.

import type { CommandTarget } from '../queue/command-target.js';
import { READ, WRITE } from '../usage/tracked.js';
import type { TexelBox } from './texel-box.js';

/** Whether WebGPU accepts the copy, and gives the same result as a copy of the packed bytes would. */
export function canCopyNatively(source: TexelBox, box: TexelBox): boolean {
  const linear = ({ format }: TexelBox): string => format.replace('-srgb', '');
  const { sampleCount } = box.texture;
  const isSpecial = sampleCount > 1 || box.block.width > 1;
  return (
    linear(source) === linear(box) &&
    source.texture.sampleCount === sampleCount &&
    source.size.every((extent, axis) => extent === box.size[axis]) &&
    source.flipY === box.flipY &&
    [source, box].every(
      (each) => each.hasAllAspects && (sampleCount === 1 || each.hasWholeLayers),
    ) &&
    !sharesSubresource(source, box) &&
    !(isSpecial && box.isInCompatibilityMode)
  );
}

/** A level of a 3D texture is one subresource, and so is each layer of a level of any other. */
function sharesSubresource(a: TexelBox, b: TexelBox): boolean {
  if (a.texture !== b.texture || a.mipLevel !== b.mipLevel) return false;
  return a.texture.dimension === '3d' || Math.abs(a.origin[2] - b.origin[2]) < a.size[2];
}

export function recordNativeTexelCopy(
  { log }: CommandTarget,
  source: TexelBox,
  box: TexelBox,
): void {
  if (box.size.includes(0)) return;
  const infoOf = ({ texture, mipLevel, origin }: TexelBox): GPUTexelCopyTextureInfo => ({
    texture,
    mipLevel,
    origin: [...origin],
  });
  source.access(log, READ);
  box.access(log, WRITE);
  log.add({
    outsidePass: true,
    encode: (pass) =>
      pass.encoder().copyTextureToTexture(infoOf(source), infoOf(box), [...box.size]),
  });
}
