// Finds or makes the bind group for some checked bindings.
//
// Groups are cached by buffer and offset, so the next owner of a pooled block gets the very group that the
// last one had. A group that `bindGroup` gives out again stands for its new owners from then on.
//
// With host bytes, an entry of the cache has several groups, each with slots of its own. One is taken for
// each call, and comes back when the work that uses it has been submitted.

import { CacheEntry, GroupCache, type Member } from '../commands/group-cache.js';
import { fail } from '../core/errors.js';
import { unwatch, watch, type Watcher } from '../core/finalizer.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError } from '../device/error-scopes.js';
import { HostSlots, type HostSlot } from '../staging/host-slots.js';
import { Observation, Observer } from '../usage/observer.js';
import { GroupRecord, setRecord, type HostBytes, type ObjectRecord } from '../usage/records.js';
import { Use, WHOLE, type Tracked } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import type { Binding, BindingList } from './bindings.js';

/** Where a group's layout comes from. */
export type LayoutSource = GPUBindGroupLayout | GPUPipelineBase;

class UserEntry extends CacheEntry {
  /** With no host bytes, this is its one group, which is never taken out. */
  readonly idle: UserGroup[] = [];
  isEvicted = false;

  override evicted(): void {
    this.isEvicted = true;
    for (const group of this.idle.splice(0)) group.evicted();
  }
}

export class UserGroup implements HostBytes, Watcher {
  watchState: Watcher['watchState'] = null;
  /** For a group from `bindGroup`, what the tracker knows of it. */
  record: GroupRecord | null = null;
  /** For a group that an allocation remembers, its layout, for as long as it is cached. */
  layout: ObjectRecord | null = null;
  /** Whether its slots hold the bytes of a call, and how many unsubmitted commands use those. */
  #isTaken = false;
  #users = 0;
  #raw: GPUBindGroup | null = null;
  /** It is made late, so that an error in it belongs to the submit. */
  #create: (() => GPUBindGroup) | null;

  constructor(
    readonly groups: UserGroups,
    readonly entry: UserEntry,
    readonly slots: readonly HostSlot[],
    create: () => GPUBindGroup,
  ) {
    this.#create = create;
  }

  get raw(): GPUBindGroup {
    if (this.#create) {
      this.#raw = this.#create();
      this.#create = null;
    }
    return this.#raw!;
  }

  take(): void {
    this.#isTaken = true;
  }

  retain(raw?: GPUBindGroup): void {
    if (!this.#isTaken) {
      fail(
        'disposed',
        "The group's host bytes lasted until the work that used them was submitted. Call bindGroup() for each use.",
      );
    }
    this.#users++;
    if (this.watchState === null) return;
    unwatch(this);
    this.#raw = raw!;
  }

