// How much a vector takes when it has to grow.

import { GpuPtrError } from '../core/errors.js';
import type { Allocator } from '../memory/allocator.js';

/** While this share of a budget is free, a vector doubles. */
const PLENTY = 0.75;
/** It never grows by less than this, so that appending stays amortised constant. */
const LEAST_GROWTH = 1 / 16;
/** A vector this much smaller than the free bytes cannot starve another by doubling. */
const SMALL_SHARE = 1 / 1024;

/** The share by which a block should grow. It falls as a budget fills, so that many vectors can share one. */
function growthOf(byteLength: number, allocator: Allocator | null): number {
  const { share = 1, bytes = Infinity } = allocator?.headroom ?? {};
  return share >= PLENTY || byteLength <= bytes * SMALL_SHARE
    ? 1
    : Math.max(share / 2, LEAST_GROWTH);
}

export class Growth {
  /** Whether the last growth had to make do with less than it wanted. */
  #wasRefused = false;

  constructor(readonly allocator: Allocator | null) {}

  /**
   * Takes a block with spare room, or else one of just `length` elements. If that happens twice in a row,
   * it takes as much as it can get, or every append near the limit would copy the whole vector.
   */
  take<B>(
    capacity: number,
    length: number,
    size: number,
    most: number,
    allocate: (length: number, isOptional: boolean) => B,
  ): B {
    const wasRefused = this.#wasRefused;
    this.#wasRefused = false;
    const wanted = capacity + Math.ceil(capacity * growthOf(capacity * size, this.allocator));
    // Spare room is not worth an eviction. But under a full cache, that is the only way to get any.
    const worthEvicting = Math.ceil(capacity * LEAST_GROWTH);
    for (let spare = wanted - length; spare > 0; spare = wasRefused ? Math.floor(spare / 2) : 0) {
      try {
        if (length + spare <= most) return allocate(length + spare, spare > worthEvicting);
      } catch (error) {
        if (error instanceof GpuPtrError && error.code !== 'out-of-memory') throw error;
      }
      this.#wasRefused = true;
    }
    return allocate(length, false);
  }
}
