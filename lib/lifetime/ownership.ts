// The rules of owning, whatever is owned: moving, assigning, swapping, disposing and locking. Each
// public owner class holds one `Ownership` and passes its calls on.

import { fail, named } from '../core/errors.js';
import type { ControlBlock } from './control-block.js';
import type { Token } from './finalizer.js';
import { callSite, trackingHook, type EntryPoint, type OwnerTracker } from './tracking.js';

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
/** The method that gives what a handle holds, by which the layers below the owners know one. */
export const HANDLE = Symbol('handle');

/** What a handle holds, or undefined for any other value. Throws for an empty handle. */
export function ownedByHandle(value: unknown): Owned<object> | undefined {
  return (value as { [HANDLE]?(): Owned<object> } | null | undefined)?.[HANDLE]?.();
}

type Verb = 'disposed' | 'reset' | 'moved' | 'released';

/** How an owner came to be empty, for the error that its next use gets. */
interface Emptied {
  readonly verb: Verb;
  readonly label: string;
  readonly allocatedAt: string;
  readonly at: string;
}

export class Ownership<Target> {
  /** Null while the owner is empty. */
  owned: Owned<Target> | null = null;
  readonly #tracker: OwnerTracker | undefined;
  readonly #onChange: ((owned: Owned<Target> | null) => void) | undefined;
  #emptied: Emptied | null = null;
  #disposed = false;

  /** `stack` is where the owner was made. `onChange` hears of each new value of `owned`. */
  constructor(stack: string, onChange?: (owned: Owned<Target> | null) => void) {
    this.#tracker = trackingHook?.trackOwner('owner', stack);
    this.#onChange = onChange;
  }

  /** What it holds. Throws `moved` or `disposed` if that is nothing. */
  get(): Owned<Target> {
    if (this.owned) return this.owned;
    if (!this.#emptied) {
      if (this.#disposed) fail('disposed', 'This owner was disposed. Make a new one.');
      fail('moved', 'This owner is empty. Assign one to it first.');
    }
    const { verb, label, allocatedAt, at } = this.#emptied;
    const history = trackingHook?.history(allocatedAt, verb, at) ?? '';
    const gone = this.#disposed || verb === 'reset';
    const remedy = gone ? 'Keep it for as long as it is used' : 'Use what took its place';
    return fail(
      gone ? 'disposed' : 'moved',
      `The owner of ${named(label)} was ${verb}. ${remedy}.${history}`,
    );
  }

  /** How it came to be empty, for the console. */
  describeEmpty(): string {
    if (this.#emptied) return `${named(this.#emptied.label)}, ${this.#emptied.verb}`;
    return this.#disposed ? 'disposed' : 'empty';
  }

  /** Makes this empty owner one more owner of a resource. */
  join(owned: Owned<Target>): void {
    this.#hold(owned);
    owned.control.owners++;
  }

  /** Whether both own the same resource. */
  sharesWith<Other>(other: Ownership<Other>): boolean {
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

  /** Takes a new resource in place of its own, whose views then fail with the message `why`. */
  replace(owned: Owned<Target>, why: string): void {
    const { control } = this.get();
    control.whyFreed = why;
    trackingHook?.replaced(control, owned.control);
    this.join(owned);
    control.dropOwner('');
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
    this.#disposed = true;
    if (!this.owned) return;
    const stack = callSite(entry, depth);
    this.#empty('disposed', stack)!.control.dropOwner(stack);
  }

  /** Empties the only owner, and gives up the resource without running its deleter. */
  release(stack: string): object {
    const { control } = this.get();
    this.#empty('released', stack);
    return control.release(stack);
  }

  #checkNotDisposed(other: Ownership<Target>): void {
    if (this.#disposed) this.get();
    if (other.#disposed) other.get();
  }

  #hold(owned: Owned<Target> | null): void {
    if (owned) this.#emptied = null;
    this.owned = owned;
    this.#onChange?.(owned);
    this.#tracker?.holds(owned && owned.control);
  }

  #empty(verb: Verb, at: string): Owned<Target> | null {
    const { owned } = this;
    if (!owned) return null;
    const { label, allocatedAt } = owned.control;
    this.#emptied = { verb, label, allocatedAt, at };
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
