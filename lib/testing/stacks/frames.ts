// Reads the text of a stack, and tells the user's frames from an engine's and from the library's own.

import { USING_DEPTH } from '../../lifetime/tracking.js';
import { memoizeByStack } from './memoize.js';
import { readStack } from './read-stack.js';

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
/** A runner's spy, which only passes on the call that it was given. */
const SPY = /node_modules[\\/](jest-mock|@vitest[\\/]spy|tinyspy|sinon)[\\/]/;

/** A report shows the user's line that allocated, and its nearest callers. */
export const USERS_FRAMES_SHOWN = 3;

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
export function framesOf(stack: string, scripts: readonly string[] = []): string[] {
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
export const libraryFolder = ((): string | undefined => {
  const [here = ''] = framesOf(readStack(readStack, 1, Error.prepareStackTrace));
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

/** Whether the call was made by a dependency, whichever line of the user's led to it. */
export const isMadeInPackage = memoizeByStack((stack) => {
  const caller = outsideLibrary(stack).find((frame) => !RUNTIME.test(frame) && !SPY.test(frame));
  return caller !== undefined && DEPENDENCY.test(caller);
});

/** The user's line that allocated and its nearest callers, each as a file and a line. */
export function linesOf(stack: string): string[] {
  const frames = usersFrames(stack).slice(0, USERS_FRAMES_SHOWN);
  return frames.map((frame) => placeOf(frame).replace(/(:\d+):\d+(?=$|, )/, '$1'));
}

export function history(allocatedAt: string, verb: string, endedAt: string): string {
  const line = (what: string, stack: string): string => {
    const [frame, caller] = usersFrames(stack);
    if (!frame) return '';
    return `\n  ${what} ${frame.trim()}${caller ? `, called from ${placeOf(caller)}` : ''}`;
  };
  return line('allocated', allocatedAt) + line(verb, endedAt);
}
