import '../core/disposal.js';
import type { Region } from '../commands/region.js';
import { wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import type { TypedArray } from '../core/element-types.js';
import { Queue } from '../execution/queue.js';
import type { Deleter } from '../lifetime/deleters.js';
import { Ownership, OWNERSHIP } from '../lifetime/ownership.js';
import { callSite, USING_DEPTH } from '../lifetime/tracking.js';
import { DevicePtr, liveRegion, REFUSE_EMPTY, REGION, TOKEN } from '../pointers/device-ptr.js';
import { describeRegion, viewOf } from '../pointers/device-ptr.js';
import { IS_PEER } from './owner.js';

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
    this.#ownership = new Ownership(stack, (owned) => {
      this[REGION] = owned && owned.target;
      this[TOKEN] = owned && owned.token;
    });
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
    this.#ownership.assign(this.#ownershipOfPeer(other), callSite(this.assign));
  }

  /**
   * Exchanges what two owners hold, deleters included.
   *
   * @throws `disposed` if either is disposed, and `usage` if `other` is another kind of owner.
   */
  swap(other: this): void {
    this.#ownership.swap(this.#ownershipOfPeer(other), callSite(this.swap));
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
   * submit of any work that is recorded and pending.
   *
   * @throws What the deleter throws, if it runs now. Later, that goes to {@link onError}.
   */
  dispose(): void {
    this.#ownership.dispose(this.dispose, 1);
  }

  [Symbol.dispose](): void {
    this.#ownership.dispose(this[Symbol.dispose], USING_DEPTH);
  }

  /** Disposes, then waits until the GPU has given the memory back. */
  async [Symbol.asyncDispose](): Promise<void> {
    const control = this.#ownership.owned?.control;
    this.#ownership.dispose(this[Symbol.asyncDispose], USING_DEPTH);
    if (control?.freed) await control.device.get(Queue).memoryReturned();
  }

  /** @internal */
  get [OWNERSHIP](): Ownership<Region> {
    return this.#ownership;
  }

  /** @internal */
  abstract [IS_PEER](other: unknown): boolean;

  /** @internal */
  override [REFUSE_EMPTY](): Region {
    return this.#ownership.get().target;
  }

  #ownershipOfPeer(other: DeviceOwner<T>): Ownership<Region> {
    if (!this[IS_PEER](other)) wrongType('the other owner', 'of the same class', other);
    return other.#ownership;
  }
}

describeClass(DeviceOwner, 'DevicePtr', (owner: DeviceOwner) => {
  return describeRegion(owner[REGION]) ?? owner[OWNERSHIP].describeEmpty();
});
