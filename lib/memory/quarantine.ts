// Under the sanitizer, an arena keeps freed blocks out of use for a while, so that a use of one can be
// told from a use of its next owner. The arena takes them back before it would take more from upstream.

import { sanitizerHook } from '../lifetime/sanitizing.js';
import type { Range } from './free-ranges.js';

const MAX_BLOCKS = 4096;

export class Quarantine<Slab> {
  /** The oldest first. */
  readonly #ranges = new Set<Range<Slab>>();
  readonly #free: (range: Range<Slab>) => void;

  constructor(free: (range: Range<Slab>) => void) {
    this.#free = free;
  }

  add(range: Range<Slab>): void {
    const { backing, byteOffset, size } = range;
    this.#ranges.add(range);
    sanitizerHook?.enteredQuarantine(backing, byteOffset, byteOffset + size, this.drain);
    if (this.#ranges.size > MAX_BLOCKS) this.freeOldest();
  }

  /** Gives false if it is empty. */
  freeOldest(): boolean {
    const [range] = this.#ranges;
    if (!range) return false;
    this.#ranges.delete(range);
    sanitizerHook?.leftQuarantine(range.backing, range.byteOffset, range.byteOffset + range.size);
    this.#free(range);
    return true;
  }

  readonly drain = (): void => {
    while (this.freeOldest());
  };
}
