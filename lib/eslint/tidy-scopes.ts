// Finds the code that runs inside `tidy`, which frees the owners that are made there.

import { ASTUtils, AST_NODE_TYPES as T, type TSESLint } from '@typescript-eslint/utils';
import type { TSESTree } from '@typescript-eslint/utils';
import { runsAtOnce } from './callbacks.js';
import type { LibraryTypes } from './library-types.js';
import { functionOf, isExported, useOf } from './uses.js';
import type { Step } from './value-flow.js';

type Node = TSESTree.Node;

export function isTidyCallback(types: LibraryTypes, callback: Node): boolean {
  const use = callback.parent && useOf(callback);
  return use?.kind === 'argument' && types.libraryNameAt(use.node) === 'tidy';
}

/** Whether a step takes its owner out of the hands of `tidy`. */
export function isKeep(types: LibraryTypes, { use, form }: Step): boolean {
  return form === 'owner' && use.kind === 'argument' && types.libraryNameAt(use.node) === 'keep';
}

/** Whether a node runs only inside `tidy`: in its callback, or in a function or method that only that calls. */
export function runsInTidy(code: TSESLint.SourceCode, types: LibraryTypes, node: Node): boolean {
  const visiting = new Set<Node>();

  /** `callback` is a function, or a mention of one by name. */
  function isRunInTidy(callback: Node): boolean {
    const { parent } = callback;
    const isCalled = parent?.type === T.CallExpression && parent.callee === callback;
    if (isCalled || runsAtOnce(types, callback)) {
      return isTidyCallback(types, callback) || isInTidy(callback);
    }
    return false;
  }

  function isInTidy(inner: Node): boolean {
    const outer = functionOf(inner);
    if (!ASTUtils.isFunction(outer) || outer.async || outer.generator) return false;
    // A function that calls itself is judged by its other callers.
    if (visiting.has(outer)) return true;
    visiting.add(outer);
    const { parent } = outer;
    if (parent.type === T.MethodDefinition || parent.type === T.PropertyDefinition) {
      const mentions = parent.computed ? [] : membersNamed(code, code.getText(parent.key));
      return mentions.length > 0 && mentions.every(isRunInTidy);
    }
    const declaration = outer.parent.type === T.VariableDeclarator ? outer.parent : outer;
    if (declaration === outer && outer.type !== T.FunctionDeclaration) return isRunInTidy(outer);
    const [variable] = code.getDeclaredVariables(declaration);
    const mentions = variable?.references.filter((reference) => reference.isRead()) ?? [];
    if (mentions.length === 0 || isExported(variable!)) return false;
    return mentions.every(({ identifier }) => isRunInTidy(identifier));
  }

  return isInTidy(node);
}

/** Each `.name` in the file. One of another class only adds caution. */
function membersNamed(code: TSESLint.SourceCode, name: string): Node[] {
  return code.ast.tokens.flatMap(({ value, range }) => {
    if (value !== name.replace(/^#/, '') && value !== name) return [];
    const node = code.getNodeByRangeIndex(range[0]);
    const member = node?.parent;
    return member?.type === T.MemberExpression && member.property === node ? member : [];
  });
}
