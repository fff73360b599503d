import { typeOfArray } from '../core/element-types.js';
import type { ElementOf, TypedArray } from '../core/element-types.js';
import { arrayOver, bytesOf, checkScalar, isBinary, type RawBytes } from '../core/host-data.js';
import { checkPolicy, type Policy } from '../queue/policy.js';
import { DevicePtr, liveRegion } from '../pointers/device-ptr.js';
import { texelOperationsOf } from '../pointers/texel-operand.js';
import type { TexelView } from '../textures/texel-view.js';
import { checkPattern, fillWithPattern, fillWithValue } from '../transfer/operations.js';
import { tiled } from '../transfer/record-fill.js';
import { notAnOperand } from './operands.js';

/**
 * Sets every element to a value, converted as a typed array would. Or repeats a pattern: the bytes
 * of any typed array, such as one struct, whose number must divide the destination's `byteLength`.
 * A host array is filled before the call returns.
 *
 * @throws `range` if the pattern does not divide the destination, `disposed` or `moved` for memory
 * that is gone, and `usage` for any other bad argument.
 * @example
 * ```ts
 * fill(a, 0);
 * fill(b, Float32Array.of(0, 0, 0, 1)); // Every vec4f becomes (0, 0, 0, 1).
 * ```
 */
export function fill<T extends TypedArray>(
  destination: DevicePtr<T> | T,
  valueOrPattern: ElementOf<T> | TypedArray | RawBytes,
  policy?: Policy,
): void;
/**
 * Sets every texel to the bytes of one, or every block of a compressed format. 0 clears them.
 *
 * @throws `range` for any other number of bytes, and `usage` if WebGPU cannot copy into the texture.
 */
export function fill(
  destination: TexelView,
  texel: TypedArray | RawBytes | 0,
  policy?: Policy,
): void;
export function fill(
  destination: DevicePtr | TypedArray | TexelView,
  valueOrPattern: unknown,
  policy?: Policy,
): void {
  const pattern =
    typeof valueOrPattern === 'object' && isBinary(valueOrPattern) && bytesOf(valueOrPattern);
  if (destination instanceof DevicePtr) {
    if (pattern) fillWithPattern(liveRegion(destination), pattern, policy);
    else fillWithValue(liveRegion(destination), valueOrPattern, policy);
    return;
  }
  const onTexels = texelOperationsOf(destination);
  if (onTexels) return onTexels.fill(destination, valueOrPattern, policy);
  const type =
    typeOfArray(destination) ??
    notAnOperand('the destination', 'a DevicePtr or a typed array', destination);
  const bytes = bytesOf(destination as TypedArray);
  checkPolicy(policy, null);
  if (pattern) {
    checkPattern(pattern, bytes.length, 'host data');
    bytes.set(tiled(pattern, bytes.length));
  } else {
    arrayOver(bytes, type).fill(checkScalar('the value', valueOrPattern, type, 'host data'));
  }
}
