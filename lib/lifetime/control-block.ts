// As behind `std::shared_ptr`, a control block is the one record that all owners of a resource
// share. It counts them, knows whether the resource is still live, and frees it exactly once.

import { fail, named } from '../core/errors.js';
import { unwatch, watch, type Token, type Watcher } from '../core/finalizer.js';
import { leakReports, runReporting } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import { clock, type Tracked } from '../usage/tracked.js';
import { isDefaultDeleter } from './deleters.js';
import type { GpuResource } from './gpu-resource.js';
import { sanitizerHook } from './sanitizing.js';
import { trackingHook, usageOf, type OwnerTracker } from './tracking.js';

/** An instance of a class is less than half the size of `{}`. */
class EmptyToken {}

/** What few control blocks have. It stands apart, so that a temporary stays small. */
class Extras {
  /** Stacks, which are captured only while a leak check runs. */
  allocatedAt = '';
  freedAt = '';
  /** What to tell whoever uses it after the free, if its owner did not simply let go. */
  whyFreed = '';
  /** For memory from `malloc`: where it came from, and how leak checks follow it. */
  manual: { readonly source: object; readonly tracker: OwnerTracker | undefined } | null = null;
  /** Each is called when the memory from an address on is no longer in use. A free gives 0. */
  readonly onRetract = new Set<(from: number) => void>();
}

export abstract class ControlBlock<R extends object = object> implements Watcher {
  /** How many owners the resource has. Memory from `malloc` has none. */
  owners = 0;
  freed = false;
  /** Whether users have seen the raw resource, so that a bind group of theirs may hold it. */
  exposed = false;
  watchState: Watcher['watchState'] = null;
  #extras: Extras | null = null;

  abstract readonly device: DeviceState;
  abstract readonly resource: R;
  abstract readonly label: string;
  abstract readonly byteLength: number;
  /** Frees the resource. It is null for memory that goes back to a memory resource. */
  abstract readonly deleter: ((resource: never) => unknown) | null;
  /** What kind of resource it is, for leak reports. */
  abstract readonly kind: 'buffer' | 'texture' | 'query-set' | 'handle';
  /** The buffer or texture, if the library knows whether making it succeeded. */
  abstract readonly backing: GpuResource | null;
  /** What the tracker knows it as, if anything yet. */
  abstract readonly tracked: Tracked | null;

  get extras(): Extras {
    return (this.#extras ??= new Extras());
  }

  get allocatedAt(): string {
    return this.#extras?.allocatedAt ?? '';
  }

  /** Starts its life. The finalizer steps in if the token is collected before `free`. */
  start(allocatedAt: string): Token {
    const token = new EmptyToken();
    if (allocatedAt) this.extras.allocatedAt = allocatedAt;
    watch(token, this);
    trackingHook?.allocated(this);
    return token;
  }

  checkLive(): void {
    if (this.freed) this.#refuseFreed();
  }

  #refuseFreed(): never {
    sanitizerHook?.refusedPointer(this.label, this.allocatedAt, this.#extras?.freedAt ?? '');
    const remedy = 'Keep its owner alive for as long as it is used.';
    const usual = `The memory of ${named(this.label)} was freed. ${remedy}${this.#history}`;
    return fail('disposed', this.#extras?.whyFreed || usual);
  }

  get #history(): string {
    return trackingHook?.history(this.allocatedAt, 'freed', this.#extras?.freedAt ?? '') ?? '';
  }

  /** Counts one owner less, and frees the resource if that was the last. */
  dropOwner(stack: string): void {
    if (--this.owners === 0) this.free(stack);
  }

  free(freedAt: string): void {
    this.retire(freedAt);
    this.giveBack();
  }

  /** The first half of `free`: its views end, and a later use through a kept group throws. */
  retire(freedAt: string): void {
    this.expire(freedAt);
    const { tracked } = this;
    // A deleter of the user's may put the resource to other use, with the groups that it has.
    if (tracked && !this.hasUsersDeleter) {
      const why = this.#extras?.whyFreed;
      tracked.isFreed = true;
      tracked.freedNote = why ? ` ${why}` : this.#history;
    } else if (tracked) {
      tracked.resource.givenUpAt = ++clock.now;
    }
    trackingHook?.freed(this);
    sanitizerHook?.freed(this, freedAt);
  }

  /** Takes `retire` back, and gives a new token. */
  revive(): Token {
    this.freed = false;
    this.extras.whyFreed = '';
    if (this.tracked) this.tracked.isFreed = false;
    return this.start(this.allocatedAt);
  }

  /** The second half of `free`: it gives the resource up, as soon as no unsubmitted work uses it. */
  abstract giveBack(): void;

  /** Tells the streams and reads that are under way that the memory from this address on has gone. */
  retract(from: number): void {
    if (this.#extras) for (const listener of [...this.#extras.onRetract]) listener(from);
  }

  /**
   * Reports a forgotten resource and frees it. One that was exposed may still be in a bind group,
   * so it is left to WebGPU's own collector, unless the user's deleter says what to do.
   */
  onCollected(): void {
    const { kind, label, byteLength, allocatedAt } = this;
    leakReports.send({ kind, label, byteLength, usage: usageOf(this), stack: allocatedAt });
    this.expire('');
    if (this.hasUsersDeleter || !this.exposed) runReporting(() => this.giveBack());
    else this.abandon();
  }

  /** Stops keeping the resource alive, without freeing it. */
  protected abstract abandon(): void;

  protected get hasUsersDeleter(): boolean {
    return this.deleter !== null && !isDefaultDeleter(this.deleter);
  }

  /** Marks it freed, after which its views throw. */
  protected expire(freedAt: string): void {
    this.freed = true;
    if (freedAt) this.extras.freedAt = freedAt;
    unwatch(this);
    this.retract(0);
  }
}
