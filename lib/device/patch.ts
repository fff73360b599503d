export type Method = (this: unknown, ...args: never[]) => unknown;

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
    if (Reflect.get(target, name) !== value) return;
    if (before) Object.defineProperty(target, name, before);
    else Reflect.deleteProperty(target, name);
  };
}
