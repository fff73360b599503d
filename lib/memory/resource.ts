import '../core/disposal.js';
import { MAPPABLE, USAGE_LIMIT } from '../core/buffer-usage.js';
import { checkInteger, checkLabel, checkOptions } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import { checkBufferSize } from '../core/limits.js';
import { holdsOf, type Holds } from '../execution/holds.js';
import { timelineOf } from '../execution/timeline.js';
import type { Block, BlockOptions, MemoryResource, ResourceStats } from './memory-resource.js';

/** @internal Where a resource put a block, with whatever it needs to take it back. */
export interface Placement {
  readonly buffer: GPUBuffer;
  readonly byteOffset: number;
}

/**
 * @internal What the library has seen to, while it calls a resource. This goes beside the call
 * because it has to pass through users' wrappers and overrides.
 */
export const vouched = {
  /** That the block to come is used only in the timeline's order. */
  ordered: false,
  /** That no open `recordInto` scope uses this block. */
  unused: null as Block | null,
};

/** A block that knows who issued it and whether it has come back, with no table to look in. */
class IssuedBlock implements Block {
  readonly buffer: GPUBuffer;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly #issuer: Resource;
  #placement: Placement | null;

  constructor(issuer: Resource, placement: Placement, byteLength: number) {
    this.buffer = placement.buffer;
    this.byteOffset = placement.byteOffset;
    this.byteLength = byteLength;
    this.#issuer = issuer;
    this.#placement = placement;
  }

  static redeem(block: unknown, resource: Resource): Placement {
    if (!(block instanceof IssuedBlock) || block.#issuer !== resource) {
      fail('usage', 'The block is not from this resource. Pass the object that allocate() gave.');
    }
    const placement = block.#placement ?? fail('disposed', 'The block was already deallocated.');
    block.#placement = null;
    return placement;
  }
}

/** What the library's resources share: checked arguments, statistics and disposal. */
export abstract class Resource implements MemoryResource, Disposable {
  readonly device: GPUDevice;
  /** @internal Whether every block is known to be new, and so to hold zeros. */
  abstract readonly zeroed: boolean;
  /** @internal */
  protected liveBytes = 0;
  /** @internal */
  protected reservedBytes = 0;
  /** @internal */
  protected disposed = false;
  readonly #holds: Holds;
  #peakBytes = 0;
  #liveCount = 0;

  protected constructor(device: GPUDevice) {
    this.device = device;
    this.#holds = holdsOf(device);
  }

  /** The figures as they are now. */
  get stats(): ResourceStats {
    const { liveBytes, reservedBytes } = this;
    return { liveBytes, peakBytes: this.#peakBytes, reservedBytes, liveCount: this.#liveCount };
  }

  /**
   * Submits pending work, which may still use the memory, and gives a block with unspecified
   * contents. Throws `out-of-memory` if a budget forbids it.
   */
  allocate(byteLength: number, options: BlockOptions): Block {
    checkOptions(options);
    const label = checkLabel(options.label ?? '');
    checkBufferSize(this.device, checkInteger('byte length', byteLength), label);
    const usage = checkDeviceUsage(options.usage, 1);
    if (this.disposed) {
      fail('disposed', `Cannot allocate ${named(label)} from a disposed resource. Make a new one.`);
    }
    if (!vouched.ordered) timelineOf(this.device).submit();
    const block = new IssuedBlock(this, this.take(byteLength, usage, label), byteLength);
    this.#liveCount++;
    this.liveBytes += byteLength;
    this.#peakBytes = Math.max(this.#peakBytes, this.liveBytes);
    return block;
  }

  /**
   * Takes a block back once the open `recordInto` scopes have ended, also after disposal. Throws for
   * a block that is not live here.
   */
  deallocate(block: Block): void {
    const placement = IssuedBlock.redeem(block, this);
    const settle = (): void => {
      this.#liveCount--;
      this.liveBytes -= block.byteLength;
      this.takeBack(placement, block.byteLength);
    };
    if (block === vouched.unused) settle();
    else this.#holds.afterScopes(settle);
  }

  /** Gives idle memory back and refuses new allocations. Live blocks go on working. */
  dispose(): void {
    this.disposed = true;
    this.dropIdle?.();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  protected abstract take(byteLength: number, usage: number, label: string): Placement;

  /** @internal */
  protected abstract takeBack(placement: Placement, byteLength: number): void;

  /** @internal */
  protected dropIdle?(): void;
}

/** @internal Accepts the usage flags of a buffer that is not staging. */
export function checkDeviceUsage(usage: unknown, min: number): number {
  const flags = checkInteger('usage', usage, min, USAGE_LIMIT - 1);
  if (flags & MAPPABLE) {
    fail(
      'usage',
      "Device memory cannot be mappable. Ask a device for `staging: 'upload' | 'download'`.",
    );
  }
  return flags;
}
