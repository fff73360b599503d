import { checkFunction, hasMethod } from './checks.js';
import { scoped, type Scoped } from './disposal.js';
import { named, type Leak } from './errors.js';

/** Delivers events, such as late errors, for which there is no caller to throw to. */
class Channel<T> {
  readonly #listeners = new Set<{ handler: (event: T) => unknown }>();
  readonly #fallback: (event: T) => void;

  constructor(fallback: (event: T) => void) {
    this.#fallback = fallback;
  }

  listen(handler: (event: T) => void): Scoped {
    checkFunction('the handler', handler);
    const listener = { handler };
    this.#listeners.add(listener);
    return scoped(() => this.#listeners.delete(listener));
  }

  send(event: T): void {
    if (this.#listeners.size === 0) this.#fallback(event);
    for (const { handler } of [...this.#listeners]) {
      try {
        onRejection(handler(event), warnOfHandler);
      } catch (error) {
        warnOfHandler(error);
      }
    }
  }
}

function warnOfHandler(error: unknown): void {
  console.warn('gpu-ptr: a handler threw.', error);
}

/** @internal A user's callback may be `async`, and a rejection that nobody handles ends Node. */
export function onRejection(result: unknown, handle: (error: unknown) => void = reportError): void {
  if (hasMethod(result, 'then')) (result as PromiseLike<unknown>).then(undefined, handle);
}

function reportError(error: unknown): void {
  errorReports.send(error);
}

const MAX_REMEMBERED_LABELS = 1024;
const warnedLabels = new Set<string>();

function warnOncePerLabel({ label, byteLength, stack }: Leak): void {
  if (warnedLabels.has(label)) return;
  if (warnedLabels.size === MAX_REMEMBERED_LABELS) warnedLabels.clear();
  warnedLabels.add(label);
  const remedy = 'Declare its owner with `using`, or call dispose().';
  console.warn(`gpu-ptr: ${named(label)} leaked ${byteLength} bytes. ${remedy}\n${stack}`.trim());
}

/** @internal */
export const leakReports = new Channel(warnOncePerLabel);

/** @internal */
export const errorReports = new Channel<unknown>((error) => {
  console.warn('gpu-ptr:', error);
});

/**
 * Hears of each allocation that the garbage collector found with no owner or view left, until the
 * result is disposed. With no handler, each label is warned of once.
 *
 * @throws `usage` unless the handler is a function.
 */
export function onLeak(handler: (leak: Leak) => void): Scoped {
  return leakReports.listen(handler);
}

/**
 * Hears of late failures until the result is disposed: a `GpuPtrError` for a failed allocation, a
 * failed submit or a lost device, or whatever a deferred deleter threw. With no handler, each is a
 * warning.
 *
 * @throws `usage` unless the handler is a function.
 * @example
 * ```ts
 * using listening = onError((error) => console.error(error));
 * ```
 */
export function onError(handler: (error: unknown) => void): Scoped {
  return errorReports.listen(handler);
}

/** @internal Runs users' code where nobody could catch what it throws. */
export function runReporting(action: () => void): void {
  try {
    action();
  } catch (error) {
    errorReports.send(error);
  }
}
