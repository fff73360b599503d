// Groups a file's expressions by the place that they name: a variable, or a chain of properties
// such as `this.mesh.indices`. A constant that is set to a variable names the same place as it.

import { AST_NODE_TYPES as T, TSESLint, type TSESTree } from '@typescript-eslint/utils';
import { isCast, isExported, isReassigned, nameOf, variableOf, type Variable } from './uses.js';

type Node = TSESTree.Node;

export class Place {
  readonly reads: Node[] = [];
  /** The declarators, assignments and loop bindings that put another value here. */
  readonly writes: Node[] = [];
  readonly properties = new Map<string, Place>();

  /** The variable that this is, unless it is a property or a `this`. */
  variable: Variable | undefined;

  /** `holder` is the object that this is a property of. */
  constructor(readonly holder?: Place) {}

  /** Whether code outside this file can reach it: it is a property, an import or an export. */
  get isOpen(): boolean {
    const { variable } = this;
    return (
      !variable ||
      variable.defs[0]?.type === TSESLint.Scope.DefinitionType.ImportBinding ||
      isExported(variable)
    );
  }
}

/** Every place in a file. `selves` is its `this` expressions. */
export function placesIn(code: TSESLint.SourceCode, selves: Node[]): Place[] {
  const all: Place[] = [];
  const roots = new Map<Variable | Node, Place>();

  function placeIn<Key>(places: Map<Key, Place>, key: Key, holder?: Place): Place {
    if (!places.has(key)) {
      places.set(key, new Place(holder));
      all.push(places.get(key)!);
    }
    return places.get(key)!;
  }

  function add(place: Place, node: Node): void {
    const write = writeOf(node);
    if (write) return void place.writes.push(write);
    place.reads.push(node);
    while (isCast(node.parent!)) node = node.parent;
    const member = node.parent!;
    if (member.type !== T.MemberExpression || member.object !== node || member.computed) return;
    add(placeIn(place.properties, nameOf(member), place), member);
  }

  for (const variable of code.scopeManager!.scopes.flatMap((scope) => scope.variables)) {
    const original = originalOf(code, variable);
    const place = placeIn(roots, original);
    place.variable = original;
    for (const reference of variable.references) {
      if (original === variable || reference.isRead()) add(place, reference.identifier);
    }
    // In a loop, `let a;` starts each turn with a new variable.
    const declarator = variable.defs[0]?.node;
    if (declarator?.type === T.VariableDeclarator && !declarator.init)
      place.writes.push(declarator);
  }
  for (const self of selves) add(placeIn(roots, binderOf(self)), self);
  return all;
}

/** The variable that an alias always equals, or else the variable itself. */
function originalOf(code: TSESLint.SourceCode, variable: Variable): Variable {
  const declarator = variable.defs[0]?.node;
  if (declarator?.type !== T.VariableDeclarator || declarator.id.type !== T.Identifier) {
    return variable;
  }
  let value: Node | null = declarator.init;
  while (value && isCast(value)) value = value.expression;
  const source = value?.type === T.Identifier ? variableOf(code, value) : null;
  const declared = source?.identifiers[0];
  if (!source || !declared || declared.range[0] >= declarator.range[0]) return variable;
  const changes = source.references.some((it) => it.isWrite() && !it.init);
  return changes || isReassigned(variable) ? variable : originalOf(code, source);
}

/** The node at whose end `target` has a new value, if it is written to. */
function writeOf(target: Node): Node | undefined {
  const node = target.parent!;
  switch (node.type) {
    case T.VariableDeclarator:
      return node.id === target ? node : undefined;
    case T.AssignmentExpression:
      return node.left === target ? node : undefined;
    case T.UnaryExpression:
      return node.operator === 'delete' ? node : undefined;
    case T.ForOfStatement:
      return node.left === target ? target : undefined;
    case T.AssignmentPattern:
      return node.left === target ? (writeOf(node) ?? node) : undefined;
    case T.Property:
      return node.value === target && node.parent.type === T.ObjectPattern
        ? writeOf(node.parent)
        : undefined;
    case T.ArrayPattern:
    case T.RestElement:
      return writeOf(node);
    default:
      return isCast(node) ? writeOf(node) : undefined;
  }
}

/** The function or class member that says what a `this` is. */
function binderOf(node: Node): Node {
  const binds = [T.FunctionDeclaration, T.FunctionExpression, T.PropertyDefinition, T.StaticBlock];
  return !node.parent || binds.includes(node.type) ? node : binderOf(node.parent);
}
