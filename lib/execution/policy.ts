import '../core/disposal.js';
import { checkDevice, wrongType } from '../core/checks.js';
import { fail } from '../core/errors.js';
import { deviceSystem, type System } from '../core/systems.js';
import type { Operation } from './recording.js';
import { timelineOf, type Timeline } from './timeline.js';

/** @internal Only the library's policies know this, which seals the class. */
export const SEAL = Symbol() as never;

/**
 * Says when the operations that are given it are submitted. It is sealed: make one with
 * `new Batch(device)` or `recordInto(device, encoder)`.
 */
export abstract class ExecutionPolicy implements Disposable {
  /** Keeps look-alike objects from having this type. It has no value. */
  declare protected readonly sealed: never;
  /** Where the work runs. */
  readonly system: System = deviceSystem;
  readonly device: GPUDevice;
  /** @internal */
  readonly timeline: Timeline;
  /** @internal */
  ended = false;

  protected constructor(device: GPUDevice, seal: never) {
    if (seal !== SEAL) fail('usage', 'ExecutionPolicy is sealed. Use Batch or recordInto.');
    this.device = checkDevice(device);
    this.timeline = timelineOf(device);
  }

  /** Ends the policy's scope. An operation that is given it afterwards throws `disposed`. */
  dispose(): void {
    if (this.ended) return;
    this.timeline.checkOutsideCallback();
    this.ended = true;
    this.end();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal Whether the work joins the device's timeline. */
  abstract readonly onTimeline: boolean;

  /** @internal */
  abstract run(operation: Operation): void;

  /** @internal */
  protected abstract end(): void;

  /** @internal */
  checkOpen(): void {
    if (this.ended) fail('disposed', "The policy's scope has ended. Make a new one.");
  }
}

/** @internal Accepts no policy, or an open one of `device`. Host data has no device. */
export function checkPolicy(policy: unknown, device: GPUDevice | null): void {
  if (policy === undefined) return;
  if (!(policy instanceof ExecutionPolicy)) {
    wrongType('the policy', 'a Batch or the result of recordInto', policy);
  }
  policy.checkOpen();
  if (device && policy.device !== device) {
    fail('usage', 'The policy belongs to another device. Make one for the device of the pointers.');
  }
}

/** @internal Carries out an operation when its policy says. */
export function perform(
  device: GPUDevice,
  policy: ExecutionPolicy | undefined,
  operation: Operation,
): void {
  checkPolicy(policy, device);
  if (policy) policy.run(operation);
  else void timelineOf(device).runNow(operation);
}
