import { ASTUtils, AST_NODE_TYPES as T, ESLintUtils } from '@typescript-eslint/utils';
import type { TSESLint, TSESTree } from '@typescript-eslint/utils';
import { Callees } from './callees.js';
import { lateWorkOf, mayAwait, mayCancel, mayWaitAfter } from './late-work.js';
import { isContainer, isInLibrary, isOwner, LibraryTypes, type Call } from './library-types.js';
import { HANDING_ON, needsContents } from './members.js';
import { isKeep, isTidyCallback } from './tidy-scopes.js';
import {
  contains,
  functionOf,
  isCast,
  isExported,
  isReassigned,
  isUsingDeclarator,
} from './uses.js';
import { methodOf, nameOf, useOf, variableOf, type Variable } from './uses.js';
import { ValueFlow, type Step } from './value-flow.js';

type Node = TSESTree.Node;

/** The methods that take something out of a collection or a DisposableStack. */
const REMOVING = /^(pop|shift|splice|delete|clear|dispose|disposeAsync)$/;

/** An owner that is disposed at the end of a scope. */
interface ScopedOwner {
  readonly start: Node | Variable;
  readonly name: string;
  /** Where the scope takes charge of the owner. It has the owner's type. */
  readonly sample: Node;
  /** The expression that made it, if that is known. */
  readonly made: Node | null;
  readonly scope: TSESLint.Scope.Scope;
  /** Whether it is `tidy` that disposes it. */
  readonly isTidied?: boolean;
}

