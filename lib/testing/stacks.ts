import { USING_DEPTH, type EntryPoint } from '../lifetime/tracking.js';

/** A frame as V8 writes it, or as the other engines do. */
const FRAME = /^\s+at |@/;
/** What stands between a `using` scope's end and the disposal, once it is compiled. */
const DISPOSAL = /__disposeResources|__callDispose/;
/** Runners and runtimes put their own frames under a test's. */
const NOT_USERS = /[\\/]node_modules[\\/]|\bnode:|<anonymous>\)?$|\(index \d+\)$/;

/** Source maps make a stack slow to format, so each is formatted once and found again by position. */
const formatted = new Map<string, string>();
const MAX_REMEMBERED_STACKS = 4096;

/** The frames from the caller of `entry` outwards. Formatted at once, or they would pin owners. */
export function stackAbove(entry: EntryPoint, depth = 6): string {
  const key = capture(entry, depth, positions);
  let stack = formatted.get(key);
  if (stack === undefined) {
    if (formatted.size === MAX_REMEMBERED_STACKS) formatted.clear();
    formatted.set(key, (stack = trimmed(capture(entry, depth, Error.prepareStackTrace))));
  }
  return stack;
}

function capture(entry: EntryPoint, depth: number, format: typeof Error.prepareStackTrace): string {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const holder = { stack: '' };
  Error.stackTraceLimit = depth;
  Error.prepareStackTrace = format;
  try {
    Error.captureStackTrace(holder, entry);
    return holder.stack;
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
    Error.prepareStackTrace = prepareStackTrace;
  }
}

function positions(_: Error, sites: NodeJS.CallSite[]): string {
  return sites.map((site) => `${site.getFileName()}:${site.getPosition()}`).join();
}

function trimmed(stack: string): string {
  const frames = stack.split('\n').filter((line) => FRAME.test(line));
  let first = 0;
  frames.slice(0, USING_DEPTH).forEach((frame, index) => {
    if (DISPOSAL.test(frame)) first = index + 1;
  });
  return frames.slice(first).join('\n');
}

/** The file, line and column of a frame. */
export function placeOf(frame: string): string {
  return /\((.*)\)$/.exec(frame)?.[1] ?? frame.replace(/^\s+at (async )?|^[^@]*@/, '');
}

/** The folder that holds the library's layers. In a bundle there is none. */
const libraryFolder = ((): string | undefined => {
  const here = (): string => stackAbove(here, 1);
  return /^(.*[\\/])testing[\\/]stacks\.[jt]s\b/.exec(placeOf(here()))?.[1];
})();

/** A stack's frames in users' own files. If there are none, all but the library's. */
export function usersFrames(stack: string): string[] {
  const outside = stack
    .split('\n')
    .filter((frame) => frame && !(libraryFolder && frame.includes(libraryFolder)));
  const own = outside.filter((frame) => !NOT_USERS.test(frame));
  return own.length > 0 ? own : outside;
}

export function history(allocatedAt: string, verb: string, endedAt: string): string {
  const line = (what: string, stack: string): string =>
    usersFrames(stack).map((frame) => `\n  ${what} ${frame.trim()}`)[0] ?? '';
  return line('allocated', allocatedAt) + line(verb, endedAt);
}
