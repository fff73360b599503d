import type { Region } from '../commands/region.js';
import { wrongType } from '../core/checks.js';
import { typeOfArray, typeOfConstructor } from '../core/element-types.js';
import type { ElementType, StandardArray, TypedArray } from '../core/element-types.js';
import { bytesOf } from '../core/host-data.js';
import type { Owned } from '../lifetime/ownership.js';
import { callSite } from '../lifetime/tracking.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { resourceAllocatorOf } from '../memory/sources.js';
import { isPointer, liveRegion } from '../pointers/device-ptr.js';
import type { ReadonlyDevicePtr } from '../pointers/readonly-device-ptr.js';
import { allocate } from './allocate.js';
import type { MakeOptions, MakeOptionsFor } from './options.js';
import { newOwner } from './owner.js';
import { SharedDevicePtr } from './shared-device-ptr.js';
import { UniqueDevicePtr } from './unique-device-ptr.js';

/**
 * Allocates `length` zeroed elements with one owner.
 *
 * @throws `range` for a bad length or one past `maxBufferSize`, `out-of-memory` if a budget
 * refuses, `disposed` for a disposed resource, and `usage` for any other bad argument. A full GPU
 * is reported later: see `ready()`.
 * @example
 * ```ts
 * using zeros = makeUnique(device, Float32Array, 1024, { label: 'zeros' });
 * using ids = makeUnique(pool, Uint32Array.of(7, 8, 9));
 * using snapshot = makeUnique(device, ids);
 * ```
 */
export function makeUnique<T extends TypedArray, Source extends MemorySource = MemorySource>(
  source: Source,
  Type: ElementType<T>,
  length: number,
  options?: MakeOptionsFor<Source>,
): UniqueDevicePtr<T>;
/**
 * Allocates a copy of `data` with one owner.
 *
 * @throws As the first form does.
 */
export function makeUnique<T extends TypedArray, Source extends MemorySource = MemorySource>(
  source: Source,
  data: T,
  options?: MakeOptionsFor<Source>,
): UniqueDevicePtr<StandardArray<T>>;
/**
 * Allocates a packed copy of the elements of `pointer` with one owner. The GPU copies them.
 *
 * @throws As the first form does.
 */
export function makeUnique<T extends TypedArray, Source extends MemorySource = MemorySource>(
  source: Source,
  pointer: ReadonlyDevicePtr<T>,
  options?: MakeOptionsFor<Source>,
): UniqueDevicePtr<T>;
export function makeUnique(source: MemorySource, ...rest: unknown[]): UniqueDevicePtr {
  const stack = callSite(makeUnique);
  return newOwner(UniqueDevicePtr, make(source, rest, stack), stack);
}

/**
 * Allocates `length` zeroed elements that several owners can share.
 *
 * @throws As {@link makeUnique} does.
 * @example
 * ```ts
 * using weights = makeShared(device, Float32Array, 1024);
 * using another = weights.clone(); // The buffer goes with the last of the two.
 * ```
 */
export function makeShared<T extends TypedArray, Source extends MemorySource = MemorySource>(
  source: Source,
  Type: ElementType<T>,
  length: number,
  options?: MakeOptionsFor<Source>,
): SharedDevicePtr<T>;
/**
 * Allocates a copy of `data` that several owners can share.
 *
 * @throws As {@link makeUnique} does.
 */
export function makeShared<T extends TypedArray, Source extends MemorySource = MemorySource>(
  source: Source,
  data: T,
  options?: MakeOptionsFor<Source>,
): SharedDevicePtr<StandardArray<T>>;
/**
 * Allocates a packed copy of the elements of `pointer` that several owners can share. The GPU copies them.
 *
 * @throws As {@link makeUnique} does.
 */
export function makeShared<T extends TypedArray, Source extends MemorySource = MemorySource>(
  source: Source,
  pointer: ReadonlyDevicePtr<T>,
  options?: MakeOptionsFor<Source>,
): SharedDevicePtr<T>;
export function makeShared(source: MemorySource, ...rest: unknown[]): SharedDevicePtr {
  const stack = callSite(makeShared);
  return newOwner(SharedDevicePtr, make(source, rest, stack), stack);
}

const NO_OPTIONS: MakeOptions = {};

function make(source: MemorySource, rest: unknown[], stack: string): Owned<Region> {
  if (isPointer(rest[0])) {
    const region = liveRegion(rest[0]);
    return allocate(source, region.type, region.length, region, rest[1] ?? NO_OPTIONS, stack);
  }
  const type = typeOfArray(rest[0]);
  if (!type && typeof rest[0] !== 'function') {
    // A call that leaves out the device has its other arguments in the wrong places.
    resourceAllocatorOf(source);
    if (rest[0] === undefined && typeof rest[1] === 'number') typeOfConstructor(undefined);
    const example = 'For example, `Float32Array.of(1, 2)` or `Float32Array, 2`';
    wrongType('the contents', 'a typed array, a pointer, or a type and a length', rest[0], example);
  }
  const options = (rest[type ? 1 : 2] ?? NO_OPTIONS) as MakeOptions;
  if (!type) return allocate(source, typeOfConstructor(rest[0]), rest[1], null, options, stack);
  const bytes = bytesOf(rest[0] as TypedArray);
  return allocate(source, type, bytes.length / type.size, bytes, options, stack);
}
