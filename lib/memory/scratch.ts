// The public view of the staging and scratch that the library keeps for itself.

import { checkDevice } from '../core/checks.js';
import { DeviceState } from '../device/device-state.js';
import { ScratchPool } from '../staging/scratch-pool.js';
import type { ResourceStats } from './memory-resource.js';

/**
 * Frees the staging and scratch that the library keeps for a device: 128 MiB at most.
 *
 * @throws `usage` unless `device` is a `GPUDevice`.
 */
export function trimScratch(device: GPUDevice): void {
  DeviceState.of(checkDevice(device)).get(ScratchPool).trim();
}

/**
 * The figures of the library's own staging and scratch on a device. `liveBytes` is what operations
 * are using now, and `reservedBytes` is every buffer that is not destroyed yet.
 *
 * @throws `usage` unless `device` is a `GPUDevice`.
 */
export function scratchStats(device: GPUDevice): ResourceStats {
  return { ...DeviceState.of(checkDevice(device)).get(ScratchPool).stats };
}
