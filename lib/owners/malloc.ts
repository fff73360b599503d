// Memory that is freed by hand. It has a control block as owned memory does, but no owner.

import { wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { typeOfConstructor, UINT8 } from '../core/element-types.js';
import type { ElementInfo, ElementType, TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { callSite, trackingHook } from '../lifetime/tracking.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { allocatorOf } from '../memory/sources.js';
import { regionOf, viewOf, type DevicePtr } from '../pointers/device-ptr.js';
import { allocate } from './allocate.js';
import { ALLOCATE_OPTIONS, type AllocateOptions } from './options.js';

/**
 * Allocates uninitialized bytes, which you give back with {@link free}.
 *
 * @throws As {@link makeUnique} does.
 */
export function malloc(
  source: MemorySource,
  byteLength: number,
  options?: AllocateOptions,
): DevicePtr<Uint8Array>;
/**
 * Allocates uninitialized elements, which you give back with {@link free}.
 *
 * @throws As {@link makeUnique} does.
 */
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
 * Frees what {@link malloc} gave, and does nothing for null.
 *
 * @throws `disposed` on a second call, and `usage` for a pointer into the middle or to memory that
 * has an owner.
 */
export function free(pointer: DevicePtr | null | undefined): void {
  freeManual(pointer, null, callSite(free));
}

/** The typed front of a device or a resource. What it allocates, you deallocate. */
export class DeviceAllocator<T extends TypedArray = TypedArray> {
  /** The most elements that one allocation can have on the device. */
  readonly maxSize: number;
  readonly #source: MemorySource;
  readonly #type: ElementInfo;

  /**
   * An allocator of elements of `Type`.
   *
   * @throws `usage` unless the source is a device or a resource, and `Type` a typed-array
   * constructor.
   */
  constructor(source: MemorySource, Type: ElementType<T>);
  /**
   * An allocator of bytes.
   *
   * @throws `usage` unless the source is a device or a resource.
   */
  constructor(source: Uint8Array extends T ? MemorySource : never);
  constructor(source: MemorySource, Type?: ElementType<T>) {
    const { maxBufferSize } = allocatorOf(source).device.limits;
    this.#source = source;
    this.#type = Type === undefined ? UINT8 : typeOfConstructor(Type);
    this.maxSize = Math.floor(maxBufferSize / this.#type.size);
  }

  /**
   * Allocates `length` uninitialized elements.
   *
   * @throws As {@link makeUnique} does.
   */
  allocate(length: number, options?: AllocateOptions): DevicePtr<T> {
    return allocateManual(this.#source, this.#type, length, options, callSite(this.allocate));
  }

  /**
   * As `free`, for memory from this allocator or an equal one.
   *
   * @throws As {@link free} does, and `usage` for memory from another source.
   */
  deallocate(pointer: DevicePtr<T> | null | undefined): void {
    freeManual(pointer, this.#source, callSite(this.deallocate));
  }

  /**
   * An equal allocator of another element type.
   *
   * @throws `usage` unless it is given a typed-array constructor.
   */
  rebind<U extends TypedArray>(Type: ElementType<U>): DeviceAllocator<U> {
    typeOfConstructor(Type);
    return new DeviceAllocator(this.#source, Type);
  }

  /** Whether each can deallocate the other's memory: whether they have the same source. */
  equals(other: DeviceAllocator): boolean {
    if (!(other instanceof DeviceAllocator)) wrongType('the other', 'a DeviceAllocator', other);
    return this.#source === other.#source;
  }
}

describeClass(
  DeviceAllocator,
  'DeviceAllocator',
  ({ maxSize }: DeviceAllocator) => `maxSize ${maxSize}`,
);

function allocateManual<T extends TypedArray>(
  source: MemorySource,
  type: ElementInfo,
  length: unknown,
  options: AllocateOptions = {},
  stack = '',
): DevicePtr<T> {
  checkOptions(options, ALLOCATE_OPTIONS);
  const { label, usage, alignment, policy } = options;
  const made = { label, usage, alignment, policy, uninitialized: true };
  const { control, token, target } = allocate(source, type, length, null, made, stack);
  control.extras.manual = { source, tracker: trackingHook?.trackOwner('malloc', stack) };
  control.extras.manual.tracker?.holds(control);
  return viewOf(target, token);
}

/** Frees manual memory, which must be from `source` if that is given. */
function freeManual(pointer: unknown, source: MemorySource | null, stack: string): void {
  if (pointer === null || pointer === undefined) return;
  const { allocation, label, layout } = regionOf('the pointer to free', pointer);
  const refuse = (why: string): never => fail('usage', `Cannot free ${named(label)}: ${why}.`);
  const control = allocation.control ?? refuse('it is only borrowed');
  const manual = control.extras.manual ?? refuse('it has an owner. Dispose that instead');
  const inside = layout.byteOffset - allocation.byteOffset;
  if (inside !== 0) refuse(`the pointer is ${inside} bytes in. Pass the one that was allocated`);
  if (source && source !== manual.source) refuse('it is from another source. Use its allocator');
  manual.tracker?.holds(null);
  control.free(stack);
}
