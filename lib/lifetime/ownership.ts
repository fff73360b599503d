// The rules of owning, whatever is owned: moving, assigning, swapping, disposing and locking. Each
// public owner class holds one `Ownership` and passes its calls on.

import { wrongType } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import type { Token } from '../core/finalizer.js';
import { UsageTracker } from '../usage/tracker.js';
import type { ControlBlock } from './control-block.js';
import { sanitizerHook } from './sanitizing.js';
import { DeleterControlBlock } from './deleter-control-block.js';
import {
  callSite,
  trackingHook,
  USING_DEPTH,
  type EntryPoint,
  type OwnerTracker,
} from './tracking.js';

/** What an owner holds. */
export interface Owned<Target> {
  readonly control: ControlBlock;
  /** Keeps the finalizer away for as long as it is reachable. */
  readonly token: Token;
  /** What the owner points at, which may be only a part of the resource. */
  readonly target: Target;
}

// Internal members have symbols as keys, so that no member of a user's subclass can replace them.

/** An owner's `Ownership`. */
export const OWNERSHIP = Symbol('ownership');
/** The method by which an owner is told what it holds now. */
export const ON_CHANGE = Symbol('on change');
/** The method that says whether another value is the same kind of owner. */
export const IS_PEER = Symbol('is peer');
/** The method that gives what a handle holds, by which the layers below the owners know one. */
export const HANDLE = Symbol('handle');

/** A pointer, a vector or a handle that owns something. */
export interface Owner<Target = unknown> {
  readonly [OWNERSHIP]: Ownership<Target>;
  [ON_CHANGE]?(owned: Owned<Target> | null): void;
  [IS_PEER]?(other: unknown): boolean;
  dispose(): void;
}

export function isOwner(value: unknown): value is Owner {
  return (value as Partial<Owner> | null | undefined)?.[OWNERSHIP] instanceof Ownership;
}

/** What a handle holds, or undefined for any other value. Throws for an empty handle. */
export function ownedByHandle(value: unknown): Owned<object> | undefined {
  return (value as { [HANDLE]?(): Owned<object> } | null | undefined)?.[HANDLE]?.();
}

/** The list that each new owner is added to, while `tidy` runs. */
export const newOwners: { list: Owner[] | null } = { list: null };

type Verb = 'disposed' | 'reset' | 'moved' | 'released';

const TIDIED =
  'It was made inside tidy() or for a cache. Return it from there, or give it to keep()';

export class Ownership<Target> {
  /** Null while the owner is empty. */
  owned: Owned<Target> | null = null;
  /** Whether `tidy` has to leave it alone. */
  isKept = false;
  /** Whether `tidy`, or a cache whose `make` failed, has disposed it. */
  wasTidied = false;
  readonly #owner: Owner<Target>;
  readonly #tracker: OwnerTracker | undefined;
  /** How it came to be empty and what it held until then, for the error that its next use gets. */
  #verb: Verb | null = null;
  #last: string | { readonly label: string; readonly allocatedAt: string; readonly at: string } =
    '';
  #isDisposed = false;

  /** `stack` is where the owner was made. */
  constructor(owner: Owner<Target>, stack: string) {
    this.#owner = owner;
    this.#tracker = trackingHook?.trackOwner('owner', stack);
    newOwners.list?.push(owner);
  }

  /** What it holds. Throws `moved` or `disposed` if that is nothing. */
  get(): Owned<Target> {
    return this.owned ?? this.#refuseEmpty();
  }

