import type { Lease } from '../core/allocation.js';
import { checkInteger, wrongType } from '../core/checks.js';
import { constructorOf, typeOfConstructor } from '../core/element-types.js';
import type { ElementType, TypedArray } from '../core/element-types.js';
import { fail } from '../core/errors.js';
import { bytesOf } from '../core/host-data.js';
import { Region } from '../core/region.js';
import { deviceSystem, hostSystem, type System } from '../core/systems.js';
import { timelineOf } from '../execution/timeline.js';
import { download } from '../transfer/download.js';
import { bindingSize } from './binding.js';
import { DeviceReference } from './device-reference.js';
import { foreignRange, type BorrowOptions } from './foreign.js';
import { mapRegion, type Mapping } from './mapping.js';
import { distance, everyNth, inRows, reinterpreted, sameElements, subrange } from './views.js';
import type { Pitch } from './views.js';

/**
 * A typed, bounds-checked range of GPU memory that owns nothing: a view. It is a
 * `GPUBufferBinding` too. Once the memory is freed, every member but `label` throws `disposed`.
 */
export class DevicePtr<T extends TypedArray = TypedArray> {
  /** @internal Null only in an empty owner. */
  region: Region | null = null;
  /** @internal */
  lease: Lease | null = null;

  protected constructor() {
    // Views come from owners and from borrow().
  }

  /** A view of a buffer that stays yours: nothing here ever frees it. */
  static borrow<T extends TypedArray>(
    device: GPUDevice,
    buffer: GPUBuffer,
    Type: ElementType<T>,
    options: BorrowOptions = {},
  ): DevicePtr<T> {
    const type = typeOfConstructor(Type);
    return DevicePtr.over(Region.packed(foreignRange(device, buffer, type, options), type), {});
  }

  /** @internal */
  static over<T extends TypedArray>(region: Region, lease: Lease | null): DevicePtr<T> {
    const view = new DevicePtr<T>();
    view.region = region;
    view.lease = lease;
    return view;
  }

  get device(): GPUDevice {
    return this.live().device;
  }

  /** The typed-array constructor of the elements. */
  get type(): ElementType<T> {
    return constructorOf(this.live().type) as unknown as ElementType<T>;
  }

  /** The number of elements. */
  get length(): number {
    return this.live().length;
  }

  /** Where the first element is in `buffer`. */
  get byteOffset(): number {
    return this.live().layout.byteOffset;
  }

  /** The bytes of the elements, not counting gaps between them. */
  get byteLength(): number {
    return this.live().layout.byteLength;
  }

  /** The allocation's name in errors and leak reports. */
  get label(): string {
    return this.region?.label ?? '';
  }

  /** `hostSystem` for staging, and otherwise `deviceSystem`. */
  get system(): System {
    return this.live().buffer.mappable ? hostSystem : deviceSystem;
  }

  /** The raw buffer. Memory from a resource may share it with other pointers: mind `offset`. */
  get buffer(): GPUBuffer {
    const { allocation } = this.live();
    allocation.exposed = true;
    return allocation.buffer.publish();
  }

  /** `byteOffset`, under the name that a `GPUBufferBinding` has for it. */
  get offset(): number {
    return this.byteOffset;
  }

  /** The size to bind: `byteLength`, padded to 4 at an allocation's end. Throws if none would do. */
  get size(): number {
    return bindingSize(this.live());
  }

  /** The elements from `count` on. */
  add(count: number): DevicePtr<T> {
    return this.subarray(count);
  }

  /** The elements from `begin` up to `end`. Out of bounds throws `range`; nothing is clamped. */
  subarray(begin: number, end: number = this.length): DevicePtr<T> {
    return DevicePtr.over(subrange(this.live(), begin, end), this.lease);
  }

  /** The same bytes as another type. Throws `range` unless they are aligned for it. */
  cast<U extends TypedArray>(Type: ElementType<U>): DevicePtr<U> {
    return DevicePtr.over(reinterpreted(this.live(), typeOfConstructor(Type)), this.lease);
  }

  /** Every `step`-th element, from the first. */
  strided(step: number): DevicePtr<T> {
    return DevicePtr.over(everyNth(this.live(), step), this.lease);
  }

  /** `height` rows of `width` elements, `rowStride` apart. The last row needs no padding. */
  pitched(pitch: Pitch): DevicePtr<T> {
    return DevicePtr.over(inRows(this.live(), pitch), this.lease);
  }

  /** Whether both point at the same elements, as the same type. */
  equals(other: DevicePtr): boolean {
    return sameElements(this.live(), regionOf('the other pointer', other));
  }

  /** The `n` for which `add(n)` starts where `other` does; negative if that comes first. */
  distanceTo(other: DevicePtr<T>): number {
    return distance(this.live(), regionOf('the other pointer', other));
  }

  /** A reference to one element. */
  at(index: number): DeviceReference<T> {
    const region = this.live();
    checkInteger('index', index, 0, region.length - 1, region.label);
    return DeviceReference.to(region.slice(index, 1), this.lease!);
  }

  /**
   * The elements as a new, packed array. The work is submitted before this returns, so device
   * memory may be changed or freed at once. Rejects if the allocation or a write to it failed.
   */
  read(): Promise<ReturnType<T['slice']>> {
    const region = this.live();
    const array = new (constructorOf(region.type))(region.length);
    return download(region, bytesOf(array), () => array as ReturnType<T['slice']>);
  }

  /** Resolves once the allocation is known to have succeeded, or rejects with `out-of-memory`. */
  ready(): Promise<void> {
    const { allocation, device } = this.live();
    const checked = allocation.buffer.checked.then(() => allocation.checkSucceeded());
    return timelineOf(device).loss.guard(checked);
  }

  /** Maps staging, after the work recorded so far. Throws `usage` for device memory. */
  mapAsync(): Promise<Mapping<T>> {
    return mapRegion(this.live(), this.lease!);
  }

  /** @internal The region, if it may still be used. */
  live(): Region {
    const region = this.region ?? this.refuseEmpty();
    region.allocation.checkLive();
    return region;
  }

  /** @internal */
  protected refuseEmpty(): never {
    return fail('usage', 'This pointer points at nothing. Get one from an owner, or borrow().');
  }
}

/** @internal The live region of an argument that has to be a pointer. */
export function regionOf(name: string, value: unknown): Region {
  return value instanceof DevicePtr ? value.live() : wrongType(name, 'a DevicePtr', value);
}
