// The disjoint spans of one resource as a splay tree, which moves whatever is looked up to its root. So an
// access next to the previous one costs a constant, and any other a logarithm. An access replaces all that
// it covers with one span, which keeps a tree no larger than twice the number of accesses.

import { END, LEFT, NONE, RIGHT, START, USED, WRITTEN, type Spans } from './spans.js';

/**
 * Gives the new root: the span of exactly these words, with the highest levels that any of them had. Words
 * in no span count as last used at `usedBefore`.
 */
export function cover(
  store: Spans,
  oldRoot: number,
  start: number,
  end: number,
  usedBefore: number,
): number {
  const spans = store.reserve();
  let root = splay(spans, oldRoot, start, end);
  if (spans[root + START] === start && spans[root + END] === end) return root;

  let written = 0;
  let used = usedBefore;
  while (root !== NONE && spans[root + START]! < end && start < spans[root + END]!) {
    written = Math.max(written, spans[root + WRITTEN]!);
    used = Math.max(used, spans[root + USED]!);
    root = splay(spans, cutOut(store, root, start, end), start, end);
  }
  return insert(spans, root, store.add(start, end, written, used));
}

/** Makes a span that overlaps no other the new root. */
export function insert(spans: Int32Array, oldRoot: number, span: number): number {
  const start = spans[span + START]!;
  const root = splay(spans, oldRoot, start, spans[span + END]!);
  // The old root is next to the new span, and becomes its child on that side.
  const isBefore = spans[root + END]! <= start;
  const far = isBefore ? RIGHT : LEFT;
  spans[span + (isBefore ? LEFT : RIGHT)] = root;
  spans[span + far] = spans[root + far]!;
  spans[root + far] = NONE;
  return span;
}

/** Removes the words from `start` up to `end` from the root's span, and gives the new root. */
function cutOut(store: Spans, root: number, start: number, end: number): number {
  const spans = store.fields;
  const oldEnd = spans[root + END]!;
  if (spans[root + START]! < start) {
    spans[root + END] = start;
    if (oldEnd <= end) return root;
    const rest = store.add(end, oldEnd, spans[root + WRITTEN]!, spans[root + USED]!);
    spans[rest + LEFT] = NONE;
    spans[rest + RIGHT] = spans[root + RIGHT]!;
    spans[root + RIGHT] = rest;
    return root;
  }
  if (oldEnd > end) {
    spans[root + START] = end;
    return root;
  }
  if (spans[root + LEFT] === NONE) return spans[root + RIGHT]!;
  // Splaying past the left subtree brings up its greatest span, which has no right child.
  const last = splay(spans, spans[root + LEFT]!, oldEnd, oldEnd + 1);
  spans[last + RIGHT] = spans[root + RIGHT]!;
  return last;
}

/**
 * Top-down splay. The new root overlaps the given words if any span does, or else is next to them. The
 * two trees that are set aside meanwhile hang on `NONE`.
 */
function splay(spans: Int32Array, root: number, start: number, end: number): number {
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
