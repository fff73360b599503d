import { hasMethod, wrongType } from '../core/checks.js';
import { unwatch, watch, type Watcher } from '../core/finalizer.js';
import { DeviceState } from '../device/device-state.js';
import { trackingHook } from '../lifetime/tracking.js';
import { Observation } from '../usage/observer.js';
import type { UsageScope } from '../usage/usage-scope.js';
import type { CommandTarget } from './command-target.js';
import { EncoderRecorder } from './encoder-recorder.js';
import { ExecutionPolicy, EXECUTOR, SEAL, type PolicyExecutor } from './policy.js';

/**
 * A policy that records operations into your own encoder, between your own passes. What they use
 * is kept until that encoder is submitted, whenever the policy's scope ends. Errors in the work
 * are the encoder's.
 *
 * @throws `usage` unless it is given a device and an encoder. An operation throws `usage` while the
 * encoder has a pass open, and after it is finished.
 * @example
 * ```ts
 * const encoder = device.createCommandEncoder();
 * using policy = recordInto(device, encoder);
 * copy(a, b, policy);
 * device.queue.submit([encoder.finish()]);
 * ```
 */
export function recordInto(device: GPUDevice, encoder: GPUCommandEncoder): ExecutionPolicy {
  const policy = new RecordInto(device, encoder);
  trackingHook?.scopeOpened(policy, 'recordInto', recordInto);
  return policy;
}

class RecordInto extends ExecutionPolicy {
  constructor(device: GPUDevice, encoder: GPUCommandEncoder) {
    super(device, SEAL);
    if (!hasMethod(encoder, 'beginComputePass'))
      wrongType('the encoder', 'a GPUCommandEncoder', encoder);
    this[EXECUTOR] = new EncoderExecutor(DeviceState.of(device), encoder, this);
  }
}

class EncoderExecutor implements PolicyExecutor, Watcher {
  readonly scope: UsageScope;
  watchState: Watcher['watchState'] = null;
  readonly #observation: Observation;
  readonly #recorder: EncoderRecorder;

  constructor(
    readonly device: DeviceState,
    encoder: GPUCommandEncoder,
    policy: object,
  ) {
    this.#observation = new Observation(device);
    this.#recorder = EncoderRecorder.of(device, encoder);
    this.#recorder.addPolicy();
    this.scope = this.#recorder.recording.scope;
    watch(policy, this);
  }

  begin(): CommandTarget {
    return this.#recorder.begin();
  }

  end(): void {
    this.#recorder.end();
  }

  checkCanClose(): void {
    // Its work is in the encoder already, so it can end at any time.
  }

  close(): void {
    unwatch(this);
    this.#recorder.removePolicy();
    this.#observation.end();
  }

  onCollected(): void {
    console.warn(
      'gpu-ptr: a recordInto scope was dropped and never ended. Declare it with `using`.',
    );
    this.close();
  }
}