export const noEscapingOwner = ESLintUtils.RuleCreator.withoutDocs({
  meta: {
    type: 'problem',
    docs: { description: 'Forbid a `using` owner, or a view of one, to outlive its scope' },
    hasSuggestions: true,
    schema: [],
    messages: {
      owner: '{{name}} is {{verb}}, but is disposed when its scope ends. Pass it on with `move()`.',
      dependent:
        'This {{noun}} is {{verb}}, but needs {{name}}, which is disposed when its scope ends. ' +
        'Pass the owner on with `move()`, and keep it for as long as the {{noun}} is used.',
      container:
        '{{name}} is {{verb}}, but is disposed when its scope ends. Declare it with `const`.',
      tidied: 'This {{noun}} is {{verb}}, but `tidy` frees {{name}}. Pass the owner to `keep()`.',
      late:
        'This {{noun}} uses {{name}} after its scope has ended and disposed it. ' +
        'Await the work, or give it an owner of its own with `move()`.',
      move: 'Pass it on with `move()`.',
      await: 'Await it.',
    },
  },
  defaultOptions: [],
  create(context) {
    const code = context.sourceCode;
    const types = new LibraryTypes(context);
    const callees = new Callees(types);
    const owners: ScopedOwner[] = [];
    /** Each variable, property or collection that is overwritten or has something taken out. */
    const changes: Node[] = [];
    /** Each `await`, `for await`, `await using` and `yield`. */
    const waits: Node[] = [];
    const reported = new Set<Node>();

    /** Adds the owners that a stack is given, unless it may pass them on, as its `move()` does. */
    function addStack(stack: Variable): void {
      const uses = stack.references.filter((it) => it.isRead()).map((it) => useOf(it.identifier));
      const adds = uses.every(
        (use) =>
          use.kind === 'member' &&
          /^(use|adopt|defer)$/.test(use.name) &&
          types.isStandardMember(use.member),
      );
      if (!adds) return;
      for (const { node } of uses) {
        if (node.type !== T.CallExpression || nameOf(methodOf(node)!) !== 'use') continue;
        const [made] = node.arguments;
        if (!made || !isOwner(types.kindAt(made))) continue;
        const { scope } = stack;
        const variable = made.type === T.Identifier ? variableOf(code, made) : null;
        if (!variable) {
          owners.push({
            start: node,
            name: `the owner in \`${stack.name}\``,
            sample: made,
            made,
            scope,
          });
        } else if (!isReassigned(variable) && alwaysRuns(node, scope.block)) {
          owners.push({
            start: variable,
            name: `\`${variable.name}\``,
            sample: made,
            made: null,
            scope,
          });
        }
      }
    }

    /** Whether what a step put somewhere may be taken out again before it is left behind. */
    function isUndone(flow: ValueFlow, step: Step, { scope }: ScopedOwner): boolean {
      const destination = flow.destinationOf(step);
      if (!destination) return false;
      const indexed = destination.type === T.MemberExpression && destination.computed;
      const place = code.getText(indexed ? destination.object : destination);
      return changes.some((change) => {
        if (change === destination || !contains(scope.variableScope.block, change)) return false;
        const later = change.range[0] > step.use.node.range[0];
        if (!later && functionOf(change) === functionOf(destination)) return false;
        const text = code.getText(change);
        return text.startsWith(place) && !/^[\w$]/.test(text.slice(place.length));
      });
    }

    /** Whether a step's value is known to hold the owner, by each of the steps that led to it. */
    function isCertain(flow: ValueFlow, step: Step, owner: ScopedOwner): boolean {
      if (isUndone(flow, step, owner)) return false;
      for (let at = step.previous; at; at = at.previous) {
        if (isUndone(flow, at, owner)) return false;
        const destination = flow.destinationOf(at);
        const variable = destination && flow.rootOf(destination);
        // A step into an outer variable is the escape, and what follows it is not another.
        if (variable && (isReassigned(variable) || !isInside(variable, owner))) return false;
        if (at.use.kind !== 'captured') continue;
        const use = useOf(at.value);
        if (use.kind === 'dropped') return false;
        if (use.kind === 'member' && !at.inside && !needsContents(use.name)) return false;
      }
      return true;
    }

    /** How a step takes its value out of the owner's scope, if it does. */
    function exitOf(flow: ValueFlow, step: Step, owner: ScopedOwner): string | undefined {
      const { use, value } = step;
      const { block, variableScope } = owner.scope;
      // A stack disposes only what it has been given by then.
      if (!contains(block, value) || value.range[1] < owner.sample.range[0]) return;
      if (use.kind === 'exported') return 'exported';
      if (use.kind === 'returned') {
        return functionOf(value) === variableScope.block ? 'returned' : undefined;
      }
      const destination = flow.destinationOf(step);
      // A raw resource is often stored only to be compared or counted.
      if (!destination || step.form === 'resource') return;
      // An event handler may well do all its work while the scope waits.
      const waitsLater = (wait: Node): boolean =>
        contains(block, wait) && wait.range[0] > value.range[1];
      if (step.inside === 'closure' && waits.some(waitsLater)) return;
      const variable = flow.rootOf(destination);
      if (!variable) return startsOutside(destination) ? 'stored' : undefined;
      if (isInside(variable, owner)) return;
      const isSeenOutside =
        variable.defs[0]?.node.type !== T.VariableDeclarator ||
        isExported(variable) ||
        variable.references.some((it) => it.isRead() && !contains(block, it.identifier));
      return use.kind !== 'bound' || isSeenOutside ? 'stored' : undefined;
    }

    /** Whether a step may give the resource to another owner, which its views would then follow. */
    function handsOn({ use, form, inside }: Step): boolean {
      if (form !== 'owner' || inside === 'closure') return false;
      if (use.kind === 'unknown') return true;
      if (use.kind === 'stored') return types.isAccessor(use.target);
      if (use.kind === 'member') {
        return HANDING_ON.has(use.name) || !types.isLibraryMember(use.member);
      }
      if (use.kind !== 'argument' || types.borrows(types.calleeAt(use.node))) return false;
      const method = methodOf(use.node);
      return (
        !(method && types.isStandardMember(method)) &&
        !types.expectsView(use.node.arguments[use.index]!)
      );
    }

    /** Whether an expression makes the first owner of a resource. An empty owner takes no argument. */
    function allocates(node: Node): node is Call {
      if (node.type !== T.CallExpression && node.type !== T.NewExpression) return false;
      const callee = types.calleeAt(node);
      if (!isInLibrary(callee)) return false;
      if (node.type === T.NewExpression) return node.arguments.length > 0;
      return /^(makeUnique|makeShared|makeTexture|adopt)$/.test(callee?.name?.getText() ?? '');
    }

    /** Whether the end of the scope is known to end a view or a resource of this owner. */
    function ends(
      flow: ValueFlow,
      { form, use, value }: Step,
      { sample, made }: ScopedOwner,
    ): boolean {
      const allocation = made && allocates(made) ? made : undefined;
      if (types.kindAt(sample) === 'shared' && !allocation) return false;
      // The user's deleter may leave the resource alive.
      if (form === 'resource' && !allocation) return false;
      if (form !== 'view' && allocation && types.passesDeleter(allocation)) return false;
      return !flow.steps.some((step) => {
        if (!handsOn(step)) return false;
        // Of two return statements, only one runs.
        const other = useOf(step.use.node);
        if (use.kind !== 'returned' || other.kind !== 'returned') return true;
        return other.node === use.node || functionOf(step.value) !== functionOf(value);
      });
    }

    function moveFix({ value }: Step): TSESLint.ReportFixFunction | undefined {
      const type = types.typeAt(value);
      if (!type.getProperty('move') || type !== type.getNonNullableType()) return;
      const { parent } = value;
      const isShorthand = parent?.type === T.Property && parent.shorthand;
      const text = isShorthand ? `: ${code.getText(value)}.move()` : '.move()';
      return (fixer) => fixer.insertTextAfter(value, text);
    }

    /** Reports the work that a step starts, if that is sure to need the owner after its scope. */
    function checkLateWork(flow: ValueFlow, step: Step, owner: ScopedOwner): void {
      const noun = lateWorkOf(types, callees, step);
      const { node } = step.use;
      const { block, variableScope } = owner.scope;
      if (!noun || !contains(block, node) || reported.has(node)) return;
      const own = waits.filter(
        (wait) =>
          contains(block, wait) &&
          functionOf(wait) === variableScope.block &&
          wait.range[1] > owner.sample.range[1] &&
          !(wait.type === T.VariableDeclaration && contains(wait, owner.sample)),
      );
      if (mayWaitAfter(node, block, own) || mayCancel(code, types, node, block)) return;
      if (!isCertain(flow, step, owner)) return;
      if (step.form !== 'owner' && !ends(flow, step, owner)) return;
      reported.add(node);
      const isReturned = node.parent?.type === T.ReturnStatement;
      const canAwait = isReturned && mayAwait(node) && types.typeAt(node).getProperty('then');
      const fix: TSESLint.ReportFixFunction = (fixer) => fixer.insertTextBefore(node, 'await ');
      context.report({
        node,
        messageId: 'late',
        data: { name: owner.name, noun },
        suggest: canAwait ? [{ messageId: 'await', fix }] : [],
      });
    }

    /** Whether `tidy` may leave an owner alone: it is kept, is the result, or goes to another owner. */
    function isSpared({ steps }: ValueFlow): boolean {
      const isResult = ({ use, form, inside }: Step): boolean =>
        use.kind === 'returned' && form === 'owner' && inside !== 'closure';
      return steps.some((step) => isKeep(types, step) || isResult(step) || handsOn(step));
    }

    function addTidied(call: Call): void {
      const callback = functionOf(call);
      if (!isTidyCallback(types, callback) || isUsingDeclarator(useOf(call).node)) return;
      if (!isOwner(types.kindAt(call)) || !callees.isFresh(types.compilerNode(call))) return;
      if (types.libraryNameAt(call) === 'keep') return;
      const scope = code.getScope(call).variableScope;
      const name = `the owner of line ${call.loc.start.line}`;
      owners.push({ start: call, name, sample: call, made: call, scope, isTidied: true });
    }

    function check(owner: ScopedOwner): void {
      const flow = new ValueFlow(context, types, owner.start);
      if (owner.isTidied && isSpared(flow)) return;
      for (const step of flow.steps) {
        checkLateWork(flow, step, owner);
        const verb = exitOf(flow, step, owner);
        if (!verb || !isCertain(flow, step, owner)) continue;
        if (step.form !== 'owner' && !ends(flow, step, owner)) continue;
        // The report goes to the element of a literal, which is where `move()` belongs.
        let source = step;
        while (source.previous?.use.kind === 'wrapped') source = source.previous;
        if (reported.has(source.value)) continue;
        reported.add(source.value);

        const { name } = owner;
        const noun = step.inside === 'closure' ? 'function' : step.form;
        if (noun === 'owner' && !owner.isTidied) {
          const fix = source.inside || verb === 'exported' ? undefined : moveFix(source);
          context.report({
            node: source.value,
            messageId: isContainer(types.kindAt(owner.sample)) ? 'container' : 'owner',
            data: { name: name[0]!.toUpperCase() + name.slice(1), verb },
            suggest: fix ? [{ messageId: 'move', fix }] : [],
          });
        } else {
          context.report({
            node: source.value,
            messageId: owner.isTidied ? 'tidied' : 'dependent',
            data: { name, verb, noun },
          });
        }
      }
    }

    return {
      VariableDeclarator(node): void {
        if (!isUsingDeclarator(node)) return;
        const [variable] = code.getDeclaredVariables(node);
        if (!variable) return;
        if (node.parent.kind === 'await using') waits.push(node.parent);
        const kind = types.kindAt(node.id);
        if (!isOwner(kind) && !isContainer(kind)) return addStack(variable);
        const { scope, name } = variable;
        owners.push({
          start: variable,
          name: `\`${name}\``,
          sample: node.id,
          made: node.init,
          scope,
        });
      },
      'AwaitExpression, YieldExpression, ForOfStatement[await=true]': (node: Node) =>
        void waits.push(node),
      AssignmentExpression: ({ left }) => void changes.push(left),
      UnaryExpression({ operator, argument }): void {
        if (operator === 'delete') changes.push(argument);
      },
      NewExpression: addTidied,
      CallExpression(call): void {
        addTidied(call);
        const method = methodOf(call);
        if (method && REMOVING.test(nameOf(method))) changes.push(method.object);
      },
      'Program:exit': () => owners.forEach(check),
    };
  },
});

/** Whether a variable ends no later than the owner. A parameter holds the caller's object. */
function isInside(variable: Variable, { scope }: ScopedOwner): boolean {
  const [definition] = variable.defs;
  if (!definition || /^(Parameter|ImportBinding)$/.test(definition.type)) return false;
  return contains(scope.block, variable.scope.block);
}

/** Whether a chain of properties with no variable at its start begins with `this` or a global. */
function startsOutside(node: Node): boolean {
  if (node.type === T.MemberExpression) return startsOutside(node.object);
  if (isCast(node)) return startsOutside(node.expression);
  return node.type === T.ThisExpression || node.type === T.Identifier;
}

/** Whether a call is a statement of the scope's own block, and so is under no condition. */
function alwaysRuns({ parent: statement }: Node, scope: Node): boolean {
  const block = ASTUtils.isFunction(scope) ? scope.body : scope;
  return statement?.type === T.ExpressionStatement && statement.parent === block;
}
