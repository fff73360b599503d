// A device's cache of bind groups. Making one costs more than the dispatch that uses it.
//
// A key is a list of numbers, among them the id of each object in the group, so a lookup allocates
// nothing and the cache refers to none of those objects. A group keeps their memory alive all the same,
// so it leaves the cache when one of them is destroyed or collected.
//
// A block of an arena is never destroyed. Its groups leave soon after it is freed, unless that place has
// been bound again, as a temporary's is in every frame.

import { grown } from '../core/columns.js';
import { Caches } from '../device/caches.js';
import type { DeviceState } from '../device/device-state.js';
import type { Tracked } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';

/** When it has this many entries, the cache starts again from empty. */
const MAX_ENTRIES = 32768;
/** The groups of freed blocks are looked for after at least this many frees. */
const MIN_FREES_PER_SWEEP = 64;

export abstract class CacheEntry {
  key: readonly number[] = [];
  hash = 0;
  /** The next entry with the same hash. */
  next: CacheEntry | null = null;
  /** The ids of the objects that it depends on. */
  members: readonly number[] = [];
  /** The blocks of arenas that it was made for. It is null if there are none, or if it is used again. */
  blocks: readonly Tracked[] | null = null;

  /** Whether it has slots for host bytes. */
  hasSlots = false;

  /** Called when it has left the cache. */
  evicted?(): void;
}

/** An object that a group depends on. The entry leaves the cache when `anchor` is collected. */
export interface Member {
  readonly id: number;
  readonly anchor: object;
}

/** What it holds must not lead to an anchor, so it refers to the cache weakly. */
const collected = new FinalizationRegistry<readonly [WeakRef<GroupCache>, number]>(([cache, id]) =>
  cache.deref()?.evictMember(id),
);

export class GroupCache {
  readonly #byHash = new Map<number, CacheEntry>();
  /** An object stays here until it is destroyed or collected, so that it is registered only once. */
  readonly #byMember = new Map<number, Set<CacheEntry>>();
  readonly #weakSelf = new WeakRef(this);
  /** The entries that have `blocks`, and the hashes of those that have left because of them. */
  readonly #ofBlocks = new Set<CacheEntry>();
  readonly #sweptHashes = new Set<number>();
  #count = 0;
  #frees = 0;
  #key = new Float64Array(64);
  #keyLength = 0;
  #hash = 0;

  constructor(device: DeviceState) {
    const tracker = device.get(UsageTracker);
    device.get(Caches).add(this);
    device.onLoss(() => this.evictWhere(() => true));
    tracker.onDestroyed.push((resource) => resource.isFreed && this.evictMember(resource.id));
    tracker.onBlockFreed = () => this.#countFree();
  }

  /** Starts a key. `push` adds to it, and `find` and `insert` use it. */
  startKey(first: number): void {
    this.#keyLength = this.#hash = 0;
    this.push(first);
  }

  push(value: number): void {
    if (this.#keyLength === this.#key.length) this.#key = grown(this.#key, this.#keyLength + 1);
    this.#key[this.#keyLength++] = value;
    const mixed = Math.imul(this.#hash ^ value, 0x9e3779b1);
    // A hash of 30 bits is a small integer to the engine, which a `Map` finds fastest.
    this.#hash = (mixed ^ (mixed >>> 15)) & 0x3fffffff;
  }

  find(): CacheEntry | null {
    const key = this.#key;
    const length = this.#keyLength;
    for (let entry = this.#byHash.get(this.#hash) ?? null; entry; entry = entry.next) {
      const known = entry.key;
      let at = known.length === length ? 0 : -1;
      while (at >= 0 && at < length) at = known[at] === key[at] ? at + 1 : -1;
      if (at === length) return entry;
    }
    return null;
  }

  insert<E extends CacheEntry>(entry: E, members: readonly Member[]): E {
    if (this.#count === MAX_ENTRIES) this.evictWhere(() => true);
    const hash = (entry.hash = this.#hash);
    const key: number[] = (entry.key = []);
    for (let at = 0; at < this.#keyLength; at++) key.push(this.#key[at]!);
    entry.next = this.#byHash.get(hash) ?? null;
    entry.members = members.map(({ id }) => id);
    this.#byHash.set(hash, entry);
    this.#count++;
    for (const { id, anchor } of members) {
      (this.#byMember.get(id) ?? this.#addMember(id, anchor)).add(entry);
    }
    if (this.#sweptHashes.delete(hash)) entry.blocks = null;
    if (entry.blocks) this.#ofBlocks.add(entry);
    return entry;
  }

  /** An entry was found for other blocks than those that it was made for, so it is worth keeping. */
  keep(entry: CacheEntry): void {
    entry.blocks = null;
    this.#ofBlocks.delete(entry);
  }

  evictMember(id: number): void {
    for (const entry of this.#byMember.get(id) ?? []) this.#evict(entry);
    this.#byMember.delete(id);
  }

  evictWhere(isUnwanted: (entry: CacheEntry) => boolean): void {
    for (const first of [...this.#byHash.values()]) {
      for (let entry: CacheEntry | null = first; entry; entry = entry.next) {
        if (isUnwanted(entry)) this.#evict(entry);
      }
    }
  }

  /** WebGPU does not say which group is invalid, so after any failure all are made again. */
  dropFailed(): void {
    this.evictWhere(() => true);
  }

  #addMember(id: number, anchor: object): Set<CacheEntry> {
    const entries = new Set<CacheEntry>();
    this.#byMember.set(id, entries);
    collected.register(anchor, [this.#weakSelf, id]);
    return entries;
  }

  #countFree(): void {
    const { size } = this.#ofBlocks;
    // A sweep looks at every such entry, so it waits for frees in proportion.
    if (size === 0 || ++this.#frees < Math.max(MIN_FREES_PER_SWEEP, size / 8)) return;
    this.#frees = 0;
    if (this.#sweptHashes.size >= MAX_ENTRIES) this.#sweptHashes.clear();
    for (const entry of this.#ofBlocks) {
      if (!entry.blocks!.some(({ isFreed }) => isFreed)) continue;
      this.#sweptHashes.add(entry.hash);
      this.#evict(entry);
    }
  }

  #evict(entry: CacheEntry): void {
    const { hash, next } = entry;
    let before = this.#byHash.get(hash)!;
    if (before !== entry) {
      while (before.next !== entry) before = before.next!;
      before.next = next;
    } else if (next) this.#byHash.set(hash, next);
    else this.#byHash.delete(hash);
    for (const id of entry.members) this.#byMember.get(id)?.delete(entry);
    this.#ofBlocks.delete(entry);
    this.#count--;
    entry.evicted?.();
  }
}
