// Chooses the cache entries that have to go for a request to fit in a budget.

import { WeakList } from '../device/caches.js';
import type { Allocator, Refusal, RoomEstimate } from './allocator.js';

/** An entry that is neither pinned nor used by an unsubmitted encoder. */
export interface Evictable {
  /** Orders the entries of all caches by their latest use. */
  readonly lastUsed: number;
  /** The bytes that the budget would gain if it went. */
  roomFrom(estimate: RoomEstimate): number;
  evict(): void;
  /** Counts as a use. */
  touch(): void;
}

/** While there is a list, each entry that is pinned joins it. */
export const pinnedEntries: { list: Set<Evictable> | null } = { list: null };

export interface Evictor {
  readonly liveBytes: number;
  readonly pinnedBytes: number;
  /** What it could evict, from the least recently used on. */
  candidates(): Iterator<Evictable, void>;
}

/** A device's caches of live data. */
export class Evictors extends WeakList<Evictor> {}

/** The evictions that would make room, in order. There are none if all together would not. */
export function evictionsFor(
  { budget, needed, available }: Refusal,
  requester: Allocator,
): (() => void)[] {
  if (!budget) return [];
  const counts = new Map<object, number>();
  const counting: RoomEstimate = {
    budget,
    requester,
    completes(whole, parts) {
      counts.set(whole, (counts.get(whole) ?? 0) + 1);
      return counts.get(whole) === parts;
    },
  };
  const counted: RoomEstimate = {
    budget,
    requester,
    completes: (whole, parts) => counts.get(whole) === parts,
  };
  const oldest: Evictable[] = [];
  let gain = 0;
  for (const entry of byLatestUse(budget.device.get(Evictors).all())) {
    oldest.push(entry);
    gain += entry.roomFrom(counting);
    if (gain === 0 || available + gain < needed) continue;
    // An entry stays if all that it has is part of something else that stays.
    return oldest.filter((each) => each.roomFrom(counted) > 0).map((each) => () => each.evict());
  }
  return [];
}

/** Merges the candidates of several caches. */
function* byLatestUse(evictors: readonly Evictor[]): Generator<Evictable, void> {
  const queues = evictors.map((evictor) => evictor.candidates());
  const heads = queues.map((queue) => queue.next().value);
  for (;;) {
    const times = heads.map((head) => head?.lastUsed ?? Infinity);
    const oldest = times.indexOf(Math.min(...times));
    const entry = heads[oldest];
    if (!entry) return;
    yield entry;
    heads[oldest] = queues[oldest]!.next().value;
  }
}
