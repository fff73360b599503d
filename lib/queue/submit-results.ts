// WebGPU says late whether a submit failed, and then none of its work has run. A read of what depends on
// that work must reject, or stale bytes would pass for data. So results are handled in the order of the
// queue, together with users' own submits and writes: a read learns of every failure before it, and of
// none after it.

import type { CommandLog } from '../commands/command-log.js';
import { RecordedWork } from '../commands/recorded-work.js';
import { GpuPtrError, named } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
import { Caches } from '../device/caches.js';
import type { DeviceState } from '../device/device-state.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import type { Access, CommandAccesses, Extent } from '../usage/access-list.js';
import { commandsOf, LostWrites, type Failure } from '../usage/lost-writes.js';
import { Observation } from '../usage/observer.js';
import { clock, WRITE, type Tracked } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import type { Journal } from '../usage/usage-scope.js';
import { EncoderLog } from './encoder-log.js';
import { explainFailure, LostWork } from './lost-work.js';

/** Gives the failure of a submit, or else null. It never rejects. */
export type SubmitResult = Promise<Failure | null>;

export const NOTHING_FAILED: SubmitResult = Promise.resolve(null);

export interface ResultListener {
  /** Called in turn, once the submit's failure or success has been followed. It must not throw. */
  onResult(failure: Failure | null): void;
}

const MAX_RECENT = 1024;

export class SubmitResults {
  readonly #device: DeviceState;
  readonly #log: CommandLog;
  readonly #lost = new LostWrites();
  /** The end of the chain of results and checks, and how many of those are unfinished. */
  #latest: Promise<unknown> = Promise.resolve();
  #unfinished = 0;
  /** Users' queue writes that wait at the end of the chain. */
  #queueWrites: CommandAccesses[] | null = null;
  /** The failures since the last `checkAll`. Past a limit, only the first and the latest. */
  #recent: Failure[] = [];
  /** The failed resource that has been blamed since the chain was last finished. */
  #blamed: GpuResource | undefined;
  /** While memory has failed, the library has to see users write it again. */
  #observation: Observation | null = null;

  constructor(device: DeviceState, log: CommandLog) {
    this.#device = device;
    this.#log = log;
    device.get(UsageTracker).onDestroyed.push(({ lostRanges }) => lostRanges && this.#tidyUp());
  }

  /** Follows a submit of the library's. `outcome` gives what went wrong with it, or null. */
  add(
    work: RecordedWork,
    outcome: Promise<unknown>,
    listeners: readonly ResultListener[] = [],
  ): SubmitResult {
    return this.inTurn(async () => {
      const cause = await outcome;
      const failure = cause ? await explainFailure(this.#device, work, cause) : null;
      if (failure || this.#lost.concerns(work)) this.#lost.replay(work.commands(), failure);
      this.#log.recycle(work);
      if (failure) this.#announce(failure);
      for (const listener of listeners) listener.onResult(failure);
      return failure;
    });
  }

  /** Follows a submit of the user's. Its errors are theirs, so it counts as having run. */
  addUsers(journal: Journal, blindUntil: number): void {
    const time = clock.now;
    this.#asSoonAsDue(() => {
      if (!this.#lost.isEmpty) this.#lost.replay(commandsOf(journal, time, blindUntil), null);
      if (!this.#device.has(EncoderLog)) return;
      const { log } = this.#device.get(EncoderLog);
      for (const step of journal) if (step instanceof RecordedWork) log.recycle(step);
    });
  }

  addQueueWrite(tracked: Tracked, extent: () => Extent): void {
    if (this.#unfinished === 0 && !tracked.resource.lostRanges) return;
    const write = writeOf(tracked, extent());
    if (this.#queueWrites) return void this.#queueWrites.push(write);
    const writes = [write];
    this.#asSoonAsDue(() => {
      if (this.#queueWrites === writes) this.#queueWrites = null;
      if (!this.#lost.isEmpty) this.#lost.replay(writes, null);
    });
    if (this.#unfinished > 0) this.#queueWrites = writes;
  }

  /** Fails some addresses that will never get the contents which were recorded for them. */
  addLostWrite(tracked: Tracked, extent: Extent, error: GpuPtrError): void {
    const write = writeOf(tracked, extent);
    this.#asSoonAsDue(() => {
      this.#lost.replay([write], new LostWork(error));
      this.#tellCaches();
    });
  }

  /** Call it in turn. It gives the error for a read, at `time`, of addresses that depend on lost work. */
  errorOfRead(access: Omit<Access, 'mode'>, label: string, time: number): GpuPtrError | null {
    const found = this.#lost.isEmpty ? [] : this.#lost.find(access, time);
    if (found.length === 0) return null;
    for (const { value } of found) value.failure.markReported();
    const { failure } = found[0]!.value;
    const { code, message, cause } = failure.error;
    return new GpuPtrError(
      code,
      `A write to ${named(label)} ${failure.isInDoubt ? 'may have been' : 'was'} lost. ${message}`,
      { cause },
    );
  }

  /** Rejects with the first failure since it was last called. */
  checkAll(): Promise<void> {
    return this.inTurn(() => {
      const failures = this.#recent;
      this.#recent = [];
      for (const failure of failures) failure.markReported();
      if (failures[0]) throw failures[0].error;
    });
  }

  /** Calls `step` once everything before it has been handled. */
  inTurn<T>(step: () => T | Promise<T>): Promise<T> {
    const result = this.#latest.then(step);
    this.#unfinished++;
    this.#queueWrites = null;
    this.#latest = result.then(this.#finishStep, this.#finishStep);
    return result;
  }

  readonly #finishStep = (): void => {
    if (--this.#unfinished === 0) this.#blamed = undefined;
    this.#tidyUp();
  };

  #asSoonAsDue(step: () => void): void {
    if (this.#unfinished > 0) return void this.inTurn(step);
    step();
    this.#tidyUp();
  }

  #announce(failure: LostWork): void {
    const count = this.#recent.push(failure);
    // A program that fails in every frame, and never synchronizes, must not grow without end.
    if (count > MAX_RECENT) this.#recent.splice(1, 1);
    this.#tidyUp();
    this.#tellCaches();
    // A long upload is hundreds of submits, and one resource loses them all.
    if (!failure.culprit || failure.culprit !== this.#blamed) errorReports.send(failure.error);
    this.#blamed = failure.culprit;
  }

  #tellCaches(): void {
    for (const cache of this.#device.get(Caches).all()) cache.dropLost?.();
  }

  #tidyUp(): void {
    const lost = this.#lost;
    if (lost.isEmpty && !this.#observation) return;
    if (this.#unfinished === 0 && this.#log.commandCount === 0) lost.prune();
    const isNeeded = lost.hasFailedMemory && !this.#device.isLost;
    if (isNeeded) this.#observation ??= new Observation(this.#device);
    if (isNeeded || !this.#observation) return;
    this.#observation.end();
    this.#observation = null;
  }
}

function writeOf({ resource, bornAt }: Tracked, extent: Extent): CommandAccesses {
  return {
    accesses: [{ ...extent, resource, mode: WRITE, bornAt }],
    time: clock.now,
    blindUntil: null,
  };
}
