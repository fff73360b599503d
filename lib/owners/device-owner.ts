import '../core/disposal.js';
import { wrongType } from '../core/checks.js';
import type { Deleter } from '../core/deleters.js';
import type { TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { callSite, tracking, USING_DEPTH, type Claim, type EntryPoint } from '../core/tracking.js';
import { memoryReturned } from '../execution/synchronize.js';
import { DevicePtr } from '../pointers/device-ptr.js';
import type { Holding } from './allocate.js';
import type { OwnedMemory } from './owned-memory.js';

/** How an owner came to be empty, for the error that its next use gets. */
interface Vacancy {
  readonly verb: 'disposed' | 'reset' | 'moved' | 'released';
  readonly label: string;
  readonly allocatedAt: string;
  readonly at: string;
}

/**
 * What unique and shared owners have in common. An owner is a {@link DevicePtr} too, so it goes
 * wherever a view does. Using an empty one throws `moved` or `disposed`.
 */
export abstract class DeviceOwner<T extends TypedArray = TypedArray>
  extends DevicePtr<T>
  implements Disposable, AsyncDisposable
{
  readonly #claim: Claim | undefined;
  #vacancy: Vacancy | null = null;
  #disposed = false;

  protected constructor(stack: string) {
    super();
    this.#claim = tracking.hook?.claim('owner', stack);
  }

  /** Whether it owns nothing. */
  get empty(): boolean {
    return this.region === null;
  }

  /** What will free the buffer. Null when empty, and for a resource's memory. */
  get deleter(): Deleter | null {
    return this.memory?.deleter ?? null;
  }

  /** The raw buffer, or null when empty. It stays owned. */
  get(): GPUBuffer | null {
    return this.region && this.buffer;
  }

  /** A view of all that it points at. The view follows the memory, not this owner. */
  view(): DevicePtr<T> {
    return DevicePtr.over(this.live(), this.lease);
  }

  /** Lets go of what it holds, and takes what `other` holds, which leaves that empty. */
  assign(other: this): void {
    this.#checkPartner(other);
    if (other === this) return;
    const stack = callSite(this.assign);
    const previous = this.memory;
    this.#hold(other.#vacate('moved', stack));
    drop(previous, stack);
  }

  /** Exchanges what two owners hold, deleters included. */
  swap(other: this): void {
    this.#checkPartner(other);
    const stack = callSite(this.swap);
    const mine = this.#vacate('moved', stack);
    this.#hold(other.#vacate('moved', stack));
    other.#hold(mine);
  }

  /** Lets go of what it holds. It can be assigned again. */
  reset(): void {
    this.#letGo('reset', callSite(this.reset));
  }

  /**
   * Lets go of what it holds, for good. The last owner's deleter runs now, or right after the
   * submit of any work that is recorded and pending.
   */
  dispose(): void {
    this.#finish(this.dispose, 1);
  }

  [Symbol.dispose](): void {
    this.#finish(this[Symbol.dispose], USING_DEPTH);
  }

  /** Disposes, then waits until the GPU has given the memory back. */
  async [Symbol.asyncDispose](): Promise<void> {
    const { memory } = this;
    this.#finish(this[Symbol.asyncDispose], USING_DEPTH);
    if (memory?.freed) await memoryReturned(memory.buffer.device);
  }

  /** @internal */
  get memory(): OwnedMemory | undefined {
    return this.region?.allocation as OwnedMemory | undefined;
  }

  /** @internal Makes this empty owner one more owner of some memory. */
  join(holding: Holding): this {
    this.#hold(holding);
    this.memory!.useCount++;
    return this;
  }

  /** @internal Hands what it holds to an empty owner, which is made only once that is sure. */
  protected moveInto<Target extends DeviceOwner<T>>(
    Class: new (stack: string) => Target,
    stack: string,
  ): Target {
    this.live();
    const target = new Class(stack);
    target.#hold(this.#vacate('moved', stack));
    return target;
  }

  /** @internal */
  protected abandon(stack: string): void {
    this.#vacate('released', stack);
  }

  /** @internal Whether `other` is the same kind of owner. */
  protected abstract isPeer(other: unknown): boolean;

  /** @internal */
  protected override refuseEmpty(): never {
    if (!this.#vacancy) {
      if (this.#disposed) fail('disposed', 'This owner was disposed. Make a new one.');
      fail('moved', 'This owner is empty. Assign one to it first.');
    }
    const { verb, label, allocatedAt, at } = this.#vacancy;
    const history = tracking.hook?.history(allocatedAt, verb, at) ?? '';
    const gone = this.#disposed || verb === 'reset';
    const remedy = gone ? 'Keep it for as long as it is used' : 'Use what took its place';
    fail(
      gone ? 'disposed' : 'moved',
      `The owner of ${named(label)} was ${verb}. ${remedy}.${history}`,
    );
  }

  #checkPartner(other: DeviceOwner<T>): void {
    if (!this.isPeer(other)) wrongType('the other owner', 'of the same class', other);
    if (this.#disposed) this.refuseEmpty();
    if (other.#disposed) other.refuseEmpty();
  }

  #hold(holding: Holding | null): void {
    if (holding) this.#vacancy = null;
    this.region = holding?.region ?? null;
    this.lease = holding?.lease ?? null;
    this.#claim?.holds(this.memory ?? null);
  }

  #vacate(verb: Vacancy['verb'], at: string): Holding | null {
    const { region, lease } = this;
    if (!region || !lease) return null;
    const { label, allocatedAt } = region.allocation;
    this.#vacancy = { verb, label, allocatedAt, at };
    this.#hold(null);
    return { region, lease };
  }

  #finish(entry: EntryPoint, depth: number): void {
    this.#disposed = true;
    if (this.region) this.#letGo('disposed', callSite(entry, depth));
  }

  #letGo(verb: Vacancy['verb'], stack: string): void {
    const { memory } = this;
    this.#vacate(verb, stack);
    drop(memory, stack);
  }
}

/** Comes after a handle has changed, so that a deleter which throws or looks finds it in order. */
function drop(memory: OwnedMemory | undefined, stack: string): void {
  if (memory && --memory.useCount === 0) memory.free(stack);
}
