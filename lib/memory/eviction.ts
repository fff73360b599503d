// Chooses the cache entries that have to go for a request to fit in a budget.

import { WeakList } from '../device/caches.js';
import type { Allocator, Refusal, RoomEstimate } from './allocator.js';

/** An entry that is neither pinned nor used by an unsubmitted encoder. */
export interface Evictable {
  /** Orders the entries of all caches by their latest use. */
  readonly lastUsed: number;
  /** Null if none of its memory comes from that budget. */
  roomFrom(estimate: RoomEstimate): number | null;
  evict(): void;
}

export interface Evictor {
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
  const estimate = { budget, requester, counted: new Map() };
  const queues = budget.device
    .get(Evictors)
    .all()
    .map((evictor) => evictor.candidates());
  const heads = queues.map((queue) => queue.next().value);
  const evictions: (() => void)[] = [];
  for (let room = available; room < needed || evictions.length === 0;) {
    const times = heads.map((head) => head?.lastUsed ?? Infinity);
    const oldest = times.indexOf(Math.min(...times));
    const entry = heads[oldest];
    if (!entry) return [];
    heads[oldest] = queues[oldest]!.next().value;
    const gain = entry.roomFrom(estimate);
    if (gain === null) continue;
    room += gain;
    evictions.push(() => entry.evict());
  }
  return evictions;
}
