// The line that made a pooled buffer is seldom the one that leaks it. The line that wrote it last is.

import { linesOf } from '../stacks/frames.js';
import type { LiveAllocation } from '../tracker/ledger.js';
import type { AbandonedBuffer } from '../usage/buffers-in-use.js';
import { describeEvent } from './finding-error.js';
import { counted, formatBytes } from './summary.js';

const MAX_LINES = 3;

/** The paragraph that names those lines. It is empty if the report of `leaks` has them all. */
export function describeAbandoned(
  abandoned: readonly AbandonedBuffer[],
  leaks: readonly LiveAllocation[],
): string {
  const groups = new Map<string, { stack: string; count: number; byteLength: number }>();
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
  if ([...groups.keys()].every((lines) => named.has(lines))) return '';
  const largest = [...groups.values()]
    .sort((a, b) => b.byteLength - a.byteLength)
    .slice(0, MAX_LINES);
  return [
    'If the buffers come from a pool, look at the line that wrote them last:',
    ...largest.flatMap(({ stack, count, byteLength }) => [
      `  ${formatBytes(byteLength)} in ${counted(count, 'buffer')} that no later run used`,
      ...describeEvent('last written', stack),
    ]),
  ].join('\n');
}
