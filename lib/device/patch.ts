export type Method = (this: unknown, ...args: never[]) => unknown;

type Wrap = (original: Method) => Method;

/** A wrapper on an object, and the property that it has taken the place of. */
interface Layer {
  isWanted: boolean;
  readonly under: PropertyDescriptor | undefined;
}

const layers = new WeakMap<object, Layer>();

/**
 * Wraps a method of one object, and gives the function that puts the original back. If someone else
 * has wrapped it since, the wrapper has to stay, so it must be harmless once it is no longer wanted.
 */
export function patch(target: object, name: string, wrap: Wrap): () => void {
  const layer = { isWanted: true, under: Object.getOwnPropertyDescriptor(target, name) };
  const wrapper = wrap(Reflect.get(target, name) as Method);
  layers.set(wrapper, layer);
  define(target, name, wrapper);
  return () => takeOff(target, name, layer);
}

function define(target: object, name: string, value: Method): void {
  Object.defineProperty(target, name, { value, writable: true, configurable: true });
}

/** Patches may end in any order, so this also takes off those that had to stay under it. */
function takeOff(target: object, name: string, layer: Layer): void {
  layer.isWanted = false;
  const top = Object.getOwnPropertyDescriptor(target, name);
  let wanted = top;
  for (let each; (each = layers.get(wanted?.value as object)) && !each.isWanted;)
    wanted = each.under;
  if (wanted === top) return;
  if (wanted) Object.defineProperty(target, name, wanted);
  else Reflect.deleteProperty(target, name);
}

/**
 * As `patch`, for a long-lived instance. The wrapper does nothing once it is restored, and calls
 * whatever method the class has at the time, which a leak check may wrap later.
 */
export class InstancePatch {
  #latest: { readonly wrapper: Method; readonly layer: Layer } | null = null;

  constructor(
    readonly target: object,
    readonly name: string,
    readonly wrap: Wrap,
  ) {}

  /** It can be applied again after `restore`. A batch does that in every frame, so the wrapper is kept. */
  apply(): void {
    const { target, name } = this;
    const isSame = this.#latest && !this.#latest.layer.under && !Object.hasOwn(target, name);
    const { wrapper, layer } = isSame ? this.#latest! : (this.#latest = this.#make());
    layer.isWanted = true;
    define(target, name, wrapper);
  }

  restore(): void {
    takeOff(this.target, this.name, this.#latest!.layer);
  }

  #make(): { wrapper: Method; layer: Layer } {
    const { target, name } = this;
    const layer = { isWanted: false, under: Object.getOwnPropertyDescriptor(target, name) };
    const inherited: Method = function (...args) {
      return (Object.getPrototypeOf(target) as Record<string, Method>)[name]!.apply(this, args);
    };
    const original = layer.under ? (Reflect.get(target, name) as Method) : inherited;
    const wrapped = this.wrap(original);
    const wrapper: Method = function (...args) {
      return (layer.isWanted ? wrapped : original).apply(this, args);
    };
    layers.set(wrapper, layer);
    return { wrapper, layer };
  }
}

/** Applies an `InstancePatch` once, and gives the function that restores it. */
export function patchInstance(target: object, name: string, wrap: Wrap): () => void {
  const made = new InstancePatch(target, name, wrap);
  made.apply();
  return () => made.restore();
}
