import type { ElementType, TypedArray } from '../core/element-types.js';
import { IS_PEER, OWNERSHIP } from '../lifetime/ownership.js';
import { callSite } from '../lifetime/tracking.js';
import { adopt } from './allocate.js';
import { DeviceOwner } from './device-owner.js';
import type { AdoptOptions } from './options.js';
import { movedOwner, newOwner, siteOfEmptyOwner, WITH_STACK } from './owner.js';
import { SharedDevicePtr } from './shared-device-ptr.js';

/**
 * The only owner of its memory. Disposing it runs the deleter.
 *
 * @example
 * ```ts
 * function ramp(length: number) {
 *   using result = makeUnique(device, Float32Array, length);
 *   copy(Float32Array.from({ length }, (_, index) => index), result);
 *   return result.move(); // The caller owns it now.
 * }
 * ```
 */
export class UniqueDevicePtr<T extends TypedArray = TypedArray> extends DeviceOwner<T> {
  /** An empty owner, to `assign` to later. */
  constructor();
  /** @internal */
  constructor(marker: typeof WITH_STACK, stack: string);
  constructor(marker?: unknown, stack?: string) {
    super(marker === WITH_STACK ? stack! : siteOfEmptyOwner(new.target, marker));
  }

  /**
   * Takes over your buffer.
   *
   * @throws `usage` if the buffer has an owner, and `range` if the options reach past its end. The
   * buffer is then left alone.
   * @example
   * ```ts
   * const deleter = (buffer: GPUBuffer) => buffer.destroy();
   * using owner = UniqueDevicePtr.adopt(device, buffer, Float32Array, { deleter });
   * ```
   */
  static adopt<T extends TypedArray>(
    device: GPUDevice,
    buffer: GPUBuffer,
    Type: ElementType<T>,
    options: AdoptOptions = {},
  ): UniqueDevicePtr<T> {
    const stack = callSite(UniqueDevicePtr.adopt);
    return newOwner(UniqueDevicePtr<T>, adopt(device, buffer, Type, options, stack), stack);
  }

  /**
   * A new owner of the memory. This one is left empty.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  move(): UniqueDevicePtr<T> {
    return movedOwner(UniqueDevicePtr<T>, this, callSite(this.move));
  }

  /**
   * Moves the memory into a shared owner. This one is left empty.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  share(): SharedDevicePtr<T> {
    return movedOwner(SharedDevicePtr<T>, this, callSite(this.share));
  }

  /**
   * Gives up the buffer, which is then yours to destroy: no deleter runs. Pending work is submitted
   * and the views end.
   *
   * @throws `usage` for a resource's memory, and `moved` or `disposed` if it is empty.
   */
  release(): GPUBuffer {
    return this[OWNERSHIP].release(callSite(this.release)) as GPUBuffer;
  }

  /** @internal */
  [IS_PEER](other: unknown): boolean {
    return other instanceof UniqueDevicePtr;
  }
}