  #refuseEmpty(): never {
    const [verb, last] = [this.#verb, this.#last];
    if (!verb) {
      if (this.#isDisposed) fail('disposed', 'This owner was disposed. Make a new one.');
      fail('moved', 'This owner is empty. Assign one to it first.');
    }
    const { label, allocatedAt = '', at = '' } = typeof last === 'string' ? { label: last } : last;
    const history = trackingHook?.history(allocatedAt, verb, at) ?? '';
    const gone = this.#isDisposed || verb === 'reset';
    if (gone) sanitizerHook?.refusedPointer(label, allocatedAt, at);
    const remedy = gone ? 'Keep it for as long as it is used' : 'Use what took its place';
    const advice = gone && this.wasTidied ? TIDIED : remedy;
    return fail(
      gone ? 'disposed' : 'moved',
      `The owner of ${this.#lastName} was ${verb}. ${advice}.${history}`,
    );
  }

  get #lastName(): string {
    return named(typeof this.#last === 'string' ? this.#last : this.#last.label);
  }

  /** How it came to be empty, for the console. */
  describeEmpty(): string {
    if (this.#verb) return `${this.#lastName}, ${this.#verb}`;
    return this.#isDisposed ? 'disposed' : 'empty';
  }

  /** Makes this empty owner one more owner of a resource. */
  join(owned: Owned<Target>): void {
    this.#hold(owned);
    owned.control.owners++;
  }

  /** The ownership of another owner of the same kind. Throws `usage` for any other value. */
  ofPeer(other: unknown, expected = 'of the same class'): Ownership<Target> {
    if (!this.#owner[IS_PEER]?.(other)) wrongType('the other owner', expected, other);
    return (other as Owner<Target>)[OWNERSHIP];
  }

  /** Whether both own the same resource. */
  sharesWith(other: Ownership<Target>): boolean {
    return this.owned !== null && this.owned.control === other.owned?.control;
  }

  /** Takes what `other` holds, and lets go of what this held. */
  assign(other: Ownership<Target>, stack: string): void {
    this.#checkNotDisposed(other);
    if (other === this) return;
    const previous = this.owned;
    this.#hold(other.#empty('moved', stack));
    // The deleter comes last, so that both owners are in order even if it throws.
    previous?.control.dropOwner(stack);
  }

  /** Takes a new resource in place of its own, which it retires and which the caller has to give back. */
  replace(owned: Owned<Target>, why: string): ControlBlock {
    const { control } = this.get();
    control.extras.whyFreed = why;
    trackingHook?.replaced(control, owned.control);
    this.join(owned);
    control.owners--;
    control.retire('');
    return control;
  }

  swap(other: Ownership<Target>, stack: string): void {
    this.#checkNotDisposed(other);
    const mine = this.#empty('moved', stack);
    this.#hold(other.#empty('moved', stack));
    other.#hold(mine);
  }

  reset(stack: string): void {
    this.#empty('reset', stack)?.control.dropOwner(stack);
  }

  /** Empties it for good. The stack is captured only if there is something to let go of. */
  dispose(entry: EntryPoint, depth: number): void {
    this.#isDisposed = true;
    if (!this.owned) return;
    const stack = callSite(entry, depth);
    this.#empty('disposed', stack)!.control.dropOwner(stack);
  }

  /** Disposes, and if that freed the resource, waits until the GPU has given the memory back. */
  async disposeAndWait(entry: EntryPoint): Promise<void> {
    const control = this.owned?.control;
    this.dispose(entry, USING_DEPTH);
    if (control?.freed) await control.device.get(UsageTracker).frees.memoryReturned();
  }

  /** Empties the only owner, and gives up the resource without running its deleter. */
  release(stack: string): object {
    const { control } = this.get();
    if (!(control instanceof DeleterControlBlock)) {
      fail(
        'usage',
        `Cannot release ${named(control.label)}: its memory is a resource's. Allocate it from the device.`,
      );
    }
    const { frees, timeline } = control.device.get(UsageTracker);
    frees.enter();
    try {
      // The caller may destroy it at once.
      timeline?.submit();
      this.#empty('released', stack);
      return (control as DeleterControlBlock).release(stack);
    } finally {
      frees.leave();
    }
  }

  #checkNotDisposed(other: Ownership<Target>): void {
    if (this.#isDisposed) this.get();
    if (other.#isDisposed) other.get();
  }

  #hold(owned: Owned<Target> | null): void {
    if (owned) this.#verb = null;
    this.owned = owned;
    this.#owner[ON_CHANGE]?.(owned);
    this.#tracker?.holds(owned && owned.control);
  }

  #empty(verb: Verb, at: string): Owned<Target> | null {
    const { owned } = this;
    if (!owned) return null;
    const { label, allocatedAt } = owned.control;
    this.#verb = verb;
    this.#last = allocatedAt || at ? { label, allocatedAt, at } : label;
    this.#hold(null);
    return owned;
  }
}

/** Refers to something owned without keeping it alive, or keeping the finalizer away. */
export class WeakOwnership<Target> {
  readonly #token: WeakRef<Token>;
  readonly #owned = new WeakMap<Token, Owned<Target>>();

  constructor(owned: Owned<Target>) {
    this.#token = new WeakRef(owned.token);
    this.#owned.set(owned.token, owned);
  }

  /** What a new owner would hold, or null once the last owner has gone. */
  get(): Owned<Target> | null {
    const token = this.#token.deref();
    const owned = token && this.#owned.get(token);
    return owned && owned.control.owners > 0 ? owned : null;
  }
}
