import type { ElementOf, TypedArray } from '../core/element-types.js';
import type { DevicePtr } from './device-ptr.js';
import type { Pitch } from './views.js';

/**
 * A pointer that can be read but not written, as C++'s `const T*`. Every {@link DevicePtr} is one, so
 * use it for the parameters that a function only reads. `copy`, `convert` and `fill` refuse it as a
 * destination. Like `readonly T[]`, it exists only at compile time.
 *
 * @example
 * ```ts
 * function backUp(source: ReadonlyDevicePtr<Float32Array>) {
 *   return makeUnique(device, source);
 * }
 * ```
 */
export interface ReadonlyDevicePtr<T extends TypedArray = TypedArray> extends Pick<
  DevicePtr<T>,
  | 'device'
  | 'type'
  | 'length'
  | 'byteOffset'
  | 'byteLength'
  | 'label'
  | 'system'
  | 'buffer'
  | 'offset'
  | 'size'
  | 'read'
  | 'ready'
> {
  add(count: number): ReadonlyDevicePtr<T>;
  subarray(begin: number, end?: number): ReadonlyDevicePtr<T>;
  cast<U extends TypedArray>(Type: DevicePtr<U>['type']): ReadonlyDevicePtr<U>;
  strided(step: number): ReadonlyDevicePtr<T>;
  pitched(pitch: Pitch): ReadonlyDevicePtr<T>;
  equals(other: ReadonlyDevicePtr): boolean;
  distanceTo(other: ReadonlyDevicePtr<T>): number;
  at(index: number): { get(): Promise<ElementOf<T>> };
}
