// Which levels last used each part of each resource, for the command log.
//
// A resource's parts are disjoint spans in a splay tree, which moves whatever is looked up to its root.
// So an access next to the previous one costs a constant, and any other a logarithm. An access replaces
// all that it covers with one span, which keeps a tree no larger than twice the number of accesses.
//
// A span is six numbers in one array, and is named by the index of the first. Objects would be
// several times slower, because each rotation would have to tell the garbage collector.

import { grown } from '../core/columns.js';

const START = 0;
const END = 1;
const LEFT = 2;
const RIGHT = 3;
/** The latest level that wrote the span, and the latest that read or wrote it. */
const WRITTEN = 4;
const USED = 5;
const FIELDS = 6;

/** The first span stands for none. `#splay` also hangs the two trees that it sets aside on it. */
const NONE = 0;

/** Addresses past this all count as the last one, which can only make more accesses conflict. */
const LAST_WORD = 2 ** 31 - 3;

export class AccessHistory {
  #spans = new Int32Array(64 * FIELDS);
  #used = FIELDS;
  /** The root of each slot's tree. */
  #roots = new Int32Array(64);

  /** Starts the history of the resource with this slot. */
  open(slot: number): void {
    if (slot >= this.#roots.length) this.#roots = grown(this.#roots, slot + 1);
    this.#roots[slot] = NONE;
  }

  clear(): void {
    this.#used = FIELDS;
  }

  /** The highest level that an access to a span has to come after. */
  levelBefore(span: number, writes: boolean): number {
    return this.#spans[span + (writes ? USED : WRITTEN)]!;
  }

  record(span: number, writes: boolean, level: number): void {
    const spans = this.#spans;
    if (writes) spans[span + WRITTEN] = level;
    if (level > spans[span + USED]!) spans[span + USED] = level;
  }

  /**
   * The span of exactly these words, with the highest levels that any of them has. It is good until
   * another is asked for that overlaps it.
   */
  spanOf(slot: number, firstWord: number, endWord: number): number {
    const start = Math.min(firstWord, LAST_WORD) | 0;
    const end = Math.max(Math.min(endWord, LAST_WORD + 1), start + 1) | 0;
    const root = this.#roots[slot]!;
    if (this.#spans[root + START] === start && this.#spans[root + END] === end) return root;
    return (this.#roots[slot] = this.#insert(root, start, end));
  }

  #insert(oldRoot: number, start: number, end: number): number {
    // This adds two spans at most: the new one, and the rest of one that it cuts in two.
    if (this.#used + 2 * FIELDS > this.#spans.length)
      this.#spans = grown(this.#spans, this.#used + 2 * FIELDS);
    const spans = this.#spans;
    let root = this.#splay(oldRoot, start, end);
    if (spans[root + START] === start && spans[root + END] === end) return root;

    let written = 0;
    let used = 0;
    while (root !== NONE && spans[root + START]! < end && start < spans[root + END]!) {
      written = Math.max(written, spans[root + WRITTEN]!);
      used = Math.max(used, spans[root + USED]!);
      root = this.#splay(this.#cutOut(root, start, end), start, end);
    }
    // The old root is next to the new span, and becomes its child on that side.
    const isBefore = spans[root + END]! <= start;
    const far = root + (isBefore ? RIGHT : LEFT);
    const other = spans[far]!;
    spans[far] = NONE;
    return this.#add(start, end, isBefore ? root : other, isBefore ? other : root, written, used);
  }

  #add(
    start: number,
    end: number,
    left: number,
    right: number,
    written: number,
    used: number,
  ): number {
    const spans = this.#spans;
    const span = this.#used;
    this.#used += FIELDS;
    spans[span + START] = start;
    spans[span + END] = end;
    spans[span + LEFT] = left;
    spans[span + RIGHT] = right;
    spans[span + WRITTEN] = written;
    spans[span + USED] = used;
    return span;
  }

  /** Removes the words from `start` up to `end` from the root's span, and gives the new root. */
  #cutOut(root: number, start: number, end: number): number {
    const spans = this.#spans;
    const oldEnd = spans[root + END]!;
    if (spans[root + START]! < start) {
      spans[root + END] = start;
      if (oldEnd <= end) return root;
      const right = spans[root + RIGHT]!;
      spans[root + RIGHT] = this.#add(
        end,
        oldEnd,
        NONE,
        right,
        spans[root + WRITTEN]!,
        spans[root + USED]!,
      );
      return root;
    }
    if (oldEnd > end) {
      spans[root + START] = end;
      return root;
    }
    if (spans[root + LEFT] === NONE) return spans[root + RIGHT]!;
    // Splaying past the left subtree brings up its greatest span, which has no right child.
    const last = this.#splay(spans[root + LEFT]!, oldEnd, oldEnd + 1);
    spans[last + RIGHT] = spans[root + RIGHT]!;
    return last;
  }

  /** Top-down splay. The new root overlaps the given words if any span does, or else is next to them. */
  #splay(root: number, start: number, end: number): number {
    const spans = this.#spans;
    if (root === NONE) return root;
    let node = root;
    let lesser = NONE;
    let greater = NONE;
    for (;;) {
      if (end <= spans[node + START]!) {
        const child = spans[node + LEFT]!;
        if (child !== NONE && end <= spans[child + START]!) {
          spans[node + LEFT] = spans[child + RIGHT]!;
          spans[child + RIGHT] = node;
          node = child;
        }
        if (spans[node + LEFT] === NONE) break;
        spans[greater + LEFT] = node;
        greater = node;
        node = spans[node + LEFT]!;
      } else if (spans[node + END]! <= start) {
        const child = spans[node + RIGHT]!;
        if (child !== NONE && spans[child + END]! <= start) {
          spans[node + RIGHT] = spans[child + LEFT]!;
          spans[child + LEFT] = node;
          node = child;
        }
        if (spans[node + RIGHT] === NONE) break;
        spans[lesser + RIGHT] = node;
        lesser = node;
        node = spans[node + RIGHT]!;
      } else break;
    }
    if (lesser === greater) return node;
    spans[lesser + RIGHT] = spans[node + LEFT]!;
    spans[greater + LEFT] = spans[node + RIGHT]!;
    spans[node + LEFT] = spans[NONE + RIGHT]!;
    spans[node + RIGHT] = spans[NONE + LEFT]!;
    spans[NONE + LEFT] = spans[NONE + RIGHT] = NONE;
    return node;
  }
}
