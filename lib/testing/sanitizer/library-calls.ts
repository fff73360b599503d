// Tells the sanitizer of what any copy of the library does: its owners, its operations and its arenas.

import { eachRun } from '../../commands/region.js';
import { MAPPABLE } from '../../core/buffer-usage.js';
import type { Layout } from '../../core/layout.js';
import { DeviceState } from '../../device/device-state.js';
import type { ControlBlock } from '../../lifetime/control-block.js';
import { isDefaultDeleter } from '../../lifetime/deleters.js';
import type { Backing, SanitizerHook } from '../../lifetime/sanitizing.js';
import type { BlockControlBlock } from '../../owners/block-control-block.js';
import type { Extent } from '../../usage/access-list.js';
import { Observer } from '../../usage/observer.js';
import type { Tracked } from '../../usage/tracked.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import { currentCall } from '../stacks/current-call.js';
import { queueOf } from '../usage/device-listener.js';
import { writeClock, type Contents, type QueueRecord } from '../usage/events.js';
import { bytesOf, eachRow } from '../usage/queue-writes.js';
import { findRecord, recordOfBacking } from '../usage/resources.js';
import type { Sanitizer } from './sanitizer.js';
import type { Life, Shadow } from './shadow.js';
import type { Sighting } from './tally.js';

export class LibraryCalls implements SanitizerHook {
  quarantines = true;
  readonly #sanitizer: Sanitizer;
  /** By its control block, and once it is freed by what its tracker knows it as. */
  readonly #lives = new WeakMap<object, [Shadow, Life]>();
  /** They must not keep a forgotten arena alive. */
  readonly #drains = new Set<WeakRef<() => void>>();
  readonly #knownDrains = new WeakSet<() => void>();

  constructor(sanitizer: Sanitizer) {
    this.#sanitizer = sanitizer;
  }

