import { KiB, LANE, powerOfTwoAtLeast, WORD } from '../core/alignment.js';
import { Field, PARAMETER_WORDS, RANGE_WORDS, RANGE_WORKGROUP_SIZE } from './dispatch.js';
import type { Dispatch, Kernel, PlanLimits } from './dispatch.js';
import { planBytes } from './plan-move.js';
import { WordSet } from './word-set.js';

/**
 * Short moves without gaps, each of which lies in one window on each side. Each is three numbers in
 * a row, because an object for each of thousands costs more than moving it: the source's address
 * (for a fill, the word to repeat), the destination's, and the byte length.
 */
export type RangeList = readonly number[];

const FIELDS = 3;

/** What the ranges read: another buffer, the buffer that they write, or a word of their own. */
export type RangeSource = 'other' | 'same' | 'word';

/** Beyond this a range is worth a dispatch of the lanes kernel. */
export const LONGEST_RANGE = 64 * KiB;
const MAX_TABLE_ROWS = 4096;
const BYTES_PER_WORKGROUP = 4 * RANGE_WORKGROUP_SIZE * WORD;
const RANGES: Kernel = { name: 'ranges' };

let sets: readonly [written: WordSet, read: WordSet] | undefined;

/** Plans neighbouring ranges between two buffers as few dispatches, with the result of many. */
export function planRanges(ranges: RangeList, source: RangeSource, limits: PlanLimits): Dispatch[] {
  const { length } = ranges;
  if (length === FIELDS) return planAlone(ranges, 0, source, limits);
  const maxRows = Math.min(MAX_TABLE_ROWS, limits.maxWorkgroups, limits.windowSize / LANE);
  let totalBytes = 0;
  for (let at = 0; at < length; at += FIELDS) totalBytes += ranges[at + 2]!;
  const cellSize = powerOfTwoAtLeast(Math.max(Math.ceil((totalBytes * FIELDS) / length), WORD));
  const plan: Dispatch[] = [];
  for (let first = 0, end; first < length; first = end) {
    const limit = Math.min(first + maxRows * FIELDS, length);
    end = endOfWave(ranges, first, limit, source === 'same', cellSize);
    for (const group of byWindows(ranges, first, end, source, limits.windowSize)) {
      if (group.length === 1) plan.push(...planAlone(ranges, group[0]!, source, limits));
      else plan.push(planTable(ranges, group, source, limits));
    }
  }
  return plan;
}

/** A wave ends at a range that writes a word which the wave uses, or reads one which it writes. */
function endOfWave(
  ranges: RangeList,
  first: number,
  limit: number,
  sameBuffer: boolean,
  cellSize: number,
): number {
  const [written, read] = (sets ??= [new WordSet(), new WordSet()]);
  written.reset(cellSize);
  read.reset(cellSize);
  for (let at = first; at < limit; at += FIELDS) {
    const from = ranges[at]!;
    const to = ranges[at + 1]!;
    const byteLength = ranges[at + 2]!;
    if (written.meets(to, byteLength)) return at;
    if (sameBuffer) {
      if (written.meets(from, byteLength) || read.meets(to, byteLength)) return at;
      read.add(from, byteLength);
    }
    written.add(to, byteLength);
  }
  return limit;
}

/** The ranges of a wave may run in any order, so those that need the same bindings go together. */
function byWindows(
  ranges: RangeList,
  first: number,
  end: number,
  source: RangeSource,
  windowSize: number,
): Iterable<number[]> {
  const groups = new Map<number, number[]>();
  let group: number[] = [];
  for (let at = first, previous = -1; at < end; at += FIELDS) {
    const sourceWindow = source === 'word' ? 0 : Math.floor(ranges[at]! / windowSize);
    const key = windowPair(sourceWindow, Math.floor(ranges[at + 1]! / windowSize));
    if (key !== previous) groups.set((previous = key), (group = groups.get(key) ?? []));
    group.push(at);
  }
  return groups.values();
}

/** One number for two windows. */
export function windowPair(sourceWindow: number, destinationWindow: number): number {
  return sourceWindow * 2 ** 26 + destinationWindow;
}

function planAlone(
  ranges: RangeList,
  at: number,
  source: RangeSource,
  limits: PlanLimits,
): Dispatch[] {
  const from = ranges[at]!;
  const to = ranges[at + 1]!;
  const plan = planBytes(source === 'word' ? to : from, to, ranges[at + 2]!, limits);
  if (source === 'word') {
    for (const { parameters } of plan) parameters.fill(from, Field.pattern, LANE / WORD);
  }
  return plan;
}

function planTable(
  ranges: RangeList,
  group: number[],
  source: RangeSource,
  { windowSize, maxWorkgroups }: PlanLimits,
): Dispatch {
  const sourceWindow = source === 'word' ? 0 : Math.floor(ranges[group[0]!]! / windowSize);
  const destinationWindow = Math.floor(ranges[group[0]! + 1]! / windowSize);
  const table = new Uint32Array(group.length * RANGE_WORDS);
  let longest = 0;
  for (let row = 0; row < group.length; row++) {
    const at = group[row]!;
    table[row * RANGE_WORDS] = ranges[at]! - sourceWindow * windowSize;
    table[row * RANGE_WORDS + 1] = ranges[at + 1]! - destinationWindow * windowSize;
    table[row * RANGE_WORDS + 2] = ranges[at + 2]!;
    longest = Math.max(longest, ranges[at + 2]!);
  }
  const y = Math.min(Math.ceil(longest / BYTES_PER_WORKGROUP), maxWorkgroups);
  const parameters = new Array<number>(PARAMETER_WORDS).fill(0);
  const workgroups = [group.length, y] as const;
  return { kernel: RANGES, sourceWindow, destinationWindow, workgroups, parameters, table };
}
