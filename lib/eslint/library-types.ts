// Recognizes gpu-ptr's types and functions by the package that declares them. A user's class of the
// same name is therefore not ours, while an alias or a subclass of ours is.

import { existsSync, readFileSync } from 'node:fs';
import { AST_NODE_TYPES as T, ESLintUtils } from '@typescript-eslint/utils';
import type { TSESLint, TSESTree } from '@typescript-eslint/utils';
import ts from 'typescript';

export type Context = Readonly<TSESLint.RuleContext<string, []>>;
export type Call = TSESTree.CallExpression | TSESTree.NewExpression;

/** What a value is to the rules. `unique` and `shared` are pointers, handles and vectors. */
export type Kind = 'unique' | 'shared' | 'policy' | 'mapping' | 'view' | Container;

/** What has to be disposed as an owner has, but cannot be moved. */
type Container = 'cache' | 'bundle' | 'stream';

/** A class has the kind of its nearest ancestor here. An abstract owner may well be a shared one. */
const KINDS = new Map<string, Kind>([
  ['UniqueDevicePtr', 'unique'],
  ['UniqueHandle', 'unique'],
  ['DeviceVector', 'unique'],
  ['DeviceOwner', 'shared'],
  ['HandleOwner', 'shared'],
  ['ExecutionPolicy', 'policy'],
  ['Mapping', 'mapping'],
  ['DeviceCache', 'cache'],
  ['CachedBundle', 'bundle'],
  ['DevicePtr', 'view'],
  ['ReadonlyDevicePtr', 'view'],
  ['DeviceReference', 'view'],
  ['TexelView', 'view'],
]);

/** The library's functions that do more with an owner than use it for the length of the call. */
const TAKERS = new Set(['assign', 'swap', 'adopt', 'ignoreLeak']);

export function isOwner(kind: Kind | undefined): boolean {
  return kind === 'unique' || kind === 'shared';
}

export function isContainer(kind: Kind | undefined): kind is Container {
  return kind === 'cache' || kind === 'bundle' || kind === 'stream';
}

export function needsDisposing(kind: Kind | undefined): boolean {
  return kind !== undefined && kind !== 'view';
}

const libraryFiles = new WeakMap<ts.SourceFile, boolean>();

export function isInLibrary(declaration: ts.Node | undefined): boolean {
  const file = declaration?.getSourceFile();
  if (!file) return false;
  let found = libraryFiles.get(file);
  if (found === undefined) {
    const root = /^(.*)\/(?:dist\/cjs|lib)\//.exec(file.fileName)?.[1];
    const manifest = `${root}/package.json`;
    found =
      root !== undefined &&
      existsSync(manifest) &&
      /"name":\s*"([^"]*)"/.exec(readFileSync(manifest, 'utf8'))?.[1] === 'gpu-ptr';
    libraryFiles.set(file, found);
  }
  return found;
}

/** Answers questions about the types in the file that is being linted. */
export class LibraryTypes {
  readonly checker: ts.TypeChecker;
  readonly #program: ts.Program;
  readonly #nodes: { get(node: TSESTree.Node): ts.Node };

  constructor(context: Context) {
    const services = ESLintUtils.getParserServices(context);
    this.#program = services.program;
    this.#nodes = services.esTreeNodeToTSNodeMap;
    this.checker = services.program.getTypeChecker();
  }

  compilerNode(node: TSESTree.Node): ts.Node {
    return this.#nodes.get(node);
  }

  typeAt(node: TSESTree.Node): ts.Type {
    return this.checker.getTypeAtLocation(this.compilerNode(node));
  }

  kindAt(node: TSESTree.Node): Kind | undefined {
    return this.kindOf(this.typeAt(node));
  }

  /** The kind of a type, or of what it promises. */
  awaitedKindOf(type: ts.Type): Kind | undefined {
    return this.kindOf(this.checker.getAwaitedType(type) ?? type);
  }

