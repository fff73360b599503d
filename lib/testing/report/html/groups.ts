// Sorts allocations into groups, for the tables and for the stacks of a site.

import type { Leak } from '../../../core/errors.js';

export interface Group {
  readonly key: string;
  readonly members: Leak[];
  byteLength: number;
}

/** The largest first. */
export function groupBy(allocations: readonly Leak[], keyOf: (each: Leak) => string): Group[] {
  const groups = new Map<string, Group>();
  for (const allocation of allocations) {
    const key = keyOf(allocation);
    const group = groups.get(key) ?? { key, members: [], byteLength: 0 };
    groups.set(key, group);
    group.members.push(allocation);
    group.byteLength += allocation.byteLength;
  }
  return [...groups.values()].sort((a, b) => b.byteLength - a.byteLength);
}

/** The different keys of these allocations, that of the most bytes first. */
export function keysOf(allocations: readonly Leak[], keyOf: (each: Leak) => string): string[] {
  return groupBy(allocations, keyOf).map(({ key }) => key);
}

export function totalBytes(allocations: readonly Leak[]): number {
  return allocations.reduce((sum, { byteLength }) => sum + byteLength, 0);
}
