import '../core/disposal.js';
import { checkDevice, checkFunction, wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { fail } from '../core/errors.js';
import { deviceSystem, type DeviceSystem, type System } from '../core/systems.js';
import { DeviceState } from '../device/device-state.js';
import { unwatch, watch, type Watch, type Watcher } from '../lifetime/finalizer.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { CommandTarget, Operation } from './command-target.js';
import { Timeline } from './timeline.js';

/** @internal Only the library's policies can pass this to the constructor, which seals the class. */
export const SEAL = Symbol() as never;

/**
 * @internal A policy's scope, or null once that has ended. Internal members of exported classes have
 * symbols as keys, so that no member of a user's subclass can replace them.
 */
export const SCOPE = Symbol('scope');

/** @internal Ends a policy's scope if the policy is collected first, so that its frees go ahead. */
export class PolicyScope implements Watcher {
  /** The target's pending work when this policy last added to it. */
  work: number;
  readonly #watch: Watch;

  constructor(
    policy: ExecutionPolicy,
    readonly target: CommandTarget,
  ) {
    this.work = target instanceof Timeline ? 0 : target.pendingWork;
    this.#watch = watch(policy, this);
  }

  end(): void {
    unwatch(this.#watch);
    this.target.endScope();
  }

  get hasUnsubmittedWork(): boolean {
    return this.work !== 0 && this.work === this.target.pendingWork;
  }

  onCollected(): void {
    if (this.hasUnsubmittedWork) this.target.abandonScope();
  }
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
  [SCOPE]: PolicyScope | null = null;

  protected constructor(device: GPUDevice, seal: never) {
    if (seal !== SEAL) fail('usage', 'ExecutionPolicy is sealed. Use Batch or recordInto.');
    this.device = checkDevice(device);
  }

  /** Ends the policy's scope. An operation that is given it afterwards throws `disposed`. */
  dispose(): void {
    const scope = this[SCOPE];
    if (!scope) return;
    // The end of a batch submits, which cannot be done there.
    if (scope.target instanceof Timeline) scope.target.checkOutsideCallback();
    this[SCOPE] = null;
    trackingHook?.scopeEnded(this);
    scope.end();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

describeClass(ExecutionPolicy, 'ExecutionPolicy', (policy) => (policy[SCOPE] ? 'open' : 'ended'));

/**
 * Gathers operations into shared passes, merged dispatches and one submit. Results are as if each
 * ran in turn. The work is submitted at the end of the scope at the latest; earlier if a read, a
 * call without a policy or a full batch needs it.
 *
 * @example
 * ```ts
 * using batch = new Batch(device);
 * for (const { matrix, uniforms } of meshes) copy(matrix, uniforms, batch);
 * ```
 */
export class Batch extends ExecutionPolicy {
  /** @throws `usage` unless `device` is a `GPUDevice`. */
  constructor(device: GPUDevice) {
    super(device, SEAL);
    const scope = (this[SCOPE] = new PolicyScope(this, DeviceState.of(device).get(Timeline)));
    const keptBytes = (): number | null => (scope.hasUnsubmittedWork ? 0 : null);
    trackingHook?.scopeOpened(this, 'Batch', new.target, keptBytes);
  }

  /**
   * Puts your own passes in the batch's order. The callback is synchronous and has an encoder of
   * its own: if it throws, only its passes are dropped. It may dispose, but not copy or fill.
   *
   * @throws What the callback throws, `usage` if it is `async`, and `disposed` after the batch has
   * ended.
   */
  encode(callback: (encoder: GPUCommandEncoder) => unknown): void {
    const timeline = this.#timeline();
    checkFunction('the callback', callback);
    const scope = this[SCOPE]!;
    try {
      timeline.recordCallback(callback);
    } finally {
      scope.work = timeline.pendingWork;
    }
  }

  /**
   * Submits all of the device's pending work. The batch stays open.
   *
   * @throws `disposed` after the batch has ended.
   */
  submit(): void {
    this.#timeline().submit();
  }

  /**
   * Submits, then waits for the GPU.
   *
   * @throws `disposed` after the batch has ended. It rejects as {@link synchronize} does.
   */
  synchronize(): Promise<void> {
    return this.#timeline().synchronize();
  }

  #timeline(): Timeline {
    return targetOf(this, null) as Timeline;
  }
}

/**
 * @internal Where a policy records, or undefined for no policy. Throws unless the policy is open and
 * belongs to `device`, which is null for a call on host data alone.
 */
export function targetOf(policy: unknown, device: DeviceState | null): CommandTarget | undefined {
  return scopeOf(policy, device)?.target;
}

function scopeOf(policy: unknown, device: DeviceState | null): PolicyScope | undefined {
  if (policy === undefined || policy === deviceSystem) return undefined;
  if (!(policy instanceof ExecutionPolicy)) {
    wrongType('the policy', 'a Batch or the result of recordInto(device, encoder)', policy);
  }
  const scope = policy[SCOPE] ?? fail('disposed', "The policy's scope has ended. Make a new one.");
  if (device && scope.target.device !== device) {
    fail('usage', 'The policy belongs to another device. Make one for the device of the pointers.');
  }
  return scope;
}

/**
 * @internal Records an operation, and has it submitted when its policy says. With no policy it is
 * gathered if the device is attached, unless the user could map or destroy an operand meanwhile.
 */
export function perform(
  device: DeviceState,
  policy: Policy | undefined,
  operandCanChangeUnseen: boolean,
  operation: Operation,
): void {
  const scope = scopeOf(policy, device);
  if (scope) {
    scope.target.record(operation);
    scope.work = scope.target.pendingWork;
    return;
  }
  const timeline = device.get(Timeline);
  if (timeline.gathering && !operandCanChangeUnseen) timeline.gather(operation);
  else void timeline.submitAlone(operation);
}
