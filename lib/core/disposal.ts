/// <reference lib="esnext.disposable" preserve="true" />

// The registered names are those that esbuild and Babel fall back on, so a compiled `using`
// finds the methods whether it ran before or after this module.
for (const name of ['dispose', 'asyncDispose']) {
  if (!(name in Symbol)) {
    Object.defineProperty(Symbol, name, { value: Symbol.for(`Symbol.${name}`) });
  }
}

/** A `Disposable` that can be ended by name as well. Disposing it twice does nothing. */
export interface Scoped extends Disposable {
  dispose(): void;
}

/** @internal */
export function scoped(end: () => void): Scoped {
  let ended = false;
  const dispose = (): void => {
    if (ended) return;
    ended = true;
    end();
  };
  return { dispose, [Symbol.dispose]: dispose };
}
