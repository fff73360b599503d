import { wrongType } from '../core/checks.js';
import type { ElementType, TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import type { Region } from '../core/region.js';
import { callSite } from '../core/tracking.js';
import { regionOf, type DevicePtr } from '../pointers/device-ptr.js';
import { adopt } from './allocate.js';
import { DeviceOwner } from './device-owner.js';
import type { AdoptOptions } from './options.js';
import { WeakDevicePtr } from './weak-device-ptr.js';

/** One of the owners of some memory. The deleter runs when the last of them is disposed. */
export class SharedDevicePtr<T extends TypedArray = TypedArray> extends DeviceOwner<T> {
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
  ): SharedDevicePtr<T> {
    const stack = callSite(SharedDevicePtr.adopt);
    return new SharedDevicePtr<T>(stack).join(adopt(device, buffer, Type, options, stack));
  }

  /** How many owners the memory has. 0 when empty. */
  get useCount(): number {
    return this.memory?.useCount ?? 0;
  }

  /** A new owner in this one's place. This one is left empty, and the count stays. */
  move(): SharedDevicePtr<T> {
    return this.moveInto(SharedDevicePtr<T>, callSite(this.move));
  }

  /** One more owner, which has to be disposed too. */
  clone(): SharedDevicePtr<T> {
    return this.#another(this.live(), callSite(this.clone));
  }

  /** One more owner of the whole memory, which points at `view`, a part of it. */
  alias<U extends TypedArray>(view: DevicePtr<U>): SharedDevicePtr<U> {
    const region = regionOf('the view', view);
    if (region.allocation !== this.live().allocation) {
      const pair = `${named(region.label)} is no part of ${named(this.label)}`;
      fail('usage', `${pair}. Alias a view that was cut from this owner.`);
    }
    return this.#another(region, callSite(this.alias));
  }

  /** Whether both own the same memory, wherever in it they point. */
  sameOwner(other: SharedDevicePtr): boolean {
    if (!this.isPeer(other)) wrongType('the other owner', 'a SharedDevicePtr', other);
    return !this.empty && this.memory === other.memory;
  }

  /** A handle that can become an owner for as long as another owner is left. */
  weak(): WeakDevicePtr<T> {
    return WeakDevicePtr.of(this, SharedDevicePtr<T>);
  }

  /** @internal */
  protected isPeer(other: unknown): boolean {
    return other instanceof SharedDevicePtr;
  }

  #another<U extends TypedArray>(region: Region, stack: string): SharedDevicePtr<U> {
    return new SharedDevicePtr<U>(stack).join({ region, lease: this.lease! });
  }
}
