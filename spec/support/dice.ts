/** A seeded source of small choices. */
export class Dice {
  #state: number;
  readonly #edges: readonly number[];

  /** `edges` are the sizes that `nearEdge` aims at, from the smallest on. */
  constructor(seed: number, edges: readonly number[] = []) {
    this.#state = seed;
    this.#edges = edges;
  }

  /** An integer from 0 up to, but without, `bound`. */
  below(bound: number): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return Math.floor((((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32) * bound);
  }

  oneIn(chances: number): boolean {
    return this.below(chances) === 0;
  }

  /** From 0 to `most`, with every order of magnitude about as likely. */
  size(most: number): number {
    return this.below(Math.min(2 ** (1 + this.below(Math.log2(most + 1) + 2)), most + 1));
  }

  /** Up to `most`, and close to an edge: mostly the largest that fits. Undefined if none does. */
  nearEdge(most: number): number | undefined {
    const edges = this.#edges.filter((edge) => edge <= most);
    if (edges.length === 0) return undefined;
    const edge = this.oneIn(3) ? this.pick(edges) : edges.at(-1);
    const offset = this.oneIn(2) ? this.pick([0, 1, -1]) : this.below(64) - 16;
    return Math.max(0, Math.min(edge + offset, most));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }

  /** Any number of bytes are one choice, which seeds a xorshift generator. */
  bytes(length: number): Uint8Array {
    const bytes = new Uint8Array(length);
    let bits = Math.imul(1 + this.below(2 ** 31), 0x9e3779b9);
    for (let at = 0; at < length; at++) {
      bits ^= bits << 13;
      bits ^= bits >>> 17;
      bytes[at] = bits ^= bits << 5;
    }
    return bytes;
  }
}
