import { MAPPABLE } from '../core/buffer-usage.js';
import type { DeviceBuffer } from '../core/device-buffer.js';
import { captureError } from '../core/error-scopes.js';
import { GpuPtrError, named } from '../core/errors.js';

/** Starts to map a range. The promise gives the error of a mapping that failed, and never rejects. */
export function mapBuffer(
  { device, raw, usage }: DeviceBuffer,
  byteOffset: number,
  byteLength: number,
): Promise<GpuPtrError | null> {
  let mapped!: Promise<unknown>;
  // A refused mapping rejects, so the validation error that it also raises says nothing more.
  void captureError(device, 'validation', () => {
    // A mapping mode has the value of its usage flag.
    mapped = raw.mapAsync(usage & MAPPABLE, byteOffset, byteLength);
  });
  return mapped.then(
    () => null,
    (cause: unknown) => mappingError(raw, cause),
  );
}

/** The mapped bytes. The buffer may have been unmapped or destroyed since the mapping resolved. */
export function mappedRange(
  { raw }: DeviceBuffer,
  byteOffset: number,
  byteLength: number,
): ArrayBuffer {
  try {
    return raw.getMappedRange(byteOffset, byteLength);
  } catch (cause) {
    throw mappingError(raw, cause);
  }
}

function mappingError({ label }: GPUBuffer, cause: unknown): GpuPtrError {
  const message = `Could not map ${named(label)}. Do not unmap or destroy a buffer that is being read.`;
  return new GpuPtrError('gpu-error', message, { cause });
}
