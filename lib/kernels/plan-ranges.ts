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

/** Reused, since fresh memory of this size costs more than filling it. */
let workspace: { written: WordSet; read: WordSet; table: Uint32Array } | undefined;

/**
 * Plans neighbouring ranges between two buffers as few dispatches, with the result of many. The
 * table of each is good only until `emit` returns.
 */
export function planRanges(
  ranges: RangeList,
  source: RangeSource,
  limits: PlanLimits,
  emit: (dispatch: Dispatch) => void,
): void {
  const { length } = ranges;
  if (length === FIELDS) {
    planAlone(ranges, source, limits).forEach(emit);
    return;
  }
  const maxRows = Math.min(MAX_TABLE_ROWS, limits.maxWorkgroups, limits.windowSize / LANE);
  let totalBytes = 0;
  let highest = 0;
  for (let at = 0; at < length; at += FIELDS) {
    totalBytes += ranges[at + 2]!;
    highest = Math.max(highest, ranges[at + 1]!, source === 'word' ? 0 : ranges[at]!);
  }
  const cellSize = powerOfTwoAtLeast(Math.max(Math.ceil((totalBytes * FIELDS) / length), WORD));
  for (let first = 0, end; first < length; first = end) {
    const limit = Math.min(first + maxRows * FIELDS, length);
    end = endOfWave(ranges, first, limit, source === 'same', cellSize);
    const wave = end - first === length ? ranges : ranges.slice(first, end);
    const groups =
      highest < limits.windowSize ? [wave] : byWindows(wave, source, limits.windowSize);
    for (const group of groups) {
      if (group.length === FIELDS) planAlone(group, source, limits).forEach(emit);
      else emit(planTable(group, source, limits));
    }
  }
}

/** A wave ends at a range that writes a word which the wave uses, or reads one which it writes. */
function endOfWave(
  ranges: RangeList,
  first: number,
  limit: number,
  sameBuffer: boolean,
  cellSize: number,
): number {
  const { written, read } = (workspace ??= {
    written: new WordSet(),
    read: new WordSet(),
    table: new Uint32Array(MAX_TABLE_ROWS * RANGE_WORDS),
  });
  written.reset(cellSize);
  read.reset(cellSize);
  for (let at = first; at < limit; at += FIELDS) {
    const from = ranges[at]!;
    const to = ranges[at + 1]!;
    const byteLength = ranges[at + 2]!;
    if (sameBuffer) {
      if (written.meets(from, byteLength) || read.meets(to, byteLength)) return at;
      read.meets(from, byteLength, true);
    }
    if (written.meets(to, byteLength, true)) return at;
  }
  return limit;
}

/** The ranges of a wave may run in any order, so those that need the same bindings go together. */
function byWindows(wave: RangeList, source: RangeSource, windowSize: number): Iterable<RangeList> {
  const groups = new Map<number, number[]>();
  for (let at = 0; at < wave.length; at += FIELDS) {
    const sourceWindow = source === 'word' ? 0 : Math.floor(wave[at]! / windowSize);
    const key = windowPair(sourceWindow, Math.floor(wave[at + 1]! / windowSize));
    let group = groups.get(key);
    if (!group) groups.set(key, (group = []));
    group.push(wave[at]!, wave[at + 1]!, wave[at + 2]!);
  }
  return groups.values();
}

/** One number for two windows. */
export function windowPair(sourceWindow: number, destinationWindow: number): number {
  return sourceWindow * 2 ** 26 + destinationWindow;
}

function planAlone(range: RangeList, source: RangeSource, limits: PlanLimits): Dispatch[] {
  const from = range[0]!;
  const to = range[1]!;
  const plan = planBytes(source === 'word' ? to : from, to, range[2]!, limits);
  if (source === 'word') {
    for (const { parameters } of plan) parameters.fill(from, Field.pattern, LANE / WORD);
  }
  return plan;
}

function planTable(ranges: RangeList, source: RangeSource, limits: PlanLimits): Dispatch {
  const { windowSize, maxWorkgroups } = limits;
  const sourceWindow = source === 'word' ? 0 : Math.floor(ranges[0]! / windowSize);
  const destinationWindow = Math.floor(ranges[1]! / windowSize);
  const rows = ranges.length / FIELDS;
  const table = workspace!.table.subarray(0, rows * RANGE_WORDS);
  let longest = 0;
  for (let at = 0, word = 0; at < ranges.length; at += FIELDS, word += RANGE_WORDS) {
    table[word] = ranges[at]! - sourceWindow * windowSize;
    table[word + 1] = ranges[at + 1]! - destinationWindow * windowSize;
    table[word + 2] = ranges[at + 2]!;
    longest = Math.max(longest, ranges[at + 2]!);
  }
  const y = Math.min(Math.ceil(longest / BYTES_PER_WORKGROUP), maxWorkgroups);
  const parameters = new Array<number>(PARAMETER_WORDS).fill(0);
  return {
    kernel: RANGES,
    sourceWindow,
    destinationWindow,
    workgroups: [rows, y],
    parameters,
    table,
  };
}
