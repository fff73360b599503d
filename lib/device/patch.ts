export type Method = (this: unknown, ...args: never[]) => unknown;

/**
 * Wraps a method of one object, and gives the function that puts the original back. If someone else
 * has wrapped it since, the wrapper has to stay in place, and from then on only passes calls through.
 * `wrap` gets the original, and the function that now stands in its place.
 */
export function patch(
  target: object,
  name: string,
  wrap: (original: Method, installed: Method) => Method,
): () => void {
  const before = Object.getOwnPropertyDescriptor(target, name);
  const original = Reflect.get(target, name) as Method;
  const installed: Method = function (...args) {
    return current.apply(this, args);
  };
  let current = wrap(original, installed);
  Object.defineProperty(target, name, { value: installed, writable: true, configurable: true });
  return () => {
    current = original;
    if (Reflect.get(target, name) !== installed) return;
    if (before) Object.defineProperty(target, name, before);
    else Reflect.deleteProperty(target, name);
  };
}
