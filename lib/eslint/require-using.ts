import { ASTUtils, AST_NODE_TYPES as T, ESLintUtils } from '@typescript-eslint/utils';
import type { TSESLint, TSESTree } from '@typescript-eslint/utils';
import { runsAtOnce } from './callbacks.js';
import { Callees } from './callees.js';
import { mayAwait } from './late-work.js';
import {
  isContainer,
  isInLibrary,
  isOwner,
  LibraryTypes,
  type Call,
  type Kind,
} from './library-types.js';
import { EMPTYING } from './members.js';
import { isKeep, runsInTidy } from './tidy-scopes.js';
import { contains, functionOf, isReassigned, isUsingDeclarator } from './uses.js';
import { useOf, variableOf } from './uses.js';
import { ValueFlow, type Step } from './value-flow.js';

type Node = TSESTree.Node;

export const requireUsing = ESLintUtils.RuleCreator.withoutDocs({
  meta: {
    type: 'problem',
    docs: { description: 'Require that something disposes each owner, policy and mapping' },
    hasSuggestions: true,
    schema: [],
    messages: {
      dropped: 'Nothing disposes this {{noun}}, so {{harm}}. Declare it with `{{keyword}}`.',
      undisposed: '`{{name}}` is never disposed, so {{harm}}. Declare it with `{{keyword}}`.',
      outlived:
        'This {{noun}} is never disposed, and something that depends on it leaves the scope. ' +
        'Keep the {{noun}} with that, and dispose it when you are done.',
      replaced:
        'Nothing disposes the owner that `{{name}}` had, so what it owns leaks. Declare it with `using`, and call `{{name}}.assign()`.',
      declare: 'Declare it with `{{keyword}}`.',
    },
  },
  defaultOptions: [],
  create(context) {
    const code = context.sourceCode;
    const types = new LibraryTypes(context);
    const callees = new Callees(types);
    const reported = new Set<Node>();

    /** Whether a step could dispose its value, or leave it where other code can. */
    function keeps(step: Step): boolean {
      const { use, inside } = step;
      switch (use.kind) {
        case 'dropped':
          return inside !== undefined && use.node.type === T.VariableDeclarator;
        case 'wrapped':
          return false;
        case 'bound': {
          const scope = variableOf(code, use.target)?.scope.variableScope;
          const isLocal = scope === code.getScope(use.node).variableScope;
          return !isLocal || isUsingDeclarator(use.node);
        }
        case 'member':
          return (
            inside !== undefined ||
            EMPTYING.has(use.name) ||
            use.name === 'swap' ||
            !types.isLibraryMember(use.member)
          );
        case 'argument':
          return !types.borrows(types.calleeAt(use.node)) && !isLent(step);
        case 'captured':
          return !runsAtOnce(types, use.node);
        default:
          return true;
      }
    }

    /** Whether an owner, alone or in a literal, goes to a parameter whose type has no `dispose`. */
    function isLent(step: Step): boolean {
      let element = step;
      while (element.previous?.use.kind === 'wrapped') element = element.previous;
      return step.form === 'owner' && !element.inside && types.expectsView(element.value);
    }

    /** Whether a step may keep a view or a resource past the point where `using` would free it. */
    function outlives(step: Step): boolean {
      const { use, form } = step;
      if (use.kind === 'argument' && isLent(step)) {
        const callee = types.calleeAt(use.node);
        if (!callee || types.borrows(callee)) return false;
        const mayStore = use.node.type === T.NewExpression || types.isStandard(callee);
        return mayStore || callees.mayKeep(callee, use.index);
      }
      if (form === 'owner') return false;
      if (use.kind === 'argument') return keeps(step) && useOf(use.node).kind !== 'dropped';
      return use.kind !== 'member' && !isUsingDeclarator(use.node) && keeps(step);
    }

    /** The edit that puts `using` in a statement, where that is both legal and safe. */
    function usingFix({ use }: Step, keyword: string): TSESLint.ReportFixFunction | undefined {
      const { node } = use;
      if (keyword === 'await using' && !mayAwait(node)) return;
      const isOwn = (value: Node): boolean =>
        callees.isFresh(types.compilerNode(value)) && types.kindAt(value) !== undefined;
      const inBlock = ({ parent }: Node): boolean =>
        parent?.type === T.BlockStatement || parent?.type === T.Program;

      if (node.type === T.ExpressionStatement && inBlock(node) && isOwn(node.expression)) {
        let name = '_owner';
        while (code.text.includes(name)) name = `_${name}`;
        return (fixer) => fixer.insertTextBefore(node, `${keyword} ${name} = `);
      }
      if (use.kind !== 'bound' || node.type !== T.VariableDeclarator) return;
      const statement = node.parent;
      if (statement.kind === 'var' || statement.declarations.length > 1) return;
      if (!inBlock(statement) || !isOwn(node.init!)) return;
      if (isReassigned(variableOf(code, use.target)!)) return;
      return (fixer) => fixer.replaceText(code.getFirstToken(statement)!, keyword);
    }

    /** The variable in `x = f(x)`, if that drops an owner which only `x` has. */
    function replacedBy(call: Call, [first, ...others]: Step[]): TSESTree.Identifier | undefined {
      const use = first!.use;
      if (use.kind !== 'bound' || use.node.type !== T.AssignmentExpression) return;
      const declarator = variableOf(code, use.target)?.defs[0]?.node;
      if (declarator?.type !== T.VariableDeclarator || keeps(first!)) return;
      const loop = code
        .getAncestors(call)
        .find((node) => ASTUtils.isLoop(node) && !contains(node.body, declarator));
      const startsFresh = declarator.init && callees.isFresh(types.compilerNode(declarator.init));
      const owned = others.filter(({ form }) => form === 'owner');
      if (!(loop || startsFresh) || !owned.some(({ value }) => contains(call, value))) return;
      // What comes after it, or after its loop, gets only the last owner.
      const [, end] = (loop ?? use.node).range;
      const maySave = (step: Step): boolean =>
        step.value !== use.node &&
        (step.use.kind === 'captured' || step.value.range[0] < end) &&
        (keeps(step) || step.use.kind === 'bound');
      return owned.some(maySave) ? undefined : use.target;
    }

    function check(call: Call): void {
      if (!callees.isFresh(types.compilerNode(call))) return;
      // What a closure does with the owner shows in the steps of its body.
      const steps = new ValueFlow(context, types, call).steps.filter(
        (it) => it.inside !== 'closure',
      );
      if (steps.some((step) => step.form === 'owner' && keeps(step))) {
        const node = replacedBy(call, steps);
        if (node && !runsInTidy(code, types, call))
          context.report({ node, messageId: 'replaced', data: { name: node.name } });
        return;
      }
      const kind = types.awaitedKindOf(types.typeAt(call));
      const isKept = steps.some((step) => isKeep(types, step));
      if (isOwner(kind) && !isKept && runsInTidy(code, types, call)) return;
      // An owner that starts empty has nothing to leak until it is assigned to.
      const startsEmpty = call.type === T.NewExpression && call.arguments.length === 0;
      const isAssigned = steps.some(({ use }) => use.kind === 'member' && use.name === 'assign');
      if (startsEmpty && !isAssigned && isInLibrary(types.calleeAt(call))) return;
      const outlived = steps.some(outlives);
      // What a module makes for its functions or its importers is meant to last as long as they do.
      if (outlived && functionOf(call).type === T.Program) return;

      const first = steps[0]!;
      const target = first.use.kind === 'bound' ? first.use.target : undefined;
      const node = target ?? call;
      if (reported.has(node)) return;
      reported.add(node);
      const keyword = kind === 'stream' ? 'await using' : 'using';
      // Under `using`, the scope would free what `keep` was meant to spare.
      const fix = outlived || isKept ? undefined : usingFix(first, keyword);
      context.report({
        node,
        messageId: outlived ? 'outlived' : target ? 'undisposed' : 'dropped',
        data: { name: target?.name, keyword, ...wordsFor(kind) },
        suggest: fix ? [{ messageId: 'declare', data: { keyword }, fix }] : [],
      });
    }

    return { CallExpression: check, NewExpression: check };
  },
});

function wordsFor(kind: Kind | undefined): { noun: string; harm: string } {
  if (kind === 'policy') return { noun: 'policy', harm: 'its scope never ends' };
  if (kind === 'mapping') return { noun: 'mapping', harm: 'its buffer stays mapped' };
  if (kind === 'stream') return { noun: 'stream', harm: 'its source stays open' };
  return { noun: isContainer(kind) ? kind : 'owner', harm: 'what it owns leaks' };
}
