import { GpuPtrError, type Leak } from '../core/errors.js';
import type { HolderKind, Ledger } from './ledger.js';
import { placeOf, usersFrames } from './stacks.js';
import { counted, formatBytes, summarize, type Group } from './summary.js';

const MAX_GROUPS = 10;
const MAX_CALLERS = 2;

const REMEDIES: Record<HolderKind, string> = {
  owner: 'Declare each owner with `using`, or call dispose().',
  malloc: 'Call free() on what malloc() or an allocator gave.',
  raw: 'Call destroy() on each raw buffer and texture.',
};

export function leaksOf(ledger: Ledger): Leak[] {
  return ledger.unfreed().map(([{ stack }, { label, byteLength }]) => ({
    label,
    byteLength,
    stack: usersFrames(stack).join('\n'),
  }));
}

/** Throws the report, if there is a leak. `context` is a sentence on when it happened. */
export function assertNoLeaks(ledger: Ledger, context?: string): void {
  const { count, byteLength, kinds, groups } = summarize(ledger);
  if (!groups[0]) return;
  const hidden = groups.slice(MAX_GROUPS);
  const hiddenCount = hidden.reduce((sum, group) => sum + group.count, 0);
  const paragraphs = [
    `${counted(count, 'leak')}, ${formatBytes(byteLength)} of GPU memory. ${context ?? ''}`.trim(),
    ...groups.slice(0, MAX_GROUPS).map(describe),
    hidden[0] &&
      `  ...and ${counted(hiddenCount, 'leak')} on ${counted(hidden.length, 'more line')}.`,
    [...kinds].map((kind) => `${REMEDIES[kind]}\n`).join('') +
      'If one is meant to live on, pass it to ignoreLeak().',
  ];
  const message = paragraphs.filter(Boolean).join('\n\n');
  const error = new GpuPtrError('leak', message, { leaks: leaksOf(ledger) });
  // Runners quote the source at the top of an error's stack, which should be the largest leak.
  error.stack = [`${error.name}: ${message}`, ...groups[0].frames.slice(0, 1)].join('\n');
  throw error;
}

/** No line starts with "at", which a runner would take for the end of the message. */
function describe({ byteLength, count, labels, place, frames }: Group): string {
  const callers = frames.slice(1, 1 + MAX_CALLERS).map(placeOf);
  return [
    `  ${formatBytes(byteLength)} in ${counted(count, 'leak')}: ${labels}`,
    `    made at ${place}`,
    ...callers.map((caller) => `    called from ${caller}`),
  ].join('\n');
}
