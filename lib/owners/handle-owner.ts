import '../core/disposal.js';
import { checkDevice, checkFunction, checkLabel, hasMethod } from '../core/checks.js';
import { isBuffer, isTexture, wrongType } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { textureBytes } from '../core/texture-formats.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import { DeviceState } from '../device/device-state.js';
import { Queue } from '../execution/queue.js';
import { ControlBlock, hasOwner } from '../lifetime/control-block.js';
import { defaultDeviceDelete, isDefaultDeleter, type Destroyable } from '../lifetime/deleters.js';
import { HANDLE, Ownership, OWNERSHIP, type Owned } from '../lifetime/ownership.js';
import { callSite, trackingHook, USING_DEPTH } from '../lifetime/tracking.js';
import { IS_PEER } from './owner.js';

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
    this.#ownership = new Ownership(stack);
  }

  /**
   * The resource. It stays owned.
   *
   * @throws `moved` or `disposed` if the handle is empty.
   */
  get value(): R {
    return this.#ownership.get().target;
  }

  /** Whether it owns nothing. */
  get empty(): boolean {
    return this.#ownership.owned === null;
  }

  /** The resource's name in errors and leak reports. */
  get label(): string {
    return this.#ownership.owned?.control.label ?? '';
  }

  /** What will free the resource. Null when empty. */
  get deleter(): ((resource: R) => unknown) | null {
    return (this.#ownership.owned?.control.deleter as (resource: R) => unknown) ?? null;
  }

  /** The resource, or null when empty. It stays owned. */
  get(): R | null {
    return this.#ownership.owned?.target ?? null;
  }

  /**
   * Lets go of what it holds, and takes what `other` holds, which leaves that empty.
   *
   * @throws `disposed` if either was disposed, and `usage` if `other` is of another class.
   */
  assign(other: this): void {
    this.#ownership.assign(this.#ownershipOfPeer(other), callSite(this.assign));
  }

  /**
   * Exchanges what two handles hold, deleters included.
   *
   * @throws `disposed` if either was disposed, and `usage` if `other` is of another class.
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
  get [OWNERSHIP](): Ownership<R> {
    return this.#ownership;
  }

  /** @internal */
  [HANDLE](): Owned<R> {
    return this.#ownership.get();
  }

  /** @internal */
  abstract [IS_PEER](other: unknown): boolean;

  #ownershipOfPeer(other: HandleOwner<R>): Ownership<R> {
    if (!this[IS_PEER](other)) wrongType('the other handle', 'of the same class', other);
    return other.#ownership;
  }
}

describeClass(HandleOwner, 'Handle', (handle: HandleOwner<object>) => {
  const { owned } = handle[OWNERSHIP];
  if (!owned) return handle[OWNERSHIP].describeEmpty();
  return `${owned.control.kind} ${named(owned.control.label)}, live`;
});

/** The bytes that one query's result takes. */
const QUERY_BYTES = 8;

function isQuerySet(resource: object): resource is GPUQuerySet {
  return resource.constructor?.name === 'GPUQuerySet';
}

class HandleControlBlock<R extends object> extends ControlBlock<R> {
  override get kind(): ControlBlock['kind'] {
    const { resource } = this;
    if (isTexture(resource)) return 'texture';
    if (isQuerySet(resource)) return 'query-set';
    return isBuffer(resource) ? 'buffer' : 'handle';
  }
}

function bytesOfResource(resource: object): number {
  if (isTexture(resource)) return textureBytes(resource);
  if (isQuerySet(resource)) return resource.count * QUERY_BYTES;
  return isBuffer(resource) ? resource.size : 0;
}

/** @internal Takes over a resource. If it throws, the resource is still the caller's. */
export function adoptResource<R extends object>(
  device: GPUDevice,
  resource: R,
  options: HandleOptions<R> = {},
  stack = '',
): Owned<R> {
  const state = DeviceState.of(checkDevice(device));
  if (Object(resource) !== resource) wrongType('what a handle owns', 'an object', resource);
  checkOptions(options, ['deleter', 'label']);
  const { label: ownLabel } = resource as { label?: unknown };
  const label = checkLabel(options.label ?? (typeof ownLabel === 'string' ? ownLabel : ''));
  const { deleter = defaultDeviceDelete as (resource: R) => unknown } = options;
  checkFunction('the deleter', deleter);
  const destroys = isDefaultDeleter(deleter);
  if (destroys && !hasMethod(resource, 'destroy')) {
    fail('usage', `The object ${named(label)} has no destroy() method. Give it a deleter.`);
  }
  const isPooled = isBuffer(resource) && DeviceBuffer.of(state, resource).blockUsers > 0;
  if (hasOwner(resource) || (isPooled && destroys)) {
    fail('usage', `The object ${named(label)} has an owner already. Share that one.`);
  }
  const byteLength = bytesOfResource(resource);
  const control = new HandleControlBlock(state, resource, label, byteLength, deleter);
  control.exposed = true;
  trackingHook?.adopted(resource);
  return { control, token: control.start(stack), target: resource };
}
