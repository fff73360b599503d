import { checkDevice } from '../core/checks.js';
import { ignore } from '../core/error-scopes.js';
import { timelineOf } from './timeline.js';

/**
 * Submits the device's pending work and waits until the GPU has finished it. Rejects if a submit
 * has failed since the last call, or if the device is lost.
 */
export function synchronize(device: GPUDevice): Promise<void> {
  return timelineOf(checkDevice(device)).synchronize();
}

/** @internal Waits until the GPU has given back what was freed. It never rejects. */
export async function memoryReturned(device: GPUDevice): Promise<void> {
  // The caller may be inside an encode() callback, where nothing can be submitted.
  await Promise.resolve();
  timelineOf(device).submit();
  // Dawn gives back a destroyed buffer's memory only after another submit.
  device.queue.submit([]);
  await device.queue.onSubmittedWorkDone().catch(ignore);
}
