import { Region } from '../commands/region.js';
import { checkInteger, wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { constructorOf, typeOfConstructor } from '../core/element-types.js';
import type { ElementType, TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { bytesOf } from '../core/host-data.js';
import type { System } from '../core/systems.js';
import type { Token } from '../core/finalizer.js';
import { download } from '../transfer/download.js';
import { bindingSize } from './binding.js';
import { referenceTo, type DeviceReference } from './device-reference.js';
import { foreignRange, type BorrowOptions } from './foreign.js';
import { mapRegion, type Mapping } from './mapping.js';
import type { ReadonlyDevicePtr } from './readonly-device-ptr.js';
import { distance, everyNth, inRows, reinterpreted, sameElements, subrange } from './views.js';
import type { Pitch } from './views.js';

// Internal members have symbols as keys, so that no member of a user's subclass can replace them.

/** @internal What a pointer points at. It is null only in an empty owner. */
export const REGION = Symbol('region');
/** @internal Keeps the finalizer away from the memory for as long as the pointer is reachable. */
export const TOKEN = Symbol('token');
/** @internal The method that throws the error for the use of a pointer that has no region. */
export const REFUSE_EMPTY = Symbol('refuse empty');

/**
 * A typed, bounds-checked range of GPU memory that owns nothing: a view. It is a
 * `GPUBufferBinding` too. Once the memory is freed, every member but `label` throws `disposed`.
 *
 * @example
 * ```ts
 * const firstHalf = a.subarray(0, a.length / 2);
 * const everyFourth = a.strided(4);
 * fill(everyFourth, 1);
 * console.log(await firstHalf.read());
 * ```
 */
export class DevicePtr<T extends TypedArray = TypedArray> {
  /** @internal */
  [REGION]: Region | null = null;
  /** @internal */
  [TOKEN]: Token | null = null;

  protected constructor() {
    // Views come from owners and from borrow().
  }

  /**
   * A view of a buffer that stays yours: nothing here ever frees it.
   *
   * @throws `range` if the options reach past the end of the buffer, and `usage` for any other bad
   * argument.
   * @example
   * ```ts
   * fill(DevicePtr.borrow(device, buffer, Float32Array), 1);
   * ```
   */
  static borrow<T extends TypedArray>(
    device: GPUDevice,
    buffer: GPUBuffer,
    Type: ElementType<T>,
    options: BorrowOptions = {},
  ): DevicePtr<T> {
    const type = typeOfConstructor(Type);
    return viewOf(Region.packed(foreignRange(device, buffer, type, options), type), null);
  }

  get device(): GPUDevice {
    return liveRegion(this).device.raw;
  }

  /** The typed-array constructor of the elements. */
  get type(): ElementType<T> {
    return constructorOf(liveRegion(this).type) as unknown as ElementType<T>;
  }

  /** The number of elements. */
  get length(): number {
    return liveRegion(this).length;
  }

  /** Where the first element is in `buffer`. */
  get byteOffset(): number {
    return liveRegion(this).byteOffset;
  }

  /** The bytes of the elements, not counting gaps between them. */
  get byteLength(): number {
    return liveRegion(this).byteLength;
  }

  /** The allocation's name in errors and leak reports. */
  get label(): string {
    return this[REGION]?.label ?? '';
  }

  /** `hostSystem` for staging, and otherwise `deviceSystem`. */
  get system(): System {
    return liveRegion(this).system;
  }

  /** The raw buffer. Memory from a resource may share it with other pointers: mind `offset`. */
  get buffer(): GPUBuffer {
    return liveRegion(this).allocation.escape();
  }

  /** `byteOffset`, under the name that a `GPUBufferBinding` has for it. */
  get offset(): number {
    return this.byteOffset;
  }

  /**
   * The size to bind: `byteLength`, padded to 4 at an allocation's end.
   *
   * @throws `range` if the view is empty, has gaps, or is misaligned for binding.
   */
  get size(): number {
    return bindingSize(liveRegion(this));
  }

  /**
   * The elements from `count` on.
   *
   * @throws `range` if that is out of bounds, or in the middle of a pitched row.
   */
  add(count: number): DevicePtr<T> {
    return this.subarray(count);
  }

  /**
   * The elements from `begin` up to `end`.
   *
   * @throws `range` if they are out of bounds. Nothing is clamped.
   */
  subarray(begin: number, end: number = this.length): DevicePtr<T> {
    return viewOf(subrange(liveRegion(this), begin, end), this[TOKEN]);
  }

  /**
   * The same bytes as another type.
   *
   * @throws `range` unless the bytes are aligned for that type, and make whole elements of it.
   */
  cast<U extends TypedArray>(Type: ElementType<U>): DevicePtr<U> {
    return viewOf(reinterpreted(liveRegion(this), typeOfConstructor(Type)), this[TOKEN]);
  }

  /**
   * Every `step`-th element, from the first.
   *
   * @throws `range` unless `step` is a positive integer.
   */
  strided(step: number): DevicePtr<T> {
    return viewOf(everyNth(liveRegion(this), step), this[TOKEN]);
  }

  /**
   * `height` rows of `width` elements, `rowStride` apart. The last row needs no padding.
   *
   * @throws `range` if the rows do not fit.
   */
  pitched(pitch: Pitch): DevicePtr<T> {
    return viewOf(inRows(liveRegion(this), pitch), this[TOKEN]);
  }

  /**
   * Whether both point at the same elements, as the same type.
   *
   * @throws `usage` unless `other` is a pointer.
   */
  equals(other: ReadonlyDevicePtr): boolean {
    return sameElements(liveRegion(this), regionOf('the other pointer', other));
  }

  /**
   * The `n` for which `add(n)` starts where `other` does; negative if that comes first.
   *
   * @throws `usage` for a pointer to other memory, and `range` if there is no such `n`.
   */
  distanceTo(other: ReadonlyDevicePtr<T>): number {
    return distance(liveRegion(this), regionOf('the other pointer', other));
  }

  /**
   * A reference to one element.
   *
   * @throws `range` if `index` is out of bounds.
   */
  at(index: number): DeviceReference<T> {
    const region = liveRegion(this);
    checkInteger('index', index, 0, region.length - 1, region.label);
    return referenceTo(region.slice(index, 1), this[TOKEN]);
  }

  /**
   * The elements as they are at the call, as a new, packed array. Device memory may be changed or
   * freed at once, without waiting for the result.
   *
   * @throws `usage` if the buffer cannot be read. It rejects with `out-of-memory` if the allocation
   * failed, `gpu-error` if its bytes depend on lost work, or `device-lost`.
   */
  read(): Promise<ReturnType<T['slice']>> {
    const region = liveRegion(this);
    const array = new (constructorOf(region.type))(region.length);
    return download(region, bytesOf(array), () => array as ReturnType<T['slice']>);
  }

  /**
   * Resolves once the allocation is known to have succeeded.
   *
   * @throws It rejects with `out-of-memory` if the GPU had no room.
   */
  ready(): Promise<void> {
    const { allocation, device } = liveRegion(this);
    const checked = allocation.buffer.confirm().then(() => allocation.checkSucceeded());
    return device.rejectIfLost(checked);
  }

  /**
   * Maps staging, after the work recorded so far.
   *
   * @throws `usage` for device memory, or for staging that is mapped already.
   */
  mapAsync(): Promise<Mapping<T>> {
    return mapRegion(liveRegion(this), this[TOKEN]);
  }

  /** @internal */
  [REFUSE_EMPTY](): Region {
    return fail('usage', 'This pointer points at nothing. Get one from an owner, or borrow().');
  }
}

describeClass(DevicePtr, 'DevicePtr', (pointer) => describeRegion(pointer[REGION]) ?? 'empty');

/** @internal Its type, length, label and state, for the console. */
export function describeRegion(region: Region | null): string | undefined {
  if (!region) return undefined;
  const { type, length, label, allocation } = region;
  const state = !allocation.control ? 'borrowed' : allocation.control.freed ? 'freed' : 'live';
  return `${type.name}(${length}) ${named(label)}, ${state}`;
}

// A pointer has a length, so `Float32Array.from` and its like would take it for an array of nothing.
// They all read index 0 first. An iterator that throws would also break Jest's `toEqual`.
Object.defineProperty(DevicePtr.prototype, 0, { get: refuseIndexing, set: refuseIndexing });

function refuseIndexing(this: DevicePtr): never {
  return fail(
    'usage',
    `The elements of ${named(this.label)} are on the GPU, so it is no array. ` +
      'Use `await pointer.read()`, or at().',
  );
}

/** The class, with its constructor open to this file. */
const View = DevicePtr as unknown as new <T extends TypedArray>() => DevicePtr<T>;

/** @internal */
export function viewOf<T extends TypedArray>(region: Region, token: Token | null): DevicePtr<T> {
  const view = new View<T>();
  view[REGION] = region;
  view[TOKEN] = token;
  return view;
}

/** @internal */
export function isPointer(value: unknown): value is DevicePtr {
  return value instanceof DevicePtr;
}

/** @internal What a pointer points at. Throws if it is empty, or its memory was freed. */
export function liveRegion(pointer: DevicePtr): Region {
  const region = pointer[REGION] ?? pointer[REFUSE_EMPTY]();
  region.allocation.checkLive();
  return region;
}

/** @internal As `liveRegion`, for an argument that may not be a pointer at all. */
export function regionOf(name: string, value: unknown): Region {
  return isPointer(value) ? liveRegion(value) : wrongType(name, 'a DevicePtr', value);
}
