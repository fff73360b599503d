// A device's timeline is the one order in which the library's operations take effect. It holds the
// commands that are yet to be submitted, whichever batch they came from, and submits them.

import { CommandLog } from '../commands/command-log.js';
import { MiB } from '../core/alignment.js';
import { fail } from '../core/errors.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError, ignore } from '../device/error-scopes.js';
import { FAILED, UNGUARDED } from '../lifetime/gpu-resource.js';
import { HostSlots } from '../staging/host-slots.js';
import type { Extent } from '../usage/access-list.js';
import type { PendingFrees } from '../usage/pending-frees.js';
import type { Tracked, TrackedResource } from '../usage/tracked.js';
import { UsageTracker, type PendingWork } from '../usage/tracker.js';
import { SEES_ALL, type Dependent, type Journal } from '../usage/usage-scope.js';
import { CommandTarget, type Executor } from './command-target.js';
import {
  NOTHING_FAILED,
  SubmitResults,
  type ResultListener,
  type SubmitResult,
} from './submit-results.js';

/**
 * The pending work is submitted when it reaches any of these. That bounds the memory it holds, and
 * lets the GPU work while the host records more.
 */
export const FULL = { commands: 8192, objects: 4096, dispatches: 128, stagedBytes: 8 * MiB };

/** It is submitted too when it reaches both of these, which keep the GPU busy for a while. */
const BUSY = { objects: 64, workBytes: 64 * MiB };

/** How often one job's work is split to keep that of large new resources apart. Each is a submit. */
const MAX_SPLITS = 16;

const INSIDE_CALLBACK =
  'An encode() callback cannot copy, fill, read, submit or take memory that needs one of those. ' +
  'Do that before or after encode().';

/** When an operation is submitted: apart from all other work, when the job ends, or with its batch. */
export type Timing = 'alone' | 'gathered' | 'batched';

/** Work that has to be completed at the next submit, whatever causes that. */
export interface SubmitListener extends ResultListener {
  /** It may add commands. It must not throw. */
  beforeSubmit?(): void;
  /** Called inside the submit's error scope, just after the submit. */
  afterSubmit?(): void;
}

/** As an executor, it is the lack of a policy. */
export class Timeline extends CommandTarget implements Executor, PendingWork {
  readonly scope = null;
  readonly results: SubmitResults;
  /** Goes up with each submit. */
  batchSerial = 1;
  /** Set while the callback of `Batch.encode` runs. */
  isInCallback = false;
  readonly #tracker: UsageTracker;
  readonly #frees: PendingFrees;
  readonly #slots: HostSlots;
  #listeners: SubmitListener[] = [];
  readonly #dependents: Dependent[] = [];
  #latestResult = NOTHING_FAILED;
  #stagedBytes = 0;
  #isRecording = false;
  #isAlone = false;
  /** The hazards that the pending operations share. */
  #hazards = 0;
  #splits = 0;
  #isGathering = false;
  #isJobEndScheduled = false;

  constructor(device: DeviceState) {
    super(device, new CommandLog(device.limits, true), THRESHOLDS.page, true);
    this.results = new SubmitResults(device, this.log);
    this.#slots = device.get(HostSlots);
    this.#tracker = device.get(UsageTracker);
    this.#frees = this.#tracker.frees;
    this.#tracker.timeline = this;
  }

  get hasWork(): boolean {
    return this.log.commandCount > 0 || this.#listeners.length > 0;
  }

  get isBlind(): boolean {
    return this.log.blindUntil > SEES_ALL;
  }

  uses(resource: TrackedResource | null): boolean {
    const { log } = this;
    return resource
      ? log.has(resource) || resource.escapedAt <= log.blindUntil
      : log.commandCount > 0;
  }

