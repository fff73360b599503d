// Follows an owner through a file: into variables, literals and closures, and on to the views that
// are cut from it. It ignores the order of statements, so it finds all that may happen to the owner.

import { AST_NODE_TYPES as T, type TSESLint, type TSESTree } from '@typescript-eslint/utils';
import { isDeferred, isPromiseExecutor, runsAtOnce } from './callbacks.js';
import type { Context, LibraryTypes } from './library-types.js';
import { EXPOSING } from './members.js';
import { exportOf, isCast, methodOf, nameOf, useOf, variableOf } from './uses.js';
import type { Use, Variable } from './uses.js';

type Node = TSESTree.Node;

/** One thing that is done with the owner, or with something that depends on it. */
export interface Step {
  readonly value: Node;
  readonly use: Use | { kind: 'captured'; node: Node };
  /** `resource` is what the library no longer guards: a raw buffer, or a handle's value. */
  readonly form: 'owner' | 'view' | 'resource' | 'bind group' | 'texture view' | 'bundle';
  /** What `value` is, if it only holds that form. */
  readonly inside?: 'literal' | 'closure';
  readonly previous?: Step;
}

type Origin = Omit<Step, 'value' | 'use'>;

/** The library's functions whose result depends on the owners that they are given. */
const DERIVING = new Map<string, Step['form']>([
  ['texels', 'view'],
  ['borrow', 'view'],
  ['bindGroup', 'bind group'],
  ['textureView', 'texture view'],
  ['CachedBundle', 'bundle'],
]);

export class ValueFlow {
  readonly steps: Step[] = [];
  readonly #code: TSESLint.SourceCode;
  readonly #types: LibraryTypes;
  readonly #seen = new Map<Node | Variable, Set<string>>();

  constructor(context: Context, types: LibraryTypes, start: Node | Variable) {
    this.#code = context.sourceCode;
    this.#types = types;
    if ('references' in start) this.#followVariable(start, { form: 'owner' });
    else this.#follow(start, { form: 'owner' });
  }

  /** The variable, property or collection that a step puts its value in. */
  destinationOf({ use }: Step): Node | undefined {
    if (use.kind === 'bound') return use.target;
    // A setter may move or clone what it is given.
    if (use.kind === 'stored') return this.#types.isAccessor(use.target) ? undefined : use.target;
    if (use.kind !== 'argument') return;
    const method = methodOf(use.node);
    if (!method || !this.#types.isStandardMember(method)) return;
    if (this.#types.typeAt(method.object).getSymbol()?.name === 'WeakSet') return;
    // The first argument of `set` is a key, or bytes that a typed array copies.
    const adds = use.index === 1 ? /^(push|unshift|set)$/ : /^(push|unshift|add|use)$/;
    return adds.test(nameOf(method)) ? method.object : undefined;
  }

  /** The variable at the start of `a.b[c]`. */
  rootOf(node: Node): Variable | null {
    if (node.type === T.MemberExpression) return this.rootOf(node.object);
    if (isCast(node)) return this.rootOf(node.expression);
    return node.type === T.Identifier ? variableOf(this.#code, node) : null;
  }

  #follow(value: Node, origin: Origin): void {
    if (!this.#isNew(value, origin)) return;
    const use = useOf(value);
    const previous: Step = { ...origin, value, use };
    this.steps.push(previous);
    const same = { ...origin, previous };
    const held = { ...same, inside: origin.inside ?? 'literal' } as const;

    const destination = this.destinationOf(previous);
    const variable = destination && this.rootOf(destination);
    if (variable) this.#followVariable(variable, use.kind === 'bound' ? same : held);
    if (use.node.type === T.AssignmentExpression && destination) this.#follow(use.node, same);
    if (use.kind === 'wrapped') this.#follow(use.node, held);
    if (use.kind === 'argument' && this.#types.libraryNameAt(use.node) === 'keep')
      this.#follow(use.node, same);
    const form = this.#derivedForm(previous);
    if (form) this.#follow(use.node, { form, previous });
  }

  #followVariable(variable: Variable, origin: Origin): void {
    if (!this.#isNew(variable, origin)) return;
    const statement = exportOf(variable);
    if (statement) {
      const use = { kind: 'exported', node: statement } as const;
      this.steps.push({ ...origin, value: variable.identifiers[0]!, use });
    }
    for (const reference of variable.references) {
      if (!reference.isRead() || isInType(reference.identifier)) continue;
      this.#follow(reference.identifier, origin);
      const closure = closureAround(this.#types, reference, variable);
      if (!closure) continue;
      const use = { kind: 'captured', node: closure } as const;
      const previous: Step = { ...origin, value: reference.identifier, use };
      this.steps.push(previous);
      const held = { form: origin.form, inside: 'closure', previous } as const;
      if (closure.type !== T.FunctionDeclaration) this.#follow(closure, held);
      else if (closure.id) this.#followVariable(this.#code.getDeclaredVariables(closure)[0]!, held);
    }
  }

  /** The form of the result, if a step makes something that dies with the owner. */
  #derivedForm({ use, form, inside }: Step): Step['form'] | undefined {
    const types = this.#types;
    if (use.kind === 'argument') {
      const method = methodOf(use.node);
      if (method && nameOf(method) === 'createBindGroup') return 'bind group';
      const derived = DERIVING.get(types.libraryNameAt(use.node));
      return derived === 'view' && form === 'resource' ? form : derived;
    }
    if (use.kind !== 'member' || inside) return;
    const type = types.typeAt(use.node);
    if (form === 'resource') return use.name === 'createView' ? 'texture view' : undefined;
    if (!types.isLibraryMember(use.member)) return;
    // A reference's `get()` promises a number, and exposes nothing.
    if (EXPOSING.has(use.name) && !type.getProperty('then')) return 'resource';
    const kind = types.awaitedKindOf(type);
    return kind === 'view' || kind === 'mapping' ? 'view' : undefined;
  }

  #isNew(key: Node | Variable, { form, inside }: Origin): boolean {
    const seen = this.#seen.get(key) ?? new Set();
    this.#seen.set(key, seen);
    return seen.size < seen.add(`${form} ${inside}`).size;
  }
}

/**
 * The outermost function that holds a reference and not the declaration of its variable. One that runs at
 * once gives way to a timer's or a promise's callback inside it, which is what holds on to the value.
 */
function closureAround(
  types: LibraryTypes,
  reference: TSESLint.Scope.Reference,
  variable: Variable,
): Node | undefined {
  let closure: Node | undefined;
  let scope = reference.from.variableScope;
  while (scope !== variable.scope.variableScope && scope.upper) {
    const { block } = scope;
    const givesWay =
      closure &&
      isDeferred(types, closure) &&
      (runsAtOnce(types, block) || isPromiseExecutor(types, block));
    if (!givesWay) closure = block;
    scope = scope.upper.variableScope;
  }
  return closure;
}

function isInType({ parent }: Node): boolean {
  return parent?.type === T.TSTypeQuery || parent?.type === T.TSQualifiedName;
}
