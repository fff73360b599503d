// Finds work that goes on using an owner after the call that started it has returned: a stream's copy,
// an async function, a timer or a promise's callback. It is sure to outlive the owner's scope only if
// that scope never waits after starting it.

import { ASTUtils, AST_NODE_TYPES as T } from '@typescript-eslint/utils';
import type { TSESLint, TSESTree } from '@typescript-eslint/utils';
import { cancelsTimer, defersCallback, isTimer } from './callbacks.js';
import type { Callees } from './callees.js';
import type { LibraryTypes } from './library-types.js';
import { contains, functionOf, useOf, variableOf } from './uses.js';
import type { Step } from './value-flow.js';

type Node = TSESTree.Node;

/** The library's functions that write to an operand until their promise settles. */
const STREAMING = new Set(['copyStream', 'copyTo']);

/** What a message calls the work that a step starts, if that work uses the step's value later. */
export function lateWorkOf(
  types: LibraryTypes,
  callees: Callees,
  { use, inside }: Step,
): 'callback' | 'call' | undefined {
  if (use.kind !== 'argument') return;
  if (inside === 'closure') return defersCallback(types, use.node) ? 'callback' : undefined;
  if (inside) return;
  // A timer passes its further arguments on to its callback.
  if (use.index > 0 && isTimer(types, use.node)) return 'callback';
  if (STREAMING.has(types.libraryNameAt(use.node))) return 'call';
  const callee = types.calleeAt(use.node);
  return callee && callees.usesAfterAwait(callee, use.index) ? 'call' : undefined;
}

/** Whether `start` is a timer that the scope may cancel. */
export function mayCancel(
  code: TSESLint.SourceCode,
  types: LibraryTypes,
  start: Node,
  scope: Node,
): boolean {
  const id = useOf(start);
  if (id.kind !== 'bound') return false;
  return !!variableOf(code, id.target)?.references.some(({ identifier }) => {
    const use = useOf(identifier);
    const isLater = contains(scope, identifier) && identifier.range[0] > start.range[1];
    return isLater && use.kind === 'argument' && cancelsTimer(types, use.node);
  });
}

/** Whether a scope may wait after `start` has run. `waits` are those of the scope's own function. */
export function mayWaitAfter(start: Node, scope: Node, waits: readonly Node[]): boolean {
  let mayRunAgain = false;
  let returning: Node | undefined;
  for (let at = start.parent!; at !== scope && at.parent; at = at.parent) {
    if (ASTUtils.isFunction(at)) returning = undefined;
    if (at.type === T.ReturnStatement) returning = at;
    // A loop or a function may come to it after any of the waits, or before.
    mayRunAgain ||= ASTUtils.isFunction(at) || ASTUtils.isLoop(at);
  }
  return waits.some((wait) => {
    // An `await using` waits as the scope ends, wherever it is declared.
    if (wait.type === T.VariableDeclaration) return true;
    if (returning && !contains(returning, wait)) return false;
    return mayRunAgain || wait.range[1] >= start.range[1];
  });
}

/** Whether `await` can be written before a node. */
export function mayAwait(node: Node): boolean {
  const outer = functionOf(node);
  return !ASTUtils.isFunction(outer) || outer.async;
}
