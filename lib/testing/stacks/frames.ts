// Captures stacks, and tells the user's frames from an engine's and from the library's own.

import { USING_DEPTH, type EntryPoint } from '../../lifetime/tracking.js';

/** A frame as V8 writes it, or as the other engines do. */
const FRAME = /^\s+at |@/;
/** A built-in function's frame, as JavaScriptCore and Bun write it. It is no place to look. */
const NATIVE = /\[native code\]|[( ](native|unknown)(:\d+:\d+)?\)?$/;
/** What stands between a `using` scope's end and the disposal, once it is compiled. */
const DISPOSAL = /__disposeResources|__callDispose/;
/** The frames that Node, Deno and V8 put under a program's. */
const RUNTIME = /\b(node|ext):|<anonymous>\)?$|\(index \d+\)$/;
/** An engine or a test runner. In a mapped stack, a script without a map is not the user's either. */
const DEPENDENCY = /(^|[\\/( ])node_modules[\\/]|wasm-function\[|, no source map\)$/;
/** The package that a file is in. Vite's development server bundles them all into one folder. */
const PACKAGE = /node_modules[\\/](?:@[^\\/]+[\\/])?(?:[^.\\/][^\\/]*|\.vite)(?=[\\/])/g;
/** Any installed copy of the library, which need not be this one. */
const INSTALLED_LIBRARY = /node_modules[\\/]gpu-ptr[\\/]/;

const SHALLOW_DEPTH = 6;
const MAX_REMEMBERED_STACKS = 4096;

/**
 * Source maps make a stack slow to format, so each is formatted once and found again by position.
 * Null stands for the top of a stack that has to be captured in full.
 */
const formatted = new Map<string, string | null>();

/**
 * The frames from the caller of `entry` outwards: `depth` of them, or all if none of those is the
 * user's, since each frame costs time. They are formatted at once, or they would pin owners.
 */
export function stackAbove(entry: EntryPoint, depth = SHALLOW_DEPTH): string {
  // In a bundle, nothing tells the user's frames from an engine's until they are mapped.
  const mayBeShallow = libraryFolder !== undefined || depth < SHALLOW_DEPTH;
  return (mayBeShallow ? remembered(entry, depth) : null) ?? remembered(entry, Infinity)!;
}

function remembered(entry: EntryPoint, depth: number): string | null {
  const key = `${depth} ${capture(entry, depth, positions)}`;
  let stack = formatted.get(key);
  if (stack === undefined) {
    const scripts = capture(entry, depth, fileNames).split('\n');
    const frames = framesOf(capture(entry, depth, Error.prepareStackTrace), scripts);
    stack = depth === Infinity || frames.some(isUsers) ? frames.join('\n') : null;
    if (formatted.size === MAX_REMEMBERED_STACKS) formatted.clear();
    formatted.set(key, stack);
  }
  return stack;
}

function capture(entry: EntryPoint, depth: number, format: typeof Error.prepareStackTrace): string {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const holder = { stack: '' };
  // Once JavaScriptCore has compiled a plain assignment to the limit, that no longer takes effect.
  Reflect.set(Error, 'stackTraceLimit', depth);
  Error.prepareStackTrace = format;
  try {
    Error.captureStackTrace(holder, entry);
    return holder.stack;
  } finally {
    Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    Error.prepareStackTrace = prepareStackTrace;
  }
}

function positions(_: Error, sites: NodeJS.CallSite[]): string {
  let key = '';
  for (const site of sites) {
    // An offset is the cheaper to get, but the call sites of Deno and Bun have none.
    const at = site.getPosition?.() ?? `${site.getLineNumber()}:${site.getColumnNumber()}`;
    key += `${site.getFileName()}:${at},`;
  }
  return key;
}

function fileNames(_: Error, sites: NodeJS.CallSite[]): string {
  return sites.map((site) => site.getFileName() ?? '').join('\n');
}

/**
 * Adds the package of a frame's script, if the frame does not show it. Some packages' source maps,
 * such as those of tfjs, name files outside node_modules, which would pass for the user's.
 */
export function withPackage(frame: string, script: string): string {
  const name = script.match(PACKAGE)?.at(-1);
  if (!name || DEPENDENCY.test(frame)) return frame;
  return frame.replace(/\)?$/, (end) => `, in ${name}${end}`);
}

/** `scripts` has each frame's file as it was run, before any source map. */
function framesOf(stack: string, scripts: readonly string[] = []): string[] {
  const lines = stack.split('\n').filter((line) => FRAME.test(line));
  // A formatter of the user's may have left frames out.
  const scriptOf = (at: number): string => (scripts.length === lines.length ? scripts[at]! : '');
  const frames = lines
    .map((line, at) => withPackage(line, scriptOf(at)))
    .filter((frame) => !NATIVE.test(frame));
  let first = 0;
  frames.slice(0, USING_DEPTH).forEach((frame, index) => {
    if (DISPOSAL.test(frame)) first = index + 1;
  });
  return frames.slice(first);
}

/** The file, line and column of a frame. */
export function placeOf(frame: string): string {
  return /\((.*)\)$/.exec(frame)?.[1] ?? frame.replace(/^\s+at (async )?|^[^@]*@/, '');
}

/** The folder that holds the library's layers. In a bundle there is none. */
const libraryFolder = ((): string | undefined => {
  const [here = ''] = framesOf(capture(capture, 1, Error.prepareStackTrace));
  return /^(.*[\\/])testing[\\/]stacks[\\/]frames\.[jt]s\b/.exec(placeOf(here))?.[1];
})();

function isLibrarys(frame: string): boolean {
  return INSTALLED_LIBRARY.test(frame) || (!!libraryFolder && frame.includes(libraryFolder));
}

export function isUsers(frame: string): boolean {
  return !isLibrarys(frame) && !DEPENDENCY.test(frame) && !RUNTIME.test(frame);
}

export function outsideLibrary(stack: string): string[] {
  return stack.split('\n').filter((frame) => frame && !isLibrarys(frame));
}

/** A stack's frames in users' own files. If there are none, all but the library's. */
export function usersFrames(stack: string): string[] {
  const outside = outsideLibrary(stack);
  const own = outside.filter(isUsers);
  return own.length > 0 ? own : outside;
}

/** The function and place in an engine that made the call, if the user's line did not itself. */
export function engineFrameOf(stack: string): string {
  const frames = outsideLibrary(stack).filter((frame) => !RUNTIME.test(frame));
  return frames.findIndex(isUsers) > 0 ? frames[0]!.replace(/^\s+at /, '') : '';
}

export function history(allocatedAt: string, verb: string, endedAt: string): string {
  const line = (what: string, stack: string): string =>
    usersFrames(stack).map((frame) => `\n  ${what} ${frame.trim()}`)[0] ?? '';
  return line('allocated', allocatedAt) + line(verb, endedAt);
}
