import type { EntryPoint } from '../../lifetime/tracking.js';

/** Up to `depth` frames from the caller of `entry` outwards, as `format` writes them. */
export function readStack(
  entry: EntryPoint,
  depth: number,
  format: typeof Error.prepareStackTrace,
): string {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const target = { stack: '' };
  // Once JavaScriptCore has compiled a plain assignment to the limit, that no longer takes effect.
  Reflect.set(Error, 'stackTraceLimit', depth);
  Error.prepareStackTrace = format;
  try {
    Error.captureStackTrace(target, entry);
    return target.stack;
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    Error.prepareStackTrace = prepareStackTrace;
  }
}
