import { MiB } from '../core/alignment.js';
import { hasMethod } from '../core/checks.js';
import { captureError, ignore } from '../core/error-scopes.js';
import { fail } from '../core/errors.js';
import { perDevice } from '../core/per-device.js';
import type { Region } from '../core/region.js';
import { Gate, holdsOf, type Holds } from './holds.js';
import { Inbox } from './inbox.js';
import { Loss } from './loss.js';
import { Recorder } from './recorder.js';
import type { Command, Operation, Recording } from './recording.js';
import { Manifest, Verdicts, type Verdict } from './verdicts.js';

/** A batch is full, and is submitted, when it reaches any of these. */
const FULL = { commands: 4096, operations: 32768, uploadBytes: 16 * MiB, heldBytes: 256 * MiB };

/** It is full too once it reaches both of these, so that the GPU works while more is recorded. */
const BUSY = { commands: 64, workBytes: 64 * MiB };

const NOTHING_FAILED: Verdict = Promise.resolve(null);

/** The one order in which a device's operations take effect, and the commands yet to be submitted. */
export class Timeline implements Recording {
  readonly inbox: Inbox;
  readonly verdicts = new Verdicts();
  readonly loss: Loss;
  readonly #arguments: Inbox;
  readonly #holds: Holds;
  #commands: Command[] = [];
  #manifest = new Manifest();
  #operations = 0;
  #workBytes = 0;
  #inCallback = false;

  constructor(readonly device: GPUDevice) {
    this.inbox = new Inbox(device, true);
    this.#arguments = new Inbox(device, false);
    this.#holds = holdsOf(device);
    this.loss = new Loss(device.lost);
  }

  get last(): Command | undefined {
    return this.#commands.at(-1);
  }

  record(command: Command, workBytes = 0): void {
    this.#workBytes += workBytes;
    this.#holds.batch ??= new Gate();
    this.#commands.push(command);
  }

  uses(source: Region | null, destination: Region): void {
    this.#manifest.add(source, destination);
    this.#operations++;
  }

  /** Whether an operation may be recorded now, with no submit due first. */
  get hasRoom(): boolean {
    return (
      !this.#inCallback &&
      this.#commands.length < FULL.commands &&
      this.#operations < FULL.operations &&
      (this.#workBytes < BUSY.workBytes || this.#commands.length < BUSY.commands) &&
      this.inbox.byteLength < FULL.uploadBytes &&
      (this.#holds.batch?.heldBytes ?? 0) < FULL.heldBytes
    );
  }

  checkpoint(): void {
    if (!this.hasRoom) void this.#submitPending();
  }

  /** Submits, unless that cannot be done now. */
  trySubmit(): void {
    if (!this.#inCallback) this.submit();
  }

  checkOutsideCallback(): void {
    if (!this.#inCallback) return;
    fail(
      'usage',
      'An encode() callback cannot copy, fill, read, submit or take memory that needs one of ' +
        'those. Do that before or after encode().',
    );
  }

  /** Records an operation, to be submitted with its neighbours. */
  runLater(operation: Operation): void {
    this.checkOutsideCallback();
    this.#holds.pause();
    try {
      operation(this);
      this.checkpoint();
    } finally {
      this.#holds.resume();
    }
  }

  /** Submits an operation apart from what was pending, so that neither can void the other. */
  runNow(operation: Operation): Verdict {
    this.checkOutsideCallback();
    this.#holds.pause();
    try {
      void this.#submitPending();
      operation(this);
      return this.#submitPending();
    } finally {
      this.#holds.resume();
    }
  }

  /** Records a user's passes from an encoder of their own, which is dropped if they throw. */
  encode(callback: (encoder: GPUCommandEncoder) => unknown): void {
    this.runLater(() => {
      const encoder = this.device.createCommandEncoder();
      this.#holds.batch ??= new Gate();
      this.#inCallback = true;
      try {
        if (hasMethod(callback(encoder), 'then')) {
          fail('usage', 'An encode() callback must be synchronous. Await before or after it.');
        }
      } finally {
        this.#inCallback = false;
      }
      const commands = encoder.finish();
      this.record({ encode: (recorder) => recorder.append(commands) });
    });
  }

  /** Submits until nothing is pending: a deleter that runs after a submit may record more. */
  submit(): void {
    this.checkOutsideCallback();
    while (this.#holds.batch) void this.#submitPending();
  }

  synchronize(): Promise<void> {
    this.submit();
    const finished = this.device.queue.onSubmittedWorkDone().catch(ignore);
    return this.loss.guard(this.verdicts.checkAll().finally(() => finished));
  }

  #submitPending(): Verdict {
    const gate = this.#holds.batch;
    if (!gate) return NOTHING_FAILED;
    const verdict =
      this.#commands.length > 0 ? this.verdicts.add(this.#manifest, this.#send()) : NOTHING_FAILED;
    this.#commands = [];
    this.#manifest = new Manifest();
    this.#operations = this.#workBytes = 0;
    this.#holds.open(gate);
    this.loss.report();
    return verdict;
  }

  /** Every WebGPU call of a submit is made here, so one error scope covers them all. */
  #send(): Promise<unknown> {
    try {
      return captureError(this.device, 'validation', () => {
        try {
          const recorder = new Recorder(this.device, this.#arguments);
          this.inbox.send(recorder);
          for (const command of this.#commands) command.encode(recorder);
          this.#arguments.send(recorder);
          this.device.queue.submit(recorder.finish());
        } finally {
          this.inbox.recycle();
          this.#arguments.recycle();
        }
      });
    } catch (error) {
      return Promise.resolve(error);
    }
  }
}

export const timelineOf = perDevice((device) => new Timeline(device));
