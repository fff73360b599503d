import { TextureUsage } from '../core/texture-formats.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import type { DeviceTexture } from '../lifetime/device-texture.js';
import { run, type CommandTarget, type Executor } from '../queue/command-target.js';
import { WHOLE, WRITE } from '../usage/tracked.js';
import { recordTexelFill } from './record-texels.js';
import { TexelBox } from './texel-box.js';
import { cachedView } from './texture-view.js';

/** Clears every level and layer of a reused texture: by render passes if it allows them, or else by copies. */
export function zeroTexture(
  executor: Executor,
  control: ControlBlock,
  texture: DeviceTexture,
): void {
  const { usage, mipLevelCount } = texture.raw;
  // A transient attachment has no contents between passes.
  if (usage & TextureUsage.TRANSIENT_ATTACHMENT) return;
  run(executor, texture.hazards, (target) => {
    if (usage & TextureUsage.RENDER_ATTACHMENT)
      return recordClearingPasses(target, control, texture);
    for (let mipLevel = 0; mipLevel < mipLevelCount; mipLevel++) {
      const box = new TexelBox(texture.device, texture.raw, control, { mipLevel });
      recordTexelFill(target, new Uint8Array(box.block.byteLength), box);
    }
  });
}

function recordClearingPasses(
  { log }: CommandTarget,
  control: ControlBlock,
  texture: DeviceTexture,
): void {
  const { format, dimension, mipLevelCount, depthOrArrayLayers } = texture.raw;
  const isVolume = dimension === '3d';
  const isPlain = !isVolume && mipLevelCount === 1 && depthOrArrayLayers === 1;
  log.accessTracked(control.tracked!, texture, 0, WHOLE, WRITE);
  log.add({
    outsidePass: true,
    encode(pass) {
      for (let baseMipLevel = 0; baseMipLevel < mipLevelCount; baseMipLevel++) {
        const layers = isVolume
          ? Math.max(depthOrArrayLayers >> baseMipLevel, 1)
          : depthOrArrayLayers;
        for (let layer = 0; layer < layers; layer++) {
          const part = isVolume
            ? {}
            : ({ dimension: '2d', baseArrayLayer: layer, arrayLayerCount: 1 } as const);
          const view = cachedView(
            texture,
            isPlain ? {} : { baseMipLevel, mipLevelCount: 1, ...part },
          );
          pass
            .encoder()
            .beginRenderPass(clearing(view, format, isVolume ? layer : undefined))
            .end();
        }
      }
    },
  });
}

function clearing(
  view: GPUTextureView,
  format: string,
  depthSlice: number | undefined,
): GPURenderPassDescriptor {
  const [hasDepth, hasStencil] = [format.includes('depth'), format.includes('stencil')];
  if (!hasDepth && !hasStencil) {
    return {
      colorAttachments: [
        {
          view,
          loadOp: 'clear',
          storeOp: 'store',
          ...(depthSlice !== undefined && { depthSlice }),
        },
      ],
    };
  }
  const depthStencilAttachment: GPURenderPassDepthStencilAttachment = {
    view,
    ...(hasDepth && { depthClearValue: 0, depthLoadOp: 'clear', depthStoreOp: 'store' }),
    ...(hasStencil && { stencilLoadOp: 'clear', stencilStoreOp: 'store' }),
  };
  return { colorAttachments: [], depthStencilAttachment };
}
