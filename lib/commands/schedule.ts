// The scheduler turns a log into few dispatches that have the same result. It takes the levels in turn,
// and merges the ranges of each into tables, however far apart they were called. It is pure.

import { THRESHOLDS } from '../core/thresholds.js';
import { IN_PASS, LEVEL_FIELDS, OUTSIDE_PASS, RANGES, type CommandLog } from './command-log.js';
import type { Command } from './command.js';
import { BYTE_LENGTH, COUNT, DESTINATION, END, endOfSeries, HEADER_FIELDS } from './range-list.js';
import { NEXT, NO_SLOT, RANGE_FIELDS, SOURCE, type TableLimits } from './range-list.js';
import { RangeTable } from './range-table.js';

/** Takes the steps of a schedule in their order. A table is good only during the call. */
export interface StepVisitor {
  command(command: Command): void;
  table(table: RangeTable): void;
}

/**
 * A chain is a run of levels that are each too small to deserve a dispatch, as when one temporary is
 * used again and again. One workgroup can work through it in turn. That takes a kernel of its own,
 * which a short chain does not repay.
 */
export const CHAIN = { minLevels: 32, maxRangesPerLevel: 2 };

export class Scheduler {
  readonly #limits: TableLimits;
  /** The tables are used again for each level. */
  readonly #tables: RangeTable[] = [];
  /** For each slot, the index of a table that binds it. One from an earlier level is only a poor guess. */
  #tableOfSlot: number[] = [];

  constructor(limits: TableLimits) {
    this.#limits = limits;
  }

  /** It relinks the log's series, so a log can be scheduled only once. */
  run(log: CommandLog, visitor: StepVisitor): void {
    const past = log.levelCount + 1;
    this.#tableOfSlot = [];
    for (let first = 1, end; first < past; first = end) {
      for (end = first; end < past && isChainLink(log, end);) end++;
      if (end - first >= CHAIN.minLevels) {
        this.#mergeChain(log, first, end, visitor);
        continue;
      }
      end = Math.max(end, first + 1);
      for (let level = first; level < end; level++) {
        // Native copies come first, so that a level ends the compute pass at most once.
        visitObjects(log, log.levels[level * LEVEL_FIELDS + OUTSIDE_PASS]!, visitor);
        visitObjects(log, log.levels[level * LEVEL_FIELDS + IN_PASS]!, visitor);
        this.#mergeLevel(log, level, visitor);
      }
    }
  }

  /** A series goes to an earlier table that binds its destination already, or else to the latest. */
  #mergeLevel({ levels, work }: CommandLog, level: number, visitor: StepVisitor): void {
    const { numbers } = work.ranges;
    const tables = this.#tables;
    let count = 0;
    for (let at = levels[level * LEVEL_FIELDS + RANGES]!, next; at !== END; at = next) {
      next = numbers[at + NEXT]! | 0;
      if (count > 1 && this.#tryEarlier(numbers, at, DESTINATION, count)) continue;
      if (count > 0 && tables[count - 1]!.tryAdd(numbers, at)) continue;
      if (count > 1 && this.#tryEarlier(numbers, at, SOURCE, count)) continue;
      if (count > 0) this.#noteBindings(count - 1, work.slotCount);
      this.#table(count++, false).tryAdd(numbers, at);
    }
    for (let index = 0; index < count; index++) visitor.table(tables[index]!);
  }

  #tryEarlier(numbers: Float64Array, at: number, side: number, count: number): boolean {
    const slot = numbers[at + side]! | 0;
    const index = slot === NO_SLOT ? count : this.#tableOfSlot[slot]!;
    return index < count && this.#tables[index]!.tryAdd(numbers, at);
  }

  #noteBindings(index: number, slotCount: number): void {
    if (this.#tableOfSlot.length === 0)
      this.#tableOfSlot = new Array<number>(slotCount).fill(2 ** 30 - 1);
    const { slots, bindingCount } = this.#tables[index]!;
    for (let binding = 0; binding < bindingCount; binding++)
      this.#tableOfSlot[slots[binding]!] = index;
  }

  #mergeChain(
    { levels, work }: CommandLog,
    first: number,
    end: number,
    visitor: StepVisitor,
  ): void {
    const { numbers } = work.ranges;
    const table = this.#table(0, true);
    for (let level = first; level < end; level++) {
      for (let at = levels[level * LEVEL_FIELDS + RANGES]!, next; at !== END; at = next) {
        next = numbers[at + NEXT]! | 0;
        if (table.tryAdd(numbers, at)) continue;
        visitor.table(table);
        table.reset(true).tryAdd(numbers, at);
      }
    }
    visitor.table(table);
  }

  #table(index: number, isSequential: boolean): RangeTable {
    return (this.#tables[index] ??= new RangeTable(this.#limits)).reset(isSequential);
  }
}

function visitObjects(
  { objects, nextObjects }: CommandLog,
  first: number,
  visitor: StepVisitor,
): void {
  for (let at = first; at !== END; at = nextObjects[at]!) visitor.command(objects[at]!);
}

function isChainLink({ levels, work }: CommandLog, level: number): boolean {
  const row = level * LEVEL_FIELDS;
  if (levels[row + OUTSIDE_PASS] !== END || levels[row + IN_PASS] !== END) return false;
  const { numbers } = work.ranges;
  for (let at = levels[row + RANGES]!, count = 0; at !== END; at = numbers[at + NEXT]! | 0) {
    count += numbers[at + COUNT]! | 0;
    if (count > CHAIN.maxRangesPerLevel) return false;
    for (let range = at + HEADER_FIELDS; range < endOfSeries(numbers, at); range += RANGE_FIELDS)
      if (numbers[range + BYTE_LENGTH]! > THRESHOLDS.chainLink) return false;
  }
  return true;
}
