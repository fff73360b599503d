export type Method = (this: unknown, ...args: never[]) => unknown;

/** For each wrapper that is no longer wanted, the property that it took the place of. */
const unwanted = new WeakMap<object, PropertyDescriptor | undefined>();

/**
 * Wraps a method of one object, and gives the function that puts the original back. If someone else
 * has wrapped it since, the wrapper has to stay, so it must be harmless once it is no longer wanted.
 */
export function patch(
  target: object,
  name: string,
  wrap: (original: Method) => Method,
): () => void {
  const before = Object.getOwnPropertyDescriptor(target, name);
  const value = wrap(Reflect.get(target, name) as Method);
  Object.defineProperty(target, name, { value, writable: true, configurable: true });
  return () => {
    unwanted.set(value, before);
    // Patches may end in any order, so this also takes off those that had to stay under it.
    for (
      let top;
      unwanted.has((top = Object.getOwnPropertyDescriptor(target, name)?.value as object));
    ) {
      const under = unwanted.get(top);
      if (under) Object.defineProperty(target, name, under);
      else Reflect.deleteProperty(target, name);
    }
  };
}

/**
 * As `patch`, for a long-lived instance. The wrapper does nothing once it is restored, and calls
 * whatever method the class has at the time, which a leak check may wrap later.
 */
export function patchInstance(
  target: object,
  name: string,
  wrap: (original: Method) => Method,
): () => void {
  const inherited: Method = function (...args) {
    return (Object.getPrototypeOf(target) as Record<string, Method>)[name]!.apply(this, args);
  };
  let isWanted = true;
  const restore = patch(target, name, (found) => {
    const original = Object.hasOwn(target, name) ? found : inherited;
    const wrapper = wrap(original);
    return function (...args) {
      return (isWanted ? wrapper : original).apply(this, args);
    };
  });
  return () => {
    isWanted = false;
    restore();
  };
}
