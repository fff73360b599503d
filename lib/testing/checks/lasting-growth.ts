// Tells a leak from memory that comes and goes, in an app that is only left to run. Such an app may free its
// temporaries in bursts, or have a target that follows an animated canvas, and so rise in two rounds by
// chance. Each line is judged by itself, so that what one frees cannot hide what another leaks. A line that
// rose is watched for longer, and it leaks if it goes on rising and never lets go of what it had.

import { bytesOf, type LiveAllocation } from '../tracker/ledger.js';

type Allocations = readonly LiveAllocation[];

/** Many lines may each leak too little to rise in every round, so all together are judged too. */
const ALL_LINES = null;
type Line = string | typeof ALL_LINES;

/**
 * `samples` are from before, between and after two rounds, and `next` takes up to `patience` more.
 * It gives the part of each of the three that leaks, or null.
 */
export async function lastingGrowth(
  samples: readonly Allocations[],
  patience: number,
  next: () => Promise<Allocations>,
): Promise<Allocations[] | null> {
  const [start, middle, end] = samples.map(byLine) as [Lookup, Lookup, Lookup];
  const lines = new Set<Line>([ALL_LINES, ...samples[2]!.map(({ owner }) => owner.stack)]);
  let suspects = [...lines].filter(
    (line) => exceeds(middle(line), start(line)) && exceeds(end(line), middle(line)),
  );
  const [isOld, isFromFirstRound] = [among(samples[0]!), among(samples[1]!)];
  const hasLetGo = (before: Allocations, now: Allocations): boolean =>
    exceeds(before, now) && !now.some((each) => isFromFirstRound(each) && !isOld(each));

  let latest = end;
  for (let run = 0; run < patience && suspects.length > 0; run++) {
    const [before, now] = [latest, byLine(await next())];
    suspects = suspects.filter(
      (line) => exceeds(now(line), middle(line)) && !hasLetGo(before(line), now(line)),
    );
    latest = now;
  }
  // What has stopped rising was loading, or a cache.
  const leaking = new Set(suspects.filter((line) => exceeds(latest(line), end(line))));
  if (leaking.size === 0) return null;
  if (leaking.size === 1 && leaking.has(ALL_LINES)) return [...samples];
  return samples.map((sample) => sample.filter(({ owner }) => leaking.has(owner.stack)));
}

type Lookup = (line: Line) => Allocations;

function byLine(sample: Allocations): Lookup {
  const groups = new Map<Line, LiveAllocation[]>();
  for (const allocation of sample) {
    const { stack } = allocation.owner;
    if (!groups.has(stack)) groups.set(stack, []);
    groups.get(stack)!.push(allocation);
  }
  return (line) => (line === ALL_LINES ? sample : (groups.get(line) ?? []));
}

function exceeds(a: Allocations, b: Allocations): boolean {
  const usedBytes = (sample: Allocations): number => bytesOf(sample, (each) => each.usedBytes);
  return a.length > b.length || bytesOf(a) > bytesOf(b) || usedBytes(a) > usedBytes(b);
}

/** Makes a test of whether an allocation was there when `sample` was taken. */
export function among(sample: Allocations): (allocation: LiveAllocation) => boolean {
  const seen = new Set(sample.flatMap(({ owner, memory }) => [owner, memory]));
  // A stand-in owner is new at each measurement, and so is the memory of a batch or a pool.
  return ({ owner, memory }) =>
    owner.isStandIn
      ? seen.has(memory)
      : seen.has(owner) && (seen.has(memory) || ['policy', 'resource'].includes(owner.kind));
}
