// Sorts out the arguments of a copy, and does the part of it that runs on the host.

import { Region } from '../commands/region.js';
import { hasMethod, isBuffer, isTexture, wrongType } from '../core/checks.js';
import { BIGINT64, FLOAT64, typeOfArray } from '../core/element-types.js';
import { UINT8, type AnyArray, type ElementInfo, type TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import {
  arrayOfValues,
  arrayOver,
  bytesOf,
  converted,
  isBinary,
  plainArray,
  subarrayOf,
  writeBytes,
  type RawBytes,
} from '../core/host-data.js';
import { checkPolicy } from '../queue/policy.js';
import { isPointer, liveRegion } from '../pointers/device-ptr.js';
import { checkDestinationBuffer } from '../transfer/access.js';

/**
 * Host data. A typed array's `data` is a plain one. Raw bytes, whose `data` is a `Uint8Array`, and plain
 * arrays have no `type`, and take the other side's.
 */
export type HostOperand =
  | BinaryOperand
  | { readonly type: undefined; readonly data: null; readonly values: (number | bigint)[] };

export interface BinaryOperand {
  readonly type: ElementInfo | undefined;
  readonly data: AnyArray;
  readonly values: null;
}

export type Operand = Region | HostOperand;

export function operandOf(name: string, value: unknown): Operand {
  if (isPointer(value)) return liveRegion(value);
  if (isBinary(value)) return binaryOperand(value);
  if (Array.isArray(value)) return { type: undefined, data: null, values: value as number[] };
  return notAnOperand(name, 'a DevicePtr, a typed array, an array, or raw bytes', value);
}

/** Refuses a value. For a buffer or a texture, it says how to make an operand of it. */
export function notAnOperand(name: string, expected: string, value: unknown): never {
  if (isBuffer(value)) wrongType(name, expected, value, 'Use DevicePtr.borrow() for a buffer');
  // A handle is known by its members, since importing its class would put it in every bundle.
  const isHandle = hasMethod(value, 'assign') && hasMethod(value, 'get');
  const object = isHandle ? (value as { get(): unknown }).get() : value;
  return wrongType(name, expected, value, isTexture(object) ? 'Use texels() for a texture' : '');
}

/** As `sourceOf`, for a copy to `destination`. */
export function sourceFor(
  value: unknown,
  destination: Operand,
  policy: unknown,
  count?: number,
): Operand {
  if (isPointer(value)) return liveRegion(value);
  if (!isOtherIterable(value)) return operandOf('the source', value);
  // An iterable may be readable only once, so all that can be refused without it is refused first.
  checkCanWrite(destination, policy);
  const source = sourceOf(value, lengthOf(destination, destination.type ?? UINT8), count);
  // Iterating ran the user's code, which may have freed the destination.
  if (destination instanceof Region) destination.allocation.checkLive();
  return source;
}

/** Refuses a policy, or a destination that takes no source at all. */
export function checkCanWrite(destination: Operand, policy: unknown): void {
  checkPolicy(policy, destination instanceof Region ? destination.device : null);
  if (destination instanceof Region) {
    checkDestinationBuffer(destination);
  } else if (destination.values && Object.isFrozen(destination.values)) {
    fail('usage', 'The destination array is frozen. Pass one that can be written.');
  }
}

/**
 * As `operandOf`, for the source of a copy, which may also be any iterable. At most `count` values
 * are taken from that. With no count, one that is longer than `room` is refused.
 */
export function sourceOf(value: unknown, room: number, count?: number): Operand {
  if (!isOtherIterable(value)) return operandOf('the source', value);
  const values: number[] = [];
  for (const element of count === 0 ? [] : value) {
    if (values.length >= room) {
      fail(
        'range',
        `The source has more than the ${room} elements that the destination has room for.`,
      );
    }
    if (values.push(element as number) === count) break;
  }
  return { type: undefined, data: null, values };
}

/** Whether it is iterable, and is not one of the kinds of host data that have a length. */
export function isOtherIterable(value: unknown): value is Iterable<unknown> {
  if (typeof value !== 'object' || ArrayBuffer.isView(value) || Array.isArray(value)) return false;
  return hasMethod(value, Symbol.iterator) && !isBinary(value);
}

export function binaryOperand(value: TypedArray | RawBytes): BinaryOperand {
  const type = typeOfArray(value);
  const data = type ? plainArray(value as AnyArray, type) : bytesOf(value);
  // An array that lost its memory looks empty, and `bytesOf` refuses it.
  if (data.byteLength === 0) bytesOf(data);
  return { type, data, values: null };
}

/** The element type of a copy whose sides are both without one. */
export function fallbackType(source: HostOperand, destination: HostOperand): ElementInfo {
  if (typeof (source.values ?? destination.values)?.[0] === 'bigint') return BIGINT64;
  return source.values && destination.values ? FLOAT64 : UINT8;
}

/** How many elements of `type` it has. For raw bytes that may not be a whole number. */
export function lengthOf(operand: Operand, type: ElementInfo): number {
  if (operand instanceof Region) return operand.length;
  return operand.values ? operand.values.length : operand.data.byteLength / type.size;
}

/** The first `length` elements of a source. */
export function startOf(source: Operand, length: number, type: ElementInfo): Operand {
  if (length === lengthOf(source, type)) return source;
  if (source instanceof Region) return source.slice(0, length);
  if (source.values) return { ...source, values: source.values.slice(0, length) };
  return { ...source, data: subarrayOf(source.data, 0, source.type ? length : length * type.size) };
}

/** A host source as an array of `type`, or as the bytes of one. It is converted if need be. */
export function dataAs(
  source: HostOperand,
  type: ElementInfo,
  label: string,
  converting: boolean,
): AnyArray {
  if (source.values) return arrayOfValues(source.values, type, label, converting);
  const { data } = source;
  if (source.type) return source.type === type ? data : converted(data, source.type, type);
  if (data.length % type.size !== 0) {
    const whole = `no whole number of ${type.name} elements. Cast ${named(label)} to Uint8Array`;
    fail('range', `The source has ${data.length} bytes, which is ${whole}.`);
  }
  return data;
}

/** Stores packed elements of `type` at the start of a host destination that has room for them. */
export function store(bytes: Uint8Array, type: ElementInfo, destination: HostOperand): void {
  if (destination.values) {
    const array = arrayOver(bytes.slice(), type);
    for (let index = 0; index < array.length; index++) destination.values[index] = array[index]!;
    return;
  }
  const wanted = destination.type ?? type;
  const data = wanted === type ? bytes : converted(arrayOver(bytes, type), type, wanted);
  writeBytes(bytesOf(destination.data), bytesOf(data), 0);
}