  scopeClosed(): void {
    if (--this.#users > 0) return;
    this.#isTaken = false;
    if (this.entry.isEvicted) this.giveSlotsBack();
    else this.entry.idle.push(this);
  }

  /** Only the user knows whether an unused group will be used yet, so its slots wait for the collector. */
  letGoIfUnused(): void {
    if (!this.#isTaken || this.#users > 0 || this.watchState !== null) return;
    watch(this.#raw!, this);
    this.#raw = null;
  }

  onCollected(): void {
    this.groups.tracker.noteReuse(this.record!.label);
    this.giveSlotsBack();
  }

  /** An allocation that remembers it must not keep the group's other resources alive. */
  evicted(): void {
    if (this.layout) this.layout = this.#raw = null;
    this.giveSlotsBack();
  }

  giveSlotsBack(): void {
    for (const slot of this.slots) this.groups.slots.give(slot);
  }
}

export class UserGroups {
  readonly slots: HostSlots;
  readonly tracker: UsageTracker;
  readonly #device: DeviceState;
  readonly #cache: GroupCache;
  /** The groups with host bytes that `bindGroup` has given out since the user's last submit. */
  readonly #givenOut: UserGroup[] = [];
  /** Their bytes have to be sent before each of the user's submits. */
  #observation: Observation | null = null;

  constructor(device: DeviceState) {
    this.#device = device;
    this.#cache = device.get(GroupCache);
    this.slots = device.get(HostSlots);
    this.tracker = device.get(UsageTracker);
    this.tracker.beforeUserSubmit = () => this.#beforeUserSubmit();
    this.slots.onEmpty = () => {
      this.#observation?.end();
      this.#observation = null;
    };
  }

  /** The group of the bindings from `first` up to `end`, for a dispatch. It has captured their host bytes. */
  forDispatch(
    source: LayoutSource,
    layout: ObjectRecord,
    index: number,
    list: BindingList,
    first: number,
    end: number,
  ): UserGroup {
    return this.#find(source, layout, index, list, first, end, null);
  }

  /** The group of all the bindings, for a pass of the user's. */
  forUser(
    source: LayoutSource,
    layout: ObjectRecord,
    index: number,
    list: BindingList,
    label: string,
  ): GPUBindGroup {
    const first = list.count > 0 ? list.items[0]!.allocation : null;
    // An object's group is mostly the one that it had in the last frame, and this is the quickest way there.
    const latest = first?.latestGroup as UserGroup | null | undefined;
    if (latest?.layout === layout && label === '' && isMadeOf(latest.record!.uses, list))
      return latest.raw;
    const group = this.#find(source, layout, index, list, 0, list.count, label);
    const { raw } = group;
    if (!group.record) {
      const hasUnknownView = list.items
        .slice(0, list.count)
        .some(({ kind, isUnknown }) => kind === 'object' && isUnknown);
      group.record = setRecord(
        raw,
        new GroupRecord(label, layout.entries, usesOf(list, layout), hasUnknownView),
      );
      if (group.slots.length > 0) group.record.hostBytes = group;
    } else if (!standsFor(group.record.uses, list)) {
      group.record.uses = usesOf(list, layout);
    }
    if (group.slots.length === 0) {
      if (first && label === '' && group.record.uses.length === list.count) {
        first.latestGroup = group;
        group.layout = layout;
      }
      return raw;
    }
    this.#observation ??= new Observation(this.#device);
    if (this.#givenOut.length === 0) this.#device.get(Observer).checkWrappers();
    this.#givenOut.push(group);
    // In `queue.submit([record()])` the method is looked up first, and may have had no wrapper then.
    if (!this.tracker.hasSeenSubmit) this.#sendSlots();
    return raw;
  }

  /** `label` is null for a dispatch. Its groups stay apart, so that they never make a kept one good again. */
  #find(
    source: LayoutSource,
    layout: ObjectRecord,
    index: number,
    { items }: BindingList,
    first: number,
    end: number,
    label: string | null,
  ): UserGroup {
    const cache = this.#cache;
    this.slots.trimIfFull();
    cache.startKey(layout.id);
    cache.push(label === null ? -1 : label.length);
    for (let at = 0; label && at < label.length; at++) cache.push(label.charCodeAt(at));
    for (let at = first; at < end; at++) pushKey(cache, items[at]!);
    const found = cache.find() as UserEntry | null;
    if (found?.blocks?.some(isFreed)) cache.keep(found);
    const entry = found ?? this.#insert(layout, items.slice(first, end));
    if (!entry.hasSlots)
      return (entry.idle[0] ??= this.#create(entry, source, index, items.slice(first, end), label));

    const group =
      entry.idle.pop() ?? this.#create(entry, source, index, items.slice(first, end), label);
    group.take();
    for (let at = first, slot = 0; at < end; at++) {
      const { kind, data, type, size } = items[at]!;
      if (kind === 'host') this.slots.write(group.slots[slot++]!, data!, type, size);
    }
    return group;
  }

  #insert(layout: ObjectRecord, items: readonly Binding[]): UserEntry {
    const entry = new UserEntry();
    const members: Member[] = [{ id: layout.id, anchor: layout }];
    const blocks: Tracked[] = [];
    for (const { kind, allocation, memberId, anchor } of items) {
      if (kind === 'host') entry.hasSlots = true;
      if (kind === 'object') members.push({ id: memberId, anchor: anchor! });
      if (kind !== 'buffer') continue;
      members.push({ id: allocation!.buffer.tracked.id, anchor: allocation!.buffer.raw });
      if (allocation!.indexInBuffer >= 0) blocks.push(allocation!.tracked);
    }
    if (blocks.length > 0) entry.blocks = blocks;
    return this.#cache.insert(entry, members);
  }

  #create(
    entry: UserEntry,
    source: LayoutSource,
    index: number,
    items: readonly Binding[],
    label: string | null,
  ): UserGroup {
    const slots: HostSlot[] = [];
    const entries: GPUBindGroupEntry[] = [];
    items.forEach(({ kind, allocation, offset, size, object }, binding) => {
      if (kind === 'object') entries.push({ binding, resource: object as GPUBindingResource });
      if (kind === 'buffer')
        entries.push({ binding, resource: { buffer: allocation!.buffer.raw, offset, size } });
      if (kind !== 'host') return;
      const slot = this.slots.take(size);
      slots.push(slot);
      entries.push({
        binding,
        resource: { buffer: slot.page.scratch.buffer.raw, offset: slot.byteOffset, size },
      });
    });
    return new UserGroup(
      this,
      entry,
      slots,
      creator(this.#device, source, index, entries, label ?? ''),
    );
  }

  #beforeUserSubmit(): void {
    for (let group; (group = this.#givenOut.pop());) group.letGoIfUnused();
    this.#sendSlots();
  }

  #sendSlots(): void {
    const device = this.#device;
    // A page that the GPU had no room for makes the user's groups invalid, and is reported there.
    if (this.slots.hasUnsent)
      void device.ownCall(() => captureError(device.raw, 'validation', () => this.slots.send()));
  }
}

function creator(
  device: DeviceState,
  source: LayoutSource,
  index: number,
  entries: GPUBindGroupEntry[],
  label: string,
): () => GPUBindGroup {
  return () => {
    const layout = 'getBindGroupLayout' in source ? source.getBindGroupLayout(index) : source;
    return device.ownCall(() => device.raw.createBindGroup({ label, layout, entries }));
  };
}

function isFreed(block: Tracked): boolean {
  return block.isFreed;
}

/** No binding's numbers are the start of another's, so equal keys mean equal bindings. */
function pushKey(cache: GroupCache, binding: Binding): void {
  const { kind, size } = binding;
  if (kind === 'buffer') {
    cache.push(binding.allocation!.buffer.tracked.id);
    cache.push(binding.offset);
    cache.push(size);
  } else if (kind === 'object') {
    cache.push(binding.id);
    cache.push(-1);
  } else {
    cache.push(kind === 'host' ? -size : 0);
  }
}

function usesOf({ items, count }: BindingList, layout: ObjectRecord): Use[] {
  return items.slice(0, count).flatMap(({ kind, allocation, offset, size, texture }, binding) => {
    const mode = layout.modeOf(binding);
    if (kind === 'object' && texture) return new Use(texture, 0, WHOLE, mode, binding);
    if (kind !== 'buffer') return [];
    if (!allocation!.control)
      return allocation!.buffer.tracked.use(offset, offset + size, mode, binding);
    return new Use(allocation!.tracked, offset, offset + size, mode, binding);
  });
}

/** Whether the bindings are all buffers, and the very ranges and owners that a group has. */
function isMadeOf(uses: readonly Use[], { items, count }: BindingList): boolean {
  if (uses.length !== count) return false;
  for (let at = 0; at < count; at++) {
    const { tracked, start, end } = uses[at]!;
    const { allocation, offset, size } = items[at]!;
    if (tracked !== allocation?.trackedIfAny || start !== offset || end !== offset + size)
      return false;
  }
  return true;
}

/** Whether a group's uses are of these very owners. Memory without an owner is looked up again. */
function standsFor(uses: readonly Use[], { items }: BindingList): boolean {
  for (let at = 0; at < uses.length; at++) {
    const { tracked, binding } = uses[at]!;
    const { allocation, texture } = items[binding]!;
    if (tracked !== (allocation ? allocation.trackedIfAny : texture)) return false;
  }
  return true;
}
