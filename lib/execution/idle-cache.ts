import { USAGE_LIMIT } from '../core/buffer-usage.js';

type Key = number | string;

/** A number is quicker to look up, and few items have an alignment of their own. */
function keyOf(byteLength: number, usage: number, alignment: number): Key {
  const key = byteLength * USAGE_LIMIT + usage;
  return alignment ? `${key} ${alignment}` : key;
}

/** An idle item, in two doubly linked lists: that of all items, and that of its size and usage. */
interface Entry<T> {
  readonly item: T;
  readonly byteLength: number;
  readonly key: Key;
  older: Entry<T> | null;
  newer: Entry<T> | null;
  olderAlike: Entry<T> | null;
  newerAlike: Entry<T> | null;
}

/**
 * Idle buffers by size and usage. It hands out the most recently used, and past its capacity it
 * discards the least recently used. Both take constant time.
 */
export class IdleCache<T> {
  /** The newest entry of each size and usage. */
  readonly #newestAlike = new Map<Key, Entry<T> | null>();
  readonly #maxBytes: number;
  readonly #discard: (item: T) => void;
  #oldest: Entry<T> | null = null;
  #newest: Entry<T> | null = null;
  #byteLength = 0;
  #count = 0;

  constructor(
    maxBytes: number,
    discard: (item: T) => void,
    readonly maxCount = Infinity,
  ) {
    this.#maxBytes = maxBytes;
    this.#discard = discard;
  }

  take(byteLength: number, usage: number, alignment = 0): T | undefined {
    const entry = this.#newestAlike.get(keyOf(byteLength, usage, alignment));
    return entry ? this.#remove(entry) : undefined;
  }

  put(byteLength: number, usage: number, item: T, alignment = 0): void {
    if (byteLength > this.#maxBytes) return this.#discard(item);
    const key = keyOf(byteLength, usage, alignment);
    const older = this.#newest;
    const olderAlike = this.#newestAlike.get(key) ?? null;
    const entry = { item, byteLength, key, older, newer: null, olderAlike, newerAlike: null };
    if (older) older.newer = entry;
    else this.#oldest = entry;
    if (olderAlike) olderAlike.newerAlike = entry;
    this.#newestAlike.set(key, (this.#newest = entry));
    this.#byteLength += byteLength;
    this.#count++;
    while (this.#byteLength > this.#maxBytes || this.#count > this.maxCount) {
      this.#discard(this.#remove(this.#oldest!));
    }
  }

  /** Discards every item, or those that `unwanted` picks. */
  discard(unwanted: (item: T) => boolean = () => true): void {
    // Discarding can run users' code, so the lists are put in order before it starts.
    const leaving: T[] = [];
    for (let entry = this.#oldest; entry; entry = entry.newer) {
      if (unwanted(entry.item)) leaving.push(this.#remove(entry));
    }
    for (const item of leaving) this.#discard(item);
  }

  #remove({ item, byteLength, key, older, newer, olderAlike, newerAlike }: Entry<T>): T {
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    if (olderAlike) olderAlike.newerAlike = newerAlike;
    if (newerAlike) newerAlike.olderAlike = olderAlike;
    else this.#newestAlike.set(key, olderAlike);
    this.#byteLength -= byteLength;
    this.#count--;
    return item;
  }
}
