import { checkOptions } from '../core/checks.js';
import { typeOfConstructor, UINT8 } from '../core/element-types.js';
import type { ElementInfo, ElementType, TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { callSite, tracking } from '../core/tracking.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { DevicePtr, regionOf } from '../pointers/device-ptr.js';
import { allocate } from './allocate.js';
import type { AllocateOptions } from './options.js';
import { OwnedMemory } from './owned-memory.js';

/** Allocates uninitialized bytes, which you give back with {@link free}. */
export function malloc(
  source: MemorySource,
  byteLength: number,
  options?: AllocateOptions,
): DevicePtr<Uint8Array>;
/** Allocates uninitialized elements, which you give back with {@link free}. */
export function malloc<T extends TypedArray>(
  source: MemorySource,
  Type: ElementType<T>,
  length: number,
  options?: AllocateOptions,
): DevicePtr<T>;
export function malloc(source: MemorySource, ...rest: unknown[]): unknown {
  const type = typeof rest[0] === 'function' ? typeOfConstructor(rest.shift()) : UINT8;
  return allocateManual(source, type, rest[0], rest[1] as AllocateOptions, callSite(malloc));
}

/**
 * Frees what {@link malloc} gave, and does nothing for null. A second call throws `disposed`; a
 * pointer into the middle, or to memory that has an owner, throws `usage`.
 */
export function free(pointer: DevicePtr | null | undefined): void {
  freeManual(pointer, null, callSite(free));
}

/** @internal */
export function allocateManual<T extends TypedArray>(
  source: MemorySource,
  type: ElementInfo,
  length: unknown,
  options: AllocateOptions = {},
  stack = '',
): DevicePtr<T> {
  checkOptions(options);
  const { label, usage, policy } = options;
  const made = { label, usage, policy, uninitialized: true };
  const { region, lease } = allocate(source, type, length, null, made, stack);
  const memory = region.allocation as OwnedMemory;
  memory.manual = { source, claim: tracking.hook?.claim('malloc', stack) };
  memory.manual.claim?.holds(memory);
  return DevicePtr.over(region, lease);
}

/** @internal Frees manual memory, which must be from `source` if that is given. */
export function freeManual(pointer: unknown, source: MemorySource | null, stack: string): void {
  if (pointer === null || pointer === undefined) return;
  const { allocation, label, layout } = regionOf('the pointer to free', pointer);
  const refuse = (why: string): never => fail('usage', `Cannot free ${named(label)}: ${why}.`);
  const memory = allocation instanceof OwnedMemory ? allocation : refuse('it is only borrowed');
  const manual = memory.manual ?? refuse('it has an owner. Dispose that instead');
  const inside = layout.byteOffset - memory.byteOffset;
  if (inside !== 0) refuse(`the pointer is ${inside} bytes in. Pass the one that was allocated`);
  if (source && source !== manual.source) refuse('it is from another source. Use its allocator');
  manual.claim?.holds(null);
  memory.free(stack);
}
