import { USAGE_LIMIT } from './buffer-usage.js';

interface Entry<T> {
  readonly item: T;
  readonly byteLength: number;
  readonly age: number;
}

/** Idle buffers by size and usage. Past its capacity it discards those that have waited longest. */
export class Recycler<T> {
  readonly #bins = new Map<number, Entry<T>[]>();
  readonly #capacity: number;
  readonly #discard: (item: T) => void;
  #byteLength = 0;
  #clock = 0;

  constructor(capacity: number, discard: (item: T) => void) {
    this.#capacity = capacity;
    this.#discard = discard;
  }

  take(byteLength: number, usage: number): T | undefined {
    const entry = this.#bins.get(byteLength * USAGE_LIMIT + usage)?.pop();
    if (entry) this.#byteLength -= byteLength;
    return entry?.item;
  }

  put(byteLength: number, usage: number, item: T): void {
    if (byteLength > this.#capacity) {
      this.#discard(item);
      return;
    }
    const key = byteLength * USAGE_LIMIT + usage;
    let bin = this.#bins.get(key);
    if (!bin) this.#bins.set(key, (bin = []));
    bin.push({ item, byteLength, age: this.#clock++ });
    this.#byteLength += byteLength;
    while (this.#byteLength > this.#capacity) this.#discardOldest();
  }

  /** Discards every item, or those that `unwanted` picks. */
  discard(unwanted: (item: T) => boolean = () => true): void {
    const leaving: Entry<T>[] = [];
    for (const [key, bin] of this.#bins) {
      const staying: Entry<T>[] = [];
      for (const entry of bin) (unwanted(entry.item) ? leaving : staying).push(entry);
      this.#bins.set(key, staying);
    }
    for (const { byteLength } of leaving) this.#byteLength -= byteLength;
    for (const { item } of leaving) this.#discard(item);
  }

  #discardOldest(): void {
    const age = (bin: Entry<T>[]): number => bin[0]?.age ?? Infinity;
    let oldest: Entry<T>[] = [];
    for (const bin of this.#bins.values()) if (age(bin) < age(oldest)) oldest = bin;
    const { item, byteLength } = oldest.shift()!;
    this.#byteLength -= byteLength;
    this.#discard(item);
  }
}
