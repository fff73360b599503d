// Looks into the functions that a file calls. A type does not say whether a function returns a new
// owner or lends one that it keeps, so the body decides, and a function with no body in sight
// gets the benefit of the doubt. A body may be in another file, so this reads the compiler's tree.

import ts from 'typescript';
import { isInLibrary, needsDisposing, type LibraryTypes } from './library-types.js';
import { needsContents, REFILLING } from './members.js';

export class Callees {
  readonly #types: LibraryTypes;
  readonly #factories = new Map<ts.Node, boolean>();

  constructor(types: LibraryTypes) {
    this.#types = types;
  }

  /** Whether an expression gives an owner, a policy or a mapping that nothing else will dispose. */
  isFresh(expression: ts.Node): boolean {
    const { checker } = this.#types;
    const node = unwrapped(expression);
    if (ts.isConditionalExpression(node)) return this.#allFresh([node.whenTrue, node.whenFalse]);
    if (!ts.isCallExpression(node) && !ts.isNewExpression(node)) return false;
    if (!needsDisposing(this.#types.awaitedKindOf(checker.getTypeAtLocation(node)))) return false;
    const callee = this.#types.calleeOf(node);
    if (!callee) return false;
    if (ts.isNewExpression(node)) return isInLibrary(callee) || keepsToItself(callee);
    if (!isInLibrary(callee)) return this.#isFactory(callee);
    const [name, given] = [this.#types.libraryNameOf(node), node.arguments[0]];
    if (name === 'keep' && given) return this.isFresh(given);
    if (name === 'tidy' && given) {
      const callback = checker.getTypeAtLocation(given).getCallSignatures()[0]?.getDeclaration();
      return callback !== undefined && this.#isFactory(callback);
    }
    // The declared type tells `move()` from a generic function that hands back what it was given.
    const declared = checker.getSignatureFromDeclaration(callee)!.getReturnType();
    return !declared.isTypeParameter() && needsDisposing(this.#types.awaitedKindOf(declared));
  }

  /** Whether a function only uses the contents of a parameter, and so cannot take an empty owner. */
  needsContentsOf(callee: ts.SignatureDeclaration, index: number): boolean {
    const mentions = this.#mentionsOfParameter(callee, index);
    return mentions.length > 0 && mentions.every((it) => this.#isBorrowed(it, needsContents));
  }

  /** Whether a function's source shows that it may keep a parameter after it has returned. */
  mayKeep(callee: ts.SignatureDeclaration, index: number): boolean {
    const isBorrowed = (mention: ts.Node): boolean =>
      ts.findAncestor(mention, ts.isFunctionLike) === callee &&
      this.#isBorrowed(mention, () => true);
    return !this.#mentionsOfParameter(callee, index).every(isBorrowed);
  }

  /** Whether a function needs the contents of a parameter after an `await` that it always reaches. */
  usesAfterAwait(callee: ts.SignatureDeclaration, index: number): boolean {
    const body = bodyOf(callee);
    if (!body || !ts.isBlock(body) || !this.needsContentsOf(callee, index)) return false;
    const wait = body.statements.filter(isStraight).map(firstAwaitIn).find(Boolean);
    if (!wait) return false;
    return this.#mentionsOfParameter(callee, index).some((mention) => mention.pos >= wait.end);
  }

  /** None if the function's body is out of sight. */
  #mentionsOfParameter(callee: ts.SignatureDeclaration, index: number): ts.Node[] {
    const parameter = callee.parameters.filter((it) => it.name.getText() !== 'this')[index];
    const body = bodyOf(callee);
    if (!parameter || parameter.dotDotDotToken || !body) return [];
    return this.#mentions(parameter.name, body);
  }

  #allFresh(results: ts.Node[], isFresh = (node: ts.Node) => this.isFresh(node)): boolean {
    const values = results.filter((result) => !/^(null|undefined)$/.test(result.getText()));
    return values.length > 0 && values.every(isFresh);
  }

  #isFactory(callee: ts.SignatureDeclaration): boolean {
    const body = bodyOf(callee);
    if (!body) return false;
    if (!this.#factories.has(callee)) {
      // This ends the search in a function that calls itself.
      this.#factories.set(callee, false);
      const results = ts.isBlock(body) ? resultsOf(body) : [body];
      const isFresh = (node: ts.Node): boolean =>
        this.isFresh(node) || this.#isFreshLocal(unwrapped(node), body, results);
      this.#factories.set(callee, this.#allFresh(results, isFresh));
    }
    return this.#factories.get(callee)!;
  }

  /** Whether a name is that of a new owner, which the function returns and does not also keep. */
  #isFreshLocal(name: ts.Node, body: ts.Node, results: ts.Node[]): boolean {
    const local = this.#types.checker.getSymbolAtLocation(name)?.valueDeclaration;
    if (!local || !ts.isVariableDeclaration(local) || !local.initializer) return false;
    if (ts.findAncestor(local, ts.isFunctionLike) !== body.parent) return false;
    if (!this.isFresh(local.initializer)) return false;
    return this.#mentions(local.name, body).every(
      (mention) =>
        results.some((result) => unwrapped(result) === mention) ||
        (ts.findAncestor(mention, ts.isFunctionLike) === body.parent &&
          this.#isBorrowed(mention, (member) => !REFILLING.has(member))),
    );
  }

  /** Whether a mention is an argument that is only borrowed, or picks an allowed member. */
  #isBorrowed(mention: ts.Node, allows: (member: string) => boolean): boolean {
    const { parent } = mention;
    if (ts.isPropertyAccessExpression(parent)) {
      const member = this.#types.checker.getSymbolAtLocation(parent.name);
      return isInLibrary(member?.declarations?.[0]) && allows(parent.name.text);
    }
    const call = ts.isArrayLiteralExpression(parent) ? parent.parent : parent;
    if (!ts.isCallExpression(call)) return false;
    const callee = this.#types.calleeOf(call);
    if (this.#types.borrows(callee)) return true;
    // A collection's `push` or `set` keeps what it is given.
    return !this.#types.isStandard(callee) && this.#types.expectsViewOf(mention);
  }

  /** Every other identifier with this name. One that means something else only adds caution. */
  #mentions(name: ts.BindingName, body: ts.Node): ts.Node[] {
    const found: ts.Node[] = [];
    const visit = (node: ts.Node): void => {
      if (ts.isIdentifier(node) && node !== name && node.text === name.getText()) found.push(node);
      ts.forEachChild(node, visit);
    };
    visit(body);
    return found;
  }
}

