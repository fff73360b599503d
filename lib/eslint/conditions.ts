// Not every path through a function can be taken. After `if (last) a.move()`, the body of
// `if (!last)` never sees an empty owner. This finds the tests that may be tied to a move in that
// way, by the names that they share with it, and a rule then assumes that the program is right.

import { ASTUtils, AST_NODE_TYPES as T } from '@typescript-eslint/utils';
import type { TSESLint, TSESTree } from '@typescript-eslint/utils';
import { contains, variableOf } from './uses.js';

type Node = TSESTree.Node;

/** Gives a function that says whether a node, in some condition, may tell that `move` has run. */
export function tellsOf(code: TSESLint.SourceCode, move: Node): (node: Node) => boolean {
  const guards: Node[] = [];
  /** The names that are assigned next to the move, as in `done = true`. */
  const flags = new Set<string>();
  let isNearest = true;
  let hasLeftLoop = false;
  /** Whether the move is for one turn of its loop, as it is behind `i === last`. */
  let isForOneTurn = false;
  for (let node = move; node.parent && !ASTUtils.isFunction(node); node = node.parent) {
    const { parent } = node;
    const test = branchTestOf(parent);
    if (test && test !== node) guards.push(test);
    hasLeftLoop ||= ASTUtils.isLoop(parent);
    if (test && test !== node && !hasLeftLoop) {
      isForOneTurn ||= parent.type === T.SwitchStatement || isEquality(code, test);
    }
    if (parent.type === T.AssignmentExpression) flags.add(lastName(parent.left));
    const siblings = statementsOf(parent);
    for (const sibling of isNearest ? siblings : []) {
      if (sibling.type !== T.ExpressionStatement) continue;
      const { expression } = sibling;
      const sets = expression.type === T.AssignmentExpression && expression.operator === '=';
      if (sets) flags.add(lastName(expression.left));
    }
    isNearest &&= siblings.length === 0;
  }
  const tested = new Set(guards.flatMap((test) => code.getTokens(test).map(({ value }) => value)));

  return (node) => {
    // Only another turn of a loop leads to code that comes before the move.
    if (isForOneTurn && node.range[1] <= move.range[0]) return true;
    if (node.type !== T.Identifier && node.type !== T.PrivateIdentifier) return false;
    const name = lastName(node);
    if (flags.has(name)) return isInCondition(node);
    // A loop that comes back to the move's own condition may well take the same branch again.
    const isShared = tested.has(node.name) || tested.has(`#${node.name}`);
    return isShared && isInCondition(node) && !guards.some((test) => contains(test, node));
  };
}

/** The expression that chooses among the branches of a node. */
function branchTestOf(node: Node): Node | undefined {
  if (node.type === T.IfStatement || node.type === T.ConditionalExpression) return node.test;
  if (node.type === T.LogicalExpression) return node.left;
  return node.type === T.SwitchStatement ? node.discriminant : undefined;
}

/** Whether a test compares for equality, by itself or through a constant such as `isLast`. */
function isEquality(code: TSESLint.SourceCode, test: Node): boolean {
  const declarator = test.type === T.Identifier ? variableOf(code, test)?.defs[0]?.node : undefined;
  const value = declarator?.type === T.VariableDeclarator ? declarator.init : test;
  return value?.type === T.BinaryExpression && /^[=!]=/.test(value.operator);
}

function isInCondition(node: Node): boolean {
  const { parent } = node;
  if (!parent || ASTUtils.isFunction(parent)) return false;
  if (parent.type === T.AssignmentExpression && parent.left === node)
    return parent.operator !== '=';
  const test = 'test' in parent ? parent.test : branchTestOf(parent);
  return test === node || isInCondition(parent);
}

function statementsOf(node: Node): Node[] {
  if (node.type === T.SwitchCase) return node.consequent;
  return node.type === T.BlockStatement ? node.body : [];
}

function lastName(node: Node): string {
  if (node.type === T.MemberExpression) return lastName(node.property);
  return node.type === T.Identifier || node.type === T.PrivateIdentifier ? node.name : '';
}
