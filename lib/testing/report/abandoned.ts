// The line that made a pooled buffer is seldom the one that leaks it. The line that wrote it last is.

import { engineFrameOf, linesOf } from '../stacks/frames.js';
import type { LiveAllocation } from '../tracker/ledger.js';
import type { AbandonedBuffer } from '../usage/buffers-in-use.js';
import { describeEvent } from './finding-error.js';
import { counted, formatBytes } from './summary.js';

const MAX_LINES = 3;

/** The lines that wrote some leaks last. */
export interface PooledLines {
  readonly paragraph: string;
  /** The stack of the largest, if there is a sign of a pool. The report then starts with these lines. */
  readonly blamed: string | undefined;
}

/** `wasHidden` says that the leak made no buffer at first, which only a pool explains. */
export function pooledLines(
  abandoned: readonly AbandonedBuffer[],
  leaks: readonly LiveAllocation[],
  wasHidden: boolean,
): PooledLines | undefined {
  const pooled = wasHidden ? abandoned : abandoned.filter(hasChangedHands);
  const blamed = largestOf(pooled, leaks)[0]?.stack;
  const paragraph = blamed
    ? describeAbandoned(
        pooled,
        leaks,
        'A pool seems to lend these buffers, so look at the line that wrote them last:',
      )
    : describeAbandoned(abandoned, leaks);
  return paragraph ? { paragraph, blamed } : undefined;
}

/** Whether a package made it, and different lines of the user's have had it written. */
function hasChangedHands({ stack, firstWrittenAt, writtenAt }: AbandonedBuffer): boolean {
  const [first, last] = [firstWrittenAt, writtenAt].map((each) => linesOf(each).join());
  return engineFrameOf(stack) !== '' && first !== '' && first !== last;
}

/** The paragraph that names those lines. It is empty if the report of `leaks` has them all. */
export function describeAbandoned(
  abandoned: readonly AbandonedBuffer[],
  leaks: readonly LiveAllocation[],
  heading = 'If the buffers come from a pool, look at the line that wrote them last:',
): string {
  const lines = largestOf(abandoned, leaks).flatMap(({ stack, count, byteLength }) => [
    `  ${formatBytes(byteLength)} in ${counted(count, 'buffer')} that no later run used`,
    ...describeEvent('last written', stack),
  ]);
  return lines.length > 0 ? [heading, ...lines].join('\n') : '';
}

interface Group {
  readonly stack: string;
  readonly count: number;
  readonly byteLength: number;
}

function largestOf(
  abandoned: readonly AbandonedBuffer[],
  leaks: readonly LiveAllocation[],
): Group[] {
  const groups = new Map<string, Group>();
  for (const { writtenAt: stack, byteLength } of abandoned) {
    const lines = linesOf(stack).join('\n');
    const group = groups.get(lines) ?? { stack, count: 0, byteLength: 0 };
    if (lines)
      groups.set(lines, {
        stack,
        count: group.count + 1,
        byteLength: group.byteLength + byteLength,
      });
  }
  const named = new Set(leaks.map(({ owner }) => linesOf(owner.stack).join('\n')));
  if ([...groups.keys()].every((lines) => named.has(lines))) return [];
  return [...groups.values()].sort((a, b) => b.byteLength - a.byteLength).slice(0, MAX_LINES);
}
