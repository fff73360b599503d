import { KiB, LANE, powerOfTwoAtLeast, WORD } from '../core/alignment.js';
import { Layout } from '../core/layout.js';
import { Field, PARAMETER_WORDS, RANGE_WORDS, RANGE_WORKGROUP_SIZE } from './dispatch.js';
import type { Dispatch, Kernel, PlanLimits } from './dispatch.js';
import { planMove } from './plan-move.js';
import { WordSet } from './word-set.js';

/** A short move without gaps that lies in one window on each side. */
export interface ByteRange {
  /** The source's address, or for a fill the word to repeat. */
  readonly from: number;
  readonly to: number;
  readonly byteLength: number;
}

/** What the ranges read: another buffer, the buffer that they write, or a word of their own. */
export type RangeSource = 'other' | 'same' | 'word';

/** Beyond this a range is worth a dispatch of the lanes kernel. */
export const LONGEST_RANGE = 64 * KiB;
const MAX_TABLE_ROWS = 4096;
const BYTES_PER_WORKGROUP = 4 * RANGE_WORKGROUP_SIZE * WORD;
const RANGES: Kernel = { name: 'ranges' };

let sets: readonly [written: WordSet, read: WordSet] | undefined;

/** Plans neighbouring ranges between two buffers as few dispatches, with the result of many. */
export function planRanges(
  ranges: readonly ByteRange[],
  source: RangeSource,
  limits: PlanLimits,
): Dispatch[] {
  if (ranges.length === 1) return planAlone(ranges[0]!, source, limits);
  const maxRows = Math.min(MAX_TABLE_ROWS, limits.maxWorkgroups, limits.windowSize / LANE);
  const plan: Dispatch[] = [];
  for (const wave of independentWaves(ranges, source === 'same', maxRows)) {
    for (const group of byWindows(wave, source, limits.windowSize)) {
      if (group.length === 1) plan.push(...planAlone(group[0]!, source, limits));
      else plan.push(planTable(group, source, limits));
    }
  }
  return plan;
}

/** Cuts the list wherever a range writes a word that the wave so far uses, or reads one it writes. */
function independentWaves(
  ranges: readonly ByteRange[],
  sameBuffer: boolean,
  maxLength: number,
): ByteRange[][] {
  const [written, read] = (sets ??= [new WordSet(), new WordSet()]);
  let total = 0;
  for (const { byteLength } of ranges) total += byteLength;
  const cellSize = powerOfTwoAtLeast(Math.max(Math.ceil(total / ranges.length), WORD));
  const waves: ByteRange[][] = [];
  let wave: ByteRange[] | undefined;
  for (const range of ranges) {
    const { from, to, byteLength } = range;
    if (
      !wave ||
      wave.length === maxLength ||
      written.meets(to, byteLength) ||
      (sameBuffer && (written.meets(from, byteLength) || read.meets(to, byteLength)))
    ) {
      waves.push((wave = []));
      written.reset(cellSize);
      read.reset(cellSize);
    }
    wave.push(range);
    written.add(to, byteLength);
    if (sameBuffer) read.add(from, byteLength);
  }
  return waves;
}

/** The ranges of a wave may run in any order, so those that need the same bindings go together. */
function byWindows(wave: ByteRange[], source: RangeSource, size: number): Iterable<ByteRange[]> {
  if (wave.every(({ from, to }) => to < size && (from < size || source === 'word'))) return [wave];
  const groups = new Map<number, ByteRange[]>();
  for (const range of wave) {
    const sourceWindow = source === 'word' ? 0 : Math.floor(range.from / size);
    const key = windowPair(sourceWindow, Math.floor(range.to / size));
    const group = groups.get(key);
    if (group) group.push(range);
    else groups.set(key, [range]);
  }
  return groups.values();
}

/** One number for two windows. */
export function windowPair(sourceWindow: number, destinationWindow: number): number {
  return sourceWindow * 2 ** 26 + destinationWindow;
}

function planAlone(range: ByteRange, source: RangeSource, limits: PlanLimits): Dispatch[] {
  const { from, to, byteLength } = range;
  const origin = new Layout(1, source === 'word' ? to : from, byteLength);
  const plan = planMove(origin, new Layout(1, to, byteLength), limits);
  if (source === 'word') {
    for (const { parameters } of plan) parameters.fill(from, Field.pattern, LANE / WORD);
  }
  return plan;
}

function planTable(ranges: ByteRange[], source: RangeSource, limits: PlanLimits): Dispatch {
  const { windowSize, maxWorkgroups } = limits;
  const sourceWindow = source === 'word' ? 0 : Math.floor(ranges[0]!.from / windowSize);
  const destinationWindow = Math.floor(ranges[0]!.to / windowSize);
  const table = new Uint32Array(ranges.length * RANGE_WORDS);
  let longest = 0;
  let at = 0;
  for (const { from, to, byteLength } of ranges) {
    table[at] = from - sourceWindow * windowSize;
    table[at + 1] = to - destinationWindow * windowSize;
    table[at + 2] = byteLength;
    at += RANGE_WORDS;
    longest = Math.max(longest, byteLength);
  }
  const y = Math.min(Math.ceil(longest / BYTES_PER_WORKGROUP), maxWorkgroups);
  const parameters = new Uint32Array(PARAMETER_WORDS);
  const workgroups = [ranges.length, y] as const;
  return { kernel: RANGES, sourceWindow, destinationWindow, workgroups, parameters, table };
}
