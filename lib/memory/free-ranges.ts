import { classOf, roundUpToClass } from './size-classes.js';

/** A stretch of a slab, linked to the stretches on either side of it. */
export class Range<Slab> {
  before: Range<Slab> | null = null;
  after: Range<Slab> | null = null;
  /** Its place in the bin of its size while it is free, and -1 otherwise. */
  slot = -1;

  constructor(
    readonly slab: Slab,
    readonly buffer: GPUBuffer,
    public byteOffset: number,
    public size: number,
  ) {}
}

/** Free ranges in bins by size. No operation's cost depends on how many ranges there are. */
export class FreeRanges<Slab> {
  readonly #bins: (Range<Slab>[] | undefined)[] = [];

  /** Cuts `size` from a free range, if one is large enough. */
  take(size: number): Range<Slab> | undefined {
    const range = this.#find(size);
    if (!range) return undefined;
    this.remove(range);
    return this.cut(range, size);
  }

  /** Shortens a range that is in use to `size`, and frees the rest. */
  cut(range: Range<Slab>, size: number): Range<Slab> {
    if (range.size === size) return range;
    const rest = new Range(range.slab, range.buffer, range.byteOffset + size, range.size - size);
    link(rest, range.after);
    link(range, rest);
    range.size = size;
    this.#add(rest);
    return range;
  }

  /** Frees a range that was in use, and grows it over its free neighbours. */
  free(range: Range<Slab>): void {
    const { before, after } = range;
    if (before && before.slot >= 0) {
      this.remove(before);
      range.byteOffset = before.byteOffset;
      range.size += before.size;
      link(before.before, range);
    }
    if (after && after.slot >= 0) {
      this.remove(after);
      range.size += after.size;
      link(range, after.after);
    }
    this.#add(range);
  }

  #add(range: Range<Slab>): void {
    range.slot = (this.#bins[classOf(range.size)] ??= []).push(range) - 1;
  }

  remove(range: Range<Slab>): void {
    const bin = this.#bins[classOf(range.size)]!;
    const moved = bin.pop()!;
    if (moved !== range) bin[(moved.slot = range.slot)] = moved;
    range.slot = -1;
  }

  /** Forgets every free range of a slab. */
  removeSlab(slab: Slab): void {
    for (const range of this.#bins.flat()) if (range?.slab === slab) this.remove(range);
  }

  #find(size: number): Range<Slab> | undefined {
    // Its own bin may hold smaller ranges too, so only the latest there is tried.
    const latest = this.#bins[classOf(size)]?.at(-1);
    if (latest && latest.size >= size) return latest;
    for (let rank = classOf(roundUpToClass(size)); rank < this.#bins.length; rank++) {
      const bin = this.#bins[rank];
      if (bin?.length) return bin[bin.length - 1];
    }
    return undefined;
  }
}

function link<Slab>(before: Range<Slab> | null, after: Range<Slab> | null): void {
  if (before) before.after = after;
  if (after) after.before = before;
}
