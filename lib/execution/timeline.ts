// A device's timeline is the one order in which the library's operations take effect. It holds the
// commands that are yet to be submitted, whichever batch they came from, and submits them.

import { CommandList } from '../commands/command-list.js';
import type { Command, ReadOrigin } from '../commands/command.js';
import { MiB } from '../core/alignment.js';
import { checkDevice, hasMethod } from '../core/checks.js';
import { fail } from '../core/errors.js';
import { onRejection } from '../core/reports.js';
import { DeviceState } from '../device/device-state.js';
import { captureError, ignore } from '../device/error-scopes.js';
import { PendingFrees, type SubmitFence } from '../lifetime/pending-frees.js';
import { CommandTarget, type Operation } from './command-target.js';
import { Queue, type PendingWork } from './queue.js';
import { SubmitResults, type SubmitResult } from './submit-results.js';

/** The pending work is submitted when it reaches any of these, which bounds the memory it holds. */
const FULL = { commands: 32768, unmerged: 4096, uploadBytes: 16 * MiB };

/** It is submitted too when it reaches both of these, so that the GPU works while more is recorded. */
const BUSY = { unmerged: 64, workBytes: 64 * MiB };

const INSIDE_CALLBACK =
  'An encode() callback cannot copy, fill, read, submit or take memory that needs one of those. ' +
  'Do that before or after encode().';

const NOTHING_FAILED: SubmitResult = Promise.resolve(null);

/** @internal Work that has to be completed at the next submit, whatever causes that. */
export interface SubmitListener {
  /** It may add commands. It must not throw. */
  beforeSubmit(): void;
  afterSubmit(result: SubmitResult): void;
}

/** @internal */
export class Timeline extends CommandTarget implements PendingWork {
  readonly results: SubmitResults;
  readonly #queue: Queue;
  readonly #frees: PendingFrees;
  readonly #listeners: SubmitListener[] = [];
  #submitScheduled = false;
  /** Makes frees wait for the pending work. It is null while there is none. */
  #fence: SubmitFence | null = null;
  #inCallback = false;
  #batchNumber = 1;

  constructor(device: DeviceState) {
    super(device, true);
    this.results = new SubmitResults(device);
    this.#frees = device.get(PendingFrees);
    this.#queue = device.get(Queue);
    this.#queue.pending = this;
  }

  /** Whether the device is attached, so that calls without a policy can be gathered. */
  get gathering(): boolean {
    return this.#queue.attached;
  }

  get hasPendingWork(): boolean {
    return this.list.commands.length > 0;
  }

  touches(resource: GPUBuffer | 'textures'): boolean {
    return this.list.touches(resource);
  }

  override add(command: Command, workBytes = 0): void {
    this.#openFence();
    this.list.add(command, workBytes);
  }

  /** Records an operation, to be submitted with its neighbours. */
  record(operation: Operation): void {
    this.checkOutsideCallback();
    this.#frees.pause();
    try {
      operation(this);
      this.endPart(false);
    } finally {
      this.#frees.resume();
    }
  }

  /** Records an operation that has no policy, to be submitted when the running code ends or awaits. */
  gather(operation: Operation): void {
    if (!this.#submitScheduled) {
      this.#submitScheduled = true;
      void Promise.resolve().then(() => {
        this.#submitScheduled = false;
        this.submit();
      });
    }
    this.record(operation);
  }

  listenToNextSubmit(listener: SubmitListener): void {
    this.#openFence();
    this.#listeners.push(listener);
  }

  /** As `results.checkRead`, for a read whose commands are the latest of the pending work. */
  checkGatheredRead(origin: ReadOrigin): Promise<void> {
    this.list.noteRead(origin);
    return this.results.checkRead(origin);
  }

  /** Submits an operation apart from what was pending, so that neither can void the other. */
  submitAlone(operation: Operation): SubmitResult {
    this.checkOutsideCallback();
    return this.submitAtAnyTime(operation);
  }

  /** As `submitAlone`, for work that may go ahead of a running callback's passes. */
  submitAtAnyTime(operation: Operation): SubmitResult {
    this.#frees.pause();
    try {
      void this.#submitPending();
      operation(this);
      return this.#submitPending();
    } finally {
      this.#frees.resume();
    }
  }

