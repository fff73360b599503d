import { fail } from '../core/errors.js';

// The parts of jest-circus's state that are the same in Jest 29 and 30. Its public hooks cannot
// run last, say whether a test has failed, or reach a concurrent test.

export interface CircusTest {
  readonly type: 'test';
  readonly concurrent: boolean;
  readonly failing: boolean;
  readonly errors: readonly unknown[];
  fn: () => unknown;
}

export interface CircusBlock {
  readonly type: 'describeBlock';
  readonly hooks: { readonly type: string; readonly fn: unknown }[];
  readonly children: readonly (CircusBlock | CircusTest)[];
}

interface CircusState {
  readonly rootDescribeBlock: CircusBlock;
  readonly currentlyRunningTest?: CircusTest | null;
}

export function circusState(): CircusState {
  const key =
    Object.getOwnPropertySymbols(globalThis).find((s) => s.description === 'JEST_STATE_SYMBOL') ??
    fail('usage', "List 'gpu-ptr/jest' in Jest's setupFilesAfterEnv, with its default runner.");
  return Reflect.get(globalThis, key) as CircusState;
}

/** Moves a hook behind the others of its type. Jest has listed them already, so they trade contents. */
export function runLast({ hooks }: CircusBlock, fn: unknown): void {
  const type = hooks.find((hook) => hook.fn === fn)?.type;
  const peers = hooks.filter((hook) => hook.type === type);
  const reordered = peers.map((hook) => ({ ...hook }));
  reordered.sort((a, b) => Number(a.fn === fn) - Number(b.fn === fn));
  peers.forEach((hook, at) => Object.assign(hook, reordered[at]));
}

export function testsIn({ children }: CircusBlock): CircusTest[] {
  return children.flatMap((child) => (child.type === 'test' ? child : testsIn(child)));
}
