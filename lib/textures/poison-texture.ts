import { TextureUsage } from '../core/texture-formats.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import type { DeviceTexture } from '../lifetime/device-texture.js';
import { POISON } from '../lifetime/sanitizing.js';
import { run, type Executor } from '../queue/command-target.js';
import { recordTexelFill } from './record-texels.js';
import { TexelBox } from './texel-box.js';

/** Fills an uninitialized texture with the sanitizer's pattern, if it is one that a copy can write. */
export function poisonTexture(
  executor: Executor,
  control: ControlBlock,
  { device, raw, hazards }: DeviceTexture,
): void {
  const isColor = !/^(depth|stencil)/.test(raw.format);
  if (!isColor || raw.sampleCount > 1 || !(raw.usage & TextureUsage.COPY_DST)) return;
  run(executor, hazards, (target) => {
    for (let mipLevel = 0; mipLevel < raw.mipLevelCount; mipLevel++) {
      const box = new TexelBox(device, raw, control, { mipLevel });
      recordTexelFill(target, new Uint8Array(box.block.byteLength).fill(POISON), box);
    }
  });
}
