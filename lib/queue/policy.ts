import '../core/disposal.js';
import { checkDevice, wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { fail } from '../core/errors.js';
import { deviceSystem, type DeviceSystem, type System } from '../core/systems.js';
import type { DeviceState } from '../device/device-state.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { Executor } from './command-target.js';
import { Timeline } from './timeline.js';

/** @internal Only the library's policies can pass this to the constructor, which seals the class. */
export const SEAL = Symbol() as never;

/**
 * @internal A policy's executor, or null once it has ended. Internal members of exported classes have
 * symbols as keys, so that no member of a user's subclass can replace them.
 */
export const EXECUTOR = Symbol('executor');

/** @internal */
export interface PolicyExecutor extends Executor {
  readonly device: DeviceState;
  /** Throws if the policy cannot end now. */
  checkCanClose(): void;
  close(): void;
}

/** What an operation takes as its last argument. `deviceSystem` means the same as no policy. */
export type Policy = ExecutionPolicy | DeviceSystem;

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
  [EXECUTOR]: PolicyExecutor | null = null;

  protected constructor(device: GPUDevice, seal: never) {
    if (seal !== SEAL) fail('usage', 'ExecutionPolicy is sealed. Use Batch or recordInto.');
    this.device = checkDevice(device);
  }

  /** Ends the policy's scope. An operation that is given it afterwards throws `disposed`. */
  dispose(): void {
    const executor = this[EXECUTOR];
    if (!executor) return;
    executor.checkCanClose();
    this[EXECUTOR] = null;
    trackingHook?.scopeEnded(this);
    executor.close();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

describeClass(ExecutionPolicy, 'ExecutionPolicy', (policy) =>
  policy[EXECUTOR] ? 'open' : 'ended',
);

/** @internal What carries out an operation. Throws unless the policy is open and belongs to `device`. */
export function executorOf(policy: unknown, device: DeviceState): Executor {
  if (policy === undefined || policy === deviceSystem) return device.get(Timeline);
  const executor = openExecutor(policy);
  if (executor.device !== device) {
    fail('usage', 'The policy belongs to another device. Make one for the device of the pointers.');
  }
  return executor;
}

/** @internal As `executorOf`, for a call that may be on host data alone. */
export function checkPolicy(policy: unknown, device: DeviceState | null): void {
  if (device) executorOf(policy, device);
  else if (policy !== undefined && policy !== deviceSystem) openExecutor(policy);
}

/** @internal */
export function openExecutor(policy: unknown): PolicyExecutor {
  if (!(policy instanceof ExecutionPolicy)) {
    wrongType('the policy', 'a Batch or the result of recordInto(device, encoder)', policy);
  }
  return policy[EXECUTOR] ?? fail('disposed', "The policy's scope has ended. Make a new one.");
}
