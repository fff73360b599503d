import { hasMethod, wrongType } from '../core/checks.js';
import { EncoderScope } from './encoder-scope.js';
import { ExecutionPolicy, SEAL } from './policy.js';
import type { Operation } from './recording.js';

class RecordInto extends ExecutionPolicy {
  readonly onTimeline = false;
  readonly #scope: EncoderScope;

  constructor(device: GPUDevice, encoder: GPUCommandEncoder) {
    super(device, SEAL);
    if (!hasMethod(encoder, 'beginComputePass')) {
      wrongType('the encoder', 'a GPUCommandEncoder', encoder);
    }
    this.#scope = new EncoderScope(device, encoder);
  }

  run(operation: Operation): void {
    this.timeline.checkOutsideCallback();
    this.#scope.run(operation);
  }

  protected end(): void {
    this.#scope.end();
  }
}

/**
 * A policy that records operations into your own encoder. Submit that encoder before the policy's
 * scope ends: memory freed on the device is held until then. Errors in the work are the encoder's.
 */
export function recordInto(device: GPUDevice, encoder: GPUCommandEncoder): ExecutionPolicy {
  return new RecordInto(device, encoder);
}
