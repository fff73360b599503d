import { describeClass } from '../core/classes.js';
import { fail } from '../core/errors.js';
import { IS_PEER, OWNERSHIP, WeakOwnership } from '../lifetime/ownership.js';
import { callSite } from '../lifetime/tracking.js';
import { adoptResource } from './handle-control-block.js';
import { HandleOwner, type HandleOptionsFor } from './handle-owner.js';
import { movedOwner, newOwner, siteOfEmptyOwner, WITH_STACK } from './owner.js';

/**
 * The only owner of a texture, a query set or any other object. Disposing it runs the deleter, as
 * soon as no unsubmitted work that the library knows of may use the object.
 *
 * @example
 * ```ts
 * const usage = GPUTextureUsage.RENDER_ATTACHMENT;
 * const texture = device.createTexture({ size: [640, 480], format: 'depth24plus', usage });
 * using depth = UniqueHandle.adopt(device, texture);
 * const view = depth.value.createView();
 * ```
 */
export class UniqueHandle<R extends object = object> extends HandleOwner<R> {
  /** An empty handle, to `assign` to later. */
  constructor();
  /** @internal */
  constructor(marker: typeof WITH_STACK, stack: string);
  constructor(marker?: unknown, stack?: string) {
    super(marker === WITH_STACK ? stack! : siteOfEmptyOwner(new.target, marker));
  }

  /**
   * Takes over a resource that work on `device` uses.
   *
   * @throws `usage` if it has an owner, or has neither `destroy()` nor a deleter. It is still yours then.
   */
  static adopt<R extends object>(
    device: GPUDevice,
    resource: R,
    ...options: HandleOptionsFor<R>
  ): UniqueHandle<R> {
    const stack = callSite(UniqueHandle.adopt);
    return newOwner(UniqueHandle<R>, adoptResource(device, resource, options[0], stack), stack);
  }

  /**
   * A new owner of the resource. This one is left empty.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  move(): UniqueHandle<R> {
    return movedOwner(UniqueHandle<R>, this, callSite(this.move));
  }

  /**
   * Moves the resource into a shared handle. This one is left empty.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  share(): SharedHandle<R> {
    return movedOwner(SharedHandle<R>, this, callSite(this.share));
  }

  /**
   * Gives up the resource, which is then yours to free: no deleter runs. Pending work is submitted.
   *
   * @throws `usage` for a resource's texture, and `moved` or `disposed` if it is empty.
   */
  release(): R {
    return this[OWNERSHIP].release(callSite(this.release)) as R;
  }

  /** @internal */
  [IS_PEER](other: unknown): boolean {
    return other instanceof UniqueHandle;
  }
}

/** One of the owners of a texture or any other object. The deleter runs when the last is disposed. */
export class SharedHandle<R extends object = object> extends HandleOwner<R> {
  /** An empty handle, to `assign` to later. */
  constructor();
  /** @internal */
  constructor(marker: typeof WITH_STACK, stack: string);
  constructor(marker?: unknown, stack?: string) {
    super(marker === WITH_STACK ? stack! : siteOfEmptyOwner(new.target, marker));
  }

  /**
   * Takes over a resource that work on `device` uses.
   *
   * @throws `usage` if it has an owner, or has neither `destroy()` nor a deleter. It is still yours then.
   */
  static adopt<R extends object>(
    device: GPUDevice,
    resource: R,
    ...options: HandleOptionsFor<R>
  ): SharedHandle<R> {
    const stack = callSite(SharedHandle.adopt);
    return newOwner(SharedHandle<R>, adoptResource(device, resource, options[0], stack), stack);
  }

  /** How many owners the resource has. 0 when empty. */
  get useCount(): number {
    return this[OWNERSHIP].owned?.control.owners ?? 0;
  }

  /**
   * A new owner in this one's place. This one is left empty, and the count stays.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  move(): SharedHandle<R> {
    return movedOwner(SharedHandle<R>, this, callSite(this.move));
  }

  /**
   * One more owner, which has to be disposed too.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  clone(): SharedHandle<R> {
    return newOwner(SharedHandle<R>, this[OWNERSHIP].get(), callSite(this.clone));
  }

  /**
   * Whether both own the same resource.
   *
   * @throws `usage` unless `other` is a shared handle.
   */
  sameOwner<Other extends object>(other: SharedHandle<Other>): boolean {
    return this[OWNERSHIP].sharesWith(this[OWNERSHIP].ofPeer(other, 'a SharedHandle'));
  }

  /**
   * A handle that can become an owner for as long as another owner is left.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  weak(): WeakHandle<R> {
    return new WeakHandle(new WeakOwnership(this[OWNERSHIP].get()));
  }

  /** @internal */
  [IS_PEER](other: unknown): boolean {
    return other instanceof SharedHandle;
  }
}

/** Watches a shared resource without keeping it, from `weak()`. It needs no disposing. */
export class WeakHandle<R extends object = object> {
  readonly #weak: WeakOwnership<R> | undefined;

  /** An empty one, which has expired. */
  constructor();
  /** @internal */
  constructor(weak: WeakOwnership<R>);
  constructor(weak?: WeakOwnership<R>) {
    if (weak !== undefined && weak !== null && !(weak instanceof WeakOwnership)) {
      fail('usage', 'new WeakHandle() takes no argument. Call weak() on a shared handle.');
    }
    this.#weak = weak;
  }

  /** How many owners the resource has. */
  get useCount(): number {
    return this.#weak?.get()?.control.owners ?? 0;
  }

  /** Whether the last owner has gone. */
  get expired(): boolean {
    return this.useCount === 0;
  }

  /** One more owner, or null if the last has gone. */
  lock(): SharedHandle<R> | null {
    const owned = this.#weak?.get() ?? null;
    return owned && newOwner(SharedHandle<R>, owned, callSite(this.lock));
  }
}

describeClass(WeakHandle, 'WeakHandle', ({ useCount }: WeakHandle) =>
  useCount > 0 ? `useCount ${useCount}` : 'expired',
);
