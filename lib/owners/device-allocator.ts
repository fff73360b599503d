import { wrongType } from '../core/checks.js';
import { typeOfConstructor } from '../core/element-types.js';
import type { ElementInfo, ElementType, TypedArray } from '../core/element-types.js';
import { limitsOf } from '../core/limits.js';
import { callSite } from '../core/tracking.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { deviceOf } from '../memory/sources.js';
import type { DevicePtr } from '../pointers/device-ptr.js';
import { allocateManual, freeManual } from './malloc.js';
import type { AllocateOptions } from './options.js';

/** The typed front of a device or a resource. What it allocates, you deallocate. */
export class DeviceAllocator<T extends TypedArray = TypedArray> {
  /** The most elements that one allocation can have on the device. */
  readonly maxSize: number;
  readonly #source: MemorySource;
  readonly #type: ElementInfo;

  constructor(source: MemorySource, Type: ElementType<T>) {
    const { maxBufferSize } = limitsOf(deviceOf(source));
    this.#source = source;
    this.#type = typeOfConstructor(Type);
    this.maxSize = Math.floor(maxBufferSize / this.#type.size);
  }

  /** Allocates `length` uninitialized elements. */
  allocate(length: number, options?: AllocateOptions): DevicePtr<T> {
    return allocateManual(this.#source, this.#type, length, options, callSite(this.allocate));
  }

  /** As `free`, for memory from this allocator or an equal one. */
  deallocate(pointer: DevicePtr<T> | null | undefined): void {
    freeManual(pointer, this.#source, callSite(this.deallocate));
  }

  /** An equal allocator of another element type. */
  rebind<U extends TypedArray>(Type: ElementType<U>): DeviceAllocator<U> {
    return new DeviceAllocator(this.#source, Type);
  }

  /** Whether each can deallocate the other's memory: whether they have the same source. */
  equals(other: DeviceAllocator): boolean {
    if (!(other instanceof DeviceAllocator)) wrongType('the other', 'a DeviceAllocator', other);
    return this.#source === other.#source;
  }
}