function bodyOf(callee: ts.SignatureDeclaration): ts.Node | undefined {
  return 'body' in callee ? callee.body : undefined;
}

/** Whether a statement is neither a branch nor a loop. */
function isStraight(statement: ts.Statement): boolean {
  return ts.isExpressionStatement(statement) || ts.isVariableStatement(statement);
}

function firstAwaitIn(node: ts.Node): ts.Node | undefined {
  if (ts.isFunctionLike(node)) return undefined;
  return ts.forEachChild(node, firstAwaitIn) ?? (ts.isAwaitExpression(node) ? node : undefined);
}

/** Whether a subclass's constructor gives its instance to nobody, as `stack.use(this)` would. */
function keepsToItself(constructor: ts.SignatureDeclaration): boolean {
  const givesAway = (node: ts.Node): boolean | undefined =>
    node.kind === ts.SyntaxKind.ThisKeyword
      ? !ts.isPropertyAccessExpression(node.parent)
      : ts.forEachChild(node, givesAway);
  const body = bodyOf(constructor);
  return body !== undefined && !givesAway(body);
}

/** The expressions that a function's own `return` statements give. */
function resultsOf(body: ts.Block): ts.Node[] {
  const results: ts.Node[] = [];
  const visit = (node: ts.Node): void => {
    if (ts.isReturnStatement(node) && node.expression) results.push(node.expression);
    else if (!ts.isFunctionLike(node)) ts.forEachChild(node, visit);
  };
  visit(body);
  return results;
}

function unwrapped(node: ts.Node): ts.Node {
  const wraps =
    ts.isParenthesizedExpression(node) ||
    ts.isAwaitExpression(node) ||
    ts.isNonNullExpression(node) ||
    ts.isAsExpression(node) ||
    ts.isSatisfiesExpression(node);
  return wraps ? unwrapped(node.expression) : node;
}