  /** Records a user's passes. They get an encoder of their own, which is dropped if they throw. */
  recordCallback(callback: (encoder: GPUCommandEncoder) => unknown): void {
    this.record(() => {
      const encoder = this.device.ownCall(() => this.device.raw.createCommandEncoder());
      // What the callback frees has to wait for its passes.
      this.#openFence();
      this.#inCallback = true;
      try {
        const result = callback(encoder);
        if (hasMethod(result, 'then')) {
          onRejection(result);
          fail('usage', 'An encode() callback must be synchronous. Await before or after it.');
        }
      } finally {
        this.#inCallback = false;
      }
      const commands = encoder.finish();
      this.add({
        outsidePass: true,
        visit: (visitor) => visitor.anything?.(),
        encode: (pass) => pass.append(commands),
      });
    });
  }

  /** A callback's passes join the list only when it returns, so nothing may come between. */
  checkOutsideCallback(): void {
    if (this.#inCallback) fail('usage', INSIDE_CALLBACK);
  }

  endPart(urgent: boolean): void {
    const { commands, unmergedCount, workBytes } = this.list;
    const full =
      commands.length >= FULL.commands ||
      unmergedCount >= FULL.unmerged ||
      (unmergedCount >= BUSY.unmerged && workBytes >= BUSY.workBytes) ||
      this.uploads.byteLength >= FULL.uploadBytes ||
      this.#frees.holdsTooMuch;
    if (full || urgent) void this.#submitPending();
  }

  /** Submits until nothing is pending: a deleter that runs after a submit may record more. */
  submit(): void {
    this.checkOutsideCallback();
    while (this.#fence) void this.#submitPending();
  }

  /** As `submit`, except inside an `encode` callback, where it does nothing. */
  submitIfPossible(): void {
    if (!this.#inCallback) this.submit();
  }

  submitAheadOfUser(): void {
    if (this.#inCallback) void this.#submitPending();
    else this.submit();
  }

  get pendingWork(): number {
    return this.#fence ? this.#batchNumber : 0;
  }

  abandonScope(): void {
    console.warn(
      'gpu-ptr: a Batch was dropped with work that had not been submitted, which held all frees on ' +
        'its device. It is submitted now. Declare the batch with `using`.',
    );
    this.submit();
  }

  endScope(): void {
    this.submit();
  }

  synchronize(): Promise<void> {
    this.submit();
    const finished = this.device.queue.onSubmittedWorkDone().catch(ignore);
    return this.device.rejectIfLost(this.results.checkAll().finally(() => finished));
  }

  #openFence(): void {
    this.#fence ??= this.#frees.openForTimeline(this.#submitOnce);
  }

  readonly #submitOnce = (): void => void this.#submitPending();

  #submitPending(): SubmitResult {
    const fence = this.#fence;
    if (!fence) return NOTHING_FAILED;
    this.#frees.pause();
    const listeners = this.#listeners.splice(0);
    for (const listener of listeners) listener.beforeSubmit();
    const { list } = this;
    this.list = new CommandList();
    const isEmpty = list.commands.length === 0;
    const result = isEmpty ? NOTHING_FAILED : this.results.add(list.footprint(), this.#send(list));
    for (const listener of listeners) listener.afterSubmit(result);
    // A running callback's passes are still to come, and frees have to wait for those too.
    if (!this.#inCallback) {
      this.#fence = null;
      this.#batchNumber++;
      this.#frees.signal(fence);
    }
    this.#frees.resume();
    this.device.reportLoss();
    return result;
  }

  /** Makes every WebGPU call of a submit inside one error scope, and gives what went wrong. */
  #send(list: CommandList): Promise<unknown> {
    const send = (): void => {
      try {
        this.device.queue.submit(this.encode(list).finish());
      } finally {
        this.recyclePages();
      }
    };
    try {
      return this.device.ownCall(() => captureError(this.device.raw, 'validation', send));
    } catch (error) {
      return Promise.resolve(error);
    }
  }
}

/**
 * Submits the device's pending work and waits until the GPU has finished it.
 *
 * @throws It rejects with `gpu-error` or `out-of-memory` if a submit has failed since the last
 * call, and with `device-lost`.
 * @example
 * ```ts
 * copy(a, b);
 * await synchronize(device);
 * ```
 */
export function synchronize(device: GPUDevice): Promise<void> {
  return DeviceState.of(checkDevice(device)).get(Timeline).synchronize();
}
