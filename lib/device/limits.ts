import { floorLog2, powerOfTwo, roundDown, WORD } from '../core/alignment.js';
import { fail, named } from '../core/errors.js';

/** Some drivers allow thousands, and every binding adds to the cost of a dispatch. */
const MOST_STORAGE_BINDINGS = 16;

/** A device's limits, read once because each read is a native call. */
export interface Limits {
  readonly maxBufferSize: number;
  readonly maxStorageBinding: number;
  readonly maxUniformBinding: number;
  readonly storageAlignment: number;
  readonly uniformAlignment: number;
  readonly maxImmediateSize: number;
  /** How many storage buffers one dispatch of the library binds at most. */
  readonly storageBindings: number;
  /**
   * A buffer can be larger than one binding, so kernels bind it through _windows_: its consecutive
   * parts of this size. It is a power of two, and small enough for 32-bit addresses.
   */
  readonly windowSize: number;
  readonly workgroupSize: number;
  readonly maxWorkgroups: number;
  readonly maxBindGroups: number;
  /** The greatest width, height and depth or number of layers, for each dimension of texture. */
  readonly maxTextureSize: Partial<Record<string, readonly number[]>>;
}

export function readLimits({ limits }: GPUDevice): Limits {
  const bindable = Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize, 2 ** 30);
  return {
    maxBufferSize: roundDown(limits.maxBufferSize, WORD),
    maxStorageBinding: limits.maxStorageBufferBindingSize,
    maxUniformBinding: limits.maxUniformBufferBindingSize,
    storageAlignment: limits.minStorageBufferOffsetAlignment,
    uniformAlignment: limits.minUniformBufferOffsetAlignment,
    maxImmediateSize: (limits as { maxImmediateSize?: number }).maxImmediateSize ?? 0,
    storageBindings: Math.min(limits.maxStorageBuffersPerShaderStage, MOST_STORAGE_BINDINGS),
    windowSize: powerOfTwo(floorLog2(bindable)),
    workgroupSize: Math.min(
      256,
      limits.maxComputeInvocationsPerWorkgroup,
      limits.maxComputeWorkgroupSizeX,
    ),
    maxWorkgroups: limits.maxComputeWorkgroupsPerDimension,
    maxBindGroups: limits.maxBindGroups,
    maxTextureSize: {
      '1d': [limits.maxTextureDimension1D, 1, 1],
      '2d': [
        limits.maxTextureDimension2D,
        limits.maxTextureDimension2D,
        limits.maxTextureArrayLayers,
      ],
      '3d': new Array<number>(3).fill(limits.maxTextureDimension3D),
    },
  };
}

/** Accepts a number of bytes that one buffer of the device can hold. */
export function checkBufferSize(
  { maxBufferSize }: Limits,
  byteLength: number,
  label: string,
): void {
  if (byteLength > maxBufferSize) {
    fail(
      'range',
      `Cannot allocate ${byteLength} bytes for ${named(label)}: the device's maxBufferSize is ` +
        `${maxBufferSize}. Raise it in requiredLimits, or split the data.`,
    );
  }
}
