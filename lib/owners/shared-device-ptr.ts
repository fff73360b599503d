import type { Region } from '../commands/region.js';
import { describeClass } from '../core/classes.js';
import type { ElementType, TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { IS_PEER, OWNERSHIP, WeakOwnership } from '../lifetime/ownership.js';
import { callSite } from '../lifetime/tracking.js';
import { liveRegion, regionOf, type DevicePtr } from '../pointers/device-ptr.js';
import { adopt } from './allocate.js';
import { DeviceOwner } from './device-owner.js';
import type { AdoptOptions } from './options.js';
import { movedOwner, newOwner, siteOfEmptyOwner, WITH_STACK } from './owner.js';

/**
 * One of the owners of some memory. The deleter runs when the last of them is disposed.
 *
 * @example
 * ```ts
 * using whole = makeShared(device, Float32Array, 1024);
 * using tail = whole.alias(whole.add(512));
 * whole.reset(); // `tail` keeps all of the memory.
 * ```
 */
export class SharedDevicePtr<T extends TypedArray = TypedArray> extends DeviceOwner<T> {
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
   */
  static adopt<T extends TypedArray>(
    device: GPUDevice,
    buffer: GPUBuffer,
    Type: ElementType<T>,
    options: AdoptOptions = {},
  ): SharedDevicePtr<T> {
    const stack = callSite(SharedDevicePtr.adopt);
    return newOwner(SharedDevicePtr<T>, adopt(device, buffer, Type, options, stack), stack);
  }

  /** How many owners the memory has. 0 when empty. */
  get useCount(): number {
    return this[OWNERSHIP].owned?.control.owners ?? 0;
  }

  /**
   * A new owner in this one's place. This one is left empty, and the count stays.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  move(): SharedDevicePtr<T> {
    return movedOwner(SharedDevicePtr<T>, this, callSite(this.move));
  }

  /**
   * One more owner, which has to be disposed too.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  clone(): SharedDevicePtr<T> {
    return newOwner(SharedDevicePtr<T>, this[OWNERSHIP].get(), callSite(this.clone));
  }

  /**
   * One more owner of the whole memory, which points at `view`, a part of it.
   *
   * @throws `usage` if `view` is of other memory, and `moved` or `disposed` if this owner is empty.
   */
  alias<U extends TypedArray>(view: DevicePtr<U>): SharedDevicePtr<U> {
    const target = regionOf('the view', view);
    if (target.allocation !== liveRegion(this).allocation) {
      const pair = `${named(target.label)} is no part of ${named(this.label)}`;
      fail('usage', `${pair}. Alias a view that was cut from this owner.`);
    }
    const { control, token } = this[OWNERSHIP].get();
    return newOwner(SharedDevicePtr<U>, { control, token, target }, callSite(this.alias));
  }

  /**
   * Whether both own the same memory, wherever in it they point.
   *
   * @throws `usage` unless `other` is a shared owner.
   */
  sameOwner(other: SharedDevicePtr): boolean {
    return this[OWNERSHIP].sharesWith(this[OWNERSHIP].ofPeer(other, 'a SharedDevicePtr'));
  }

  /**
   * A handle that can become an owner for as long as another owner is left.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  weak(): WeakDevicePtr<T> {
    return new WeakDevicePtr(new WeakOwnership(this[OWNERSHIP].get()));
  }

  /** @internal */
  [IS_PEER](other: unknown): boolean {
    return other instanceof SharedDevicePtr;
  }
}

/** Watches shared memory without keeping it, from `weak()`. It needs no disposing. */
export class WeakDevicePtr<T extends TypedArray = TypedArray> {
  readonly #weak: WeakOwnership<Region> | undefined;

  /** An empty one, which has expired. */
  constructor();
  /** @internal */
  constructor(weak: WeakOwnership<Region>);
  constructor(weak?: WeakOwnership<Region>) {
    if (weak !== undefined && weak !== null && !(weak instanceof WeakOwnership)) {
      fail('usage', 'new WeakDevicePtr() takes no argument. Call weak() on a shared owner.');
    }
    this.#weak = weak;
  }

  /** How many owners the memory has. */
  get useCount(): number {
    return this.#weak?.get()?.control.owners ?? 0;
  }

  /** Whether the last owner has gone. */
  get expired(): boolean {
    return this.useCount === 0;
  }

  /** One more owner, or null if the last has gone. */
  lock(): SharedDevicePtr<T> | null {
    const owned = this.#weak?.get() ?? null;
    return owned && newOwner(SharedDevicePtr<T>, owned, callSite(this.lock));
  }
}

describeClass(WeakDevicePtr, 'WeakDevicePtr', ({ useCount }: WeakDevicePtr) =>
  useCount > 0 ? `useCount ${useCount}` : 'expired',
);
