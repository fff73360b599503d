import { wrongType } from '../core/checks.js';
import {
  constructorOf,
  FLOAT64,
  typeOfArray,
  typeOfConstructor,
  UINT8,
} from '../core/element-types.js';
import type { AnyArray, ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { arrayOfValues, bytesOf, isBinary, writeBytes } from '../core/host-data.js';
import { Region } from '../core/region.js';
import { DevicePtr } from '../pointers/device-ptr.js';

/** Host data. Raw bytes and plain arrays have no `type`, and take the other side's. */
export type HostOperand =
  | { readonly type: ElementInfo | undefined; readonly bytes: Uint8Array }
  | { readonly type: undefined; readonly values: (number | bigint)[] };

export type Operand = Region | HostOperand;

export function operandOf(name: string, value: unknown): Operand {
  if (value instanceof DevicePtr) return value.live();
  if (isBinary(value)) return { type: typeOfArray(value), bytes: bytesOf(value) };
  if (Array.isArray(value)) return { type: undefined, values: value as number[] };
  return wrongType(name, 'a DevicePtr, a typed array, an array, or raw bytes', value);
}

/** The element type of a copy whose sides are both without one. */
export function fallbackType(source: Operand, destination: Operand): ElementInfo {
  if (!('values' in source && 'values' in destination)) return UINT8;
  return typeof source.values[0] === 'bigint' ? typeOfConstructor(BigInt64Array) : FLOAT64;
}

export function lengthOf(operand: Operand, type: ElementInfo): number {
  if (operand instanceof Region) return operand.length;
  return 'values' in operand ? operand.values.length : operand.bytes.length / type.size;
}

/** The first `length` elements of a source. */
export function startOf(source: Operand, length: number, type: ElementInfo): Operand {
  if (source instanceof Region) return source.slice(0, length);
  if ('values' in source) return { ...source, values: source.values.slice(0, length) };
  return { ...source, bytes: source.bytes.subarray(0, length * type.size) };
}

/** A host source as packed elements of `type`, converted if it has another. */
export function bytesAs(source: HostOperand, type: ElementInfo, label = 'host data'): Uint8Array {
  if ('values' in source) return bytesOf(arrayOfValues(source.values, type, label));
  const { bytes } = source;
  if (source.type && source.type !== type) {
    return bytesOf(new (constructorOf(type))(arrayOver(bytes, source.type)));
  }
  if (bytes.length % type.size !== 0) {
    const whole = `no whole number of ${type.name} elements. Cast ${named(label)} to Uint8Array`;
    fail('range', `The source has ${bytes.length} bytes, which is ${whole}.`);
  }
  return bytes;
}

/** Stores packed elements of `type` at the start of a host destination that has room for them. */
export function store(bytes: Uint8Array, type: ElementInfo, destination: HostOperand): void {
  if ('values' in destination) {
    const array = arrayOver(bytes.slice(), type);
    for (let index = 0; index < array.length; index++) destination.values[index] = array[index]!;
    return;
  }
  writeBytes(destination.bytes, bytesAs({ type, bytes }, destination.type ?? type), 0);
}

function arrayOver(bytes: Uint8Array, type: ElementInfo): AnyArray {
  return new (constructorOf(type))(bytes.buffer, bytes.byteOffset, bytes.length / type.size);
}