  /** A union has a kind only if all of it but null and undefined does. */
  kindOf(given: ts.Type): Kind | undefined {
    const type = this.checker.getBaseConstraintOfType(given) ?? given;
    if (type.isUnion()) {
      const kinds = type.types
        .filter(({ flags }) => !(flags & (ts.TypeFlags.Null | ts.TypeFlags.Undefined)))
        .map((each) => this.kindOf(each));
      if (kinds.every((kind) => kind === kinds[0])) return kinds[0];
      return kinds.every(isOwner) ? 'shared' : undefined;
    }
    if (type.isIntersection()) return this.#firstKind(type.types);
    const symbol = type.getSymbol();
    if (!symbol || !(symbol.flags & (ts.SymbolFlags.Class | ts.SymbolFlags.Interface))) return;
    // The class itself, as a value, has the same symbol as its instances.
    if (type.getProperty('prototype')) return;
    // What `openStream` gives has no class that a program could name.
    const kind = KINDS.get(symbol.name) ?? (type.getProperty('copyTo') && 'stream');
    if (kind && symbol.declarations?.some(isInLibrary)) return kind;
    return this.#firstKind(this.checker.getDeclaredTypeOfSymbol(symbol).getBaseTypes() ?? []);
  }

  /** The declaration of the function that a call resolves to. */
  calleeOf(call: ts.CallLikeExpression): ts.SignatureDeclaration | undefined {
    return this.checker.getResolvedSignature(call)?.getDeclaration();
  }

  calleeAt(call: Call): ts.SignatureDeclaration | undefined {
    return this.calleeOf(this.compilerNode(call) as ts.CallLikeExpression);
  }

  /** The name of the library's function or class that a call resolves to, or the empty string. */
  libraryNameOf(call: ts.CallLikeExpression): string {
    const callee = this.calleeOf(call);
    if (!callee || !isInLibrary(callee)) return '';
    return (ts.isConstructorDeclaration(callee) ? callee.parent : callee).name?.getText() ?? '';
  }

  libraryNameAt(call: Call): string {
    return this.libraryNameOf(this.compilerNode(call) as ts.CallLikeExpression);
  }

  /** Whether a function is the library's, and leaves the owners that it is given as they were. */
  borrows(callee: ts.SignatureDeclaration | undefined): boolean {
    return isInLibrary(callee) && !TAKERS.has(callee?.name?.getText() ?? '');
  }

  /** Whether a member is the library's, and not one that a subclass adds or overrides. */
  isLibraryMember(member: TSESTree.MemberExpression): boolean {
    return this.symbolAt(member.property)?.declarations?.some(isInLibrary) ?? false;
  }

  /** Whether a member is one of JavaScript's own, such as an array's `push`. */
  isStandardMember(member: TSESTree.MemberExpression): boolean {
    const declarations = this.symbolAt(member.property)?.declarations ?? [];
    return declarations.some((it) => this.isStandard(it));
  }

  isStandard(declaration: ts.Node | undefined): boolean {
    return !!declaration && this.#program.isSourceFileDefaultLibrary(declaration.getSourceFile());
  }

  /** Whether an expression runs a getter or a setter. */
  isAccessor(node: TSESTree.Node): boolean {
    const symbol = node.type === T.MemberExpression ? this.symbolAt(node.property) : undefined;
    return symbol !== undefined && (symbol.flags & ts.SymbolFlags.Accessor) !== 0;
  }

  /** Whether the type that an argument has to have is a view or a binding, which cannot own. */
  expectsView(argument: TSESTree.Node): boolean {
    return this.expectsViewOf(this.compilerNode(argument));
  }

  expectsViewOf(argument: ts.Node): boolean {
    const expected = this.checker.getContextualType(argument as ts.Expression);
    if (!expected) return false;
    const type = expected.getNonNullableType();
    const isBinding = (it: ts.Type): boolean => it.getSymbol()?.name === 'GPUBufferBinding';
    return this.kindOf(type) === 'view' || (type.isUnion() ? type.types : [type]).some(isBinding);
  }

  /** Whether a call has an argument with a `deleter`. */
  passesDeleter(call: Call): boolean {
    return call.arguments.some((it) => this.typeAt(it).getNonNullableType().getProperty('deleter'));
  }

  symbolAt(node: TSESTree.Node): ts.Symbol | undefined {
    return this.checker.getSymbolAtLocation(this.compilerNode(node));
  }

  #firstKind(types: readonly ts.Type[]): Kind | undefined {
    const kinds = types.map((each) => this.kindOf(each));
    return kinds.find(needsDisposing) ?? kinds.find(Boolean);
  }
}
