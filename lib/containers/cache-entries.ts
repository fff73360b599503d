// The entries of a `DeviceCache`. Those that are not pinned are in a list by their latest use, so a hit and
// an eviction take constant time.

import { runReporting } from '../core/reports.js';
import { Caches, type Cache } from '../device/caches.js';
import type { DeviceState } from '../device/device-state.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import { OWNERSHIP, type Owner } from '../lifetime/ownership.js';
import type { RoomEstimate } from '../memory/allocator.js';
import { Evictors, pinnedEntries, type Evictable, type Evictor } from '../memory/eviction.js';
import { BlockControlBlock } from '../owners/block-control-block.js';
import type { PendingFrees } from '../usage/pending-frees.js';
import { UsageTracker } from '../usage/tracker.js';

let lastUse = 0;

export class Entry<K, V> implements Evictable {
  pins = 0;
  lastUsed = 0;
  byteLength = 0;
  /** False once it has been deleted, although a pin may keep its value. */
  isListed = true;
  older: Entry<K, V> | null = null;
  newer: Entry<K, V> | null = null;
  readonly hasVector: boolean;

  constructor(
    readonly entries: Entries<K, V>,
    readonly key: K,
    readonly value: V,
    readonly owners: readonly Owner[],
  ) {
    this.hasVector = owners.some((owner) => 'capacity' in owner);
  }

  get controls(): ControlBlock[] {
    return this.owners.flatMap((owner) => owner[OWNERSHIP].owned?.control ?? []);
  }

  roomFrom(estimate: RoomEstimate): number {
    let room = 0;
    for (const control of this.controls) {
      if (!(control instanceof BlockControlBlock) || !control.allocator.drawsOn(estimate.budget))
        continue;
      // Shared memory goes only with the last of its owners.
      if (!estimate.completes(control, control.owners)) continue;
      room += control.allocator.roomFrom(control.placement, control.chargedBytes, estimate);
    }
    return room;
  }

  evict(): void {
    this.entries.evict(this);
  }

  touch(): void {
    this.entries.touch(this);
  }
}

export class Entries<K, V> implements Cache, Evictor {
  readonly byKey = new Map<K, Entry<K, V>>();
  liveBytes = 0;
  pinnedBytes = 0;
  evictions = 0;
  readonly #frees: PendingFrees;
  readonly #onEvict: (key: K, value: V) => void;
  #oldest: Entry<K, V> | null = null;
  #newest: Entry<K, V> | null = null;

  constructor(device: DeviceState, onEvict: (key: K, value: V) => void) {
    this.#frees = device.get(UsageTracker).frees;
    this.#onEvict = onEvict;
    device.get(Caches).add(this);
    device.get(Evictors).add(this);
  }

  add(key: K, value: V, owners: readonly Owner[]): Entry<K, V> {
    const entry = new Entry(this, key, value, owners);
    this.byKey.set(key, entry);
    this.#measure(entry);
    this.#link(entry);
    return entry;
  }

  pin(entry: Entry<K, V>): void {
    pinnedEntries.list?.add(entry);
    if (entry.pins++ > 0) return;
    this.#unlink(entry);
    this.pinnedBytes += entry.byteLength;
  }

  unpin(entry: Entry<K, V>): void {
    if (--entry.pins > 0) return;
    this.pinnedBytes -= entry.byteLength;
    if (entry.isListed) this.#link(entry);
    else this.#free(entry);
  }

  touch(entry: Entry<K, V>): void {
    if (!entry.isListed || entry.pins > 0) return;
    this.#unlink(entry);
    this.#link(entry);
  }

  /** Its value is freed now, or when its last pin goes. */
  remove(entry: Entry<K, V>): void {
    if (!entry.isListed) return;
    entry.isListed = false;
    this.byKey.delete(entry.key);
    if (entry.pins > 0) return;
    this.#unlink(entry);
    this.#free(entry);
  }

  evict(entry: Entry<K, V>): void {
    if (!entry.isListed || entry.pins > 0) return;
    this.evictions++;
    this.#frees.enter();
    this.remove(entry);
    this.#frees.runDeleter(() => this.#onEvict(entry.key, entry.value));
    this.#frees.leave();
  }

  *candidates(): Generator<Entry<K, V>, void> {
    for (let entry = this.#oldest; entry; entry = entry.newer) {
      if (!entry.controls.some((control) => this.#isInUse(control))) yield entry;
    }
  }

  evictBytes(byteLength: number): void {
    const victims: Entry<K, V>[] = [];
    let total = 0;
    for (const entry of this.candidates()) {
      if (total >= byteLength) break;
      victims.push(entry);
      total += entry.byteLength;
    }
    for (const entry of victims) this.evict(entry);
  }

  /** An entry whose memory could not be made would fail at every hit. */
  dropFailed(): void {
    this.#removeThoseWith(({ backing }) => backing?.failure);
  }

  /** So would one that never got its contents, and a pass would draw it with no error. */
  dropLost(): void {
    this.#removeThoseWith(missesAWrite);
  }

  #removeThoseWith(isUnusable: (control: ControlBlock) => unknown): void {
    const unusable = [...this.byKey.values()].filter(({ controls }) => controls.some(isUnusable));
    for (const entry of unusable) this.remove(entry);
  }

  #isInUse(control: ControlBlock): boolean {
    if (control.tracked) return this.#frees.hasUsers(control.tracked);
    if (!(control instanceof BlockControlBlock)) return false;
    const { byteOffset } = control.tenant;
    return this.#frees.hasIndirectUsers(
      control.backing.tracked,
      byteOffset,
      byteOffset + control.chargedBytes,
    );
  }

  #free({ owners, byteLength }: Entry<K, V>): void {
    this.liveBytes -= byteLength;
    // Deleters wait until the whole value is freed, and what they throw goes to `onError`.
    this.#frees.enter();
    for (const owner of owners) runReporting(() => owner.dispose());
    this.#frees.leave();
  }

  #measure(entry: Entry<K, V>): void {
    let byteLength = 0;
    for (const owner of entry.owners) byteLength += owner[OWNERSHIP].owned?.control.byteLength ?? 0;
    this.liveBytes += byteLength - entry.byteLength;
    entry.byteLength = byteLength;
  }

  #link(entry: Entry<K, V>): void {
    // A vector may have grown while it was pinned.
    if (entry.hasVector) this.#measure(entry);
    entry.lastUsed = ++lastUse;
    entry.older = this.#newest;
    if (entry.older) entry.older.newer = entry;
    else this.#oldest = entry;
    this.#newest = entry;
  }

  #unlink(entry: Entry<K, V>): void {
    const { older, newer } = entry;
    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    entry.older = entry.newer = null;
  }
}

function missesAWrite(control: ControlBlock): boolean {
  if (!control.backing?.tracked.lostRanges) return false;
  const { resource, start, end, bornAt } =
    control instanceof BlockControlBlock ? control.tenant.tracked : control.backing.tracked;
  const lost = resource.lostRanges!.within(start, end);
  return lost.some(({ value }) => value.wasWritten && value.time >= bornAt);
}
