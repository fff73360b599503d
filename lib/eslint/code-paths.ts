// Records the order in which a file's nodes are evaluated, on top of ESLint's code path analysis,
// so that a rule can ask what may run after a given node.

import type { TSESLint, TSESTree } from '@typescript-eslint/utils';

type Node = TSESTree.Node;
type Segment = TSESLint.CodePathSegment;

interface Position {
  readonly segment: Segment;
  readonly index: number;
}

/** Whether a walk goes past a node, goes into the function that the node is too, or ends there. */
export type Direction = 'on' | 'into' | 'stop';

export class CodePaths {
  /** The nodes of each segment, each after its children. */
  readonly #nodes = new Map<Segment, Node[]>();
  /** A node in a `finally` block is on two segments at once, and unreachable code is on none. */
  readonly #positions = new Map<Node, Position[]>();
  readonly #entries = new Map<Node, Segment>();
  /** The current segments of each function that is being traversed. */
  readonly #open: Set<Segment>[] = [];

  /** A rule has to return these among its listeners. */
  readonly listeners = {
    onCodePathStart: (path: TSESLint.CodePath, node: Node): void => {
      this.#record(node);
      this.#entries.set(node, path.initialSegment);
      this.#open.push(new Set());
    },
    onCodePathEnd: (): void => void this.#open.pop(),
    onCodePathSegmentStart: (segment: Segment): void => {
      this.#nodes.set(segment, []);
      this.#open.at(-1)!.add(segment);
    },
    onCodePathSegmentEnd: (segment: Segment): void => void this.#open.at(-1)!.delete(segment),
    // A catch clause is recorded as it is entered, so that a walk can decline to enter it.
    CatchClause: (node: Node): void => this.#record(node),
    '*:exit': (node: Node): void => {
      const isFunction = this.#entries.has(node) && 'params' in node;
      if (!isFunction && !('param' in node)) this.#record(node);
    },
  } as unknown as TSESLint.RuleListener;

  /** Visits the nodes that may be evaluated after `start`, which a loop may lead back to. */
  walkFrom(start: Node, visit: (node: Node) => Direction): void {
    const pending = (this.#positions.get(start) ?? []).map((at) => ({
      ...at,
      index: at.index + 1,
    }));
    const entered = new Set<Segment>();
    const enter = (segment: Segment | undefined): void => {
      if (!segment || entered.has(segment)) return;
      entered.add(segment);
      pending.push({ segment, index: 0 });
    };
    walk: for (const { segment, index } of pending) {
      const nodes = this.#nodes.get(segment) ?? [];
      for (let at = index; at < nodes.length; at++) {
        const direction = visit(nodes[at]!);
        if (direction === 'stop') continue walk;
        if (direction === 'into') enter(this.#entries.get(nodes[at]!));
      }
      segment.nextSegments.forEach(enter);
    }
  }

  #record(node: Node): void {
    const positions = [...(this.#open.at(-1) ?? [])].map((segment) => {
      return { segment, index: this.#nodes.get(segment)!.push(node) - 1 };
    });
    this.#positions.set(node, positions);
  }
}
