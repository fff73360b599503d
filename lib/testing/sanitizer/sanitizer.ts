// Finds misuse in what the usage tracker sees and in what the library tells. It keeps a shadow of each
// resource, and changes nothing that WebGPU is given. session.ts starts it and collects its sightings.

import { eachRun } from '../../commands/region.js';
import { MAPPABLE } from '../../core/buffer-usage.js';
import type { Layout } from '../../core/layout.js';
import type { ControlBlock } from '../../lifetime/control-block.js';
import type { Backing, SanitizerHook } from '../../lifetime/sanitizing.js';
import type { BlockControlBlock } from '../../owners/block-control-block.js';
import type { Extent } from '../../usage/access-list.js';
import { READ, type Tracked } from '../../usage/tracked.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import { currentCall, StackBudget } from '../stacks/current-call.js';
import { memoryOfRaw } from '../tracker/raw-allocations.js';
import { queueOf } from '../usage/device-listener.js';
import {
  writeClock,
  type Contents,
  type QueueRecord,
  type RangeUse,
  type UseListener,
} from '../usage/events.js';
import { bytesOf, eachRow } from '../usage/queue-writes.js';
import { findRecord, recordOfBacking, type ResourceRecord } from '../usage/resources.js';
import { Overwrites } from './overwrites.js';
import { useAfterFreeIn } from './refusals.js';
import { Shadow, type Life } from './shadow.js';
import type { Sighting } from './tally.js';
import { Work } from './work.js';

/** `queue` is null where the device is not known. */
export type OnSighting = (sighting: Sighting, queue: QueueRecord | null) => void;

/** A program with more sites of misuse than this gets stacks for the rest from the budget. */
const MAX_SUSPECTS = 4096;

export class Sanitizer implements UseListener, SanitizerHook {
  quarantines = true;
  readonly #report: OnSighting;
  readonly #shadows = new WeakMap<ResourceRecord, Shadow>();
  readonly #works = new WeakMap<UsageScope, Work>();
  readonly #overwrites = new WeakMap<QueueRecord, Overwrites>();
  /** By its control block, and once it is freed by what its tracker knows it as. */
  readonly #lives = new WeakMap<object, [Shadow, Life]>();
  /** The memory that nothing has used so far. */
  readonly #unused = new Map<Life, Shadow>();
  readonly #drains = new Set<WeakRef<() => void>>();
  readonly #knownDrains = new WeakSet<() => void>();
  readonly #budget = new StackBudget();
  /** Where the memory of each finding was made. A bug that repeats often has new memory each time. */
  readonly #suspects = new Set<string>();
  /** The labels of the destroyed resources whose use is reported, so that WebGPU's errors add nothing. */
  readonly #explained = new Set<string>();
  /** The time of the last submit of an encoder that is not known, which may have written anything. */
  #unseenAt = -1;

  constructor(report: OnSighting) {
    this.#report = report;
  }

