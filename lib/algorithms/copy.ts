import { byteLengthAs, type AnyArray } from '../core/element-types.js';
import type { ElementOf, StandardArray, TypedArray } from '../core/element-types.js';
import type { HostData, RawBytes } from '../core/host-data.js';
import type { Policy } from '../queue/policy.js';
import { isPointer, liveRegion, type DevicePtr } from '../pointers/device-ptr.js';
import type { ConvertibleTo } from '../pointers/device-reference.js';
import type { ReadonlyDevicePtr } from '../pointers/readonly-device-ptr.js';
import { texelOperationsOf } from '../pointers/texel-operand.js';
import type { TexelView } from '../textures/texel-view.js';
import { checkSameType, copyRegion, uploadRegion } from '../transfer/operations.js';
import { operandOf, sourceFor } from './operands.js';
import { route } from './route.js';

/** What can be copied to elements of `T` as it is. */
export type CopySource<T extends TypedArray> =
  | DevicePtr<T | StandardArray<T>>
  | ReadonlyDevicePtr<T | StandardArray<T>>
  | T
  | StandardArray<T>
  | readonly ElementOf<T>[]
  | Values<ElementOf<T> | boolean>
  | RawBytes;

/** Any finite iterable but a typed array, which has an element type of its own. */
export type Values<V> = Iterable<V> & { readonly BYTES_PER_ELEMENT?: never };

/** Raw bytes, or a plain array of the kind of value that `Source` is known to have. */
export type UntypedDestination<Source> =
  | RawBytes
  | ([Source] extends [RawBytes]
      ? number[] | bigint[]
      : [Source] extends [ReadonlyDevicePtr<BigIntArray> | Iterable<bigint>]
        ? bigint[]
        : [Source] extends [ReadonlyDevicePtr<Exclude<TypedArray, BigIntArray>> | Iterable<number>]
          ? number[]
          : number[] | bigint[]);

type BigIntArray = BigInt64Array | BigUint64Array;

type NameOf<Operand> =
  Operand extends ReadonlyDevicePtr<infer T>
    ? NameOf<T>
    : Operand extends TypedArray
      ? Operand[typeof Symbol.toStringTag]
      : never;

/** Nothing has this type. It is the compiler's message for a copy that fits no other signature. */
export type CopyError<Source, Destination> = Destination extends DevicePtr | TypedArray
  ? [NameOf<Source>] extends [never]
    ? `copy() needs a source of values that go in a ${NameOf<Destination>}`
    : `copy() cannot copy ${NameOf<Source>} to ${NameOf<Destination>}: use convert(), or cast() for the bits`
  : `copy() needs a destination that can be written, and that holds the source's kind of value`;

/** What can be converted to elements of `T`. */
export type ConvertSource<T extends TypedArray> = CopySource<T | ConvertibleTo<T>>;

/**
 * Copies `source` to the start of `destination`, bit for bit, with the result of
 * `destination.set(source)`: the ranges may overlap. It returns at once, with host data already
 * captured.
 *
 * @throws `range` if the source is the longer, `disposed` or `moved` for memory that is gone, and
 * `usage` for two element types, a missing usage flag, a mapped buffer or two devices.
 * @example
 * ```ts
 * copy(Float32Array.of(1, 2, 3), a); // Host to device.
 * copy(a.subarray(0, 3), b.add(5)); // On the device, at any offset.
 * await copy(b, new Float32Array(b.length)); // Device to host.
 * ```
 */
export function copy<T extends TypedArray, Source extends CopySource<T>>(
  source: Source,
  destination: DevicePtr<T>,
  policy?: Policy,
): void;
/**
 * Copies to a host array. The promise resolves when the array has been written.
 *
 * @throws As the first form does. The promise rejects if the source's allocation or a write to it
 * failed.
 */
export function copy<T extends TypedArray, Source extends CopySource<T>>(
  source: Source,
  destination: T,
  policy?: Policy,
): Promise<void>;
/**
 * Copies to raw bytes or a plain array, which take the source's element type.
 *
 * @throws As the first form does. The promise rejects if the source's allocation or a write to it
 * failed.
 */
export function copy<
  Source extends ReadonlyDevicePtr | HostData | Values<number | bigint | boolean>,
