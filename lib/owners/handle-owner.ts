import '../core/disposal.js';
import { describeClass } from '../core/classes.js';
import { named } from '../core/errors.js';
import type { Destroyable } from '../lifetime/deleters.js';
import { HANDLE, IS_PEER, Ownership, OWNERSHIP, type Owned } from '../lifetime/ownership.js';
import { callSite, USING_DEPTH } from '../lifetime/tracking.js';

/** How a handle takes over a resource. */
export interface HandleOptions<R> {
  /** Frees the resource in place of the default, which calls its `destroy()`. */
  readonly deleter?: ((resource: R) => unknown) | undefined;
  /** Its name in errors and leak reports. By default that is the resource's own `label`. */
  readonly label?: string | undefined;
}

/** The options of `adopt`. They may be left out only if the resource has a `destroy()` method. */
export type HandleOptionsFor<R> = [R] extends [Destroyable]
  ? [options?: HandleOptions<R>]
  : [options: HandleOptions<R> & { readonly deleter: (resource: R) => unknown }];

/**
 * What unique and shared handles have in common. A handle owns something that is not a range of
 * memory: a texture, a query set, or an engine's object.
 */
export abstract class HandleOwner<R extends object> implements Disposable, AsyncDisposable {
  readonly #ownership: Ownership<R>;

  protected constructor(stack: string) {
    this.#ownership = new Ownership(this, stack);
  }

  /**
   * The resource. It stays owned.
   *
   * @throws `moved` or `disposed` if the handle is empty.
   */
  get value(): R {
    const { control, target } = this.#ownership.get();
    control.exposed = true;
    return target;
  }

  /**
   * The bytes of a texture's texels, a buffer or a query set. It is 0 for any other object.
   *
   * @throws `moved` or `disposed` if the handle is empty.
   */
  get byteLength(): number {
    return this.#ownership.get().control.byteLength;
  }

  /** Whether it owns nothing. */
  get empty(): boolean {
    return this.#ownership.owned === null;
  }

  /** The resource's name in errors and leak reports. */
  get label(): string {
    return this.#ownership.owned?.control.label ?? '';
  }

  /** What will free the resource. Null when empty, and for a resource's texture. */
  get deleter(): ((resource: R) => unknown) | null {
    return (this.#ownership.owned?.control.deleter as (resource: R) => unknown) ?? null;
  }

  /** The resource, or null when empty. It stays owned. */
  get(): R | null {
    return this.#ownership.owned && this.value;
  }

  /**
   * Resolves once a texture from {@link makeTexture} is known to have been made.
   *
   * @throws It rejects with `out-of-memory` if the GPU had no room, and with `usage` if WebGPU refused the
   * descriptor.
   */
  ready(): Promise<void> {
    const { device, backing, label, byteLength } = this.#ownership.get().control;
    return device.rejectIfLost(
      Promise.resolve(backing?.confirm()).then(() => backing?.checkSucceeded(label, byteLength)),
    );
  }

  /**
   * Lets go of what it holds, and takes what `other` holds, which leaves that empty.
   *
   * @throws `disposed` if either was disposed, and `usage` if `other` is of another class.
   */
  assign(other: this): void {
    this.#ownership.assign(this.#ownership.ofPeer(other), callSite(this.assign));
  }

  /**
   * Exchanges what two handles hold, deleters included.
   *
   * @throws `disposed` if either was disposed, and `usage` if `other` is of another class.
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
  get [OWNERSHIP](): Ownership<R> {
    return this.#ownership;
  }

  /** @internal */
  [HANDLE](): Owned<R> {
    return this.#ownership.get();
  }

  /** @internal */
  abstract [IS_PEER](other: unknown): boolean;
}

describeClass(HandleOwner, 'Handle', (handle: HandleOwner<object>) => {
  const { owned } = handle[OWNERSHIP];
  if (!owned) return handle[OWNERSHIP].describeEmpty();
  return `${owned.control.kind} ${named(owned.control.label)}, live`;
});
