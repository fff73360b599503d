// Tells a cache from a leak. A cache stops growing, so memory is measured after a warm-up and after
// each of two rounds, and only what rose in both is growth. While an engine's pool has spare buffers a
// leak makes none, so the rounds go on for as long as each leaves more buffers behind unused.

import { checkFunction, checkInteger } from '../../core/checks.js';
import type { GpuPtrError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { Check } from '../tracker/check.js';
import {
  bytesOf,
  liveAllocation,
  Memory,
  OwnerRecord,
  type LiveAllocation,
} from '../tracker/ledger.js';
import {
  checkTrackOptions,
  isIgnored,
  TRACK_OPTIONS,
  type TrackOptions,
} from '../tracker/options.js';
import { leakError } from '../report/leak-error.js';
import { describeAbandoned } from '../report/abandoned.js';
import { counted } from '../report/summary.js';
import { usersFrames } from '../stacks/frames.js';
import { BuffersInUse, type AbandonedBuffer } from '../usage/buffers-in-use.js';
import { listen, QueueRecord } from '../usage/events.js';
import { UsageWatch } from '../usage/usage-watch.js';

const MAX_ROUNDS = 64;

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
 * An engine's pool can hide a leak until it is empty. So while each round leaves more buffers behind
 * that no later run uses, it runs more rounds, and if that goes on for 64 it rejects.
 *
 * It watches all devices unless it is given one, and sees every task and timer.
 * If `step` throws, that is the rejection.
 *
 * @throws `usage` or `range` for a wrong option. It rejects with `usage` where there is no WebGPU, and
 * with `device-lost` if a device was lost, after which a program allocates nothing.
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
  { warmUp, runs }: Rounds,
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
  let [start, middle] = [await after(warmUp), await after(runs)];
  for (let round = 2; ; round++) {
    const end = await after(runs);
    const recent = end.abandoned.filter(({ isRecent }) => isRecent);
    const growth = growthOf(
      [start, middle, end].map(({ allocations }) => allocations),
      recent,
      runs,
    );
    if (growth || end.abandoned.length <= middle.abandoned.length) return growth;
    if (round === MAX_ROUNDS) return driftError(recent, runs);
    [start, middle] = [middle, end];
  }
}

function driftError(abandoned: readonly AbandonedBuffer[], runs: number): GpuPtrError {
  const leaks = abandoned.map((buffer) =>
    liveAllocation(new OwnerRecord('raw', buffer.stack, []), new Memory(buffer)),
  );
  const context =
    `For ${counted(MAX_ROUNDS * runs, 'run')} it has kept leaving buffers behind that no later run uses, ` +
    `as a leak from a pool does. This is what ${counted(runs, 'run')} left. For a longer ring of buffers, raise \`runs\`.`;
  return leakError(leaks, context, describeAbandoned(abandoned, leaks));
}

function growthOf(
  samples: readonly LiveAllocation[][],
  abandoned: readonly AbandonedBuffer[],
  runs: number,
): GpuPtrError | undefined {
  const [start = [], middle = [], end = []] = samples;
  // The smaller rise is the steady one, since a cache may have been filling in the other round.
  const perRun = (size: (allocations: LiveAllocation[]) => number): number =>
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
    describeAbandoned(abandoned, leaks),
  );
}

/** The vectors that kept their block between two samples, and filled more of it. */
function longerVectors(before: LiveAllocation[], after: LiveAllocation[]): LiveAllocation[] {
  const used = new Map(before.map(({ memory, usedBytes }) => [memory, usedBytes]));
  return after
    .filter(({ memory, usedBytes }) => usedBytes > (used.get(memory) ?? Infinity))
    .map((vector) => ({ ...vector, owner: new OwnerRecord('vector', vector.owner.stack, []) }));
}

/** Makes a test of whether an allocation was there when `sample` was taken. */
function among(sample: readonly LiveAllocation[]): (allocation: LiveAllocation) => boolean {
  const seen = new Set(sample.flatMap(({ owner, memory }) => [owner, memory]));
  // A stand-in owner is new at each measurement, and so is the memory of a batch or a pool.
  return ({ owner, memory }) =>
    owner.isStandIn
      ? seen.has(memory)
      : seen.has(owner) && (seen.has(memory) || ['policy', 'resource'].includes(owner.kind));
}
