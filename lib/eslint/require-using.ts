import { ASTUtils, AST_NODE_TYPES as T, ESLintUtils } from '@typescript-eslint/utils';
import type { TSESLint, TSESTree } from '@typescript-eslint/utils';
import { Callees } from './callees.js';
import { isInLibrary, LibraryTypes, type Call } from './library-types.js';
import { EMPTYING } from './members.js';
import { functionOf, isReassigned, isUsingDeclarator } from './uses.js';
import { methodOf, nameOf, useOf, variableOf } from './uses.js';
import { ValueFlow, type Step } from './value-flow.js';

type Node = TSESTree.Node;

/** The methods of collections and batches that are done with their callback when they return. */
const SYNCHRONOUS = /^(forEach|map|flatMap|filter|reduce|some|every|find|findIndex|encode)$/;

export const requireUsing = ESLintUtils.RuleCreator.withoutDocs({
  meta: {
    type: 'problem',
    docs: { description: 'Require that something disposes each owner, policy and mapping' },
    hasSuggestions: true,
    schema: [],
    messages: {
      dropped: 'Nothing disposes this {{noun}}, so {{harm}}. Declare it with `using`.',
      undisposed: '`{{name}}` is never disposed, so {{harm}}. Declare it with `using`.',
      outlived:
        'This {{noun}} is never disposed, and something that depends on it leaves the scope. ' +
        'Keep the {{noun}} with that, and dispose it when you are done.',
      declare: 'Declare it with `using`.',
    },
  },
  defaultOptions: [],
  create(context) {
    const code = context.sourceCode;
    const types = new LibraryTypes(context);
    const callees = new Callees(types);
    const reported = new Set<Node>();

    /** Whether a step could dispose its value, or leave it where other code can. */
    function keeps({ use, inside }: Step): boolean {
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
          return !types.borrows(types.calleeAt(use.node));
        case 'captured':
          return !runsAtOnce(use.node);
        default:
          return true;
      }
    }

    /** Whether a step may keep a view or a resource past the point where `using` would free it. */
    function outlives(step: Step): boolean {
      const { use } = step;
      if (use.kind === 'argument') return keeps(step) && useOf(use.node).kind !== 'dropped';
      return use.kind !== 'member' && !isUsingDeclarator(use.node) && keeps(step);
    }

    function runsAtOnce(closure: Node): boolean {
      if (!ASTUtils.isFunction(closure) || closure.async) return false;
      const use = useOf(closure);
      const method = use.kind === 'argument' ? methodOf(use.node) : undefined;
      if (!method || !SYNCHRONOUS.test(nameOf(method))) return false;
      return types.isStandardMember(method) || types.isLibraryMember(method);
    }

    /** The edit that puts `using` in a statement, where that is both legal and safe. */
    function usingFix({ use }: Step): TSESLint.ReportFixFunction | undefined {
      const { node } = use;
      const isOwn = (value: Node): boolean =>
        callees.isFresh(types.compilerNode(value)) && types.kindAt(value) !== undefined;
      const inBlock = ({ parent }: Node): boolean =>
        parent?.type === T.BlockStatement || parent?.type === T.Program;

      if (node.type === T.ExpressionStatement && inBlock(node) && isOwn(node.expression)) {
        let name = '_owner';
        while (code.text.includes(name)) name = `_${name}`;
        return (fixer) => fixer.insertTextBefore(node, `using ${name} = `);
      }
      if (use.kind !== 'bound' || node.type !== T.VariableDeclarator) return;
      const statement = node.parent;
      if (statement.kind === 'var' || statement.declarations.length > 1) return;
      if (!inBlock(statement) || !isOwn(node.init!)) return;
      if (isReassigned(variableOf(code, use.target)!)) return;
      return (fixer) => fixer.replaceText(code.getFirstToken(statement)!, 'using');
    }

    function check(call: Call): void {
      if (!callees.isFresh(types.compilerNode(call))) return;
      // What a closure does with the owner shows in the steps of its body.
      const steps = new ValueFlow(context, types, call).steps.filter(
        (it) => it.inside !== 'closure',
      );
      if (steps.some((step) => step.form === 'owner' && keeps(step))) return;
      // An owner that starts empty has nothing to leak until it is assigned to.
      const startsEmpty = call.type === T.NewExpression && call.arguments.length === 0;
      const isAssigned = steps.some(({ use }) => use.kind === 'member' && use.name === 'assign');
      if (startsEmpty && !isAssigned && isInLibrary(types.calleeAt(call))) return;
      const outlived = steps.some((step) => step.form !== 'owner' && outlives(step));
      // What a module makes for its functions or its importers is meant to last as long as they do.
      if (outlived && functionOf(call).type === T.Program) return;

      const first = steps[0]!;
      const target = first.use.kind === 'bound' ? first.use.target : undefined;
      const node = target ?? call;
      if (reported.has(node)) return;
      reported.add(node);
      const fix = outlived ? undefined : usingFix(first);
      context.report({
        node,
        messageId: outlived ? 'outlived' : target ? 'undisposed' : 'dropped',
        data: { name: target?.name, ...wordsFor(types.awaitedKindOf(types.typeAt(call))) },
        suggest: fix ? [{ messageId: 'declare', fix }] : [],
      });
    }

    return { CallExpression: check, NewExpression: check };
  },
});

function wordsFor(kind: string | undefined): { noun: string; harm: string } {
  if (kind === 'policy') return { noun: 'policy', harm: 'its scope never ends' };
  if (kind === 'mapping') return { noun: 'mapping', harm: 'its buffer stays mapped' };
  return { noun: 'owner', harm: 'what it owns leaks' };
}
