import { Region } from '../commands/region.js';
import { checkInteger, wrongType } from '../core/checks.js';
import type { TypedArray } from '../core/element-types.js';
import type { ExecutionPolicy } from '../execution/policy.js';
import { TOKEN, viewOf, type DevicePtr } from '../pointers/device-ptr.js';
import type { ConvertSource } from './copy.js';
import { lengthOf, operandOf, startOf, type Operand } from './operands.js';
import { route } from './route.js';

/** Thrust's form of {@link convert}: it returns the part of `destination` past the last element. */
export function uninitializedCopy<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  destination: DevicePtr<T>,
  policy?: ExecutionPolicy,
): DevicePtr<T>;
/** Converts to a host array, and resolves to the subarray past the last element. */
export function uninitializedCopy<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  destination: T,
  policy?: ExecutionPolicy,
): Promise<T>;
export function uninitializedCopy(
  source: unknown,
  destination: unknown,
  policy?: ExecutionPolicy,
): DevicePtr | Promise<TypedArray> {
  return convertAndAdvance(operandOf('the source', source), destination, policy, (all) => all);
}

/** As {@link uninitializedCopy}, for the first `count` elements of `source`. */
export function uninitializedCopyN<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  count: number,
  destination: DevicePtr<T>,
  policy?: ExecutionPolicy,
): DevicePtr<T>;
/** Converts `count` elements to a host array, and resolves to the subarray past them. */
export function uninitializedCopyN<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  count: number,
  destination: T,
  policy?: ExecutionPolicy,
): Promise<T>;
export function uninitializedCopyN(
  source: unknown,
  count: number,
  destination: unknown,
  policy?: ExecutionPolicy,
): DevicePtr | Promise<TypedArray> {
  return convertAndAdvance(operandOf('the source', source), destination, policy, (all) =>
    checkInteger('count', count, 0, Math.floor(all)),
  );
}

function convertAndAdvance(
  source: Operand,
  destination: unknown,
  policy: ExecutionPolicy | undefined,
  countOf: (available: number) => number,
): DevicePtr | Promise<TypedArray> {
  const to = operandOf('the destination', destination);
  const type = to.type ?? wrongType('the destination', 'a DevicePtr or a typed array', destination);
  const count = countOf(lengthOf(source, source.type ?? type));
  const token = (destination as DevicePtr)[TOKEN];
  const written = route(startOf(source, count, source.type ?? type), to, policy);
  if (to instanceof Region) return viewOf(to.slice(count, to.length - count), token);
  const rest = (destination as TypedArray).subarray(count);
  const result = (written as Promise<void>).then(() => rest);
  return source instanceof Region ? source.device.rejectIfLost(result) : result;
}