  /** Makes every arena take back the blocks that it has held for the sanitizer. */
  endQuarantine(): void {
    for (const drain of this.#drains) drain.deref()?.();
  }

  /** The live memory that was made after this time, and that nothing has used. */
  unusedSince(time: number): [Sighting, QueueRecord][] {
    const lives = [...this.#unused].filter(
      ([life]) => life.bornAt > time && life.deviceWrites === 0,
    );
    return lives.map(([life, shadow]) => [unusedSighting(shadow, life), life.queue]);
  }

  // What the program's own calls do.

  made(queue: QueueRecord, resource: ResourceRecord): void {
    const shadow = this.#shadowOf(resource);
    const { byteLength } = memoryOfRaw(resource.raw!);
    this.#begin(shadow, newLife(queue, shadow, null, 0, byteLength, resource.madeAt));
  }

  destroyed(resource: ResourceRecord): void {
    const shadow = this.#shadows.get(resource);
    for (const { value } of shadow?.unused?.within(0, Infinity) ?? []) this.#end(shadow!, value);
  }

  bound(queue: QueueRecord, scope: UsageScope, { resource, start, end, mode }: RangeUse): void {
    const shadow = this.#shadowOf(resource);
    if (shadow.unwritten && mode !== READ) shadow.unmark('unwritten', start, end);
    this.#use(queue, scope, shadow, start, end, true);
  }

  ran(queue: QueueRecord, scope: UsageScope, use: RangeUse): void {
    const shadow = this.#shadowOf(use.resource);
    if (shadow.history) this.#overwritesOf(queue).command(shadow, this.#workOf(queue, scope), use);
  }

  ranUnknown(queue: QueueRecord, scope: UsageScope, isOnlyView: boolean): void {
    this.#overwritesOf(queue).unknownCommand(this.#workOf(queue, scope), isOnlyView);
  }

  wrote(
    queue: QueueRecord,
    resource: ResourceRecord,
    start: number,
    end: number,
    contents: Contents,
  ): void {
    const shadow = this.#shadowOf(resource);
    if (shadow.isFreed(start, end)) return this.#usedFreed(queue, shadow, start);
    if (shadow.unwritten) shadow.unmark('unwritten', start, end);
    this.#overwritesOf(queue).write(shadow, start, end, contents, false);
  }

  submitting(queue: QueueRecord, scopes: readonly (UsageScope | undefined)[]): void {
    for (const scope of scopes) if (scope) this.#works.get(scope)?.scopeClosed(true);
    if (queue.isInOtherCopy) return;
    const doubt = this.#overwritesOf(queue).submitted();
    this.#budget.submitted();
    if (!scopes.includes(undefined)) return;
    this.#unseenAt = writeClock.now;
    if (doubt) this.#report(doubt, queue);
  }

  refused(queue: QueueRecord, message: string): void {
    const sighting = useAfterFreeIn(message, currentCall.stack());
    if (sighting && !this.#explained.has(sighting.label)) this.#report(sighting, queue);
  }

  // What the library does.

  allocated(control: ControlBlock, byteOffset: number, isUninitialized: boolean): void {
    const [shadow, life] = this.#lifeOf(control, byteOffset);
    const { start, end } = life;
    shadow.resource.isNew = true;
    // Zeros and poison are meant for no command, so a write that follows them replaces nothing.
    shadow.history?.forget(start, end);
    this.#begin(shadow, life);
    const isMappable =
      control.kind === 'buffer' && (control.resource as GPUBuffer).usage & MAPPABLE;
    if (isUninitialized && !isMappable) shadow.mark('unwritten', start, end, life);
  }

  freed(control: ControlBlock, freedAt: string): void {
    if (control.kind === 'handle') return;
    const byteOffset = (control as Partial<BlockControlBlock>).placement?.byteOffset ?? 0;
    const known = this.#lives.get(control) ?? this.#lifeOf(control, byteOffset);
    const [shadow, life] = known;
    currentCall.begin(this.freed);
    life.freedAt = freedAt || currentCall.stack();
    if (control.tracked) this.#lives.set(control.tracked, known);
    this.#end(shadow, life);
    shadow.unmark('unwritten', life.start, life.end);
    if (control.deleter) this.#overwritesOf(life.queue).forget(shadow);
  }

  accessed(
    backing: Backing,
    { start, end, runs }: Extent,
    writes: boolean,
    scope: UsageScope | null,
  ): void {
    const [queue, shadow] = [queueOf(backing.device), this.#shadowOf(recordOfBacking(backing))];
    if (start === end) return;
    currentCall.begin(this.accessed);
    if (writes) {
      shadow.unmark('unwritten', start, end);
      countWrite(shadow, start, end, 1);
    } else if (shadow.unwritten) {
      this.#checkWritten(queue, shadow, { start, end, runs });
    }
    this.#use(queue, scope, shadow, start, end, !writes);
    if (scope)
      this.ran(queue, scope, { resource: shadow.resource, start, end, mode: READ, isExact: true });
  }

  uploaded(backing: Backing, layout: Layout, data: ArrayBufferView): void {
    const [bytes, write] = [bytesOf(data), this.#uploading(backing, layout.byteOffset, layout.end)];
    currentCall.begin(this.uploaded);
    eachRun(layout, (first, count) => {
      const start = layout.addressOf(first);
      write(start, start + count * layout.size, {
        bytes,
        first: (first * layout.size) % bytes.length,
      });
    });
  }

  uploadedTexels(
    backing: Backing,
    destination: Omit<GPUTexelCopyTextureInfo, 'texture'>,
    size: readonly number[],
    bytes: Uint8Array,
  ): void {
    const write = this.#uploading(backing, 0, Infinity);
    let done = 0;
    currentCall.begin(this.uploadedTexels);
    eachRow(backing.raw as GPUTexture, destination, size, (start, end) => {
      write(start, end, { bytes, first: done % bytes.length });
      done += end - start;
    });
  }

  enteredQuarantine(backing: Backing, start: number, end: number, drain: () => void): void {
    this.#shadowOf(recordOfBacking(backing)).mark('quarantined', start, end, true);
    if (!this.#knownDrains.has(drain)) this.#drains.add(new WeakRef(drain));
    this.#knownDrains.add(drain);
  }

  leftQuarantine(backing: Backing, start: number, end: number): void {
    this.#shadowOf(recordOfBacking(backing)).unmark('quarantined', start, end);
  }

  refusedUse(tracked: Tracked): void {
    const resource = findRecord(tracked.resource);
    const whole = resource && this.#shadowOf(resource);
    const [shadow, life] = this.#lives.get(tracked) ?? [
      whole,
      whole?.ownerAt(tracked.start) ?? null,
    ];
    currentCall.begin(this.refusedUse);
    const stacks = { used: currentCall.stack() };
    const sighting =
      shadow?.sighting('use-after-free', life, stacks) ?? freedMemory(tracked.label, stacks);
    this.#report(sighting, life?.queue ?? null);
  }

  refusedPointer(label: string, made: string, freed: string): void {
    currentCall.begin(this.refusedPointer);
    this.#report(freedMemory(label, { used: currentCall.stack(), freed, made }), null);
  }

  /** Any use of a range, in an encoder or with no `scope` on the timeline. */
  #use(
    queue: QueueRecord,
    scope: UsageScope | null,
    shadow: Shadow,
    start: number,
    end: number,
    counts: boolean,
  ): void {
    if (shadow.isFreed(start, end)) return this.#usedFreed(queue, shadow, start);
    const isFirstUse = shadow.unused !== null && counts && this.#markUsed(shadow, start, end);
    if (!scope?.isOpen) return;
    const work = this.#workOf(queue, scope);
    if (shadow.lastWork === work) return;
    shadow.lastWork = work;
    work.shadows.push(shadow);
    // A temporary that is destroyed too early has no second use whose stack could be taken.
    work.stacks.push(isFirstUse ? currentCall.stack() : this.#stackFor(shadow));
  }

  #markUsed(shadow: Shadow, start: number, end: number): boolean {
    const parts = shadow.unused!.within(shadow.startOf(start), shadow.endOf(end));
    for (const { value: life } of parts) {
      this.#unused.delete(life);
      shadow.unmark('unused', life.start, life.end);
    }
    return parts.length > 0;
  }

  /** One call may use a resource many times, as a bundle or the rows of a write do. */
  #lastFreedUse: [call: number, shadow: Shadow | null] = [0, null];

  #usedFreed(queue: QueueRecord, shadow: Shadow, start: number): void {
    const [call, last] = this.#lastFreedUse;
    if (call === currentCall.serial && last === shadow) return;
    this.#lastFreedUse = [currentCall.serial, shadow];
    const stacks = { used: currentCall.stack() };
    this.#found(queue, shadow, shadow.sighting('use-after-free', shadow.ownerAt(start), stacks));
  }

  #checkWritten(queue: QueueRecord, shadow: Shadow, { start, end, runs }: Extent): void {
    let life: Life | undefined;
    const look = (first: number, last: number): void => {
      life ??= shadow.unwritten!.within(shadow.startOf(first), shadow.endOf(last))[0]?.value;
    };
    if (runs) runs.forEach(look);
    else look(start, end);
    if (!life || life.bornAt <= this.#unseenAt) return;
    this.#found(
      queue,
      shadow,
      shadow.sighting('uninitialized', life, { used: currentCall.stack() }),
    );
  }

  /** Gives the function that notes each run of one of the library's uploads. */
  #uploading(
    backing: Backing,
    start: number,
    end: number,
  ): (start: number, end: number, contents: Contents) => void {
    const shadow = this.#shadowOf(recordOfBacking(backing));
    const overwrites = this.#overwritesOf(queueOf(backing.device));
    // Memory that is only ever uploaded to has not been used.
    countWrite(shadow, start, end, -1);
    return (first, last, contents) => {
      writeClock.now++;
      overwrites.write(shadow, first, last, contents, true);
    };
  }

