// Which levels last used each part of a buffer, for the scheduler.
//
// The parts are disjoint spans in a splay tree, which moves whatever is looked up to its root. So an
// access next to the previous one costs a constant, and any other a logarithm. An access replaces all
// that it covers with one span, which keeps the tree no larger than twice the number of accesses.
//
// A span is six numbers in one array, and is named by the index of the first. Objects would be
// several times slower, because each rotation would have to tell the garbage collector.

const START = 0;
const END = 1;
const LEFT = 2;
const RIGHT = 3;
/** The latest level that wrote the span, and the latest that read or wrote it. */
const WRITTEN = 4;
const USED = 5;

/** The first span stands for none. `#splay` also hangs the two trees that it sets aside on it. */
const NONE = 0;

export class AccessHistory {
  readonly #spans: number[] = [0, 0, NONE, NONE, 0, 0];
  #root = NONE;

  /** The highest level that an access to the words from `start` up to `end` has to come after. */
  levelBefore(start: number, end: number, writes: boolean): number {
    return this.#spans[this.#spanOf(start, end) + (writes ? USED : WRITTEN)]!;
  }

  record(start: number, end: number, writes: boolean, level: number): void {
    const span = this.#spanOf(start, end);
    const spans = this.#spans;
    if (writes) spans[span + WRITTEN] = level;
    spans[span + USED] = Math.max(spans[span + USED]!, level);
  }

  /** The span of exactly these words, with the highest levels that any of them has. */
  #spanOf(start: number, end: number): number {
    const spans = this.#spans;
    let root = this.#splay(this.#root, start, end);
    if (spans[root + START] === start && spans[root + END] === end) return (this.#root = root);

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
    this.#root = spans.length;
    spans.push(start, end, isBefore ? root : other, isBefore ? other : root, written, used);
    return this.#root;
  }

  /** Removes the words from `start` up to `end` from the root's span, and gives the new root. */
  #cutOut(root: number, start: number, end: number): number {
    const spans = this.#spans;
    const oldEnd = spans[root + END]!;
    if (spans[root + START]! < start) {
      spans[root + END] = start;
      if (oldEnd <= end) return root;
      const right = spans[root + RIGHT]!;
      spans[root + RIGHT] = spans.length;
      spans.push(end, oldEnd, NONE, right, spans[root + WRITTEN]!, spans[root + USED]!);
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
