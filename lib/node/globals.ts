// `openDevice` defines WebGPU's globals for good, and `installGpu` until it is disposed. Their uses
// may overlap and end in any order, so each property keeps a list of the values that are in force.

interface Overrides {
  readonly original: PropertyDescriptor | undefined;
  /** The last of these is the property's value. */
  readonly values: { readonly value: unknown }[];
}

const overridden = new WeakMap<object, Map<string, Overrides>>();

/** Sets a property, and returns the function that undoes that. */
export function override(target: object, name: string, value: unknown): () => void {
  const names = overridden.get(target) ?? new Map<string, Overrides>();
  const { original, values } = names.get(name) ?? {
    original: Object.getOwnPropertyDescriptor(target, name),
    values: [],
  };
  const entry = { value, writable: true, configurable: true };
  Object.defineProperty(target, name, entry);
  values.push(entry);
  overridden.set(target, names.set(name, { original, values }));
  return () => {
    values.splice(values.indexOf(entry), 1);
    if (values.length === 0) names.delete(name);
    const previous = values.at(-1) ?? original;
    if (previous) Object.defineProperty(target, name, previous);
    else Reflect.deleteProperty(target, name);
  };
}

/** Defines those of `globals` that the runtime lacks, and returns the function that undoes that. */
export function defineMissing(globals: Record<string, unknown>): () => void {
  const undos = Object.entries(globals).flatMap(([name, value]) => {
    const present: unknown = Reflect.get(globalThis, name);
    if (present === undefined) return override(globalThis, name, value);
    // An earlier call defined it, and it has to outlast that call's undoing.
    return overridden.get(globalThis)?.has(name) ? override(globalThis, name, present) : [];
  });
  return () => undos.forEach((undo) => undo());
}

/** Like `defineMissing`, with no way back. */
export function defineMissingForGood(globals: Record<string, unknown>): void {
  if (definedForGood.has(globals)) return;
  definedForGood.add(globals);
  defineMissing(globals);
}

const definedForGood = new WeakSet<object>();