>(source: Source, destination: UntypedDestination<Source>, policy?: Policy): Promise<void>;
/**
 * Copies to texels: from bytes of any element type, from other texels, or from an `ImageBitmap`,
 * `ImageData`, canvas or video frame, which is converted to the format. Plain numbers count as bytes.
 *
 * @throws `range` unless the source has exactly the view's `byteLength`, and `usage` if WebGPU cannot
 * copy into the texture.
 */
export function copy(
  source:
    | TexelView
    | ReadonlyDevicePtr
    | TypedArray
    | RawBytes
    | Values<number>
    | GPUCopyExternalImageSource,
  destination: TexelView,
  policy?: Policy,
): void;
/**
 * Copies the packed bytes of texels to the start of a pointer of any element type.
 *
 * @throws `range` unless they fit and make whole elements, and `usage` if WebGPU cannot copy out of
 * the texture.
 */
export function copy(source: TexelView, destination: DevicePtr, policy?: Policy): void;
/**
 * Copies the packed bytes of texels to the host. The promise resolves when they have been written.
 *
 * @throws `range` unless they fit and make whole elements, and `usage` if WebGPU cannot copy out of
 * the texture.
 */
export function copy(
  source: TexelView,
  destination: TypedArray | RawBytes | number[],
  policy?: Policy,
): Promise<void>;
/** No call fits this signature. It is there to name the two types in the compiler's message. */
export function copy<Source, Destination>(
  source: Source,
  destination: Destination & CopyError<Source, Destination>,
  policy?: Policy,
): never;
export function copy(source: unknown, destination: unknown, policy?: Policy): Promise<void> | void {
  // The commonest calls have a source of the destination's own type, and need no sorting out.
  if (isPointer(destination)) {
    const region = liveRegion(destination);
    if (ArrayBuffer.isView(source)) {
      const { type } = region;
      const byteLength = byteLengthAs(source, type);
      if (byteLength > 0) return uploadRegion(source as AnyArray, region, policy, type, byteLength);
    } else if (isPointer(source)) {
      const from = liveRegion(source);
      if (from.type === region.type) return copyRegion(from, region, policy);
    }
  }
  return copyAny(source, destination, policy);
}

function copyAny(source: unknown, destination: unknown, policy?: Policy): Promise<void> | void {
  const onTexels = texelOperationsOf(destination) ?? texelOperationsOf(source);
  if (onTexels) return onTexels.copy(source, destination, policy);
  const to = operandOf('the destination', destination);
  const from = sourceFor(source, to, policy);
  checkSameType(from, to);
  return route(from, to, policy, false);
}

/**
 * As {@link copy}, between any two element types. The values are those that JavaScript gives, with
 * `BigInt(Math.trunc(x))` and `Number(x)` between numbers and bigints. NaN and the infinities become
 * 0n. With both sides on the device, a kernel converts.
 *
 * @throws `range` if the source is the longer, `disposed` or `moved` for memory that is gone, and
 * `usage` for a missing usage flag, a mapped buffer or two devices.
 * @example
 * ```ts
 * using pixels = makeUnique(device, Uint8Array.of(0, 128, 255));
 * convert(pixels, a); // 0.0, 128.0 and 255.0
 * ```
 */
export function convert<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  destination: DevicePtr<T>,
  policy?: Policy,
): void;
/**
 * Converts to a host array. The promise resolves when the array has been written.
 *
 * @throws As the first form does. The promise rejects if the source's allocation or a write to it
 * failed.
 */
export function convert<T extends TypedArray, Source extends ConvertSource<T>>(
  source: Source,
  destination: T,
  policy?: Policy,
): Promise<void>;
/**
 * Copies to raw bytes or a plain array, which take the source's element type.
 *
 * @throws As the first form does. The promise rejects if the source's allocation or a write to it
 * failed.
 */
export function convert<
  Source extends ReadonlyDevicePtr | HostData | Values<number | bigint | boolean>,
>(source: Source, destination: UntypedDestination<Source>, policy?: Policy): Promise<void>;
export function convert(
  source: unknown,
  destination: unknown,
  policy?: Policy,
): Promise<void> | void {
  const to = operandOf('the destination', destination);
  return route(sourceFor(source, to, policy), to, policy, true);
}
