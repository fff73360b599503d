import '../core/disposal.js';
import { WORD } from '../core/alignment.js';
import { MAPPABLE, USAGE_LIMIT } from '../core/buffer-usage.js';
import { checkInteger, checkLabel } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { Caches } from '../device/caches.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import { DeviceState } from '../device/device-state.js';
import { checkBufferSize } from '../device/limits.js';
import { Timeline } from '../execution/timeline.js';
import { PendingFrees } from '../lifetime/pending-frees.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { Block, BlockOptions, MemoryResource, ResourceStats } from './memory-resource.js';

/** @internal Where an allocator put a block, with whatever it needs to take it back. */
export interface Placement {
  readonly buffer: GPUBuffer;
  readonly byteOffset: number;
}

/** @internal The part in which the library's resources differ. Its arguments have been checked. */
export interface Allocator {
  /** Whether every block is known to be new, and so to hold zeros. */
  readonly zeroed: boolean;
  /** The bytes that it holds from upstream, in use or not. */
  readonly reservedBytes: number;
  /** An `alignment` of 0 means the allocator's usual one. */
  take(byteLength: number, usage: number, label: string, alignment: number): Placement;
  takeBack(placement: Placement, byteLength: number): void;
  /** Where its memory comes from, unless that is the device. */
  readonly upstream?: { readonly resource: MemoryResource };
  /** Gives idle memory back, and from now on keeps none. */
  close?(): void;
}

/** @internal A symbol, so that no member of a user's subclass can replace it. */
export const ALLOCATOR = Symbol('allocator');

/**
 * @internal An option of `allocate` by which the library says that it will use the block only in the
 * timeline's order, so that pending work need not be submitted first. A user's resource that passes
 * its options on passes this on too.
 */
export const IN_TIMELINE_ORDER = Symbol('in timeline order');

const DISPOSED = Symbol('disposed');
const BLOCK_OPTIONS = ['usage', 'label', 'alignment'];

/** @internal A block that knows who issued it and whether it has come back. */
export class IssuedBlock implements Block {
  readonly buffer: GPUBuffer;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly #issuer: Resource;
  #placement: Placement | null;
  #clearOfEncoders = false;

  constructor(issuer: Resource, placement: Placement, byteLength: number) {
    this.buffer = placement.buffer;
    this.byteOffset = placement.byteOffset;
    this.byteLength = byteLength;
    this.#issuer = issuer;
    this.#placement = placement;
  }

  /** Notes that a block has waited for users' encoders already, and need not wait for later ones. */
  static markClearOfEncoders(block: Block, clear: boolean): void {
    if (block instanceof IssuedBlock) block.#clearOfEncoders = clear;
  }

  static isClearOfEncoders(block: Block): boolean {
    return block instanceof IssuedBlock && block.#clearOfEncoders;
  }

  /** Ends a block's life. Throws unless `resource` issued it, and has not got it back yet. */
  static redeem(block: unknown, resource: Resource): Placement {
    if (!(block instanceof IssuedBlock) || block.#issuer !== resource) {
      fail('usage', 'The block is not from this resource. Pass the object that allocate() gave.');
    }
    const placement = block.#placement ?? fail('disposed', 'The block was already deallocated.');
    block.#placement = null;
    return placement;
  }
}

describeClass(IssuedBlock, 'Block', (block) => `${block.byteLength} bytes at ${block.byteOffset}`);

/** What the library's resources share: checked arguments, statistics and disposal. */
export abstract class Resource implements MemoryResource, Disposable {
  readonly device: GPUDevice;
  /** @internal Each subclass sets this in its constructor. */
  [ALLOCATOR]!: Allocator;
  readonly #state: DeviceState;
  readonly #frees: PendingFrees;
  #liveBytes = 0;
  #peakBytes = 0;
  #liveCount = 0;
  /** @internal */
  [DISPOSED] = false;

