// Which commands last used each part of one buffer, for the scheduler.
//
// The parts are disjoint spans in a splay tree, which moves whatever is looked up to its root. So an
// access next to the previous one costs a constant, and any other a logarithm. An access replaces
// all that it covers with one span, which keeps the tree no larger than twice the number of accesses.

/** The words from `start` up to `end`, with the latest levels at which commands used them. */
export class Span {
  left: Span | null = null;
  right: Span | null = null;

  constructor(
    public start: number,
    public end: number,
    public written = 0,
    /** Counts reads and writes alike. */
    public used = 0,
  ) {}
}

export class AccessHistory {
  #root: Span | null = null;

  /** The span of exactly these words, with the highest levels that any of them has. */
  spanOf(start: number, end: number): Span {
    let root = this.#root && splay(this.#root, start, end);
    if (root?.start === start && root.end === end) return (this.#root = root);

    const span = new Span(start, end);
    while (root && root.start < end && start < root.end) {
      span.written = Math.max(span.written, root.written);
      span.used = Math.max(span.used, root.used);
      root = cutOut(root, start, end);
      root &&= splay(root, start, end);
    }
    if (root && root.end <= start) {
      span.left = root;
      span.right = root.right;
      root.right = null;
    } else if (root) {
      span.right = root;
      span.left = root.left;
      root.left = null;
    }
    return (this.#root = span);
  }
}

/** Removes the words from `start` up to `end` from the root's span, and gives the new root. */
function cutOut(root: Span, start: number, end: number): Span | null {
  if (root.start < start) {
    if (root.end > end) {
      const after = new Span(end, root.end, root.written, root.used);
      after.right = root.right;
      root.right = after;
    }
    root.end = start;
    return root;
  }
  if (root.end > end) {
    root.start = end;
    return root;
  }
  if (!root.left) return root.right;
  // Splaying past the end brings up the greatest span, which has no right child.
  const last = splay(root.left, Infinity, Infinity);
  last.right = root.right;
  return last;
}

/** Holds the two trees that `splay` sets aside. It is shared, and empty between calls. */
const aside = new Span(0, 0);

/** Top-down splay. The new root overlaps the given words if any span does, or else is next to them. */
function splay(root: Span, start: number, end: number): Span {
  let node = root;
  let lesser = aside;
  let greater = aside;
  for (;;) {
    if (end <= node.start) {
      const child = node.left;
      if (child && end <= child.start) {
        node.left = child.right;
        child.right = node;
        node = child;
      }
      if (!node.left) break;
      greater.left = node;
      greater = node;
      node = node.left;
    } else if (node.end <= start) {
      const child = node.right;
      if (child && child.end <= start) {
        node.right = child.left;
        child.left = node;
        node = child;
      }
      if (!node.right) break;
      lesser.right = node;
      lesser = node;
      node = node.right;
    } else break;
  }
  if (lesser === greater) return node;
  lesser.right = node.left;
  greater.left = node.right;
  node.left = aside.right;
  node.right = aside.left;
  aside.left = aside.right = null;
  return node;
}
