import type { CopySource } from '../algorithms/copy.js';
import { lengthOf, sourceOf } from '../algorithms/operands.js';
import { route } from '../algorithms/route.js';
import { Region } from '../commands/region.js';
import { checkInteger } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import type { ElementType, TypedArray } from '../core/element-types.js';
import { checkOptions } from '../core/options.js';
import { handledOnLoss } from '../device/device-state.js';
import { ON_CHANGE, Ownership, OWNERSHIP, type Owned } from '../lifetime/ownership.js';
import { callSite, USING_DEPTH } from '../lifetime/tracking.js';
import type { MemorySource } from '../memory/memory-resource.js';
import type { AllocateOptions } from '../owners/options.js';
import { WITH_STACK } from '../owners/owner.js';
import { describeRegion, DevicePtr, liveRegion, viewOf } from '../pointers/device-ptr.js';
import { REFUSE_EMPTY, REGION, TOKEN } from '../pointers/device-ptr.js';
import { checkPolicy, type Policy } from '../queue/policy.js';
import { checkSameType, fillWithValue } from '../transfer/operations.js';
import { VectorStorage } from './vector-storage.js';

/** How a vector allocates. Every block that it moves to gets the same label, usage and alignment. */
export interface VectorOptions extends Omit<AllocateOptions, 'policy'> {
  /** How many elements it has room for at first. 0 by default. */
  readonly capacity?: number | undefined;
}

/**
 * An array on the GPU that grows, as `std::vector` does. It owns its memory, and is a
 * {@link DevicePtr} to its first `length` elements, so it goes wherever a pointer does. When it
 * outgrows its block it moves to a larger one, and the views of the old one end. A call that is
 * refused leaves it as it was. If WebGPU says later that a move failed, the vector has its old
 * elements and length again, and its next use throws that error once.
 *
 * @example
 * ```ts
 * using points = new DeviceVector(device, Float32Array, { usage: BufferUsage.VERTEX });
 * points.append([0, 1, 0]);
 * points.append(points);
 * console.log(await points.read()); // 0, 1, 0, 0, 1, 0
 * ```
 */
