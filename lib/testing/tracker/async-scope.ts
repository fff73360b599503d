import type { AsyncLocalStorage } from 'node:async_hooks';

/** The marks of the checks whose callbacks led to the running code, outermost first. */
export type Scope = readonly object[];

const runtime = globalThis as { process?: Partial<NodeJS.Process> };
/** @internal A browser has no such modules. */
export const builtinModule = ((name: string) => runtime.process?.getBuiltinModule?.(name)) as {
  (name: 'node:async_hooks'): typeof import('node:async_hooks') | undefined;
  (name: 'node:module'): typeof import('node:module') | undefined;
};
const asyncHooks = builtinModule('node:async_hooks');
const storage = newStorage<Scope>();

let running = 0;

/** A value that follows code through its promises and timers, where the runtime can do that. */
export function newStorage<T>(): AsyncLocalStorage<T> | undefined {
  return asyncHooks && new asyncHooks.AsyncLocalStorage<T>();
}

export function currentScope(): Scope {
  return storage?.getStore() ?? [];
}

/** Whether code in `scope` is the work of the callback that was run with `mark`. In a browser, all is. */
export function isWithin(scope: Scope, mark: object): boolean {
  return !storage || scope.includes(mark);
}

export async function runMarked<T>(mark: object, callback: () => T): Promise<Awaited<T>> {
  running++;
  try {
    return await (storage ? storage.run([...currentScope(), mark], callback) : callback());
  } finally {
    // An enabled storage slows every promise in the process.
    if (--running === 0) storage?.disable();
  }
}