  readonly #submitted = ({ queue, shadows, stacks, overwrites }: Work): void => {
    currentCall.begin(this.#submitted);
    shadows.forEach((shadow, at) => {
      if (shadow.resource.destroyedAt === null) return;
      const events = { used: stacks[at]!, submitted: currentCall.stack() };
      this.#found(queue, shadow, shadow.sighting('use-after-free', shadow.latestOwner, events));
    });
    for (const { shadow, sighting, isOnTimeline } of overwrites) {
      // The passes of `Batch.encode` are on the timeline too, in order with its writes.
      if (!(isOnTimeline && queue.isInOwnCall)) this.#found(queue, shadow, sighting);
    }
  };

  #found(queue: QueueRecord, shadow: Shadow, sighting: Sighting): void {
    const { made } = sighting.stacks;
    shadow.isSuspect = true;
    if (made && this.#suspects.size < MAX_SUSPECTS) this.#suspects.add(made);
    if (shadow.resource.destroyedAt !== null) {
      if (this.#explained.size === MAX_SUSPECTS) this.#explained.clear();
      this.#explained.add(shadow.resource.label);
    }
    this.#report(sighting, queue);
  }

  #begin(shadow: Shadow, life: Life): void {
    shadow.isSuspect ||= this.#suspects.has(life.madeAt);
    if (life.byteLength === 0) return;
    shadow.mark('unused', life.start, life.end, life);
    this.#unused.set(life, shadow);
  }

