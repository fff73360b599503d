import { checkDevice } from '../core/checks.js';
import { scoped, type Scoped } from '../core/disposal.js';
import { DeviceState } from '../device/device-state.js';
import { GUARDS } from '../device/getter-guards.js';
import { patch, type Method } from '../device/patch.js';
import { Queue, type PendingWork } from './queue.js';
import { UsersEncoders } from './users-encoders.js';

/**
 * Lets the library see a device's encoders and its queue, until the result is disposed. Call it once,
 * on your own device or an engine's.
 *
 * - Memory that is freed while encoders are unsubmitted is held until they have been submitted, so
 *   `using` is safe anywhere in a frame.
 * - Calls without a policy are gathered into one submit, which goes out before anything could tell.
 * - Your queue calls no longer overtake a `Batch`, and `recordInto` merges its operations.
 *
 * It wraps methods of this one device, its queue and its encoders. Attachments nest, and the last to
 * end puts the methods back.
 *
 * @throws `usage` if `device` is no `GPUDevice`.
 * @example
 * ```ts
 * using attachment = attach(device);
 * const encoder = device.createCommandEncoder();
 * {
 *   using sums = makeUnique(pool, Float32Array, 256);
 *   myPass(encoder, sums);
 * }
 * device.queue.submit([encoder.finish()]); // Only now does `sums` go back to the pool.
 * ```
 */
export function attach(device: GPUDevice): Scoped {
  const attachments = DeviceState.of(checkDevice(device)).get(Attachments);
  attachments.add();
  return scoped(() => attachments.remove());
}

/** Counts a device's attachments. Its methods are wrapped while there is at least one. */
class Attachments {
  readonly #device: DeviceState;
  #count = 0;
  #detach: (() => void) | null = null;

  constructor(device: DeviceState) {
    this.#device = device;
  }

  add(): void {
    if (this.#count++ === 0) this.#detach = wrapDevice(this.#device);
  }

  remove(): void {
    if (--this.#count > 0) return;
    const detach = this.#detach!;
    this.#detach = null;
    detach();
  }
}

function wrapDevice(device: DeviceState): () => void {
  const { raw, queue } = device;
  const state = device.get(Queue);
  const encoders = new UsersEncoders(device);
  // A wrapper that someone else has wrapped in turn stays in place, and has to do nothing then.
  let attached = true;
  const pendingWork = (): PendingWork | null =>
    state.pending?.hasPendingWork && attached && !device.inOwnCall ? state.pending : null;

  /** Wraps a method of the queue, so that the pending work goes first if it `mustPrecede` the call. */
  const ordered = (
    name: string,
    mustPrecede: (work: PendingWork, first: unknown) => boolean,
  ): (() => void) =>
    patch(queue, name, (original) => {
      return function (...args) {
        const work = pendingWork();
        if (work && mustPrecede(work, args[0])) work.submitAheadOfUser();
        return original.apply(this, args);
      };
    });

  const createEncoder = (original: Method): Method =>
    function (...args) {
      const encoder = original.apply(this, args) as GPUCommandEncoder;
      if (attached && !device.inOwnCall) state.encoders.set(encoder, encoders.add(encoder));
      return encoder;
    };

  const submit = (original: Method): Method =>
    function (iterable: Iterable<GPUCommandBuffer>) {
      // The iterable may be one that can be read only once.
      const commandBuffers = [...iterable];
      pendingWork()?.submitAheadOfUser();
      const result = original.call(this, commandBuffers as never);
      encoders.submitted(commandBuffers);
      return result;
    };

  const restores = [
    patch(raw, 'createCommandEncoder', createEncoder),
    patch(raw, 'createBindGroup', GUARDS.GPUDevice.createBindGroup),
    patch(queue, 'writeTexture', GUARDS.GPUQueue.writeTexture),
    patch(queue, 'submit', submit),
    ordered('onSubmittedWorkDone', () => true),
    ordered('writeBuffer', (work, buffer) => work.touches(buffer as GPUBuffer)),
    ordered('writeTexture', (work) => work.touches('textures')),
    ordered('copyExternalImageToTexture', (work) => work.touches('textures')),
  ];
  state.attached = true;

  return () => {
    attached = false;
    for (const restore of restores.reverse()) restore();
    state.detach();
    encoders.forgetAll();
  };
}
