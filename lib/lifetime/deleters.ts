import { hasMethod, wrongType } from '../core/checks.js';
import { unmap } from '../device/unmap.js';

/** Frees a buffer. It runs exactly once, when the buffer's last owner lets go. */
export type Deleter = (buffer: GPUBuffer) => void;

/** A buffer, a texture, a query set, or anything else that `destroy()` frees. */
export interface Destroyable {
  destroy(): unknown;
}

/**
 * Destroys `resource`, and does nothing for null. The deleter of device memory.
 *
 * @throws `usage` if it has no `destroy()`.
 */
export function defaultDeviceDelete(resource: Destroyable | null | undefined): void {
  if (resource === null || resource === undefined) return;
  if (!hasMethod(resource, 'destroy')) wrongType('the resource', 'destroyable', resource);
  resource.destroy();
}

/**
 * Ends a pending or active mapping of `resource`, then destroys it. The deleter of staging.
 *
 * @throws `usage` if it has no `destroy()`.
 */
export function defaultHostDelete(resource: Destroyable | null | undefined): void {
  const buffer = resource as GPUBuffer | null | undefined;
  if (buffer?.mapState === 'pending' || buffer?.mapState === 'mapped') unmap(buffer);
  defaultDeviceDelete(resource);
}

/** @internal */
export function isDefaultDeleter(deleter: unknown): boolean {
  return deleter === defaultDeviceDelete || deleter === defaultHostDelete;
}
