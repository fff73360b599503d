// Which levels last used each part of each resource, for the command log.
//
// A resource's parts are disjoint spans. Mostly they are of about one size, as uniforms and records are,
// and an access is to one of them or to none. They are then found in a _grid_: a hash table of cells as long
// as the first span, which takes constant time in any order. At the first access that does not fit that
// pattern, the resource's spans move to a tree.

import { WORD } from '../core/alignment.js';
import { cover, insert } from './span-tree.js';
import { BUCKET, END, FIELDS, LEFT, NONE, SLOT, Spans, START, USED, WRITTEN } from './spans.js';

/** Addresses past this all count as the last one, which can only make more accesses conflict. */
const LAST_WORD = 2 ** 31 - 3;

const BUCKET_BITS = 15;
const BUCKETS = 1 << BUCKET_BITS;
/** This many of a cell's low bits go into its bucket as they are. */
const CELL_BITS = 12;
/** A longer search of the grid would be slower than the tree. */
const MAX_PROBES = 24;
/** A long step leaves a run of full buckets at once. */
const PROBE_STEP = 12_517;
// These stand in place of a resource's shift. Most resources only ever have one span, which needs no grid.
const UNFILED = -1;
const IN_TREE = -2;

function wordOf(address: number): number {
  return Math.min(Math.floor(address / WORD), LAST_WORD) | 0;
}

/** Neighbouring cells get neighbouring buckets, so a frame touches few lines of the processor's cache. */
function firstBucket(slot: number, cell: number): number {
  const scattered = Math.imul((cell >> CELL_BITS) + Math.imul(slot, 0x3c6ef373), 0x9e3779b1);
  return (cell + (scattered >>> (32 - BUCKET_BITS))) & (BUCKETS - 1);
}

/** The history of one resource. */
class Resource {
  /** The root of its tree. In the grid it is its latest span, whose `LEFT` is the one before. */
  root = NONE;
  /** The logarithm of the words in a cell. */
  shift = UNFILED;
  /** Whether one of its spans goes on into the next cell. */
  hasCrossing = false;
  /** The highest level that read it before it had any span. Most sources never get one. */
  earlyRead = 0;

  constructor(readonly slot: number) {}
}

export class AccessHistory {
  readonly #spans = new Spans();
  /** It is never cleared: an entry counts only if its span exists and names that bucket. */
  readonly #buckets = new Int32Array(BUCKETS);
  /** By slot. They are used again after `clear`. */
  readonly #resources: Resource[] = [];

  /** Starts the history of the resource with this slot. */
  open(slot: number): void {
    const resource = (this.#resources[slot] ??= new Resource(slot));
    resource.root = NONE;
    resource.shift = UNFILED;
    resource.hasCrossing = false;
    resource.earlyRead = 0;
  }

  hasSpans(slot: number): boolean {
    return this.#resources[slot]!.root !== NONE;
  }

  /** Records a read of a resource with no spans. Every later write to it comes after this level. */
  addEarlyRead(slot: number, level: number): void {
    const resource = this.#resources[slot]!;
    if (level > resource.earlyRead) resource.earlyRead = level;
  }

  clear(): void {
    this.#spans.used = FIELDS;
  }

  /** The highest level that an access to a span has to come after. */
  levelBefore(span: number, writes: boolean): number {
    return this.#spans.fields[span + (writes ? USED : WRITTEN)]!;
  }

  record(span: number, writes: boolean, level: number): void {
    const spans = this.#spans.fields;
    if (writes) spans[span + WRITTEN] = level;
    if (level > spans[span + USED]!) spans[span + USED] = level;
  }

  /** Records a command that reads one span, or `NONE`, and writes another. It gives the command's level. */
  addCopy(read: number, written: number, after: number): number {
    const spans = this.#spans.fields;
    // `Math.max` would go by way of floating point.
    let level = spans[written + USED]! + 1;
    if (after >= level) level = after + 1;
    if (read !== NONE) {
      if (spans[read + WRITTEN]! >= level) level = spans[read + WRITTEN]! + 1;
      if (level > spans[read + USED]!) spans[read + USED] = level;
    }
    return (spans[written + WRITTEN] = spans[written + USED] = level);
  }

  /**
   * The span of exactly the words of these bytes, with the highest levels that any of them has. It is good until
   * another is asked for that overlaps it.
   */
  spanOf(slot: number, firstByte: number, endByte: number): number {
    const isLow = endByte < 2 ** 31 && firstByte < endByte;
    const start = isLow ? firstByte >> 2 : wordOf(firstByte);
    const end = (isLow ? (endByte - 1) >> 2 : Math.max(wordOf(endByte - 1), start)) + 1;
    const resource = this.#resources[slot]!;
    const spans = this.#spans.reserve();
    const { root } = resource;
    if (root === NONE) return this.#addSpan(resource, start, end);
    if (spans[root + START] === start && spans[root + END] === end) return root;
    if (resource.shift === UNFILED) this.#startGrid(resource);
    const found = resource.shift < 0 ? NONE : this.#search(resource, start, end);
    if (found === NONE) return this.#fromTree(resource, start, end);
    return found > 0 ? found : this.#file(slot, this.#addSpan(resource, start, end), ~found);
  }

  #addSpan(resource: Resource, start: number, end: number): number {
    const span = this.#spans.add(start, end, 0, resource.earlyRead);
    this.#spans.fields[span + LEFT] = resource.root;
    return (resource.root = span);
  }

