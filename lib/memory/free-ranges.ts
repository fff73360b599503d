import { roundDown, roundUp, WORD } from '../core/alignment.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import { classOf, roundUpToClass } from './size-classes.js';

/** A stretch of a slab, linked to the stretches on either side of it. */
export class Range<Slab> {
  before: Range<Slab> | null = null;
  after: Range<Slab> | null = null;
  /** Its place in the bin of its size while it is free, and -1 otherwise. */
  slot = -1;

  constructor(
    readonly slab: Slab,
    readonly backing: GpuResource,
    public byteOffset: number,
    public size: number,
  ) {}

  /** As a placement, it shares its buffer. */
  get isWhole(): boolean {
    return false;
  }
}

/**
 * Free ranges in bins by size. No operation's cost depends on how many ranges there are, except for
 * the last search before a request is turned down.
 */
export class FreeRanges<Slab> {
  readonly #bins: (Range<Slab>[] | undefined)[] = [];

  /** A free range that has `size` bytes from a multiple of `alignment` on. */
  find(size: number, alignment: number): Range<Slab> | undefined {
    const likely = this.#findBySize(size);
    if (likely && roomIn(likely, alignment) >= size) return likely;
    return this.#findBySize(size + alignment - WORD) ?? this.#search(size, alignment);
  }

  /** Cuts up to that many bytes from a range that is not free, and frees what lies around them. */
  cut(whole: Range<Slab>, size: number, alignment: number): Range<Slab> {
    const padding = whole.size - roomIn(whole, alignment);
    const range = padding > 0 ? split(whole, padding) : whole;
    if (padding > 0) this.#add(whole);
    if (range.size > size) this.#add(split(range, size));
    return range;
  }

  /** The largest multiple of `alignment` that `find` would succeed with. */
  largest(alignment: number): number {
    let most = 0;
    // A range in a lower bin than the best so far is smaller than that.
    for (let rank = this.#bins.length - 1; rank >= classOf(Math.max(most, 1)); rank--) {
      for (const range of this.#bins[rank] ?? []) most = Math.max(most, roomIn(range, alignment));
    }
    return roundDown(most, alignment);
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

  #findBySize(size: number): Range<Slab> | undefined {
    // Its own bin may hold smaller ranges too, so only the latest there is tried.
    const latest = this.#bins[classOf(size)]?.at(-1);
    if (latest && latest.size >= size) return latest;
    for (let rank = classOf(roundUpToClass(size)); rank < this.#bins.length; rank++) {
      const bin = this.#bins[rank];
      if (bin?.length) return bin[bin.length - 1];
    }
    return undefined;
  }

  /** Tries every range in the few bins whose ranges may or may not be large enough. */
  #search(size: number, alignment: number): Range<Slab> | undefined {
    for (let rank = classOf(size); rank < this.#bins.length; rank++) {
      const range = this.#bins[rank]?.find((each) => roomIn(each, alignment) >= size);
      if (range) return range;
    }
    return undefined;
  }
}

/** The bytes of a range from its first multiple of `alignment` on. It may be negative. */
export function roomIn(
  { byteOffset, size }: { byteOffset: number; size: number },
  alignment: number,
): number {
  return byteOffset + size - roundUp(byteOffset, alignment);
}

/** Shortens a range to `size`, and gives the rest. */
function split<Slab>(range: Range<Slab>, size: number): Range<Slab> {
  const rest = new Range(range.slab, range.backing, range.byteOffset + size, range.size - size);
  link(rest, range.after);
  link(range, rest);
  range.size = size;
  return rest;
}

function link<Slab>(before: Range<Slab> | null, after: Range<Slab> | null): void {
  if (before) before.after = after;
  if (after) after.before = before;
}
