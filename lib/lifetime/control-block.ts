// As behind `std::shared_ptr`, a control block is the one record that all owners of a resource
// share. It counts them, knows whether the resource is still live, and frees it exactly once.

import { fail, named } from '../core/errors.js';
import { leakReports, onRejection, runReporting } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import { isDefaultDeleter } from './deleters.js';
import { unwatch, watch, type Token, type Watch, type Watcher } from './finalizer.js';
import { PendingFrees } from './pending-frees.js';
import { trackingHook, usageOf, type OwnerTracker } from './tracking.js';

/** Resources that have a deleter which has not started yet. */
const owned = new WeakSet<object>();

export function hasOwner(resource: object): boolean {
  return owned.has(resource);
}

export class ControlBlock<R extends object = object> implements Watcher {
  /** How many owners the resource has. Memory from `malloc` has none. */
  owners = 0;
  freed = false;
  /** Whether users have seen the raw resource, so that a bind group of theirs may hold it. */
  exposed = false;
  /** For memory from `malloc`: where it came from, and how leak checks follow it. */
  manual: { readonly source: object; readonly tracker: OwnerTracker | undefined } | null = null;
  /** Stacks, which are captured only while a leak check runs. */
  allocatedAt = '';
  freedAt = '';
  /** What to tell whoever uses it after the free, if its owner did not simply let go. */
  whyFreed = '';
  #watch: Watch | undefined;

  constructor(
    readonly device: DeviceState,
    readonly resource: R,
    readonly label: string,
    readonly byteLength: number,
    /** Frees the resource. It is null in a subclass that overrides `giveBack` instead. */
    readonly deleter: ((resource: never) => unknown) | null,
  ) {}

  /** What kind of resource it is, for leak reports. */
  get kind(): 'buffer' | 'texture' | 'query-set' | 'handle' {
    return 'buffer';
  }

  /** Starts its life. The finalizer steps in if the token is collected before `free`. */
  start(allocatedAt: string): Token {
    const token = {};
    this.allocatedAt = allocatedAt;
    this.#watch = watch(token, this);
    if (this.deleter) owned.add(this.resource);
    trackingHook?.allocated(this);
    return token;
  }

  checkLive(): void {
    if (this.freed) this.#refuseFreed();
  }

  #refuseFreed(): never {
    if (this.whyFreed) fail('disposed', this.whyFreed);
    fail(
      'disposed',
      `The memory of ${named(this.label)} was freed. Keep its owner alive for as long as it is used.` +
        (trackingHook?.history(this.allocatedAt, 'freed', this.freedAt) ?? ''),
    );
  }

  /** Counts one owner less, and frees the resource if that was the last. */
  dropOwner(stack: string): void {
    if (--this.owners === 0) this.free(stack);
  }

  free(freedAt: string): void {
    this.expire(freedAt);
    trackingHook?.freed(this);
    this.giveBack();
  }

  /** Gives the resource to the caller without running the deleter. */
  release(releasedAt: string): R {
    this.expire(releasedAt);
    owned.delete(this.resource);
    trackingHook?.freed(this);
    trackingHook?.handedBack(this, releasedAt);
    return this.resource;
  }

  /**
   * Reports a forgotten resource and frees it. One that was exposed may still be in a bind group,
   * so it is left to WebGPU's own collector, unless the user's deleter says what to do.
   */
  onCollected(): void {
    const { kind, label, byteLength, allocatedAt, deleter } = this;
    leakReports.send({ kind, label, byteLength, usage: usageOf(this), stack: allocatedAt });
    this.expire('');
    const hasUsersDeleter = deleter !== null && !isDefaultDeleter(deleter);
    if (hasUsersDeleter || !this.exposed) runReporting(() => this.giveBack());
    else owned.delete(this.resource);
  }

  /** Marks it freed, after which its views throw. */
  protected expire(freedAt: string): void {
    this.freed = true;
    this.freedAt = freedAt;
    unwatch(this.#watch!);
  }

  /** Runs the deleter, as soon as no unsubmitted work may use the resource. */
  protected giveBack(): void {
    const { resource, deleter } = this;
    this.device.get(PendingFrees).afterPendingWork(this.heldBytes, () => {
      owned.delete(resource);
      trackingHook?.handedBack(this);
      onRejection(deleter!(resource as never));
    });
  }

  /** The memory that stays allocated until the deleter has run. */
  protected get heldBytes(): number {
    return this.byteLength;
  }
}
