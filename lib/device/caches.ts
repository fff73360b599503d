/** A buffer or a texture that can be asked whether it is what made a submit fail. */
export interface Suspect {
  /** Whether users have had the raw object, and so may have destroyed it. */
  readonly hasEscaped: boolean;
  recheck(): Promise<void>;
}

/** Something that keeps GPU objects for reuse: a pool, an arena, the scratch, the bind groups. */
export interface Cache {
  /** Gives back all of its idle memory. */
  trim?(): void;
  /** Gives up what it keeps only in case of a failure, as far as that counts against a budget. */
  reclaimFor?(budget: object): void;
  /** The GPU had no room for this many bytes. A cache of live data can give some up. */
  evictBytes?(byteLength: number): void;
  /** For the library's own memory, all that it holds. */
  scratchBytes?(): number;
  /** For a pool or an arena, what it keeps beyond its live blocks. */
  idleBytes?(): number | null;
  /** Every buffer and texture that it keeps or has lent out. */
  resources?(): Iterable<Suspect>;
  /** Stops offering whatever has failed, or may have. */
  dropFailed?(): void;
  /** Some work was lost. A cache of live data drops what that should have written. */
  dropLost?(): void;
}

/** Objects that are held weakly, since one that is dropped undisposed has to be collected. */
export class WeakList<T extends object> {
  #all: WeakRef<T>[] = [];
  #pruneAt = 16;

  add(item: T): void {
    if (this.#all.push(new WeakRef(item)) < this.#pruneAt) return;
    this.#all = this.#all.filter((reference) => reference.deref());
    this.#pruneAt = 2 * this.#all.length + 16;
  }

  /** The newest comes first, so that what it gives back upstream is idle when that one's turn comes. */
  all(): T[] {
    return this.#all.flatMap((reference) => reference.deref() ?? []).reverse();
  }
}

/** A device's caches, so that a fault which shows in one place can be dealt with in all. */
export class Caches extends WeakList<Cache> {}
