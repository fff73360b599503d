import { wrongType } from './checks.js';
import { builtIn, constructorOf, isNative, isPonyfilled } from './element-types.js';
import { scalarKind, typeOfArray } from './element-types.js';
import type { AnyArray, ElementInfo, TypedArray } from './element-types.js';
import { fail, named } from './errors.js';

/** Host memory without an element type. A copy takes it as the other side's type. */
export type RawBytes = (DataView | ArrayBuffer | SharedArrayBuffer) & {
  /** Without this, TypeScript 5.2 takes any typed array for an `ArrayBuffer`. */
  readonly BYTES_PER_ELEMENT?: never;
};

/** Anything on the host that a copy can read. */
export type HostData = TypedArray | RawBytes | readonly number[] | readonly bigint[];

/** @internal */
export function isBinary(value: unknown): value is TypedArray | RawBytes {
  if (ArrayBuffer.isView(value) || isPonyfilled(value)) return true;
  return /^\[object (Shared)?ArrayBuffer]$/.test(Object.prototype.toString.call(value));
}

/** @internal */
export function isShared({ buffer }: Uint8Array): boolean {
  return buffer[Symbol.toStringTag] !== 'ArrayBuffer';
}

/**
 * @internal The same memory as a plain `Uint8Array`, which is safe to call `subarray` on. Refuses memory
 * that was transferred or cut off.
 */
export function bytesOf(data: ArrayBufferView | ArrayBufferLike): Uint8Array {
  try {
    if (Object.getPrototypeOf(data) === Uint8Array.prototype && (data as Uint8Array).length > 0)
      return data as Uint8Array;
    if (!('buffer' in data)) return new Uint8Array(data, 0, data.byteLength);
    const { buffer, byteOffset, byteLength } = ArrayBuffer.isView(data) ? extentOf(data) : data;
    return new Uint8Array(buffer, byteOffset, byteLength);
  } catch {
    return fail(
      'usage',
      'The host array has no memory: its buffer was detached or shrunk. Pass a live array.',
    );
  }
}

function extentOf(view: ArrayBufferView): ArrayBufferView {
  const Class: { prototype: ArrayBufferView } = typeOfArray(view) ? Uint8Array : DataView;
  const byteLength = builtIn(Class, 'byteLength', view);
  // A detached typed array looks empty. Calling one of its methods throws, which tells them apart.
  if (byteLength === 0 && Class === Uint8Array) Uint8Array.prototype.at.call(view, 0);
  return {
    buffer: builtIn(Class, 'buffer', view),
    byteOffset: builtIn(Class, 'byteOffset', view),
    byteLength,
  };
}

/** @internal Some bytes as elements of a type. */
export function arrayOver(bytes: Uint8Array, type: ElementInfo): AnyArray {
  return new (constructorOf(type))(bytes.buffer, bytes.byteOffset, bytes.length / type.size);
}

/** @internal The elements of a user's array, in one whose members mean what they should. */
export function plainArray(array: AnyArray, type: ElementInfo): AnyArray {
  return isNative(array) ? array : arrayOver(bytesOf(array), type);
}

/**
 * @internal As `subarray`, for a user's array. That method calls the constructor of a subclass, which may
 * take other arguments, and then gives other elements.
 */
export function subarrayOf(array: AnyArray, begin: number, end: number): AnyArray {
  const type = typeOfArray(array)!;
  const { buffer, byteOffset } = bytesOf(array);
  return new (constructorOf(type))(buffer, byteOffset + begin * type.size, end - begin);
}

/** @internal Stores the result of a read. The target may have lost its memory while it waited. */
export function writeBytes(target: Uint8Array, bytes: Uint8Array, byteOffset: number): void {
  if (bytes.length === 0) return;
  if (byteOffset + bytes.length > target.length) {
    fail('usage', 'The host array was detached or shrunk during a read. Wait for the read first.');
  }
  target.set(bytes, byteOffset);
}

/** @internal Refuses what a typed array would turn into a silent NaN or zero. */
export function checkScalar(
  name: string,
  value: unknown,
  type: ElementInfo,
  label: string,
): number | bigint {
  const kind = scalarKind(type);
  if (typeof value !== kind)
    wrongType(name, `a ${kind}, to go in the ${type.name} ${named(label)}`, value);
  return value as number | bigint;
}

/**
 * @internal A typed array of the values of a plain one. Booleans count as 1 and 0. A number goes in a
 * bigint array, or a bigint in any other, only when `converting`.
 */
export function arrayOfValues(
  values: readonly unknown[],
  type: ElementInfo,
  label: string,
  converting: boolean,
): AnyArray {
  const kind = scalarKind(type);
  let mixed = false;
  for (let index = 0; index < values.length; index++) {
    const actual = typeof values[index];
    if (actual === kind || actual === 'boolean') continue;
    mixed = converting && (actual === 'number' || actual === 'bigint');
    if (!mixed) checkScalar(`element ${index} of the source`, values[index], type, label);
  }
  const numbers = values as number[];
  return mixed ? convertedAcrossKinds(numbers, type) : new (constructorOf(type))(numbers);
}

/** @internal The values of a `plainArray` of the type `from`, as an array of the type `to`. */
export function converted(values: AnyArray, from: ElementInfo, to: ElementInfo): AnyArray {
  if (scalarKind(from) === scalarKind(to)) return new (constructorOf(to))(values);
  return convertedAcrossKinds(values, to);
}

/** Typed arrays refuse to do this themselves. NaN and the infinities become 0n. */
function convertedAcrossKinds(values: ArrayLike<number | bigint>, to: ElementInfo): AnyArray {
  const array = new (constructorOf(to))(values.length);
  for (let index = 0; index < values.length; index++) {
    const value = values[index]!;
    if (to.kind !== 'bigint') array[index] = Number(value);
    else if (typeof value !== 'number') array[index] = value;
    else if (Number.isFinite(value)) array[index] = BigInt(Math.trunc(value));
  }
  return array;
}