  /** Makes every arena take back the blocks that it has held for the sanitizer. */
  endQuarantine(): void {
    for (const drain of this.#drains) drain.deref()?.();
  }

  allocated(control: ControlBlock, byteOffset: number, isUninitialized: boolean): void {
    const [shadow, life] = this.#follow(control, byteOffset);
    const { start, end } = life;
    shadow.resource.isNew = true;
    // Zeros and poison are meant for no command, so a write that follows them replaces nothing.
    shadow.history?.forget(start, end);
    shadow.filledLate?.delete(start, end);
    this.#sanitizer.begin(shadow, life);
    // Staging is written through a mapping, which cannot be seen.
    const isStaging = control.kind === 'buffer' && (control.resource as GPUBuffer).usage & MAPPABLE;
    if (isUninitialized && !isStaging) shadow.mark('unwritten', start, end, life);
  }

  freed(control: ControlBlock, freedAt: string): void {
    if (control.kind === 'handle') return;
    const { placement } = control as Partial<BlockControlBlock>;
    const known = this.#lives.get(control) ?? this.#follow(control, placement?.byteOffset ?? 0);
    const [shadow, life] = known;
    currentCall.begin(this.freed);
    life.freedAt = freedAt || currentCall.stack();
    if (control.tracked) this.#lives.set(control.tracked, known);
    shadow.isOverdue = waitsOnlyForCheck(control);
    this.#sanitizer.unused.freed(shadow, life);
    shadow.unmark('unwritten', life.start, life.end);
    // A program that leaves all submits to the library never ends a write's turn.
    if (placement?.isWhole !== false) this.#sanitizer.overwritesOf(life.queue).forget(shadow);
  }

  accessed(backing: Backing, extent: Extent, writes: boolean, scope: UsageScope | null): void {
    const { start, end } = extent;
    if (start === end) return;
    const [sanitizer, queue, shadow] = [
      this.#sanitizer,
      queueOf(backing.device),
      this.#shadowOf(backing),
    ];
    currentCall.begin(this.accessed);
    if (writes) {
      shadow.unmark('unwritten', start, end);
      sanitizer.unused.countWrite(shadow, start, end, 1);
    } else if (shadow.unwritten) {
      this.#checkWritten(queue, shadow, extent);
    }
    sanitizer.use(queue, scope, shadow, start, end, writes);
    if (!scope?.isOpen) return;
    const work = sanitizer.workOf(queue, scope);
    sanitizer.overwritesOf(queue).command(shadow, work, { start, end, isExact: true });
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
    this.#shadowOf(backing).mark('quarantined', start, end, true);
    if (!this.#knownDrains.has(drain)) this.#drains.add(new WeakRef(drain));
    this.#knownDrains.add(drain);
  }

  leftQuarantine(backing: Backing, start: number, end: number): void {
    this.#shadowOf(backing).unmark('quarantined', start, end);
  }

  refusedUse(tracked: Tracked): void {
    const resource = findRecord(tracked.resource);
    const whole = resource && this.#sanitizer.shadowOf(resource);
    const [shadow, life] = this.#lives.get(tracked) ?? [
      whole,
      whole?.ownerAt(tracked.start) ?? null,
    ];
    currentCall.begin(this.refusedUse);
    const stacks = { used: currentCall.stack() };
    const sighting =
      shadow?.sighting('use-after-free', life, stacks) ?? freedMemory(tracked.label, stacks);
    this.#sanitizer.report(sighting, life?.queue ?? null);
  }

  refusedPointer(label: string, made: string, freed: string): void {
    currentCall.begin(this.refusedPointer);
    this.#sanitizer.report(freedMemory(label, { used: currentCall.stack(), freed, made }), null);
  }

  #checkWritten(queue: QueueRecord, shadow: Shadow, { start, end, runs }: Extent): void {
    let life: Life | undefined;
    const look = (first: number, last: number): void => {
      life ??= shadow.unwritten!.within(shadow.startOf(first), shadow.endOf(last))[0]?.value;
    };
    if (runs) runs.forEach(look);
    else look(start, end);
    if (!life || life.bornAt <= this.#sanitizer.unseenAt) return;
    const sighting = shadow.sighting('uninitialized', life, { used: currentCall.stack() });
    this.#sanitizer.found(queue, shadow, sighting);
  }

  /** Gives the function that notes each run of an upload. */
  #uploading(
    backing: Backing,
    start: number,
    end: number,
  ): (start: number, end: number, contents: Contents) => void {
    const shadow = this.#shadowOf(backing);
    const overwrites = this.#sanitizer.overwritesOf(queueOf(backing.device));
    this.#sanitizer.unused.countWrite(shadow, start, end, -1);
    return (first, last, contents) => {
      writeClock.now++;
      overwrites.write(shadow, first, last, contents, 'timeline');
    };
  }

  /** Starts to follow the memory of an owner. */
  #follow(control: ControlBlock, byteOffset: number): [Shadow, Life] {
    const { device, resource: raw, backing, tracked, label, byteLength, allocatedAt } = control;
    const shadow = this.#shadowOf({ device, raw, tracked: backing?.tracked ?? tracked } as Backing);
    const life = shadow.newLife(queueOf(device), label, byteOffset, byteLength, allocatedAt);
    shadow.mark('owners', life.start, life.end, (shadow.latestOwner = life));
    this.#lives.set(control, [shadow, life]);
    return [shadow, life];
  }

  #shadowOf(backing: Backing): Shadow {
    return this.#sanitizer.shadowOf(recordOfBacking(backing));
  }
}

/**
 * A program that has only plain owners is not observed, and its frees destroy at once. Under a check they
 * wait for the encoders, which must not hide the bug. Another copy's tracker is not the check's.
 */
function waitsOnlyForCheck(control: ControlBlock): boolean {
  const { device, deleter } = control;
  const { allocator } = control as Partial<BlockControlBlock>;
  if (!(device instanceof DeviceState) || device.get(Observer).isNeededByProgram) return false;
  return deleter ? isDefaultDeleter(deleter) : allocator?.givesZeros === true;
}

function freedMemory(label: string, stacks: Sighting['stacks']): Sighting {
  return { kind: 'use-after-free', resource: 'memory', label, count: 1, stacks };
}
