import { Region } from '../commands/region.js';
import { checkInteger, wrongType } from '../core/checks.js';
import type { AnyArray, TypedArray } from '../core/element-types.js';
import { subarrayOf } from '../core/host-data.js';
import type { Policy } from '../queue/policy.js';
import { TOKEN, viewOf, type DevicePtr } from '../pointers/device-ptr.js';
import { checkRoom } from '../transfer/operations.js';
import type { ConvertSource } from './copy.js';
import { lengthOf, operandOf, sourceFor, startOf } from './operands.js';
import { route } from './route.js';

/**
 * Thrust's form of {@link convert}: it returns the part of `destination` past the last element.
 *
 * @throws As {@link convert} does.
 */
export function uninitializedCopy<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  destination: DevicePtr<T>,
  policy?: Policy,
): DevicePtr<T>;
/**
 * Converts to a host array, and resolves to the subarray past the last element.
 *
 * @throws As {@link convert} does.
 */
export function uninitializedCopy<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  destination: T,
  policy?: Policy,
): Promise<T>;
export function uninitializedCopy(
  source: unknown,
  destination: unknown,
  policy?: Policy,
): DevicePtr | Promise<TypedArray> {
  return convertAndAdvance(source, undefined, destination, policy);
}

/**
 * As {@link uninitializedCopy}, for the first `count` elements of `source`.
 *
 * @throws `range` if the source has fewer than `count` elements, and otherwise as {@link convert}
 * does.
 */
export function uninitializedCopyN<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  count: number,
  destination: DevicePtr<T>,
  policy?: Policy,
): DevicePtr<T>;
/**
 * Converts `count` elements to a host array, and resolves to the subarray past them.
 *
 * @throws As the first form does.
 */
export function uninitializedCopyN<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  count: number,
  destination: T,
  policy?: Policy,
): Promise<T>;
export function uninitializedCopyN(
  source: unknown,
  count: number,
  destination: unknown,
  policy?: Policy,
): DevicePtr | Promise<TypedArray> {
  return convertAndAdvance(source, checkInteger('count', count), destination, policy);
}

function convertAndAdvance(
  given: unknown,
  wanted: number | undefined,
  destination: unknown,
  policy: Policy | undefined,
): DevicePtr | Promise<TypedArray> {
  const to = operandOf('the destination', destination);
  const type = to.type ?? wrongType('the destination', 'a DevicePtr or a typed array', destination);
  const source = sourceFor(given, to, policy, wanted);
  const available = lengthOf(source, source.type ?? type);
  const count =
    wanted === undefined ? available : checkInteger('count', wanted, 0, Math.floor(available));
  checkRoom(Math.floor(count), lengthOf(to, type), to instanceof Region ? to.label : 'host data');
  const token = (destination as DevicePtr)[TOKEN];
  const written = route(startOf(source, count, source.type ?? type), to, policy, true);
  if (to instanceof Region) return viewOf(to.slice(count, to.length - count), token);
  const array = destination as AnyArray;
  const rest = subarrayOf(array, count, lengthOf(to, type)) as TypedArray;
  if (ArrayBuffer.isView(array))
    Object.setPrototypeOf(rest, Object.getPrototypeOf(array) as object);
  const result = (written as Promise<void>).then(() => rest);
  return source instanceof Region ? source.device.rejectIfLost(result) : result;
}
