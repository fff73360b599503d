// The inside of a memory resource. Allocators stack, each taking from the one upstream of it, down to the
// device or to a resource of the user's. Their arguments have been checked.

import { fail, named } from '../core/errors.js';
import { Caches } from '../device/caches.js';
import type { DeviceState } from '../device/device-state.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import { trackingHook } from '../lifetime/tracking.js';
import { UsageTracker } from '../usage/tracker.js';
import type { UsageScope } from '../usage/usage-scope.js';
import type { ResourceStats } from './memory-resource.js';

/** Where an allocator put a block or a texture, with whatever it needs to take that back. */
export interface Placement {
  readonly backing: GpuResource;
  readonly byteOffset: number;
  /** Whether it has the buffer or texture to itself. */
  readonly isWhole: boolean;
}

/** A checked descriptor of a texture. Those that can stand in for each other have the same key. */
export interface TextureKind {
  readonly key: string;
  readonly descriptor: GPUTextureDescriptor;
  /** Whether an idle one may be given out. It may not if it has to be zeroed and cannot be. */
  readonly mayBeReused: boolean;
}

export const SLAB_LABEL = 'gpu-ptr arena slab';

/** What is asked for: a block of a buffer with these usage flags, or a texture. */
export type Kind = number | TextureKind;

/** A request that does not fit. It is no error yet, since a smaller one or an eviction may follow. */
export class Refusal {
  constructor(
    /** The budget that refused, or null for a resource of the user's. */
    readonly budget: Allocator | null,
    readonly needed: number,
    readonly available: number,
    readonly toError: (label: string) => unknown,
  ) {}
}

/** Works out how much room some frees would make in a budget. */
export interface RoomEstimate {
  readonly budget: Allocator;
  /** The allocator that was asked for memory. */
  readonly requester: Allocator;
  /** Counts one part of what is freed only as a whole, such as a slab, and says if all `parts` would go. */
  completes(whole: object, parts: number): boolean;
}

export abstract class Allocator {
  liveBytes = 0;
  peakBytes = 0;
  liveCount = 0;
  heldBytes = 0;
  /** The bytes that it holds from upstream, in use or not. */
  reservedBytes = 0;
  isClosed = false;
  readonly tracker: UsageTracker;
  /** Whether every block is known to be new, and so to hold zeros. */
  abstract readonly givesZeros: boolean;
  /** Whether what it takes back is only reused, and so need not wait for the timeline. */
  protected abstract readonly reuses: boolean;

  constructor(
    readonly device: DeviceState,
    readonly upstream: Allocator | null,
  ) {
    this.tracker = device.get(UsageTracker);
  }

  get stats(): ResourceStats {
    const { liveBytes, peakBytes, reservedBytes, heldBytes, liveCount } = this;
    return { liveBytes, peakBytes, reservedBytes, heldBytes, liveCount };
  }

  /** An `alignment` of 0 means the allocator's usual one. */
  acquire(byteLength: number, kind: Kind, label: string, alignment: number): Placement | Refusal {
    this.checkOpen(label);
    const placement = this.take(byteLength, kind, label, alignment);
    if (!(placement instanceof Refusal)) this.count(byteLength, 1);
    return placement;
  }

  /** Takes back what no user's encoder uses. */
  release(placement: Placement, byteLength: number): void {
    const { tracked } = placement.backing;
    if (this.reuses || !this.tracker.frees.isOnTimeline(tracked))
      return this.#takeBack(placement, byteLength);
    this.#releaseAfterTimeline(placement, byteLength);
  }

  /** Counts freed bytes that wait for unsubmitted work, here and upstream. */
  countHeld(change: number): void {
    this.heldBytes += change;
    this.upstream?.countHeld(change);
  }

  /** Whether its memory may come from `other`. A resource of the user's hides where its own does. */
  drawsOn(other: Allocator): boolean {
    return this === other || (this.upstream?.drawsOn(other) ?? false);
  }

  /** The least share of any budget upstream that is still free, and the bytes of that. */
  get headroom(): { readonly share: number; readonly bytes: number } {
    return this.upstream?.headroom ?? { share: 1, bytes: Infinity };
  }

  /** How many bytes a budget would gain if this block came back, and all idle memory were given up. */
  roomFrom(placement: Placement, byteLength: number, estimate: RoomEstimate): number {
    if (this === estimate.budget) return byteLength;
    return this.upstream?.roomFrom(placement, byteLength, estimate) ?? 0;
  }

  // As a CUDA stream does, an encoder orders its work. So a pool can give it a block that was freed
  // earlier and that no other work uses.

  /** Offers a freed block to the encoder with this serial. `takeOver` ends its wait, if it still waits. */
  offerToEncoder?(serial: number, placement: Placement, takeOver: () => boolean): void;
  withdrawOffers?(serial: number): void;
  acquireInEncoder?(
    scope: UsageScope,
    byteLength: number,
    kind: Kind,
    label: string,
    alignment: number,
  ): Placement | null;

  /** Gives idle memory back, and from now on refuses requests and keeps none. */
  close(): void {
    this.isClosed = true;
  }

  checkOpen(label: string): void {
    if (!this.isClosed) return;
    fail(
      'disposed',
      `Cannot allocate ${named(label)} from a disposed resource. Keep it for as long as it is used.`,
    );
  }

  protected abstract take(
    byteLength: number,
    kind: Kind,
    label: string,
    alignment: number,
  ): Placement | Refusal;
  protected abstract give(placement: Placement, byteLength: number): void;

  count(byteLength: number, sign: 1 | -1): void {
    this.liveCount += sign;
    this.liveBytes += sign * byteLength;
    if (this.liveBytes > this.peakBytes) this.peakBytes = this.liveBytes;
    trackingHook?.cachesChanged(this.device.get(Caches));
  }

  #releaseAfterTimeline(placement: Placement, byteLength: number): void {
    this.countHeld(byteLength);
    this.tracker.frees.afterTimeline(placement.backing.tracked, byteLength, () => {
      this.countHeld(-byteLength);
      this.#takeBack(placement, byteLength);
    });
  }

  #takeBack(placement: Placement, byteLength: number): void {
    this.count(byteLength, -1);
    this.give(placement, byteLength);
  }
}
