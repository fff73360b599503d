import { CommandList } from '../commands/command-list.js';
import type { Command } from '../commands/command.js';
import { hasMethod, wrongType } from '../core/checks.js';
import { DeviceState } from '../device/device-state.js';
import { patch, type Method } from '../device/patch.js';
import { PendingFrees, type SubmitFence } from '../lifetime/pending-frees.js';
import { trackingHook } from '../lifetime/tracking.js';
import { CommandTarget, type Operation } from './command-target.js';
import { EncoderWork, UnsubmittedWork } from './encoder-work.js';
import { ExecutionPolicy, PolicyScope, SCOPE, SEAL } from './policy.js';
import { Queue } from './queue.js';
import { Timeline } from './timeline.js';

/**
 * A policy that records operations into your own encoder. Submit that encoder before the policy's
 * scope ends: memory freed on the device is held until then. Errors in the work are the encoder's.
 * Under {@link attach} the operations are merged, and the scope may end before the submit.
 *
 * @throws `usage` unless it is given a device and an encoder.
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
    if (!hasMethod(encoder, 'beginComputePass')) {
      wrongType('the encoder', 'a GPUCommandEncoder', encoder);
    }
    this[SCOPE] = new PolicyScope(this, new EncoderScope(DeviceState.of(device), encoder));
  }
}

/** A device's scopes that have not ended. */
class OpenScopes {
  readonly all = new Set<EncoderScope>();
}

/** Every method by which a user adds to an encoder, or finishes it. */
const ENCODER_METHODS = [
  ...['beginComputePass', 'beginRenderPass', 'clearBuffer', 'resolveQuerySet', 'writeTimestamp'],
  ...['copyBufferToBuffer', 'copyBufferToTexture', 'copyTextureToBuffer', 'copyTextureToTexture'],
  ...['pushDebugGroup', 'popDebugGroup', 'insertDebugMarker', 'finish'],
];

/**
 * Work on its way into a user's encoder. It holds the device's frees until it ends.
 *
 * Each operation is encoded at once, since the user may encode something next. On an attached device
 * the encoder's methods are wrapped instead, so operations can wait for that moment and be merged.
 */
class EncoderScope extends CommandTarget {
  readonly #encoder: GPUCommandEncoder;
  readonly #timeline: Timeline;
  readonly #frees: PendingFrees;
  readonly #fence: SubmitFence;
  /** Its fence holds frees even if it has recorded nothing, so it always counts as pending. */
  readonly pendingWork = 1;
  /** Puts the encoder's methods back. It is null unless they are wrapped. */
  #restores: (() => void)[] | null = null;
  override readonly encoderWork: EncoderWork;

  constructor(device: DeviceState, encoder: GPUCommandEncoder) {
    super(device, false);
    this.#encoder = encoder;
    this.#timeline = device.get(Timeline);
    this.#frees = device.get(PendingFrees);
    this.#fence = this.#frees.openForEncoder();
    const status = device.get(Queue).encoders.get(encoder) ?? null;
    this.encoderWork = new EncoderWork(status, status ?? encoder);
    device.get(OpenScopes).all.add(this);
    device.get(UnsubmittedWork).all.add(this.encoderWork);
    if (this.#timeline.gathering) this.#startMerging();
  }

  override add(command: Command, workBytes?: number): void {
    super.add(command, workBytes);
    this.encoderWork.unseen.push(command);
  }

  record(operation: Operation): void {
    this.#timeline.checkOutsideCallback();
    this.#frees.pause();
    try {
      if (this.list.commands.length === 0) this.#flushOtherScopes();
      operation(this);
      if (!this.#restores) this.#flush();
    } finally {
      this.#frees.resume();
    }
  }

  endPart(): void {
    // Only the user can submit this work.
  }

  abandonScope(): void {
    console.warn(
      'gpu-ptr: a recordInto scope was dropped and never ended, which held all frees on its device. ' +
        'They go ahead now, so its encoder may no longer be submitted. Declare the scope with `using`.',
    );
    if (!this.#timeline.gathering) this.destroyPages();
    this.endScope();
  }

  endScope(): void {
    const { device, encoderWork } = this;
    this.#stopMerging();
    device.get(OpenScopes).all.delete(this);
    encoderWork.isScopeOpen = false;
    if (!encoderWork.status) device.get(UnsubmittedWork).all.delete(encoderWork);
    const cleanUp = cleanUpOf(device, encoderWork, [this.uploads, this.uniforms]);
    // On an attached device the encoder may be submitted after the scope ends, and reads the pages then.
    if (this.#timeline.gathering) this.#frees.afterEncoders(cleanUp);
    else cleanUp();
    this.#frees.signal(this.#fence);
  }

  #flush(): void {
    const { list } = this;
    if (list.commands.length === 0) return;
    this.list = new CommandList();
    this.device.ownCall(() => this.encode(list, this.#encoder));
  }

  /** Keeps the order of the calls when several scopes record into one encoder. */
  #flushOtherScopes(): void {
    for (const scope of this.device.get(OpenScopes).all) {
      if (scope.#encoder === this.#encoder) scope.#flush();
    }
  }

  #startMerging(): void {
    const flush = (): void => this.#flush();
    const flushFirst = (original: Method): Method =>
      function (...args) {
        flush();
        return original.apply(this, args);
      };
    const names = ENCODER_METHODS.filter((name) => name in this.#encoder);
    this.#restores = names.map((name) => patch(this.#encoder, name, flushFirst));
    this.device.get(Queue).onDetach.add(this.#stopMerging);
  }

  readonly #stopMerging = (): void => {
    this.device.get(Queue).onDetach.delete(this.#stopMerging);
    for (const restore of this.#restores ?? []) restore();
    this.#restores = null;
    this.#flush();
  };
}

/** A function of its own, so that the closure does not keep a dropped encoder from being collected. */
function cleanUpOf(
  device: DeviceState,
  work: EncoderWork,
  pages: { recycle(reusable: boolean): void }[],
): () => void {
  return () => {
    device.get(UnsubmittedWork).all.delete(work);
    // An encoder that was forgotten may still be submitted. It should fail, and never read other bytes.
    for (const buffer of pages) buffer.recycle(work.status?.is !== 'forgotten');
  };
}
