import '../core/disposal.js';
import type { Region } from '../commands/region.js';
import { describeClass } from '../core/classes.js';
import type { TypedArray } from '../core/element-types.js';
import type { Deleter } from '../lifetime/deleters.js';
import { IS_PEER, ON_CHANGE, Ownership, OWNERSHIP, type Owned } from '../lifetime/ownership.js';
import { callSite, USING_DEPTH } from '../lifetime/tracking.js';
import { DevicePtr, liveRegion, REFUSE_EMPTY, REGION, TOKEN } from '../pointers/device-ptr.js';
import { describeRegion, viewOf } from '../pointers/device-ptr.js';

/**
 * What unique and shared owners have in common. An owner is a {@link DevicePtr} too, so it goes
 * wherever a view does. Using an empty one throws `moved` or `disposed`.
 */
export abstract class DeviceOwner<T extends TypedArray = TypedArray>
  extends DevicePtr<T>
  implements Disposable, AsyncDisposable
{
  readonly #ownership: Ownership<Region>;

  protected constructor(stack: string) {
    super();
    this.#ownership = new Ownership(this, stack);
  }

  /** Whether it owns nothing. */
  get empty(): boolean {
    return this[REGION] === null;
  }

  /** What will free the buffer. Null when empty, and for a resource's memory. */
  get deleter(): Deleter | null {
    return (this.#ownership.owned?.control.deleter as Deleter | undefined) ?? null;
  }

  /** The raw buffer, or null when empty. It stays owned. */
  get(): GPUBuffer | null {
    return this[REGION] && this.buffer;
  }

  /**
   * A view of all that it points at. The view follows the memory, not this owner.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  view(): DevicePtr<T> {
    return viewOf(liveRegion(this), this[TOKEN]);
  }

  /**
   * Lets go of what it holds, and takes what `other` holds, which leaves that empty.
   *
   * @throws `disposed` if either is disposed, and `usage` if `other` is another kind of owner.
   */
  assign(other: this): void {
    this.#ownership.assign(this.#ownership.ofPeer(other), callSite(this.assign));
  }

  /**
   * Exchanges what two owners hold, deleters included.
   *
   * @throws `disposed` if either is disposed, and `usage` if `other` is another kind of owner.
   */
  swap(other: this): void {
    this.#ownership.swap(this.#ownership.ofPeer(other), callSite(this.swap));
  }

  /**
   * Lets go of what it holds. It can be assigned again.
   *
   * @throws What the deleter throws, if it runs now.
   */
  reset(): void {
    this.#ownership.reset(callSite(this.reset));
  }

  /**
   * Lets go of what it holds, for good. The last owner's deleter runs now, or right after the
   * submit of the work that uses the memory.
   *
   * @throws What the deleter throws, if it runs now. Later, that goes to {@link onError}.
   */
  dispose(): void {
    this.#ownership.dispose(this.dispose, 1);
  }

  [Symbol.dispose](): void {
    this.#ownership.dispose(this[Symbol.dispose], USING_DEPTH);
  }

  /**
   * Disposes, submits the library's pending work, and waits until the GPU has given the memory back. It
   * does not wait for an encoder of yours, which keeps what it uses until you submit it.
   */
  [Symbol.asyncDispose](): Promise<void> {
    return this.#ownership.disposeAndWait(this[Symbol.asyncDispose]);
  }

  /** @internal */
  get [OWNERSHIP](): Ownership<Region> {
    return this.#ownership;
  }

  /** @internal */
  [ON_CHANGE](owned: Owned<Region> | null): void {
    this[REGION] = owned && owned.target;
    this[TOKEN] = owned && owned.token;
  }

  /** @internal */
  abstract [IS_PEER](other: unknown): boolean;

  /** @internal */
  override [REFUSE_EMPTY](): Region {
    return this.#ownership.get().target;
  }
}

describeClass(DeviceOwner, 'DevicePtr', (owner: DeviceOwner) => {
  return describeRegion(owner[REGION]) ?? owner[OWNERSHIP].describeEmpty();
});