  /** With no policy, an operation waits only if the device is attached and its operands are safe. */
  begin(hazards: number): CommandTarget {
    const isAttached = this.#tracker.attachments > 0;
    // The commonest call is one more of those that are being gathered, none of which has a hazard.
    // The first one after a submit is not: `beginAs` has to check the queue's wrappers for it.
    const isOneMore = this.#isGathering && this.log.commandCount > 0;
    if (isAttached && isOneMore && (hazards | this.#hazards) === 0 && !this.isInCallback) {
      this.#frees.enter();
      this.#isAlone = false;
      this.#isRecording = true;
      return this;
    }
    this.checkOutsideCallback();
    return this.beginAs(isAttached && !(hazards & UNGUARDED) ? 'gathered' : 'alone', hazards);
  }

  /** As `begin`, also inside a callback, whose passes it then goes ahead of. */
  beginAs(timing: Timing, hazards: number): CommandTarget {
    const risks = hazards & ~UNGUARDED;
    this.#frees.enter();
    this.#isAlone = timing === 'alone';
    if (this.#isAlone || (risks !== this.#hazards && this.#splitsFor(risks))) this.#submitPending();
    const isFirst = this.log.commandCount === 0;
    this.#hazards = isFirst ? risks : this.#hazards | risks;
    if (isFirst && !this.#isAlone) this.#tracker.beforeDelaying?.();
    if (timing === 'gathered') {
      this.#isGathering = true;
      this.#scheduleJobEnd();
    }
    this.#isRecording = true;
    return this;
  }

  end(): void {
    this.#isRecording = false;
    if (this.#isAlone) this.#submitPending();
    else this.endPart();
    this.#frees.leave();
  }

  endPart(): void {
    const { commandCount, objectCount, workBytes, work } = this.log;
    const isFull =
      commandCount >= FULL.commands ||
      this.uploads.byteLength >= THRESHOLDS.writtenPart ||
      this.#frees.holdsTooMuch ||
      (objectCount > 0 &&
        (objectCount >= FULL.objects ||
          work.dispatches.length >= FULL.dispatches ||
          this.#stagedBytes >= FULL.stagedBytes ||
          (objectCount >= BUSY.objects && workBytes >= BUSY.workBytes)));
    if (isFull) this.#submitPending();
  }

  keepUntilSubmit(dependent: Dependent, stagedBytes = 0): void {
    this.#dependents.push(dependent);
    this.#stagedBytes += stagedBytes;
  }

  listenToNextSubmit(listener: SubmitListener): void {
    this.#listeners.push(listener);
  }

  /** The result of the submit that has the latest operation. */
  resultOfLatest(): SubmitResult {
    if (!this.hasWork) return this.#latestResult;
    return new Promise((resolve) => this.listenToNextSubmit({ onResult: resolve }));
  }

  /** A callback's passes join the log only when it returns, so nothing may come between. */
  checkOutsideCallback(): void {
    if (this.isInCallback) fail('usage', INSIDE_CALLBACK);
  }

  flush(): void {
    // A deleter that runs after a submit may record more.
    while (this.hasWork && !this.#isRecording) {
      this.#frees.enter();
      this.#submitPending();
      this.#frees.leave();
    }
  }

  submit(): void {
    this.checkOutsideCallback();
    this.flush();
  }

  synchronize(): Promise<void> {
    this.submit();
    const finished = this.device.queue.onSubmittedWorkDone().catch(ignore);
    return this.device.rejectIfLost(this.results.checkAll().finally(() => finished));
  }

  userSubmitted(journal: Journal, blindUntil: number): void {
    this.results.addUsers(journal, blindUntil);
  }

  userWrote(tracked: Tracked, extent: () => Extent): void {
    this.results.addQueueWrite(tracked, extent);
  }

  /** Whether an operation with these risks has to be kept apart from the pending ones. */
  #splitsFor(risks: number): boolean {
    if (this.log.commandCount === 0) return false;
    if ((risks | this.#hazards) & FAILED) return true;
    this.#scheduleJobEnd();
    return this.#splits++ < MAX_SPLITS;
  }

  #scheduleJobEnd(): void {
    if (this.#isJobEndScheduled) return;
    this.#isJobEndScheduled = true;
    void Promise.resolve().then(this.#endJob);
  }

  readonly #endJob = (): void => {
    const wasGathering = this.#isGathering;
    this.#isJobEndScheduled = this.#isGathering = false;
    this.#splits = 0;
    if (wasGathering) this.flush();
  };

  /** The caller has entered the frees, so no deleter runs in here. */
  #submitPending(): void {
    if (!this.hasWork) return;
    const listeners = this.#listeners;
    this.#listeners = [];
    for (const listener of listeners) listener.beforeSubmit?.();
    const outcome = this.#send(listeners);
    this.#latestResult = this.results.add(this.log.reset(), outcome, listeners);
    this.#stagedBytes = 0;
    this.batchSerial++;
    this.uploads.recycle();
    this.uniforms.recycle();
    this.#frees.timelineSubmitted();
    this.device.reportLoss();
  }

  /** Makes every WebGPU call of a submit inside one error scope, and gives what went wrong. */
  #send(listeners: readonly SubmitListener[]): Promise<unknown> {
    const { device } = this;
    const send = (): void => {
      try {
        const commands = this.encode().finish();
        this.#slots.send();
        device.queue.submit(commands);
      } finally {
        for (const listener of listeners) listener.afterSubmit?.();
        // Last in, first out, so that the next frame gets what they hold in the same order.
        for (let dependent; (dependent = this.#dependents.pop());) dependent.scopeClosed(true);
      }
    };
    try {
      return device.ownCall(() => captureError(device.raw, 'validation', send));
    } catch (error) {
      return Promise.resolve(error);
    }
  }
}