  #end(shadow: Shadow, life: Life): void {
    if (!this.#unused.delete(life)) return;
    shadow.unmark('unused', life.start, life.end);
    if (life.deviceWrites === 0) this.#report(unusedSighting(shadow, life), life.queue);
  }

  /** Starts to follow the memory of an owner. */
  #lifeOf(control: ControlBlock, byteOffset: number): [Shadow, Life] {
    const { device, resource, backing, tracked, label, byteLength, allocatedAt } = control;
    const whole = { device, raw: resource, tracked: backing?.tracked ?? tracked } as Backing;
    const shadow = this.#shadowOf(recordOfBacking(whole));
    const life = newLife(queueOf(device), shadow, label, byteOffset, byteLength, allocatedAt);
    shadow.mark('owners', life.start, life.end, (shadow.latestOwner = life));
    this.#lives.set(control, [shadow, life]);
    return [shadow, life];
  }

  readonly #stackFor = (shadow: Shadow): string =>
    shadow.isSuspect ? currentCall.stack() : this.#budget.take();

  #shadowOf(resource: ResourceRecord): Shadow {
    let shadow = this.#shadows.get(resource);
    if (!shadow) this.#shadows.set(resource, (shadow = new Shadow(resource)));
    return shadow;
  }

  #workOf(queue: QueueRecord, scope: UsageScope): Work {
    let work = this.#works.get(scope);
    if (!work) this.#works.set(scope, (work = new Work(queue, scope, this.#submitted)));
    return work;
  }

  #overwritesOf(queue: QueueRecord): Overwrites {
    let overwrites = this.#overwrites.get(queue);
    if (!overwrites) this.#overwrites.set(queue, (overwrites = new Overwrites(this.#stackFor)));
    return overwrites;
  }
}

function newLife(
  queue: QueueRecord,
  shadow: Shadow,
  label: string | null,
  start: number,
  byteLength: number,
  madeAt: string,
): Life {
  const [end, bornAt] = [shadow.endOf(start + byteLength), ++writeClock.now];
  return { queue, label, start, end, byteLength, madeAt, bornAt, freedAt: '', deviceWrites: 0 };
}

function countWrite(shadow: Shadow, start: number, end: number, change: number): void {
  const parts = shadow.unused?.within(shadow.startOf(start), shadow.endOf(end)) ?? [];
  for (const { value: life } of parts) life.deviceWrites += change;
}

function unusedSighting(shadow: Shadow, life: Life): Sighting {
  return { ...shadow.sighting('unused', life, {}), byteLength: life.byteLength };
}

function freedMemory(label: string, stacks: Sighting['stacks']): Sighting {
  return { kind: 'use-after-free', resource: 'memory', label, count: 1, stacks };
}
