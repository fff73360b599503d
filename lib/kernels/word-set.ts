const BUCKETS = 8192;

/**
 * Ranges of 4-byte words, for asking quickly whether another range meets any of them. Each range is
 * listed under every cell of a grid that it touches, and cells are hashed into buckets.
 */
export class WordSet {
  /** For each bucket, the index in `#entries` of its latest entry; 0 for none. */
  readonly #latest = new Int32Array(BUCKETS);
  /** Entries of four numbers: first word, last word, the entry before it, its bucket. */
  #entries = new Float64Array(1024);
  #used = 4;
  #cellsPerByte = 1;

  /** Empties the set. Cells about as large as the ranges to come keep the buckets short. */
  reset(cellSize: number): void {
    for (let at = 4; at < this.#used; at += 4) this.#latest[this.#entries[at + 3]!] = 0;
    this.#used = 4;
    this.#cellsPerByte = 1 / cellSize;
  }

  meets(byteOffset: number, byteLength: number): boolean {
    const entries = this.#entries;
    const first = Math.floor(byteOffset / 4);
    const last = Math.floor((byteOffset + byteLength - 1) / 4);
    for (let cell = this.#cellOf(first), end = this.#cellOf(last); cell <= end; cell++) {
      for (let at = this.#latest[bucketOf(cell)]!; at !== 0; at = entries[at + 2]!) {
        if (entries[at]! <= last && first <= entries[at + 1]!) return true;
      }
    }
    return false;
  }

  add(byteOffset: number, byteLength: number): void {
    const first = Math.floor(byteOffset / 4);
    const last = Math.floor((byteOffset + byteLength - 1) / 4);
    for (let cell = this.#cellOf(first), end = this.#cellOf(last); cell <= end; cell++) {
      if (this.#used === this.#entries.length) this.#grow();
      const at = this.#used;
      const bucket = bucketOf(cell);
      this.#entries[at] = first;
      this.#entries[at + 1] = last;
      this.#entries[at + 2] = this.#latest[bucket]!;
      this.#entries[at + 3] = bucket;
      this.#latest[bucket] = at;
      this.#used += 4;
    }
  }

  #cellOf(word: number): number {
    return Math.floor(word * 4 * this.#cellsPerByte);
  }

  #grow(): void {
    const entries = new Float64Array(2 * this.#entries.length);
    entries.set(this.#entries);
    this.#entries = entries;
  }
}

/** Fibonacci hashing, so that ranges a power of two apart do not share a bucket. */
function bucketOf(cell: number): number {
  return Math.imul(cell, 0x9e3779b1) >>> Math.clz32(BUCKETS - 1);
}
