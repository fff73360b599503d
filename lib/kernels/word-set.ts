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
  #cellsPerWord = 1;

  /** Empties the set. Cells about as large as the ranges to come keep the buckets short. */
  reset(cellSize: number): void {
    for (let at = 4; at < this.#used; at += 4) this.#latest[this.#entries[at + 3]!] = 0;
    this.#used = 4;
    this.#cellsPerWord = 4 / cellSize;
  }

  /** Whether some bytes lie in a word of the set. With `adding`, they are in it afterwards. */
  meets(byteOffset: number, byteLength: number, adding = false): boolean {
    const first = Math.floor(byteOffset * 0.25);
    const last = Math.floor((byteOffset + byteLength - 1) * 0.25);
    const end = last * this.#cellsPerWord;
    // Two of its own cells may share a bucket, and a range does not meet itself.
    const own = this.#used;
    let met = false;
    for (let cell = Math.floor(first * this.#cellsPerWord); cell <= end; cell++) {
      // Fibonacci hashing, so that ranges a power of two apart do not share a bucket.
      const bucket = Math.imul(cell, 0x9e3779b1) >>> Math.clz32(BUCKETS - 1);
      const latest = this.#latest[bucket]!;
      for (let at = latest; at !== 0 && !met; at = this.#entries[at + 2]!) {
        met = at < own && this.#entries[at]! <= last && first <= this.#entries[at + 1]!;
      }
      if (adding) this.#latest[bucket] = this.#append(first, last, latest, bucket);
    }
    return met;
  }

  #append(first: number, last: number, before: number, bucket: number): number {
    const at = this.#used;
    if (at === this.#entries.length) {
      const larger = new Float64Array(2 * at);
      larger.set(this.#entries);
      this.#entries = larger;
    }
    this.#entries[at] = first;
    this.#entries[at + 1] = last;
    this.#entries[at + 2] = before;
    this.#entries[at + 3] = bucket;
    this.#used += 4;
    return at;
  }
}
