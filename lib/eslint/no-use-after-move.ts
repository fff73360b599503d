import { ASTUtils, AST_NODE_TYPES as T, ESLintUtils } from '@typescript-eslint/utils';
import type { TSESTree } from '@typescript-eslint/utils';
import ts from 'typescript';
import { Callees } from './callees.js';
import { CodePaths, type Direction } from './code-paths.js';
import { tellsOf } from './conditions.js';
import { isInLibrary, isOwner, LibraryTypes } from './library-types.js';
import { CHECKING, EMPTYING, needsContents, REFILLING } from './members.js';
import { placesIn, type Place } from './places.js';
import { contains, functionOf, isCast, methodOf, nameOf, useOf, variableOf } from './uses.js';

type Node = TSESTree.Node;

/** What the evaluation of a node means for an owner that was empty before it. */
interface Effect {
  /** The expression that names the owner. */
  readonly owner: Node;
  /**
   * `needs` throws, and `keeps` returns or stores it. After `refills`, or `doubts`, which is a test
   * for emptiness or a call that may do anything, the owner is no longer known to be empty.
   */
  readonly kind: 'needs' | 'keeps' | 'refills' | 'doubts';
}

export const noUseAfterMove = ESLintUtils.RuleCreator.withoutDocs({
  meta: {
    type: 'problem',
    docs: { description: 'Forbid the use of an owner after it was moved, released or disposed' },
    schema: [],
    messages: {
      moved:
        '`{{name}}` was {{verb}} on line {{line}}, so it may be empty here. ' +
        'Use what took its place, or `assign` to it first.',
      disposed:
        '`{{name}}` was {{verb}} on line {{line}}, so it may be empty here. ' +
        'Keep it for as long as it is used.',
    },
  },
  defaultOptions: [],
  create(context) {
    const code = context.sourceCode;
    const types = new LibraryTypes(context);
    const callees = new Callees(types);
    const paths = new CodePaths();
    const selves: Node[] = [];
    /** The nodes that can lead to a catch clause. */
    const throwers: Node[] = [];
    const reported = new Set<Node>();

    /** The call that empties an owner at this mention of it, and the word for how. */
    function emptyingAt(owner: Node): { call: Node; verb: string } | undefined {
      const use = useOf(owner);
      let verb: string | undefined;
      if (use.kind === 'member' && use.node !== use.member) verb = EMPTYING.get(use.name);
      const method = use.kind === 'argument' ? methodOf(use.node) : undefined;
      if (method && nameOf(method) === 'assign' && types.isLibraryMember(method)) {
        if (code.getText(method.object) !== code.getText(owner)) verb = 'moved by assign()';
      }
      if (!verb || !isAlways(owner, use.node) || !isOwner(types.kindAt(owner))) return;
      // A getter may give another owner each time.
      return types.isAccessor(owner) ? undefined : { call: use.node, verb };
    }

    function effectAt(owner: Node): [Node, Effect['kind']] | undefined {
      let value = owner;
      let use = useOf(value);
      while (use.kind === 'wrapped') use = useOf((value = use.node));
      const { node } = use;
      if (use.kind === 'member' && value === owner) {
        if (REFILLING.has(use.name)) return [node, 'refills'];
        if (use.name === 'dispose') return;
        if (CHECKING.has(use.name) || !types.isLibraryMember(use.member)) return [node, 'doubts'];
        return needsContents(use.name) ? [node, 'needs'] : undefined;
      }
      // Only some of the values of `c ? a : b` are this owner.
      if (!isAlways(value, node)) return [node, 'doubts'];
      if (use.kind === 'returned') return [value, 'keeps'];
      if (use.kind === 'stored') return [node, 'keeps'];
      if (use.kind !== 'argument') return;
      const callee = types.calleeAt(use.node);
      const name = callee?.name?.getText() ?? '';
      if (isInLibrary(callee) && name === 'swap') return [node, 'refills'];
      if (isInLibrary(callee) && name === 'assign') return [node, 'keeps'];
      const needs =
        (types.borrows(callee) && !CHECKING.has(name)) ||
        types.expectsView(owner) ||
        (callee && value === owner && callees.needsContentsOf(callee, use.index));
      return [node, needs ? 'needs' : 'doubts'];
    }

    /** Whether a node calls `assign` or `swap` on an owner that may be any other under a new name. */
    function refillsUnknown(node: Node): boolean {
      const method = node.type === T.CallExpression ? methodOf(node) : undefined;
      if (!method || !REFILLING.has(nameOf(method)) || !types.isLibraryMember(method)) return false;
      const { object } = method;
      const declarator = object.type === T.Identifier && variableOf(code, object)?.defs[0]?.node;
      const value = declarator && declarator.type === T.VariableDeclarator && declarator.init;
      return !value || !callees.isFresh(types.compilerNode(value));
    }

    /** Whether a variable was given an owner that has another name too, as in `const a = this.a`. */
    function isSecondName({ variable }: Place): boolean {
      const declarator = variable?.defs[0]?.node;
      if (declarator?.type !== T.VariableDeclarator || !declarator.init) return false;
      const { kind } = declarator.parent;
      return !kind.endsWith('using') && !callees.isFresh(types.compilerNode(declarator.init));
    }

    /** Whether other code of the program gets to run at a node. */
    function runsOtherCode(node: Node): boolean {
      if (node.type === T.AwaitExpression || node.type === T.YieldExpression) return true;
      const isCall = node.type === T.CallExpression || node.type === T.NewExpression;
      return isCall && !isInLibrary(types.calleeAt(node));
    }

    /** Whether a path that ESLint sees from `move` through this node cannot be taken. */
    function isDeadEnd(node: Node, move: Node, refills: Node[]): boolean {
      const parent = node.parent!;
      if (node.type === T.CatchClause) {
        // ESLint leads the end of every try block to its catch clause.
        const { block } = node.parent;
        const throws = (it: Node): boolean =>
          contains(block, it) && it !== move && it.range[1] >= move.range[1];
        return contains(block, move) && !throwers.some(throws);
      }
      if (parent?.type === T.SwitchStatement && parent.discriminant === node) {
        // With no default, the cases may still cover every value.
        return parent.cases.every((it) => it.test) && refills.some((it) => contains(parent, it));
      }
      const isStatement = node.type === T.CallExpression && parent.type === T.ExpressionStatement;
      return isStatement && (types.typeAt(node).flags & ts.TypeFlags.Never) !== 0;
    }

    function check(place: Place): void {
      const moves = place.reads.flatMap((owner) => emptyingAt(owner) ?? []);
      if (moves.length === 0) return;
      const effects = new Map<Node, Effect>();
      for (const owner of place.reads) {
        const [node, kind] = effectAt(owner) ?? [];
        if (node && kind && effects.get(node)?.kind !== 'refills')
          effects.set(node, { owner, kind });
      }
      const writes = new Set<Node>();
      for (let at: Place | undefined = place; at; at = at.holder)
        at.writes.forEach(writes.add, writes);
      const assignments = [...writes].filter((node) => node.type !== T.VariableDeclarator);
      const refills = [...effects].flatMap(([node, { kind }]) =>
        kind === 'refills' ? [node] : [],
      );
      const stores = place.reads.filter((owner) => {
        const use = useOf(owner);
        const held = use.kind === 'wrapped' ? useOf(use.node) : undefined;
        return use.kind === 'stored' || held?.kind === 'bound' || held?.kind === 'stored';
      });

      for (const { call, verb } of moves) {
        // Disposal is final, so only another owner in the same place undoes it.
        const isFinal = verb === 'disposed';
        const revivals = isFinal ? assignments : [...assignments, ...refills];
        const isKeptElsewhere = stores.some(
          (store) => store.range[0] < call.range[0] || functionOf(store) !== functionOf(call),
        );
        const othersMayRevive =
          place.isOpen ||
          // An owner is reset so that it can be assigned again.
          verb === 'reset' ||
          (!isFinal && (isKeptElsewhere || isSecondName(place))) ||
          revivals.some((node) => functionOf(node) !== functionOf(call));
        const tells = tellsOf(code, call);

        paths.walkFrom(call, (node): Direction => {
          const effect = effects.get(node);
          if (effect) {
            const { owner, kind } = effect;
            const isWrong =
              kind === 'needs' ||
              (kind === 'keeps' && verb !== 'reset') ||
              (kind === 'refills' && isFinal);
            if (isWrong && !reported.has(owner)) {
              reported.add(owner);
              context.report({
                node: owner,
                messageId: isFinal || verb === 'reset' ? 'disposed' : 'moved',
                data: { name: code.getText(owner), verb, line: call.loc.start.line },
              });
            }
            // One report on a path is enough to show the mistake.
            return 'stop';
          }
          if (writes.has(node) || tells(node) || isDeadEnd(node, call, revivals)) return 'stop';
          if (othersMayRevive && runsOtherCode(node)) return 'stop';
          if (!isFinal && refillsUnknown(node)) return 'stop';
          // A closure runs at some later time, by which the owner may have been refilled.
          const staysEmpty = !othersMayRevive && revivals.length === 0;
          const isClosure = ASTUtils.isFunction(node) && node.type !== T.FunctionDeclaration;
          return isClosure && staysEmpty ? 'into' : 'on';
        });
      }
    }

    return {
      ...paths.listeners,
      ThisExpression: (node) => void selves.push(node),
      'TryStatement :matches(CallExpression, NewExpression, AwaitExpression, ThrowStatement)': (
        node: Node,
      ) => void throwers.push(node),
      'Program:exit': () => placesIn(code, selves).forEach(check),
    };
  },
});

/** Whether `user` always gets this value, and not one of several that a condition picks from. */
function isAlways(value: Node, user: Node): boolean {
  const parent = value.parent!;
  if (parent === user) return true;
  if (isCast(parent) || parent.type === T.AwaitExpression) return isAlways(parent, user);
  return parent.type !== T.ConditionalExpression && parent.type !== T.LogicalExpression;
}
