import type { Token } from '../core/finalizer.js';
import { onRejection } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import type { TrackedResource } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import { ControlBlock } from './control-block.js';
import { trackingHook } from './tracking.js';

/** Resources that have a deleter which has not started yet. */
const owned = new WeakSet<object>();

export function hasOwner(resource: object): boolean {
  return owned.has(resource);
}

/** Owns a whole object, which goes to a deleter. */
export abstract class DeleterControlBlock<R extends object = object> extends ControlBlock<R> {
  constructor(
    readonly device: DeviceState,
    readonly resource: R,
    readonly label: string,
    readonly byteLength: number,
    readonly deleter: (resource: never) => unknown,
    /** Null for an object that the library cannot see into, which any command may use. */
    readonly tracked: TrackedResource | null,
  ) {
    super();
  }

  override start(allocatedAt: string): Token {
    owned.add(this.resource);
    return super.start(allocatedAt);
  }

  /** Gives the resource to the caller without running the deleter. */
  release(releasedAt: string): R {
    this.expire(releasedAt);
    owned.delete(this.resource);
    trackingHook?.freed(this);
    trackingHook?.handedBack(this, releasedAt);
    return this.resource;
  }

  giveBack(): void {
    const { frees } = this.device.get(UsageTracker);
    frees.afterAllWork(this.tracked, this.backing?.size ?? this.byteLength, () => {
      frees.runDeleter(() => this.#runDeleter());
    });
  }

  protected abandon(): void {
    owned.delete(this.resource);
  }

  #runDeleter(): void {
    const { resource, deleter, tracked } = this;
    owned.delete(resource);
    if (tracked) {
      tracked.isKnownToLibrary = false;
      tracked.isFreed ||= !this.hasUsersDeleter;
      this.device.get(UsageTracker).forget(tracked);
    }
    trackingHook?.handedBack(this);
    onRejection(deleter(resource as never));
  }
}
