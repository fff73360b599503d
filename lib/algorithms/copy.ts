import type { ElementOf, StandardArray, TypedArray } from '../core/element-types.js';
import type { HostData, RawBytes } from '../core/host-data.js';
import type { ExecutionPolicy } from '../execution/policy.js';
import type { DevicePtr } from '../pointers/device-ptr.js';
import type { ConvertibleTo } from '../pointers/device-reference.js';
import { checkSameType } from '../transfer/operations.js';
import { operandOf } from './operands.js';
import { route } from './route.js';

/** What can be copied to elements of `T` as it is. */
export type CopySource<T extends TypedArray> =
  DevicePtr<T | StandardArray<T>> | T | StandardArray<T> | readonly ElementOf<T>[] | RawBytes;

/** What can be converted to elements of `T`. */
export type ConvertSource<T extends TypedArray> = CopySource<T | ConvertibleTo<T>>;

/**
 * Copies `source` to the start of `destination`, bit for bit, with the result of
 * `destination.set(source)`: the ranges may overlap, and a longer source throws `range`. It returns
 * at once, with host data already captured.
 */
export function copy<T extends TypedArray, Source extends CopySource<T>>(
  source: Source,
  destination: DevicePtr<T>,
  policy?: ExecutionPolicy,
): void;
/** Copies to a host array. The promise resolves when the array has been written. */
export function copy<T extends TypedArray, Source extends CopySource<T>>(
  source: Source,
  destination: T,
  policy?: ExecutionPolicy,
): Promise<void>;
/** Copies to raw bytes or a plain array, which take the source's element type. */
export function copy(
  source: DevicePtr | HostData,
  destination: RawBytes | number[] | bigint[],
  policy?: ExecutionPolicy,
): Promise<void>;
export function copy(
  source: unknown,
  destination: unknown,
  policy?: ExecutionPolicy,
): Promise<void> | void {
  const from = operandOf('the source', source);
  const to = operandOf('the destination', destination);
  checkSameType(from, to);
  return route(from, to, policy);
}

/**
 * As {@link copy}, between any two number types or the two bigint types. The values are those that
 * JavaScript gives. With both sides on the device, a kernel converts.
 */
export function convert<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  destination: DevicePtr<T>,
  policy?: ExecutionPolicy,
): void;
/** Converts to a host array. The promise resolves when the array has been written. */
export function convert<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  destination: T,
  policy?: ExecutionPolicy,
): Promise<void>;
/** Copies to raw bytes or a plain array, which take the source's element type. */
export function convert(
  source: DevicePtr | HostData,
  destination: RawBytes | number[] | bigint[],
  policy?: ExecutionPolicy,
): Promise<void>;
export function convert(
  source: unknown,
  destination: unknown,
  policy?: ExecutionPolicy,
): Promise<void> | void {
  return route(operandOf('the source', source), operandOf('the destination', destination), policy);
}
