import { checkDevice } from '../core/checks.js';
import { scoped, type Scoped } from '../core/disposal.js';
import { DeviceState } from '../device/device-state.js';
import { Observation } from '../usage/observer.js';
import { UsageTracker } from '../usage/tracker.js';

/**
 * Makes a device fit for a frame loop, until the result is disposed. Call it once, on your own device
 * or an engine's, before that makes any encoder.
 *
 * - Calls without a policy are gathered into one submit. That goes out before your next submit,
 *   conflicting queue write or `await`.
 * - The library observes what your encoders use, so `using` is safe anywhere in a frame: freed
 *   memory is held until the work that uses it has been submitted.
 *
 * It wraps methods of this one device and of what that makes, and never a prototype. Attachments nest.
 *
 * @throws `usage` if `device` is no `GPUDevice`.
 * @example
 * ```ts
 * using attachment = attach(device);
 * const encoder = device.createCommandEncoder();
 * {
 *   using sums = makeUnique(device, Float32Array, 256);
 *   myPass(encoder, sums);
 * }
 * device.queue.submit([encoder.finish()]); // Only now is `sums` destroyed.
 * ```
 */
export function attach(device: GPUDevice): Scoped {
  const state = DeviceState.of(checkDevice(device));
  const tracker = state.get(UsageTracker);
  const observation = new Observation(state);
  tracker.attachments++;
  return scoped(() => {
    if (--tracker.attachments === 0) tracker.timeline?.flush();
    observation.end();
  });
}
