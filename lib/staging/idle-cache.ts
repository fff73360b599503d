import { USAGE_LIMIT } from '../core/buffer-usage.js';
import { IdleTimer } from './idle-timer.js';

export type IdleKey = number | string;

/** The key of a buffer. A number is quicker to look up, and few blocks have an alignment of their own. */
export function keyOf(byteLength: number, usage: number, alignment = 0): IdleKey {
  const key = byteLength * USAGE_LIMIT + usage;
  return alignment ? `${key} ${alignment}` : key;
}

/** An item of a cache that ages is discarded when it has been idle for this many ticks. */
const MAX_AGE = 64;
/** So with no other ticks it stays for about three seconds. */
const TICKS_PER_SECOND = 22;

/** Something that can be idle. It is in two doubly linked lists: that of all items, and that of its key. */
export interface IdleItem<T> {
  readonly key: IdleKey;
  readonly size: number;
  readonly links: IdleLinks<T>;
}

/** An item keeps these for its whole life, so that putting it in allocates nothing. */
export class IdleLinks<T> {
  older: T | null = null;
  newer: T | null = null;
  olderAlike: T | null = null;
  newerAlike: T | null = null;
  idleSince = 0;
}

export interface IdleLimits {
  readonly maxBytes: number;
  readonly maxCount?: number;
  /** Whether items that stay idle are discarded. */
  readonly ages?: boolean;
}

/**
 * Idle buffers or textures by key. It hands out the most recently used, and past its capacity it
 * discards the least recently used. Both take constant time.
 */
export class IdleCache<T extends IdleItem<T>> {
  byteLength = 0;
  readonly #newestAlike = new Map<IdleKey, T | null>();
  readonly #maxBytes: number;
  readonly #maxCount: number;
  readonly #discard: (item: T) => void;
  readonly #timer: IdleTimer | null;
  #oldest: T | null = null;
  #newest: T | null = null;
  #count = 0;
  #now = 0;

  constructor({ maxBytes, maxCount = Infinity, ages }: IdleLimits, discard: (item: T) => void) {
    this.#maxBytes = maxBytes;
    this.#maxCount = maxCount;
    this.#discard = discard;
    this.#timer = ages ? new IdleTimer(() => this.age(TICKS_PER_SECOND)) : null;
  }

  take(key: IdleKey): T | undefined {
    const item = this.#newestAlike.get(key);
    return item ? this.#remove(item) : undefined;
  }

  put(item: T): void {
    const { key, size, links } = item;
    if (size > this.#maxBytes) return this.#discard(item);
    links.older = this.#newest;
    links.olderAlike = this.#newestAlike.get(key) ?? null;
    links.idleSince = this.#now;
    if (links.older) links.older.links.newer = item;
    else this.#oldest = item;
    if (links.olderAlike) links.olderAlike.links.newerAlike = item;
    this.#newestAlike.set(key, (this.#newest = item));
    this.byteLength += size;
    this.#count++;
    this.#timer?.start();
    while (this.byteLength > this.#maxBytes || this.#count > this.#maxCount) this.discardOldest();
  }

  discardOldest(): void {
    this.#drop(this.#remove(this.#oldest!));
  }

  /** Makes the items older, and discards those that have been idle for too long. */
  age(ticks: number): void {
    this.#now += ticks;
    while (this.#oldest && this.#now - this.#oldest.links.idleSince > MAX_AGE) this.discardOldest();
    if (this.#oldest) this.#timer?.start();
  }

  /** Discards every item, or those that `unwanted` picks. */
  discard(unwanted: (item: T) => boolean = () => true): void {
    // Discarding can run users' code, so the lists are put in order before it starts.
    const leaving: T[] = [];
    for (let item = this.#oldest; item; item = item.links.newer)
      if (unwanted(item)) leaving.push(item);
    for (const item of leaving) this.#remove(item);
    if (!this.#oldest) this.#timer?.stop();
    for (const item of leaving) this.#drop(item);
  }

  #drop(item: T): void {
    // Keys that come and go, as the sizes of a resized window do, must not pile up.
    if (!this.#newestAlike.get(item.key)) this.#newestAlike.delete(item.key);
    this.#discard(item);
  }

  #remove(item: T): T {
    const { links } = item;
    const { older, newer, olderAlike, newerAlike } = links;
    if (older) older.links.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.links.older = older;
    else this.#newest = older;
    if (olderAlike) olderAlike.links.newerAlike = newerAlike;
    if (newerAlike) newerAlike.links.olderAlike = olderAlike;
    else this.#newestAlike.set(item.key, olderAlike);
    links.older = links.newer = links.olderAlike = links.newerAlike = null;
    this.byteLength -= item.size;
    this.#count--;
    return item;
  }
}
