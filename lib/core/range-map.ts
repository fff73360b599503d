// A map from disjoint ranges of addresses to values. It is a treap: a search tree by address that is
// also a heap by a scrambled priority, which keeps it balanced. Each operation takes logarithmic time,
// plus a step for each range that it returns or removes.

export interface Entry<V> {
  readonly start: number;
  readonly end: number;
  readonly value: V;
}

interface Node<V> extends Entry<V> {
  end: number;
  readonly priority: number;
  left: Tree<V>;
  right: Tree<V>;
}

type Tree<V> = Node<V> | null;

export class RangeMap<V> {
  #root: Tree<V> = null;
  #seed = 1;

  get isEmpty(): boolean {
    return this.#root === null;
  }

  /** Gives the addresses from `start` up to `end` this value, in place of any that they had. */
  set(start: number, end: number, value: V): void {
    if (start >= end) return;
    const [before, after] = this.#cutOut(start, end);
    this.#root = join(join(before, this.#node(start, end, value)), after);
  }

  delete(start: number, end: number): void {
    if (start < end) this.#root = join(...this.#cutOut(start, end));
  }

  /** The parts of its ranges that lie from `start` up to `end`, in the order of their addresses. */
  within(start: number, end: number): Entry<V>[] {
    const found: Entry<V>[] = [];
    const visit = (node: Tree<V>): void => {
      if (!node) return;
      if (start < node.start) visit(node.left);
      const part = { start: Math.max(start, node.start), end: Math.min(end, node.end) };
      if (part.start < part.end) found.push({ ...part, value: node.value });
      if (node.end < end) visit(node.right);
    };
    visit(this.#root);
    return found;
  }

  /** The whole range that has this address. */
  at(address: number): Entry<V> | null {
    let node = this.#root;
    while (node && (address < node.start || address >= node.end)) {
      node = address < node.start ? node.left : node.right;
    }
    return node;
  }

  /** The trees of what lies before `start`, and of what lies from `end` on. */
  #cutOut(start: number, end: number): [Tree<V>, Tree<V>] {
    const [before, rest] = this.#splitAt(this.#root, start);
    return [before, this.#splitAt(rest, end)[1]];
  }

  /** As `split`, but a range that crosses the address is cut in two. */
  #splitAt(tree: Tree<V>, address: number): [Tree<V>, Tree<V>] {
    const [before, after] = split(tree, address);
    let last = before;
    while (last?.right) last = last.right;
    if (!last || last.end <= address) return [before, after];
    const tail = this.#node(address, last.end, last.value);
    last.end = address;
    return [before, join(tail, after)];
  }

  #node(start: number, end: number, value: V): Node<V> {
    // A linear congruential generator, so that a run can be repeated.
    const priority = (this.#seed = (Math.imul(this.#seed, 1664525) + 1013904223) | 0) >> 2;
    return { start, end, value, priority, left: null, right: null };
  }
}

/** The trees of the ranges that start before `address`, and of the others. */
function split<V>(tree: Tree<V>, address: number): [Tree<V>, Tree<V>] {
  if (!tree) return [null, null];
  if (tree.start < address) {
    const [between, after] = split(tree.right, address);
    tree.right = between;
    return [tree, after];
  }
  const [before, between] = split(tree.left, address);
  tree.left = between;
  return [before, tree];
}

/** All of `first` has to lie before all of `second`. */
function join<V>(first: Tree<V>, second: Tree<V>): Tree<V> {
  if (!first || !second) return first ?? second;
  if (first.priority > second.priority) {
    first.right = join(first.right, second);
    return first;
  }
  second.left = join(first, second.left);
  return second;
}
