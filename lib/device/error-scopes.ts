export const ignore = (): void => undefined;
const nothing = (): null => null;

/**
 * Runs `calls` inside an error scope of its own, so that users' scopes and listeners never see what
 * they raise. The promise gives the first error, or null, and never rejects.
 */
export function captureError(
  device: GPUDevice,
  filter: GPUErrorFilter,
  calls: () => unknown,
): Promise<GPUError | null> {
  let error: Promise<GPUError | null>;
  device.pushErrorScope(filter);
  try {
    calls();
  } finally {
    error = device.popErrorScope().catch(nothing);
  }
  return error;
}
