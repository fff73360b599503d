import { checkFunction } from '../core/checks.js';
import { ExecutionPolicy, SEAL } from './policy.js';
import type { Operation } from './recording.js';

/**
 * Gathers operations into shared passes, merged dispatches and one submit. Results are as if each
 * ran in turn. The work is submitted at the end of the scope at the latest; earlier if a read, a
 * call without a policy or a full batch needs it.
 */
export class Batch extends ExecutionPolicy {
  /** @internal */
  readonly onTimeline = true;

  constructor(device: GPUDevice) {
    super(device, SEAL);
  }

  /**
   * Puts your own passes in the batch's order. The callback is synchronous and has an encoder of
   * its own: if it throws, only its passes are dropped. It may dispose, but not copy or fill.
   */
  encode(callback: (encoder: GPUCommandEncoder) => unknown): void {
    this.checkOpen();
    checkFunction('the callback', callback);
    this.timeline.encode(callback);
  }

  /** Submits all of the device's pending work. The batch stays open. */
  submit(): void {
    this.checkOpen();
    this.timeline.submit();
  }

  /** Submits, then waits for the GPU. Rejects as {@link synchronize} does. */
  synchronize(): Promise<void> {
    this.checkOpen();
    return this.timeline.synchronize();
  }

  /** @internal */
  run(operation: Operation): void {
    this.timeline.runLater(operation);
  }

  /** @internal */
  protected end(): void {
    this.timeline.submit();
  }
}
