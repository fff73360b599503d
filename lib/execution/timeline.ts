// A device's timeline is the one order in which the library's operations take effect. It holds the
// commands that are yet to be submitted, whichever batch they came from, and submits them.

import { CommandList } from '../commands/command-list.js';
import type { Command } from '../commands/command.js';
import { MiB } from '../core/alignment.js';
import { checkDevice, hasMethod } from '../core/checks.js';
import { fail } from '../core/errors.js';
import { DeviceState } from '../device/device-state.js';
import { captureError, ignore } from '../device/error-scopes.js';
import { PendingFrees, type SubmitFence } from '../lifetime/pending-frees.js';
import { CommandTarget, type Operation } from './command-target.js';
import { SubmitResults, type SubmitResult } from './submit-results.js';

/** The pending work is submitted when it reaches any of these, which bounds the memory it holds. */
const FULL = { commands: 32768, unmerged: 4096, uploadBytes: 16 * MiB, heldBytes: 256 * MiB };

/** It is submitted too when it reaches both of these, so that the GPU works while more is recorded. */
const BUSY = { unmerged: 64, workBytes: 64 * MiB };

const NOTHING_FAILED: SubmitResult = Promise.resolve(null);

/** @internal */
export class Timeline extends CommandTarget {
  readonly results = new SubmitResults();
  readonly #frees: PendingFrees;
  /** Makes frees wait for the pending work. It is null while there is none. */
  #fence: SubmitFence | null = null;
  #inCallback = false;

  constructor(device: DeviceState) {
    super(device, true);
    this.#frees = device.get(PendingFrees);
  }

  override add(command: Command, workBytes = 0): void {
    this.#fence ??= this.#frees.openForTimeline();
    this.list.add(command, workBytes);
  }

  /** Records an operation, to be submitted with its neighbours. */
  record(operation: Operation): void {
    this.checkOutsideCallback();
    this.#frees.pause();
    try {
      operation(this);
      this.submitIfFull();
    } finally {
      this.#frees.resume();
    }
  }

  /** Submits an operation apart from what was pending, so that neither can void the other. */
  submitAlone(operation: Operation): SubmitResult {
    this.checkOutsideCallback();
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
      const encoder = this.device.raw.createCommandEncoder();
      // What the callback frees has to wait for its passes.
      this.#fence ??= this.#frees.openForTimeline();
      this.#inCallback = true;
      try {
        if (hasMethod(callback(encoder), 'then')) {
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
    if (!this.#inCallback) return;
    fail(
      'usage',
      'An encode() callback cannot copy, fill, read, submit or take memory that needs one of ' +
        'those. Do that before or after encode().',
    );
  }

  submitIfFull(): void {
    const { commands, unmergedCount, workBytes } = this.list;
    const full =
      commands.length >= FULL.commands ||
      unmergedCount >= FULL.unmerged ||
      (unmergedCount >= BUSY.unmerged && workBytes >= BUSY.workBytes) ||
      this.uploads.byteLength >= FULL.uploadBytes ||
      (this.#fence?.heldBytes ?? 0) >= FULL.heldBytes;
    if (full) void this.#submitPending();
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

  endScope(): void {
    this.submit();
  }

  synchronize(): Promise<void> {
    this.submit();
    const finished = this.device.queue.onSubmittedWorkDone().catch(ignore);
    return this.device.rejectIfLost(this.results.checkAll().finally(() => finished));
  }

  /** Waits until the GPU has given back the memory that was freed. It never rejects. */
  async memoryReturned(): Promise<void> {
    // The caller may be inside an encode() callback, where nothing can be submitted.
    await Promise.resolve();
    this.submit();
    // Dawn gives back a destroyed buffer's memory only after another submit.
    this.device.queue.submit([]);
    await this.device.queue.onSubmittedWorkDone().catch(ignore);
  }

  #submitPending(): SubmitResult {
    const { list } = this;
    const fence = this.#fence;
    if (!fence) return NOTHING_FAILED;
    this.list = new CommandList();
    this.#fence = null;
    const result =
      list.commands.length > 0
        ? this.results.add(list.footprint(), this.#send(list))
        : NOTHING_FAILED;
    this.#frees.signal(fence);
    this.device.reportLoss();
    return result;
  }

  /** Makes every WebGPU call of a submit inside one error scope, and gives what went wrong. */
  #send(list: CommandList): Promise<unknown> {
    try {
      return captureError(this.device.raw, 'validation', () => {
        try {
          this.device.queue.submit(this.encode(list).finish());
        } finally {
          this.recyclePages();
        }
      });
    } catch (error) {
      return Promise.resolve(error);
    }
  }
}

/**
 * Submits the device's pending work and waits until the GPU has finished it. Rejects if a submit
 * has failed since the last call, or if the device is lost.
 */
export function synchronize(device: GPUDevice): Promise<void> {
  return DeviceState.of(checkDevice(device)).get(Timeline).synchronize();
}
