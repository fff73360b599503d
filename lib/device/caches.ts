import type { DeviceBuffer } from './device-buffer.js';

/** Something that keeps GPU objects for reuse: a pool, an arena, the scratch, the bind groups. */
export interface Cache {
  /** Gives back all of its idle memory. */
  trim?(): void;
  /** For the scratch, all that it holds. */
  scratchBytes?(): number;
  /** For a pool or an arena, what it keeps beyond its live blocks. */
  idleBytes?(): number | null;
  /** Every buffer that it keeps or has lent out. */
  buffers?(): Iterable<DeviceBuffer>;
  /** Stops offering whatever has failed, or may have. */
  dropFailed?(): void;
}

/** A device's caches, so that a fault which shows in one place can be dealt with in all. */
export class Caches {
  /** They are held weakly, since a pool that is dropped undisposed has to be collected. */
  #all: WeakRef<Cache>[] = [];
  #pruneAt = 16;

  add(cache: Cache): void {
    if (this.#all.push(new WeakRef(cache)) < this.#pruneAt) return;
    this.#all = this.#all.filter((reference) => reference.deref());
    this.#pruneAt = 2 * this.#all.length + 16;
  }

  /** The newest comes first, so that what it gives back upstream is idle when that one's turn comes. */
  all(): Cache[] {
    return this.#all.flatMap((reference) => reference.deref() ?? []).reverse();
  }
}
