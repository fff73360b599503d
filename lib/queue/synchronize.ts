import { DeviceState } from '../device/device-state.js';
import { Timeline } from './timeline.js';

/**
 * Submits the device's pending work and waits until the GPU has finished it.
 *
 * @throws It rejects with `gpu-error` or `out-of-memory` if a submit has failed since the last
 * call, and with `device-lost`.
 * @example
 * ```ts
 * copy(a, b);
 * await synchronize(device);
 * ```
 */
export function synchronize(device: GPUDevice): Promise<void> {
  return DeviceState.checked(device).get(Timeline).synchronize();
}
