import { runsOf, type Region } from '../commands/region.js';
import type { Layout } from '../core/layout.js';
import type { Allocation } from '../lifetime/allocation.js';
import { sanitizerHook } from '../lifetime/sanitizing.js';
import type { Executor } from '../queue/command-target.js';
import { checkAfterFirstWrites } from '../queue/first-writes.js';

/**
 * The last check of an operand, just before its operation begins. It gives the operand's hazards, and
 * lets a read that is under way save what is about to change. `layout` says where the gaps are.
 */
export function admit(
  executor: Executor,
  allocation: Allocation,
  start: number,
  end: number,
  writes: boolean,
  layout?: Layout,
): number {
  const { buffer } = allocation;
  const tracked = allocation.trackedAt(start, end);
  if (tracked?.firstWrites) checkAfterFirstWrites(executor, tracked, start, end, writes);
  if (writes && buffer.deferredReads) buffer.saveDeferredReads();
  sanitizerHook?.accessed(
    buffer,
    { start, end, runs: layout ? runsOf(layout) : null },
    writes,
    executor.scope,
  );
  return allocation.hazards;
}

export function admitRegion(executor: Executor, region: Region, writes: boolean): number {
  const { allocation, byteOffset, end, isPlain } = region;
  return admit(executor, allocation, byteOffset, end, writes, isPlain ? undefined : region.layout);
}
