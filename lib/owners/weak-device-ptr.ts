import type { Lease } from '../core/allocation.js';
import type { TypedArray } from '../core/element-types.js';
import type { Region } from '../core/region.js';
import { callSite } from '../core/tracking.js';
import type { OwnedMemory } from './owned-memory.js';
import type { SharedDevicePtr } from './shared-device-ptr.js';

type SharedClass<T extends TypedArray> = new (stack: string) => SharedDevicePtr<T>;

/** Watches shared memory without keeping it, from `weak()`. It needs no disposing. */
export class WeakDevicePtr<T extends TypedArray = TypedArray> {
  readonly #lease: WeakRef<Lease>;
  /** Filed under the lease, so that the buffer is not kept alive either. */
  readonly #region = new WeakMap<Lease, Region>();
  readonly #Shared: SharedClass<T>;

  private constructor(region: Region, lease: Lease, Shared: SharedClass<T>) {
    this.#lease = new WeakRef(lease);
    this.#region.set(lease, region);
    this.#Shared = Shared;
  }

  /** @internal */
  static of<T extends TypedArray>(
    owner: SharedDevicePtr<T>,
    Shared: SharedClass<T>,
  ): WeakDevicePtr<T> {
    return new WeakDevicePtr(owner.live(), owner.lease!, Shared);
  }

  /** How many owners the memory has. */
  get useCount(): number {
    const lease = this.#lease.deref();
    return lease ? (this.#region.get(lease)!.allocation as OwnedMemory).useCount : 0;
  }

  /** Whether the last owner has gone. */
  get expired(): boolean {
    return this.useCount === 0;
  }

  /** One more owner, or null if the last has gone. */
  lock(): SharedDevicePtr<T> | null {
    if (this.expired) return null;
    const lease = this.#lease.deref()!;
    return new this.#Shared(callSite(this.lock)).join({ region: this.#region.get(lease)!, lease });
  }
}
