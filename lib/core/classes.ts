// Makes the exported classes behave well in ordinary JavaScript.

/** The key under which an object names the copy of the package that made it. */
const PACKAGE_COPY = Symbol.for('gpu-ptr.copy');
const thisCopy = {};

/**
 * Gives a class a tag, as WebGPU's own have, and one line to show in Node's console. Vue wraps only
 * untagged objects in its proxies, through which private members cannot be reached.
 */
export function describeClass<T extends object>(
  Class: { readonly prototype: T },
  tag: string,
  details: (instance: T) => string,
): void {
  const hidden = (value: unknown): PropertyDescriptor => ({
    value,
    writable: true,
    configurable: true,
  });
  function inspect(this: T): string {
    return `${this.constructor.name || tag} { ${details(this)} }`;
  }
  Object.defineProperties(Class.prototype, {
    [Symbol.toStringTag]: hidden(tag),
    [Symbol.for('nodejs.util.inspect.custom')]: hidden(inspect),
    [PACKAGE_COPY]: hidden(thisCopy),
  });
}

export function isFromAnotherCopy(value: unknown): boolean {
  const copy = (value as Record<symbol, unknown> | null | undefined)?.[PACKAGE_COPY];
  return copy !== undefined && copy !== thisCopy;
}
