import { BufferUsage } from '../../core/buffer-usage.js';
import { GpuPtrError, type Leak } from '../../core/errors.js';
import { leakOf, type OwnerKind, type LiveAllocation, type Ledger } from '../tracker/ledger.js';
import { placeOf, usersFrames, USERS_FRAMES_SHOWN } from '../stacks/frames.js';
import type { PooledLines } from './abandoned.js';
import { ADVICE } from './advice.js';
import { counted, formatBytes, summarize, type Group } from './summary.js';

const MAX_GROUPS = 10;

const REMEDIES: Record<OwnerKind, string> = {
  owner: 'Declare each owner with `using`, or call dispose().',
  malloc: 'Call free() on what malloc() or an allocator gave.',
  raw: 'Call destroy() on each raw buffer, texture and query set, or dispose what an engine made it for.',
  policy: 'Declare each policy with `using`: until it ends, it holds the frees of its device.',
  resource: 'Dispose each pool and arena.',
  kept: 'Some was given to an older owner, or to a deleter that did not destroy it.',
  vector: 'A vector gets ever longer. Drop its old elements with clear() or resize().',
  device: 'Call destroy() on each device, or dispose the engine that requested it.',
};

const TEXTURE_USAGE = {
  COPY_SRC: 0x01,
  COPY_DST: 0x02,
  TEXTURE_BINDING: 0x04,
  STORAGE_BINDING: 0x08,
  RENDER_ATTACHMENT: 0x10,
  TRANSIENT_ATTACHMENT: 0x20,
};

/** Throws the report, if there is a leak. `context` is a sentence on when it happened. */
export function assertNoLeaks(ledger: Ledger, context?: string): void {
  const leaks = ledger.unfreed();
  if (leaks.length > 0) throw leakError(leaks, context);
}

/** The report of one leak or more. */
export function leakError(
  leaks: readonly LiveAllocation[],
  context = '',
  pooled?: PooledLines,
): GpuPtrError {
  const { count, byteLength, kinds, groups } = summarize(leaks);
  const hidden = groups.slice(MAX_GROUPS);
  const hiddenCount = hidden.reduce((sum, group) => sum + group.count, 0);
  const paragraphs = [
    `${counted(count, 'leak')}, ${formatBytes(byteLength)} of GPU memory. ${context}`.trim(),
    pooled?.blamed && pooled.paragraph,
    pooled?.blamed && 'The pool made more buffers for these lines, which may well be right:',
    ...groups.slice(0, MAX_GROUPS).map(describe),
    hidden[0] &&
      `  ...and ${counted(hiddenCount, 'leak')} on ${counted(hidden.length, 'more line')}.`,
    !pooled?.blamed && pooled?.paragraph,
    [...kinds].map((kind) => `${REMEDIES[kind]}\n`).join('') + ADVICE.ignoreLeak,
  ];
  const message = paragraphs.filter(Boolean).join('\n\n');
  const error = new GpuPtrError('leak', message, { leaks: leaks.map(leakOf) });
  // Runners quote the source at the top of an error's stack, which should be the largest leak.
  const frames = pooled?.blamed ? usersFrames(pooled.blamed) : groups[0]!.frames;
  error.stack = [`${error.name}: ${message}`, ...frames.slice(0, 1)].join('\n');
  return error;
}

/** No line starts with "at", which a runner would take for the end of the message. */
function describe(group: Group): string {
  const { byteLength, count, labels, place, frames, engineFrame } = group;
  const callers = frames.slice(1, USERS_FRAMES_SHOWN).map(placeOf);
  return [
    `  ${formatBytes(byteLength)} in ${counted(count, 'leak')}: ${labels}`,
    `    made at ${place}`,
    ...callers.map((caller) => `    called from ${caller}`),
    ...(engineFrame ? [`    through ${engineFrame}`] : []),
    `    kind: ${describeKind(group)}`,
  ].join('\n');
}

/** A kind, with a texture's size and format, and the names of its usage flags if it has any. */
export function describeKind(memory: Pick<Leak, 'kind' | 'usage'> & { shape?: string }): string {
  const { kind, usage, shape } = memory;
  const flags = Object.entries(kind === 'texture' ? TEXTURE_USAGE : BufferUsage);
  const names = flags.filter(([, flag]) => usage & flag).map(([name]) => name);
  return [kind, shape, names.join(' | ')].filter(Boolean).join(', ');
}
