import { checkFunction, hasMethod } from '../core/checks.js';
import { fail } from '../core/errors.js';
import { unwatch, watch, type Watcher } from '../core/finalizer.js';
import { onRejection } from '../core/reports.js';
import { DeviceState } from '../device/device-state.js';
import { trackingHook } from '../lifetime/tracking.js';
import { Observation, Observer } from '../usage/observer.js';
import type { Use } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import { SEES_ALL, type UsageScope } from '../usage/usage-scope.js';
import type { CommandTarget } from './command-target.js';
import { ExecutionPolicy, EXECUTOR, openExecutor, SEAL, type PolicyExecutor } from './policy.js';
import { Timeline } from './timeline.js';

/**
 * Gathers operations into shared passes, merged dispatches and one submit. Results are as if each
 * ran in turn. The work is submitted at the end of the scope at the latest; earlier if a read, a
 * call without a policy, a call on the queue or a full batch needs it.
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
    const executor = (this[EXECUTOR] = new BatchExecutor(DeviceState.of(device), this));
    const keptBytes = (): number | null => (executor.hasUnsubmittedWork ? 0 : null);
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
    const executor = openExecutor(this) as BatchExecutor;
    checkFunction('the callback', callback);
    executor.encode(callback);
  }

  /**
   * Submits all of the device's pending work. The batch stays open.
   *
   * @throws `disposed` after the batch has ended.
   */
  submit(): void {
    (openExecutor(this) as BatchExecutor).timeline.submit();
  }

  /**
   * Submits, then waits for the GPU.
   *
   * @throws `disposed` after the batch has ended. It rejects as {@link synchronize} does.
   */
  synchronize(): Promise<void> {
    return (openExecutor(this) as BatchExecutor).timeline.synchronize();
  }
}

/** Records on the timeline, and observes the device so that no queue call overtakes that work. */
class BatchExecutor implements PolicyExecutor, Watcher {
  readonly scope = null;
  readonly timeline: Timeline;
  watchState: Watcher['watchState'] = null;
  readonly #observation: Observation;
  /** The timeline's serial when this batch last added to it. */
  #batchSerial = 0;

  /** It is closed if `owner` is collected first. */
  constructor(
    readonly device: DeviceState,
    owner: object,
  ) {
    this.timeline = device.get(Timeline);
    this.#observation = new Observation(device);
    watch(owner, this);
  }

  get hasUnsubmittedWork(): boolean {
    return this.#batchSerial === this.timeline.batchSerial && this.timeline.hasWork;
  }

  begin(hazards: number): CommandTarget {
    this.timeline.checkOutsideCallback();
    return this.timeline.beginAs('batched', hazards);
  }

  end(): void {
    this.#batchSerial = this.timeline.batchSerial;
    this.timeline.end();
  }

  checkCanClose(): void {
    this.timeline.checkOutsideCallback();
  }

  close(): void {
    unwatch(this);
    this.timeline.flush();
    this.#observation.end();
  }

  onCollected(): void {
    if (!this.hasUnsubmittedWork) return this.#observation.end();
    console.warn(
      'gpu-ptr: a Batch was dropped with work that had not been submitted. It is submitted now. ' +
        'Declare the batch with `using`.',
    );
    this.close();
  }

  /** The callback's encoder is observed as any other is, and the timeline then takes over its uses. */
  encode(callback: (encoder: GPUCommandEncoder) => unknown): void {
    const { device, timeline } = this;
    const { frees } = device.get(UsageTracker);
    timeline.checkOutsideCallback();
    const encoder = device.ownCall(() => device.raw.createCommandEncoder());
    const { scope } = device.get(Observer).record(encoder, 'encoder', 'Batch.encode');
    frees.enter();
    timeline.isInCallback = true;
    try {
      const result = callback(encoder);
      if (hasMethod(result, 'then')) {
        onRejection(result);
        fail('usage', 'An encode() callback must be synchronous. Await before or after it.');
      }
      scope.checkPrerequisites();
      this.#adopt(encoder.finish(), scope);
    } catch (error) {
      scope.close(false);
      throw error;
    } finally {
      timeline.isInCallback = false;
      frees.leave();
    }
  }

  #adopt(commands: GPUCommandBuffer, scope: UsageScope): void {
    const { log } = this.timeline.beginAs('batched', 0);
    const isBlind = scope.blindUntil > SEES_ALL;
    for (const uses of scope.journal as (readonly Use[] | null)[]) {
      // Which of its passes used something unknown is not recorded, so then they count as one.
      if (!uses && !isBlind) log.endAccesses();
      for (const { tracked, start, end, mode } of uses ?? [])
        log.accessTracked(tracked, null, start, end, mode);
    }
    if (isBlind) log.accessUnknown(scope.blindUntil);
    log.addBarrier({ outsidePass: true, encode: (pass) => pass.append(commands) });
    this.timeline.keepUntilSubmit({ scopeClosed: () => scope.close(true) });
    scope.releaseUses();
    this.end();
  }
}
