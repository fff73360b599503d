import type { ElementType, TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { callSite } from '../core/tracking.js';
import { timelineOf } from '../execution/timeline.js';
import { adopt } from './allocate.js';
import { DeviceOwner } from './device-owner.js';
import type { AdoptOptions } from './options.js';
import { DedicatedMemory } from './owned-memory.js';
import { SharedDevicePtr } from './shared-device-ptr.js';

/** The only owner of its memory. Disposing it runs the deleter. */
export class UniqueDevicePtr<T extends TypedArray = TypedArray> extends DeviceOwner<T> {
  /** An empty owner, to `assign` to later. */
  constructor();
  /** @internal */
  constructor(stack: string);
  constructor(stack?: unknown) {
    super(typeof stack === 'string' ? stack : callSite(new.target));
  }

  /** Takes over your buffer. Throws `usage` if it has an owner, and then leaves it alone. */
  static adopt<T extends TypedArray>(
    device: GPUDevice,
    buffer: GPUBuffer,
    Type: ElementType<T>,
    options: AdoptOptions = {},
  ): UniqueDevicePtr<T> {
    const stack = callSite(UniqueDevicePtr.adopt);
    return new UniqueDevicePtr<T>(stack).join(adopt(device, buffer, Type, options, stack));
  }

  /** A new owner of the memory. This one is left empty. */
  move(): UniqueDevicePtr<T> {
    return this.moveInto(UniqueDevicePtr<T>, callSite(this.move));
  }

  /** Moves the memory into a shared owner. This one is left empty. */
  share(): SharedDevicePtr<T> {
    return this.moveInto(SharedDevicePtr<T>, callSite(this.share));
  }

  /**
   * Gives up the buffer, which is then yours to destroy: no deleter runs. Pending work is submitted
   * and the views end. Throws `usage` for a resource's memory.
   */
  release(): GPUBuffer {
    timelineOf(this.#dedicated().buffer.device).submit();
    // A deleter that ran after that submit may have changed this owner.
    const memory = this.#dedicated();
    const stack = callSite(this.release);
    this.abandon(stack);
    return memory.release(stack);
  }

  /** @internal */
  protected isPeer(other: unknown): boolean {
    return other instanceof UniqueDevicePtr;
  }

  #dedicated(): DedicatedMemory {
    const { allocation, label } = this.live();
    if (allocation instanceof DedicatedMemory) return allocation;
    return fail(
      'usage',
      `Cannot release ${named(label)}: its memory is a resource's. Allocate it from the device.`,
    );
  }
}
