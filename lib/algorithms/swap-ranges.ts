import type { TypedArray } from '../core/element-types.js';
import type { Policy } from '../queue/policy.js';
import { regionOf, type DevicePtr } from '../pointers/device-ptr.js';
import { swapRegions } from '../transfer/operations.js';

/**
 * Exchanges the elements of `a` with as many at the start of `b`, on the GPU.
 *
 * @throws `range` if `b` is shorter, or if the two partly overlap. `usage` for two element types.
 */
export function swapRanges<T extends TypedArray>(
  a: DevicePtr<T>,
  b: DevicePtr<T>,
  policy?: Policy,
): void {
  swapRegions(regionOf('the first range', a), regionOf('the second range', b), policy);
}
