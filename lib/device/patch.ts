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
  const layer = { isWanted: true, under: uncover(target, name) };
  const wrapper = wrap(Reflect.get(target, name) as Method);
  layers.set(wrapper, layer);
  define(target, name, wrapper);
  return () => takeOff(target, name, layer);
}

function define(target: object, name: string, value: Method): void {
  Object.defineProperty(target, name, { value, writable: true, configurable: true });
}

function takeOff(target: object, name: string, layer: Layer): void {
  layer.isWanted = false;
  uncover(target, name);
}

/**
 * Takes unwanted wrappers off the top, and gives the property that is left. Patches and a test's spies
 * end in any order, so a wrapper may have had to stay, or a spy may have put it back.
 */
function uncover(target: object, name: string): PropertyDescriptor | undefined {
  const top = Object.getOwnPropertyDescriptor(target, name);
  let wanted = top;
  for (let each; (each = layers.get(wanted?.value as object)) && !each.isWanted;)
    wanted = each.under;
  if (wanted === top) return top;
  if (wanted) Object.defineProperty(target, name, wanted);
  else Reflect.deleteProperty(target, name);
  return wanted;
}

/**
 * As `patch`, for a long-lived instance. The wrapper does nothing once it is restored, and calls
 * whatever method the class has at the time, which a leak check may wrap later.
 *
 * A spy may hold an earlier wrapper, and put that back at any time. So all of them work while the patch
 * is applied, but for one that a call reaches by way of another.
 */
export class InstancePatch {
  #latest: { readonly wrapper: Method; readonly layer: Layer } | null = null;
  #callsUnderWay = 0;

  constructor(
    readonly target: object,
    readonly name: string,
    readonly wrap: Wrap,
  ) {}

  /** It can be applied again after `restore`. A batch does that in every frame, so the wrapper is kept. */
  apply(): void {
    const { target, name } = this;
    const under = uncover(target, name);
    const isSame = this.#latest && !this.#latest.layer.under && !under;
    const { wrapper, layer } = isSame ? this.#latest! : (this.#latest = this.#make(under));
    layer.isWanted = true;
    define(target, name, wrapper);
  }

  restore(): void {
    takeOff(this.target, this.name, this.#latest!.layer);
  }

  /**
   * Whether the method is one that may not call the applied wrapper. An unknown function is taken to be
   * a later spy, which does call it. A bound one is no spy, but the original that a spy has put back.
   */
  get isOff(): boolean {
    const { target, name } = this;
    const { wrapper, layer } = this.#latest!;
    let method = (target as Record<string, unknown>)[name];
    while (method !== wrapper) {
      const inherited = (Object.getPrototypeOf(target) as Record<string, unknown>)[name];
      if (!method || method === inherited || method === layer.under?.value) return true;
      const other = layers.get(method);
      if (!other) return (method as Method).name.startsWith('bound ');
      method = other.under?.value;
    }
    return false;
  }

  #make(under: PropertyDescriptor | undefined): { wrapper: Method; layer: Layer } {
    const { target, name } = this;
    const layer = { isWanted: false, under };
    const inherited: Method = function (...args) {
      return (Object.getPrototypeOf(target) as Record<string, Method>)[name]!.apply(this, args);
    };
    const original = under ? this.#counting(Reflect.get(target, name) as Method) : inherited;
    const wrapped = this.wrap(original);
    const isDue = (): boolean => this.#latest!.layer.isWanted && this.#callsUnderWay === 0;
    const wrapper: Method = function (...args) {
      return (isDue() ? wrapped : original).apply(this, args);
    };
    layers.set(wrapper, layer);
    return { wrapper, layer };
  }

  #counting(method: Method): Method {
    const count = (change: number): number => (this.#callsUnderWay += change);
    return function (...args) {
      count(1);
      try {
        return method.apply(this, args);
      } finally {
        count(-1);
      }
    };
  }
}

/** Applies an `InstancePatch` once, and gives the function that restores it. */
export function patchInstance(target: object, name: string, wrap: Wrap): () => void {
  const made = new InstancePatch(target, name, wrap);
  made.apply();
  return () => made.restore();
}
