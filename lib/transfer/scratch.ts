import type { Allocation } from '../core/allocation.js';
import { DEVICE_USAGE } from '../core/buffer-usage.js';
import { checkDevice } from '../core/checks.js';
import { limitsOf } from '../core/limits.js';
import { LARGEST_SPARE, sparesOf } from '../execution/spares.js';

/** @internal The most that goes through scratch at a time, where a move can be cut up. */
export function chunkSize(device: GPUDevice): number {
  return Math.min(LARGEST_SPARE, limitsOf(device).windowSize);
}

/**
 * @internal Lends device memory to the commands that `record` records. It goes straight back,
 * because commands run in order and the next borrower's come later.
 */
export function withScratch(
  device: GPUDevice,
  byteLength: number,
  record: (scratch: Allocation) => void,
): void {
  const spares = sparesOf(device);
  const scratch = spares.take(byteLength, DEVICE_USAGE);
  try {
    record(scratch);
  } finally {
    spares.put(scratch);
  }
}

/** Frees the staging and scratch that the library keeps for a device: 128 MiB at most. */
export function trimScratch(device: GPUDevice): void {
  sparesOf(checkDevice(device)).trim();
}
