// Tells a cache from a leak. A cache stops growing, so memory is measured after a warm-up and after
// each of two rounds, and only what rose in both is growth. While an engine's pool has spare buffers a
// leak makes none, so the rounds go on for as long as they leave more buffers behind unused.

import { checkFunction, checkInteger } from '../../core/checks.js';
import { GpuPtrError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { Check } from '../tracker/check.js';
import { bytesOf, OwnerRecord, type LiveAllocation } from '../tracker/ledger.js';
import {
  checkTrackOptions,
  isIgnored,
  TRACK_OPTIONS,
  type TrackOptions,
} from '../tracker/options.js';
import { leakError } from '../report/leak-error.js';
import { ADVICE } from '../report/advice.js';
import { describeAbandoned, pooledLines } from '../report/abandoned.js';
import { counted } from '../report/summary.js';
import { usersFrames } from '../stacks/frames.js';
import { BuffersInUse, type AbandonedBuffer } from '../usage/buffers-in-use.js';
import { listen, QueueRecord } from '../usage/events.js';
import { UsageWatch } from '../usage/usage-watch.js';
import { among, lastingGrowth } from './lasting-growth.js';

/** While buffers are being left behind, a slow step gets the fewer rounds and a quick one the more. */
const [MIN_ROUNDS, MAX_ROUNDS] = [64, 256];
const MAX_MS = 10_000;

export interface CheckGrowthOptions extends TrackOptions {
  /** How many runs come first, in which caches may fill. 2 by default. */
  readonly warmUp?: number | undefined;
  /** How many runs each of the two rounds has. 4 by default. */
  readonly runs?: number | undefined;
}

/**
 * Runs `step` again and again, and rejects with `leak` if GPU memory keeps growing: if, after the
 * warm-up, the live count, the live bytes or the length of the vectors rose in each of two rounds. A
 * device that was not destroyed counts too. What an engine caches on first use passes.
 *
 * An engine's pool can hide a leak until it is empty. So while rounds leave more buffers behind that no
 * later run uses, it runs more of them, until the pool runs out or the buffers are used again.
 *
 * It watches all devices unless it is given one, and sees every task and timer.
 * If `step` throws, that is the rejection.
 *
 * @throws `usage` or `range` for a wrong option. It rejects with `usage` where there is no WebGPU or if
 * neither has happened after 64 to 256 rounds, and with `device-lost` if a device was lost, after which a program allocates nothing.
 * @example
 * ```ts
 * await checkGrowth(async () => {
 *   using level = makeUnique(device, Float32Array, 1024);
 *   await level.read();
 * });
 * ```
 */
export function checkGrowth(step: () => unknown, options: CheckGrowthOptions = {}): Promise<void> {
  checkFunction('the step', step);
  checkOptions(options, [...TRACK_OPTIONS, 'warmUp', 'runs']);
  const rounds = checkRounds(options);
  const { device = 'all', ...others } = checkTrackOptions(options);
  return (async () => {
    const check = new Check({ device, ...others });
    const { ledger } = check;
    const watch = others.raw === false ? null : new UsageWatch(device);
    const inUse = new BuffersInUse(
      (queue) => device === 'all' || queue === QueueRecord.of(device.queue),
    );
    let stopListening: (() => void) | undefined;
    const measure = (): Sample => {
      // What only the warm-up uses is not left behind by a run.
      if (watch) stopListening ??= listen(inUse);
      return { allocations: [...ledger.unfreed(), ...ledger.kept()], abandoned: inUse.endRound() };
    };
    const growth = await check
      .during(() => findGrowth(step, rounds, measure, others.ignore))
      .finally(() => (stopListening?.(), watch?.end()));
    if (growth) throw growth;
  })();
}

/** @internal */
export interface Rounds {
  readonly warmUp: number;
  readonly runs: number;
  /** For a step that only lets time pass: for how many more runs to watch what has risen. */
  readonly patience?: number;
}

/** @internal */
export function checkRounds({
  warmUp = 2,
  runs = 4,
}: Pick<CheckGrowthOptions, 'warmUp' | 'runs'>): Rounds {
  return { warmUp: checkInteger('warmUp', warmUp), runs: checkInteger('runs', runs, 1) };
}

/** @internal The state after the warm-up, or after a round. */
export interface Sample {
  readonly allocations: LiveAllocation[];
  readonly abandoned: AbandonedBuffer[];
}

/** @internal Runs the rounds, and gives the report if memory grows. */
export async function findGrowth(
  step: () => unknown,
  { warmUp, runs, patience = 0 }: Rounds,
  measure: () => Sample | Promise<Sample>,
  ignore: TrackOptions['ignore'] = [],
): Promise<GpuPtrError | undefined> {
  const counts = ({
    kind,
    label,
    byteLength,
    usage,
    stack,
    writtenAt,
  }: AbandonedBuffer): boolean => {
    const leak = { kind, label, byteLength, usage, stack: usersFrames(stack).join('\n') };
    return !isIgnored(leak, `${stack}\n${writtenAt}`, ignore);
  };
  const after = async (count: number): Promise<Sample> => {
    for (let run = 0; run < count; run++) await step();
    const { allocations, abandoned } = await measure();
    return {
      allocations: allocations.filter(({ memory }) => !memory.deviceDestroyed),
      abandoned: abandoned.filter(counts),
    };
  };
  const deadline = performance.now() + MAX_MS;
  let [start, middle] = [await after(warmUp), await after(runs)];
  let firstGrowth: GpuPtrError | undefined;
  let hasDrifted = false;
  for (let round = 2; ; round++) {
    const end = await after(runs);
    const recent = end.abandoned.filter(({ isRecent }) => isRecent);
    const all = [start, middle, end].map(({ allocations }) => allocations);
    let hasWaited = false as boolean;
    const next = async (): Promise<LiveAllocation[]> => {
      hasWaited = true;
      return (await after(1)).allocations;
    };
    const samples = patience > 0 ? await lastingGrowth(all, patience, next) : all;
    const growth = samples ? growthOf(samples, recent, runs, round > 2) : undefined;
    const drifts = hasMoreAbandoned(end, middle);
    // A pool that ran out in the middle of a round hid a part of the growth, so one more round measures it.
    if (firstGrowth || (growth && (round === 2 || !drifts || hasWaited)))
      return growth ?? firstGrowth;
    firstGrowth = growth;
    // In the round in which a pool first comes round, nothing is overdue yet.
    if (!drifts && !hasDrifted) return undefined;
    const isLast = round >= MAX_ROUNDS || (round >= MIN_ROUNDS && performance.now() > deadline);
    if (isLast && drifts && !growth) return driftError(recent, round * runs);
    hasDrifted = drifts;
    [start, middle] = hasWaited ? [await after(runs), await after(runs)] : [middle, end];
  }
}

/** Once a pool has come round, only the buffers that are overdue still tell of a leak. */
function hasMoreAbandoned({ abandoned: now }: Sample, { abandoned: before }: Sample): boolean {
  const overdue = (all: AbandonedBuffer[]): number => all.filter((each) => each.isOverdue).length;
  return now.length > before.length || overdue(now) > overdue(before);
}

/** A leak from a pool and a long ring make the same calls, until the one runs out or the other comes round. */
function driftError(abandoned: readonly AbandonedBuffer[], runs: number): GpuPtrError {
  const paragraphs = [
    `The check could not tell whether memory leaks. For ${counted(runs, 'run')} the step has kept leaving ` +
      'buffers behind that no later run uses, as a leak from a large pool does, and a long ring of buffers too.',
    describeAbandoned(abandoned, []),
    ADVICE.runLonger,
  ];
  return new GpuPtrError('usage', paragraphs.filter(Boolean).join('\n\n'));
}

function growthOf(
  samples: readonly (readonly LiveAllocation[])[],
  abandoned: readonly AbandonedBuffer[],
  runs: number,
  wasHidden: boolean,
): GpuPtrError | undefined {
  const [start = [], middle = [], end = []] = samples;
  // The smaller rise is the steady one, since a cache may have been filling in the other round.
  const perRun = (size: (allocations: readonly LiveAllocation[]) => number): number =>
    Math.max(Math.min(size(middle) - size(start), size(end) - size(middle)), 0) / runs;
  // A vector's capacity rises too seldom to show in both rounds, but its length does not.
  const usedBytes = perRun((sample) => bytesOf(sample, (each) => each.usedBytes));
  const [bytes, count] = [Math.max(perRun(bytesOf), usedBytes), perRun(({ length }) => length)];
  if (bytes === 0 && count === 0) return undefined;

  const [isOld, isFromBeforeSecondRound] = [among(start), among(middle)];
  const longer = usedBytes > 0 ? longerVectors(middle, end) : [];
  const added = end.filter((allocation) => !isOld(allocation));
  const ofFirstRound = added.filter(isFromBeforeSecondRound);
  // A buffer that is replaced by a larger one in each run leaves nothing of the first round.
  const candidates = [count > 0 ? ofFirstRound : [], longer, ofFirstRound, added, end];
  const leaks = candidates.find(({ length }) => length > 0)!;
  return leakError(
    leaks,
    `It grows by ${counted(bytes, 'byte')} per run, in ${counted(count, 'allocation')}. ` +
      (leaks === ofFirstRound ? `This is what ${counted(runs, 'run')} left.` : ''),
    pooledLines(abandoned, leaks, wasHidden),
  );
}

/** The vectors that kept their block between two samples, and filled more of it. */
function longerVectors(
  before: readonly LiveAllocation[],
  after: readonly LiveAllocation[],
): LiveAllocation[] {
  const used = new Map(before.map(({ memory, usedBytes }) => [memory, usedBytes]));
  return after
    .filter(({ memory, usedBytes }) => usedBytes > (used.get(memory) ?? Infinity))
    .map((vector) => ({ ...vector, owner: new OwnerRecord('vector', vector.owner.stack, []) }));
}
