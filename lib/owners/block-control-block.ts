import { roundUp, WORD } from '../core/alignment.js';
import type { DeviceState } from '../device/device-state.js';
import { ControlBlock } from '../lifetime/control-block.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import type { Allocator, Kind, Placement } from '../memory/allocator.js';
import { giveBlock, takeBlock, type BlockTenant } from '../memory/blocks.js';
import { Timeline } from '../queue/timeline.js';
import type { Tracked } from '../usage/tracked.js';
import type { UsageScope } from '../usage/usage-scope.js';

/** Owns a block or a texture that goes back to its memory resource. Its other members are derived. */
export class BlockControlBlock extends ControlBlock<GPUBuffer | GPUTexture> {
  constructor(
    readonly allocator: Allocator,
    readonly placement: Placement,
    readonly tenant: BlockTenant,
  ) {
    super();
  }

  get device(): DeviceState {
    return this.allocator.device;
  }

  get resource(): GPUBuffer | GPUTexture {
    return this.backing.raw;
  }

  get backing(): GpuResource {
    return this.placement.backing;
  }

  get label(): string {
    return this.tenant.label;
  }

  get byteLength(): number {
    return this.tenant.byteLength;
  }

  /** The bytes that its resource counts for it. */
  get chargedBytes(): number {
    return roundUp(this.byteLength, WORD);
  }

  get deleter(): null {
    return null;
  }

  get kind(): 'buffer' | 'texture' {
    return 'createView' in this.resource ? 'texture' : 'buffer';
  }

  get tracked(): Tracked | null {
    return this.tenant.trackedIfAny;
  }

  giveBack(): void {
    giveBlock(this.allocator, this.placement, this.chargedBytes, this.tenant, this.exposed);
  }

  protected abandon(): void {
    this.backing.tracked.removeBlock(this.tenant);
  }
}

/** Set by `takeFor`: whether its block is one that the encoder has used already. */
export const latestTake = { isFromEncoder: false };

/**
 * Whether uninitialized memory can get the sanitizer's pattern now. That goes on the timeline, ahead of
 * whatever may write the memory, unless the block is one that an encoder has used already.
 */
export function canPoison(device: DeviceState): boolean {
  return !device.get(Timeline).isInCallback;
}

/** Takes a block for work that goes into a user's encoder, or with no `scope` for any work. */
export function takeFor(
  scope: UsageScope | null,
  allocator: Allocator,
  byteLength: number,
  kind: Kind,
  label: string,
  alignment: number,
  isOptional = false,
): Placement {
  // Within a pass, the earlier use and the new one would not be in order.
  const reused =
    scope && !scope.isPassOpen
      ? allocator.acquireInEncoder?.(scope, byteLength, kind, label, alignment)
      : null;
  const placement = reused ?? takeBlock(allocator, byteLength, kind, label, alignment, isOptional);
  latestTake.isFromEncoder = placement === reused;
  return placement;
}