export class DeviceVector<T extends TypedArray = TypedArray>
  extends DevicePtr<T>
  implements Disposable, AsyncDisposable
{
  /** Its target is the whole block, of which the pointer's region is the start. */
  readonly #ownership: Ownership<Region>;
  #storage: VectorStorage | null = null;

  /** @throws `out-of-memory` if a budget refuses the capacity, and `range` past `maxBufferSize`. */
  constructor(source: MemorySource, Type: ElementType<T>, options?: VectorOptions);
  /** @internal */
  constructor(source: MemorySource, marker: typeof WITH_STACK, stack: string);
  constructor(source: MemorySource, Type: unknown, options: VectorOptions | string = {}) {
    super();
    const stack = Type === WITH_STACK ? (options as string) : callSite(new.target);
    this.#ownership = new Ownership(this, stack);
    if (Type === WITH_STACK) return;
    checkOptions(options, ['capacity', 'label', 'usage', 'alignment']);
    this.#storage = new VectorStorage(this, source, Type, options as VectorOptions, stack);
  }

  // These three do not count as a use, so they never throw the error of a failed move.

  override get length(): number {
    return (this.#storage?.restored ?? liveRegion(this)).length;
  }

  override get byteLength(): number {
    return (this.#storage?.restored ?? liveRegion(this)).layout.byteLength;
  }

  /** How many elements it can have before it has to move. */
  get capacity(): number {
    return this.#ownership.get().target.length;
  }

  /**
   * A view of its elements as they are now. It ends when the vector moves to another block.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  view(): DevicePtr<T> {
    return viewOf(liveRegion(this), this[TOKEN]);
  }

  /**
   * Adds host data, or the elements of a pointer, at the end.
   *
   * @throws `usage` for another element type or while an unsubmitted encoder may write the block that
   * it has to leave, `out-of-memory` if a budget refuses the growth, and
   * `range` past `maxBufferSize`.
   */
  append<Source extends CopySource<T>>(source: Source, policy?: Policy): void {
    const { type, device, length } = liveRegion(this);
    checkPolicy(policy, device);
    const from = sourceOf(source, device.limits.maxBufferSize / type.size - length);
    // Iterating ran the user's code, which may have changed the vector.
    const used = liveRegion(this);
    checkSameType(from, used);
    this.#storage!.grow(used.length + Math.ceil(lengthOf(from, type)), policy, (added) => {
      // Taking a new block may have evicted the source from a cache.
      if (from instanceof Region) from.allocation.checkLive();
      void route(from, added, policy, false);
    });
  }

  /**
   * Drops elements from the end, or adds zeros there.
   *
   * @throws `out-of-memory` if a budget refuses the growth, and `range` past `maxBufferSize`.
   */
  resize(length: number, policy?: Policy): void {
    const used = this.#check('length', length, policy);
    if (length <= used.length) return this.#storage!.shrink(length);
    const zero = used.type.kind === 'bigint' ? 0n : 0;
    this.#storage!.grow(length, policy, (added) => fillWithValue(added, zero, policy));
  }

  /**
   * Drops all the elements, and keeps the capacity.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  clear(): void {
    this.resize(0);
  }

  /**
   * Makes room for `capacity` elements, unless there is room already.
   *
   * @throws `out-of-memory` if a budget refuses, and `range` past `maxBufferSize`.
   */
  reserve(capacity: number, policy?: Policy): void {
    this.#check('capacity', capacity, policy);
    if (capacity > this.capacity) this.#storage!.reallocate(capacity, policy);
  }

  /**
   * As `reserve`, for a size that the GPU may have no room for. WebGPU says so late, so this moves
   * only once the new block is known to be good. The vector can be used meanwhile.
   *
   * @throws It rejects with `out-of-memory`, and then the vector is as it was.
   */
  reserveAsync(capacity: number): Promise<void> {
    return handledOnLoss(this.#reserveAsync(capacity));
  }

  async #reserveAsync(capacity: number): Promise<void> {
    this.#check('capacity', capacity, undefined);
    if (capacity > this.capacity) await this.#storage!.reallocateOnceMade(capacity);
  }

  /**
   * Moves to a block of just its length.
   *
   * @throws `out-of-memory` if a budget has no room for both blocks.
   */
  shrinkToFit(policy?: Policy): void {
    this.#check('length', this.length, policy);
    if (this.length < this.capacity) this.#storage!.reallocate(this.length, policy);
  }

  /**
   * A new vector with this one's memory. Views stay valid, and this one can no longer be used.
   *
   * @throws `moved` or `disposed` if it was moved or disposed before.
   */
  move(): DeviceVector<T> {
    const used = liveRegion(this);
    const stack = callSite(this.move);
    const storage = this.#storage!;
    const moved = new DeviceVector<T>(storage.source, WITH_STACK, stack);
    this.#storage = null;
    moved.#storage = storage;
    storage.vector = moved;
    moved.#ownership.assign(this.#ownership, stack);
    moved[REGION] = used;
    return moved;
  }

  /** Frees its memory: now, or right after the submit of the work that uses it. */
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
  get [OWNERSHIP](): Ownership<Region> {
    return this.#ownership;
  }

  /** @internal */
  [ON_CHANGE](owned: Owned<Region> | null): void {
    this[TOKEN] = owned && owned.token;
    if (owned) return;
    this[REGION] = null;
    this.#storage?.close();
    this.#storage = null;
  }

  /** @internal */
  override [REFUSE_EMPTY](): Region {
    this.#storage?.throwFailure();
    return this.#ownership.get().target;
  }

  #check(name: string, count: number, policy: Policy | undefined): Region {
    const used = liveRegion(this);
    checkInteger(name, count, 0, undefined, used.label);
    checkPolicy(policy, used.device);
    return used;
  }

  static {
    describeClass(this, 'DevicePtr', (vector: DeviceVector) => {
      return (
        describeRegion(vector.#storage?.restored ?? vector[REGION]) ??
        vector.#ownership.describeEmpty()
      );
    });
  }
}
