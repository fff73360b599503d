// The scheduler. It turns commands into fewer dispatches that have the same result.
//
// It first sorts them into levels. The levels run in turn, and within a level no command touches
// another's words, so any order will do. The short ranges of each level are then merged into tables,
// however far apart they were called.

import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import type { Command } from './command.js';
import { sortIntoLevels, type Levels } from './levels.js';
import { RangeCopy, RangeTable, type TableLimits } from './ranges.js';

/** One thing to encode: a command as it was given, or a table of several. */
export type Step = Command | RangeTable;

/**
 * A chain is a run of levels that are each too small to deserve a dispatch, as when one temporary is
 * used again and again. One workgroup can work through it in turn. That takes a kernel of its own,
 * which a short chain does not repay.
 */
const CHAIN = { minLevels: 32, maxRangesPerLevel: 2, maxRangeBytes: THRESHOLDS.chainLink };

export function schedule(commands: readonly Command[], limits: TableLimits): readonly Step[] {
  if (commands.length <= 1) return commands;
  const { levels, shared } = sortIntoLevels(commands);
  const steps: Step[] = [];
  for (let first = 0, end; first < levels.length; first = end) {
    for (end = first; end < levels.length && isChainLink(levels[end]!);) end++;
    if (end - first >= CHAIN.minLevels) {
      mergeChain(levels.slice(first, end), limits, steps);
      continue;
    }
    end = Math.max(end, first + 1);
    for (let level = first; level < end; level++) mergeLevel(levels[level]!, shared, limits, steps);
  }
  return steps;
}

/** Native copies come first, so that a level ends the compute pass at most once. */
function mergeLevel(
  level: readonly Command[],
  shared: Levels['shared'],
  limits: TableLimits,
  steps: Step[],
): void {
  if (level.length === 1) return void steps.push(level[0]!);
  const inPass: Step[] = [];
  // A range goes to an earlier table that binds one of its buffers already, or else to the latest.
  const tableOf = new Map<DeviceBuffer | undefined, RangeTable>();
  let latest: RangeTable | undefined;
  for (const command of level) {
    if (!(command instanceof RangeCopy)) {
      (command.outsidePass ? steps : inPass).push(command);
      continue;
    }
    if (tableOf.size > 0 && tableOf.get(command.destination.buffer)?.tryAdd(command)) continue;
    if (latest?.tryAdd(command) || tableOf.get(command.source?.buffer)?.tryAdd(command)) continue;
    for (const buffer of latest?.buffers ?? []) {
      if (shared.has(buffer) && !latest!.isFull) tableOf.set(buffer, latest!);
    }
    inPass.push((latest = new RangeTable(limits, false)));
    latest.tryAdd(command);
  }
  for (const step of inPass) steps.push(step);
}

function isChainLink(level: readonly Command[]): boolean {
  return (
    level.length <= CHAIN.maxRangesPerLevel &&
    level.every((link) => link instanceof RangeCopy && link.byteLength <= CHAIN.maxRangeBytes)
  );
}

function mergeChain(levels: Levels['levels'], limits: TableLimits, steps: Step[]): void {
  let latest: RangeTable | undefined;
  for (const level of levels) {
    for (const range of level as RangeCopy[]) {
      if (latest?.tryAdd(range)) continue;
      steps.push((latest = new RangeTable(limits, true)));
      latest.tryAdd(range);
    }
  }
}
