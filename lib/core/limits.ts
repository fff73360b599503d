import { floorLog2, roundDown, WORD } from './alignment.js';
import { fail, named } from './errors.js';
import { perDevice } from './per-device.js';

/** A device's limits, read once because each read is a native call. */
export interface Limits {
  readonly maxBufferSize: number;
  readonly maxStorageBinding: number;
  readonly maxUniformBinding: number;
  readonly storageAlignment: number;
  readonly uniformAlignment: number;
  readonly maxImmediateSize: number;
  /** The most that a kernel binds of one buffer: a power of two that 32-bit addresses cover. */
  readonly windowSize: number;
  readonly workgroupSize: number;
  readonly maxWorkgroups: number;
}

export const limitsOf = perDevice(({ limits }): Limits => {
  const bindable = Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize, 2 ** 30);
  return {
    maxBufferSize: roundDown(limits.maxBufferSize, WORD),
    maxStorageBinding: limits.maxStorageBufferBindingSize,
    maxUniformBinding: limits.maxUniformBufferBindingSize,
    storageAlignment: limits.minStorageBufferOffsetAlignment,
    uniformAlignment: limits.minUniformBufferOffsetAlignment,
    maxImmediateSize: (limits as { maxImmediateSize?: number }).maxImmediateSize ?? 0,
    windowSize: 2 ** floorLog2(bindable),
    workgroupSize: Math.min(
      256,
      limits.maxComputeInvocationsPerWorkgroup,
      limits.maxComputeWorkgroupSizeX,
    ),
    maxWorkgroups: limits.maxComputeWorkgroupsPerDimension,
  };
});

/** Accepts a number of bytes that one buffer of the device can hold. */
export function checkBufferSize(device: GPUDevice, byteLength: number, label: string): void {
  const { maxBufferSize } = limitsOf(device);
  if (byteLength > maxBufferSize) {
    fail(
      'range',
      `Cannot allocate ${byteLength} bytes for ${named(label)}: the device's maxBufferSize is ` +
        `${maxBufferSize}. Raise it in requiredLimits, or split the data.`,
    );
  }
}
