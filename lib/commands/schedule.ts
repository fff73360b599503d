// The scheduler. It turns commands into fewer dispatches that have the same result.
//
// Two commands conflict if one writes a 4-byte word that the other reads or writes. Each command gets
// a level: one more than the highest level of any earlier command that it conflicts with. Running the
// levels in turn keeps every conflicting pair in order, and within a level any order will do. So the
// short ranges of a level are merged into tables, however far apart they were called.

import { KiB, WORD } from '../core/alignment.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import { AccessHistory } from './access-history.js';
import type { AccessVisitor, Command } from './command.js';
import { RangeCopy, RangeTable, type TableLimits } from './ranges.js';
import type { Allocation } from './region.js';

/** One thing to encode: a command as it was given, or a table of several. */
export type Step = Command | RangeTable;

/**
 * A chain is a run of levels that are each too small to deserve a dispatch, as when one temporary is
 * used again and again. One workgroup can work through it in turn. That takes a kernel of its own,
 * which a short chain does not repay.
 */
const CHAIN = { minLevels: 32, maxRangesPerLevel: 2, maxRangeBytes: 8 * KiB };

export function schedule(commands: readonly Command[], limits: TableLimits): readonly Step[] {
  if (commands.length <= 1) return commands;
  const levels = sortIntoLevels(commands);
  const steps: Step[] = [];
  for (let first = 0, end; first < levels.length; first = end) {
    for (end = first; end < levels.length && isChainLink(levels[end]!);) end++;
    if (end - first >= CHAIN.minLevels) {
      mergeChain(levels.slice(first, end), limits, steps);
      continue;
    }
    end = Math.max(end, first + 1);
    for (let level = first; level < end; level++) mergeLevel(levels[level]!, limits, steps);
  }
  return steps;
}

function sortIntoLevels(commands: readonly Command[]): Command[][] {
  const finder = new LevelFinder();
  const levels: Command[][] = [];
  for (const command of commands) (levels[finder.levelOf(command) - 1] ??= []).push(command);
  return levels;
}

/** One access of the command whose level is being found. `start` and `end` count words. */
interface Access {
  history: AccessHistory;
  start: number;
  end: number;
  writes: boolean;
}

/** Gives each command its level, from 1 up. It has to see them in the order they were called. */
class LevelFinder implements AccessVisitor {
  readonly #histories = new Map<DeviceBuffer, AccessHistory>();
  readonly #textures = new AccessHistory();
  /** Reused from one command to the next. The first `#count` are the current command's. */
  readonly #accesses: Access[] = [];
  #count = 0;
  /** The highest level that the current command has to come after. */
  #after = 0;
  #barrier = 0;
  #highest = 0;

  levelOf(command: Command): number {
    this.#count = 0;
    this.#after = this.#barrier;
    command.visit(this);
    const level = this.#after + 1;
    for (let index = 0; index < this.#count; index++) {
      const { history, start, end, writes } = this.#accesses[index]!;
      const span = history.spanOf(start, end);
      if (writes) span.written = level;
      span.used = Math.max(span.used, level);
    }
    this.#highest = Math.max(this.#highest, level);
    return level;
  }

  read({ buffer, isUploadPage }: Allocation, start: number, end: number): void {
    if (!isUploadPage) this.#access(this.#historyOf(buffer), start, end, false);
  }

  write({ buffer }: Allocation, start: number, end: number): void {
    this.#access(this.#historyOf(buffer), start, end, true);
  }

  textures(): void {
    this.#access(this.#textures, 0, WORD, true);
  }

  anything(): void {
    this.#after = this.#highest;
    this.#barrier = this.#highest + 1;
  }

  #historyOf(buffer: DeviceBuffer): AccessHistory {
    let history = this.#histories.get(buffer);
    if (!history) this.#histories.set(buffer, (history = new AccessHistory()));
    return history;
  }

  #access(history: AccessHistory, startByte: number, endByte: number, writes: boolean): void {
    const access = (this.#accesses[this.#count++] ??= { history, start: 0, end: 0, writes });
    access.history = history;
    access.start = Math.floor(startByte / WORD);
    access.end = Math.ceil(endByte / WORD);
    access.writes = writes;
    const span = history.spanOf(access.start, access.end);
    this.#after = Math.max(this.#after, writes ? span.used : span.written);
  }
}

/** Native copies come first, so that a level ends the compute pass at most once. */
function mergeLevel(level: readonly Command[], limits: TableLimits, steps: Step[]): void {
  if (level.length === 1) return void steps.push(level[0]!);
  for (const command of level) if (command.outsidePass) steps.push(command);

  // A range goes to a table that binds one of its buffers already, or else to the latest one.
  const tableOf = new Map<DeviceBuffer | undefined, RangeTable>();
  let latest: RangeTable | undefined;
  for (const command of level) {
    if (!(command instanceof RangeCopy)) {
      if (!command.outsidePass) steps.push(command);
      continue;
    }
    const known = tableOf.get(command.destination.buffer);
    if (known?.tryAdd(command) || (latest !== known && latest!.tryAdd(command))) continue;
    if (tableOf.get(command.source?.buffer)?.tryAdd(command)) continue;
    if (latest) for (const buffer of latest.buffers) tableOf.set(buffer, latest);
    steps.push((latest = new RangeTable(limits, false)));
    latest.tryAdd(command);
  }
}

function isChainLink(level: readonly Command[]): boolean {
  return (
    level.length <= CHAIN.maxRangesPerLevel &&
    level.every((link) => link instanceof RangeCopy && link.byteLength <= CHAIN.maxRangeBytes)
  );
}

function mergeChain(levels: readonly Command[][], limits: TableLimits, steps: Step[]): void {
  let latest: RangeTable | undefined;
  for (const level of levels) {
    for (const range of level as RangeCopy[]) {
      if (latest?.tryAdd(range)) continue;
      steps.push((latest = new RangeTable(limits, true)));
      latest.tryAdd(range);
    }
  }
}
