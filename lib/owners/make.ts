import type { Region } from '../commands/region.js';
import { typeOfArray, typeOfConstructor } from '../core/element-types.js';
import type { ElementType, StandardArray, TypedArray } from '../core/element-types.js';
import { bytesOf } from '../core/host-data.js';
import type { Owned } from '../lifetime/ownership.js';
import { callSite } from '../lifetime/tracking.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { allocate } from './allocate.js';
import { newOwner } from './device-owner.js';
import type { MakeOptions } from './options.js';
import { SharedDevicePtr } from './shared-device-ptr.js';
import { UniqueDevicePtr } from './unique-device-ptr.js';

/** Allocates `length` zeroed elements with one owner. */
export function makeUnique<T extends TypedArray>(
  source: MemorySource,
  Type: ElementType<T>,
  length: number,
  options?: MakeOptions,
): UniqueDevicePtr<T>;
/** Allocates a copy of `data` with one owner. */
export function makeUnique<T extends TypedArray>(
  source: MemorySource,
  data: T,
  options?: MakeOptions,
): UniqueDevicePtr<StandardArray<T>>;
export function makeUnique(source: MemorySource, ...rest: unknown[]): UniqueDevicePtr {
  const stack = callSite(makeUnique);
  return newOwner(UniqueDevicePtr, make(source, rest, stack), stack);
}

/** Allocates `length` zeroed elements that several owners can share. */
export function makeShared<T extends TypedArray>(
  source: MemorySource,
  Type: ElementType<T>,
  length: number,
  options?: MakeOptions,
): SharedDevicePtr<T>;
/** Allocates a copy of `data` that several owners can share. */
export function makeShared<T extends TypedArray>(
  source: MemorySource,
  data: T,
  options?: MakeOptions,
): SharedDevicePtr<StandardArray<T>>;
export function makeShared(source: MemorySource, ...rest: unknown[]): SharedDevicePtr {
  const stack = callSite(makeShared);
  return newOwner(SharedDevicePtr, make(source, rest, stack), stack);
}

function make(source: MemorySource, rest: unknown[], stack: string): Owned<Region> {
  const type = typeOfArray(rest[0]);
  const options = (rest[type ? 1 : 2] ?? {}) as MakeOptions;
  if (!type) return allocate(source, typeOfConstructor(rest[0]), rest[1], null, options, stack);
  const data = rest[0] as TypedArray;
  return allocate(source, type, data.length, bytesOf(data), options, stack);
}
