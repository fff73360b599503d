// Tells a cache from a leak. A cache stops growing, so memory is measured after a warm-up and after
// each of two rounds, and only what rose in both is growth.

import { checkFunction, checkInteger } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { Check } from '../tracker/check.js';
import { bytesOf, OwnerRecord, type LiveAllocation } from '../tracker/ledger.js';
import { checkTrackOptions, TRACK_OPTIONS, type TrackOptions } from '../tracker/options.js';
import { leakError } from '../report/leak-error.js';
import { counted } from '../report/summary.js';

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
    const measure = (): LiveAllocation[] => [...ledger.unfreed(), ...ledger.kept()];
    assertNoGrowth(await check.during(() => runRounds(step, rounds, measure)), rounds);
  })();
}

/** @internal */
export interface Rounds {
  readonly warmUp: number;
  readonly runs: number;
}

/** @internal */
export function checkRounds({ warmUp = 2, runs = 4 }: CheckGrowthOptions): Rounds {
  return { warmUp: checkInteger('warmUp', warmUp), runs: checkInteger('runs', runs, 1) };
}

/** @internal What was live after the warm-up, after the first round and after the second. */
export type Samples = readonly [LiveAllocation[], LiveAllocation[], LiveAllocation[]];

/** @internal */
export async function runRounds(
  step: () => unknown,
  { warmUp, runs }: Rounds,
  measure: () => LiveAllocation[] | Promise<LiveAllocation[]>,
): Promise<Samples> {
  const after = async (count: number): Promise<LiveAllocation[]> => {
    for (let run = 0; run < count; run++) await step();
    return (await measure()).filter(({ memory }) => !memory.deviceDestroyed);
  };
  return [await after(warmUp), await after(runs), await after(runs)];
}

/** @internal */
export function assertNoGrowth([start, middle, end]: Samples, { runs }: Rounds): void {
  // The smaller rise is the steady one, since a cache may have been filling in the other round.
  const perRun = (size: (allocations: LiveAllocation[]) => number): number =>
    Math.max(Math.min(size(middle) - size(start), size(end) - size(middle)), 0) / runs;
  // A vector's capacity rises too seldom to show in both rounds, but its length does not.
  const usedBytes = perRun((sample) => bytesOf(sample, (each) => each.usedBytes));
  const [bytes, count] = [Math.max(perRun(bytesOf), usedBytes), perRun(({ length }) => length)];
  if (bytes === 0 && count === 0) return;

  const [isOld, isFromBeforeSecondRound] = [among(start), among(middle)];
  const longer = usedBytes > 0 ? longerVectors(middle, end) : [];
  const added = end.filter((allocation) => !isOld(allocation));
  const ofFirstRound = added.filter(isFromBeforeSecondRound);
  // A buffer that is replaced by a larger one in each run leaves nothing of the first round.
  const candidates = [count > 0 ? ofFirstRound : [], longer, ofFirstRound, added, end];
  const leaks = candidates.find(({ length }) => length > 0)!;
  throw leakError(
    leaks,
    `It grows by ${counted(bytes, 'byte')} per run, in ${counted(count, 'allocation')}. ` +
      (leaks === ofFirstRound ? `This is what ${counted(runs, 'run')} left.` : ''),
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
