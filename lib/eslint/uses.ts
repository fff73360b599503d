// Says, from syntax alone, what the code around an expression does with its value.

import { ASTUtils, AST_NODE_TYPES as T, TSESLint, type TSESTree } from '@typescript-eslint/utils';
import type { Call } from './library-types.js';

type Node = TSESTree.Node;
export type Variable = TSESLint.Scope.Variable;

/** `node` is the expression or statement that does it. */
export type Use =
  /** Ignored, tested or compared. */
  | { kind: 'dropped'; node: Node }
  /** Put in a variable, by a declarator or an assignment. */
  | { kind: 'bound'; node: Node; target: TSESTree.Identifier }
  /** Assigned to a property. */
  | { kind: 'stored'; node: Node; target: TSESTree.MemberExpression }
  /** Put in an array or object literal. */
  | { kind: 'wrapped'; node: Node }
  /** A member is read, or called if `node` is a call. A computed one has no name. */
  | { kind: 'member'; node: Node; member: TSESTree.MemberExpression; name: string }
  | { kind: 'argument'; node: Call; index: number }
  | { kind: 'returned' | 'exported' | 'unknown'; node: Node };

export function useOf(value: Node): Use {
  const node = value.parent!;
  if (passesOn(node, value)) return useOf(node);
  switch (node.type) {
    case T.VariableDeclarator:
      if (node.id.type === T.Identifier) return { kind: 'bound', node, target: node.id };
      return { kind: picksOnlyData(node.id) ? 'dropped' : 'unknown', node };
    case T.AssignmentExpression:
      if (node.left === value) break;
      if (node.left.type === T.Identifier) return { kind: 'bound', node, target: node.left };
      if (node.left.type === T.MemberExpression) return { kind: 'stored', node, target: node.left };
      break;
    case T.ArrayExpression:
      return { kind: 'wrapped', node };
    case T.Property:
      if (node.parent.type !== T.ObjectExpression || node.value !== value) break;
      return { kind: 'wrapped', node: node.parent };
    case T.MemberExpression: {
      if (node.object !== value) break;
      const called = node.parent.type === T.CallExpression && node.parent.callee === node;
      return {
        kind: 'member',
        node: called ? node.parent : node,
        member: node,
        name: nameOf(node),
      };
    }
    case T.CallExpression:
    case T.NewExpression:
      if (node.callee === value) break;
      return { kind: 'argument', node, index: (node.arguments as Node[]).indexOf(value) };
    case T.ReturnStatement:
    case T.ArrowFunctionExpression:
      return { kind: 'returned', node };
    case T.ExportSpecifier:
    case T.ExportDefaultDeclaration:
      return { kind: 'exported', node };
    case T.ExpressionStatement:
    case T.IfStatement:
    case T.WhileStatement:
    case T.ConditionalExpression:
    case T.LogicalExpression:
    case T.SequenceExpression:
    case T.UnaryExpression:
    case T.BinaryExpression:
      return { kind: 'dropped', node };
  }
  return { kind: 'unknown', node };
}

/** Whether a node only changes the type of the expression in it. */
export function isCast(node: Node): node is Node & { expression: Node } {
  return [
    T.TSAsExpression,
    T.TSSatisfiesExpression,
    T.TSTypeAssertion,
    T.TSNonNullExpression,
    T.ChainExpression,
  ].includes(node.type);
}

/** Whether the value of `node` may be that of its child. */
function passesOn(node: Node, child: Node): boolean {
  if (node.type === T.ConditionalExpression) return child !== node.test;
  if (node.type === T.LogicalExpression) return child === node.right || node.operator !== '&&';
  if (node.type === T.SequenceExpression) return child === node.expressions.at(-1);
  return node.type === T.AwaitExpression || isCast(node);
}

/** Whether a pattern leaves behind the means to dispose what it takes apart. */
function picksOnlyData(pattern: Node): boolean {
  return (
    pattern.type === T.ObjectPattern &&
    pattern.properties.every(
      (it) => it.type === T.Property && !it.computed && ASTUtils.getPropertyName(it) !== 'dispose',
    )
  );
}

/** The two symbols of disposal count as `dispose`. Other computed names give an empty string. */
export function nameOf({ computed, property }: TSESTree.MemberExpression): string {
  if (!computed) return property.type === T.Identifier ? property.name : `#${property.name}`;
  const disposes =
    property.type === T.MemberExpression && /^(dispose|asyncDispose)$/.test(nameOf(property));
  return disposes ? 'dispose' : '';
}

/** The member that a call calls, if it calls one. */
export function methodOf(call: Call): TSESTree.MemberExpression | undefined {
  return call.callee.type === T.MemberExpression ? call.callee : undefined;
}

export function variableOf(code: TSESLint.SourceCode, name: TSESTree.Identifier): Variable | null {
  return ASTUtils.findVariable(code.getScope(name), name);
}

export function isReassigned(variable: Variable): boolean {
  return variable.references.filter((reference) => reference.isWrite()).length > 1;
}

/** The statement that declares a variable or a function, if it starts with `export`. */
export function exportOf({ defs: [definition] }: Variable): Node | undefined {
  // A parameter's node is its function, which may well be exported.
  if (!definition || definition.type === TSESLint.Scope.DefinitionType.Parameter) return;
  const { parent } = definition.parent ?? definition.node;
  return parent?.type === T.ExportNamedDeclaration ? parent : undefined;
}

export function isExported(variable: Variable): boolean {
  return (
    exportOf(variable) !== undefined ||
    variable.references.some(({ identifier }) => identifier.parent.type === T.ExportSpecifier)
  );
}

export function isUsingDeclarator(node: Node | undefined): node is TSESTree.VariableDeclarator {
  return node?.type === T.VariableDeclarator && node.parent.kind.endsWith('using');
}

/** The function that a node is in, or else the program. */
export function functionOf(node: Node): Node {
  const { parent } = node;
  if (!parent) return node;
  return ASTUtils.isFunction(parent) ? parent : functionOf(parent);
}

export function contains(outer: Node, inner: Node): boolean {
  return outer.range[0] <= inner.range[0] && inner.range[1] <= outer.range[1];
}