  /** Files a resource's only span. If there is no room for it, the resource stays unfiled. */
  #startGrid(resource: Resource): void {
    const { root, slot } = resource;
    const start = this.#spans.fields[root + START]!;
    const end = this.#spans.fields[root + END]!;
    resource.shift = 32 - Math.clz32(end - start - 1);
    const found = this.#search(resource, start, end);
    if (found === NONE) resource.shift = UNFILED;
    else this.#file(slot, root, ~found);
  }

  /**
   * Gives the span of these words, or else the complement of the free bucket where it belongs. It gives `NONE`
   * if they do not fit the grid.
   */
  #search(resource: Resource, start: number, end: number): number {
    const { fields: spans, used } = this.#spans;
    const buckets = this.#buckets;
    const { slot, shift, hasCrossing } = resource;
    if ((end - start - 1) >> shift !== 0) return NONE;
    // A span is filed under the cell in which it starts, and is no longer than a cell.
    const own = start >> shift;
    const last = (end - 1) >> shift;
    let probes = 0;
    let free = 0;
    for (let cell = hasCrossing ? own - 1 : own; cell <= last; cell++) {
      let bucket = firstBucket(slot, cell);
      for (
        let span;
        (span = buckets[bucket]!) < used && span !== NONE && spans[span + BUCKET] === bucket;
      ) {
        if (
          spans[span + SLOT] === slot &&
          spans[span + START]! < end &&
          start < spans[span + END]!
        ) {
          return spans[span + START] === start && spans[span + END] === end ? span : NONE;
        }
        if (++probes > MAX_PROBES) return NONE;
        bucket = (bucket + PROBE_STEP) & (BUCKETS - 1);
      }
      if (cell === own) free = bucket;
    }
    if (last > own) resource.hasCrossing = true;
    return ~free;
  }

  #file(slot: number, span: number, bucket: number): number {
    const spans = this.#spans.fields;
    spans[span + SLOT] = slot;
    spans[span + BUCKET] = bucket;
    return (this.#buckets[bucket] = span);
  }

  #fromTree(resource: Resource, start: number, end: number): number {
    const spans = this.#spans.fields;
    let root = resource.root;
    if (resource.shift !== IN_TREE) {
      resource.shift = IN_TREE;
      let span = root;
      for (root = NONE; span !== NONE;) {
        const earlier = spans[span + LEFT]!;
        root = insert(spans, root, span);
        span = earlier;
      }
    }
    return (resource.root = cover(this.#spans, root, start, end, resource.earlyRead));
  }
}
