// Captures stacks cheaply. Formatting one is slow, and source maps make it slower, so each distinct
// stack is formatted once and found again by the positions of its frames.

import type { EntryPoint } from '../../lifetime/tracking.js';
import { framesOf, isUsers, libraryFolder, USERS_FRAMES_SHOWN } from './frames.js';
import { readStack } from './read-stack.js';

const SHALLOW_DEPTH = 6;
const MAX_REMEMBERED_STACKS = 4096;

interface Captured {
  readonly text: string;
  /** Whether the first `SHALLOW_DEPTH` frames leave out some of those that a report shows. */
  readonly isDeep: boolean;
}

const remembered = new Map<string, Captured>();

/** Allocations come in runs from one place, so the last stack predicts how deep the next one is. */
let expectsDeep = false;

/**
 * The frames from the caller of `entry` outwards. Each frame costs time, so without a `depth` it
 * gives the first few if they have enough of the user's, and otherwise all. It gives text, since the
 * runtime's own frames would keep owners alive.
 */
export function stackAbove(entry: EntryPoint, depth?: number): string {
  if (depth !== undefined) {
    const { text } = capture(entry, depth);
    if (text.split('\n').some(isUsers)) return text;
  }
  let stack = expectsDeep ? undefined : capture(entry, SHALLOW_DEPTH);
  if (!stack || stack.isDeep) stack = capture(entry, Infinity);
  expectsDeep = stack.isDeep;
  return stack.text;
}

function capture(entry: EntryPoint, depth: number): Captured {
  const key = `${depth} ${readStack(entry, depth, positions)}`;
  let stack = remembered.get(key);
  if (!stack) {
    if (remembered.size === MAX_REMEMBERED_STACKS) remembered.clear();
    remembered.set(key, (stack = format(entry, depth)));
  }
  return stack;
}

function format(entry: EntryPoint, depth: number): Captured {
  const scripts = readStack(entry, depth, fileNames).split('\n');
  const frames = framesOf(readStack(entry, depth, Error.prepareStackTrace), scripts);
  const top = frames.slice(0, SHALLOW_DEPTH);
  // In a bundle, nothing tells the user's frames from an engine's until they are mapped.
  const isDeep = libraryFolder === undefined || top.filter(isUsers).length < USERS_FRAMES_SHOWN;
  return { text: (isDeep ? frames : top).join('\n'), isDeep };
}

function positions(_: Error, sites: NodeJS.CallSite[]): string {
  let key = '';
  let lastFile: string | null | undefined;
  for (const site of sites) {
    // A long key is slow to look up, so a run of frames in one file names it once.
    const file = site.getFileName();
    if (file !== lastFile) key += `${(lastFile = file)}:`;
    // An offset is the cheaper to get, but the call sites of Deno and Bun have none.
    key += `${site.getPosition?.() ?? `${site.getLineNumber()}:${site.getColumnNumber()}`},`;
  }
  return key;
}

function fileNames(_: Error, sites: NodeJS.CallSite[]): string {
  return sites.map((site) => site.getFileName() ?? '').join('\n');
}