  protected constructor(device: GPUDevice) {
    this.device = device;
    this.#state = DeviceState.of(device);
    this.#frees = this.#state.get(PendingFrees);
  }

  /** The figures as they are now. */
  get stats(): ResourceStats {
    return {
      liveBytes: this.#liveBytes,
      peakBytes: this.#peakBytes,
      reservedBytes: this[ALLOCATOR].reservedBytes,
      liveCount: this.#liveCount,
    };
  }

  /**
   * Submits pending work, which may still use the memory, and gives a block with unspecified
   * contents.
   *
   * @throws `out-of-memory` if a budget forbids it, `range` for a bad size, usage or alignment, and
   * `disposed` after `dispose()`.
   */
  allocate(byteLength: number, options: BlockOptions): Block {
    checkOptions(options, BLOCK_OPTIONS);
    const label = checkLabel(options.label ?? '');
    checkBufferSize(this.#state.limits, checkInteger('byte length', byteLength), label);
    const usage = checkDeviceUsage(options.usage, 1);
    const alignment = checkAlignment(options.alignment);
    checkNotDisposed(this, label);
    const isForUser = !(IN_TIMELINE_ORDER in options);
    if (isForUser) this.#state.get(Timeline).submitIfPossible();
    const placement = this[ALLOCATOR].take(byteLength, usage, label, alignment);
    if (isForUser) DeviceBuffer.of(this.#state, placement.buffer).expose();
    const block = new IssuedBlock(this, placement, byteLength);
    this.#liveCount++;
    this.#liveBytes += byteLength;
    this.#peakBytes = Math.max(this.#peakBytes, this.#liveBytes);
    trackingHook?.cachesChanged(this.#state.get(Caches));
    return block;
  }

  /**
   * Takes a block back once the open `recordInto` scopes have ended, also after disposal.
   *
   * @throws `disposed` for a block that was given back already, and `usage` for one from elsewhere.
   */
  deallocate(block: Block): void {
    const placement = IssuedBlock.redeem(block, this);
    // The timeline needs no waiting for: whatever uses the memory next comes later in its order.
    const takeBack = (): void => {
      this.#liveCount--;
      this.#liveBytes -= block.byteLength;
      this[ALLOCATOR].takeBack(placement, block.byteLength);
      trackingHook?.cachesChanged(this.#state.get(Caches));
    };
    if (IssuedBlock.isClearOfEncoders(block)) takeBack();
    else this.#frees.afterEncoders(takeBack);
  }

  /** Gives idle memory back and refuses new allocations. Live blocks go on working. */
  dispose(): void {
    this[DISPOSED] = true;
    trackingHook?.scopeEnded(this);
    this[ALLOCATOR].close?.();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

describeClass(Resource, 'MemoryResource', (resource) => {
  const { liveBytes, liveCount, reservedBytes } = resource.stats;
  const state = resource[DISPOSED] ? ', disposed' : '';
  const blocks = liveCount === 1 ? '1 block' : `${liveCount} blocks`;
  return `${liveBytes} bytes live in ${blocks}, ${reservedBytes} reserved${state}`;
});

/** @internal What a pool or an arena keeps beyond its live blocks, or null if that is nothing. */
export function keptBytes({ stats }: Resource): number | null {
  return stats.reservedBytes > stats.liveBytes ? stats.reservedBytes - stats.liveBytes : null;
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

/** @internal Accepts the option `alignment`, and gives 0 if it was left out. */
export function checkAlignment(alignment: unknown): number {
  if (alignment === undefined) return 0;
  if (checkInteger('alignment', alignment, WORD) % WORD === 0) return alignment as number;
  return fail('range', `The alignment is ${alignment as number}: give a multiple of ${WORD}.`);
}

/** @internal */
export function checkNotDisposed(resource: Resource, label: string): void {
  if (!resource[DISPOSED]) return;
  fail(
    'disposed',
    `Cannot allocate ${named(label)} from a disposed resource. Keep it for as long as it is used.`,
  );
}
