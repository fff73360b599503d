import type { CopySource } from '../algorithms/copy.js';
import { lengthOf, sourceOf } from '../algorithms/operands.js';
import { route } from '../algorithms/route.js';
import { Region } from '../commands/region.js';
import { checkInteger } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { typeOfConstructor, type ElementType, type TypedArray } from '../core/element-types.js';
import { GpuPtrError, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { handledOnLoss } from '../device/device-state.js';
import { checkBufferSize } from '../device/limits.js';
import { checkCanMove } from '../execution/encoder-work.js';
import { targetOf, type Policy } from '../execution/policy.js';
import { Queue } from '../execution/queue.js';
import { Timeline } from '../execution/timeline.js';
import { Ownership, type Owned } from '../lifetime/ownership.js';
import { PendingFrees } from '../lifetime/pending-frees.js';
import { callSite, trackingHook, USING_DEPTH } from '../lifetime/tracking.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { allocate } from '../owners/allocate.js';
import type { AllocateOptions } from '../owners/options.js';
import { WITH_STACK } from '../owners/owner.js';
import { describeRegion, DevicePtr, liveRegion, viewOf } from '../pointers/device-ptr.js';
import { REFUSE_EMPTY, REGION, TOKEN } from '../pointers/device-ptr.js';
import { checkSameType, copyRegion, fillWithValue } from '../transfer/operations.js';

/** How a vector allocates. Every block that it moves to gets the same label, usage and alignment. */
export interface VectorOptions extends Omit<AllocateOptions, 'policy'> {
  /** How many elements it has room for at first. 0 by default. */
  readonly capacity?: number | undefined;
}

/** Sets the elements that a vector gains. */
type Write = (added: Region) => void;

/**
 * An array on the GPU that grows, as `std::vector` does. It owns its memory, and is a
 * {@link DevicePtr} to its first `length` elements, so it goes wherever a pointer does. When it
 * outgrows its block it moves to a larger one, and the views of the old one end. A call that is
 * refused leaves it as it was.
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
  readonly #source: MemorySource;
  #options: AllocateOptions = {};
  /** Whether its last growth had to make do with less than double. */
  #wasRefused = false;

  /** @throws `out-of-memory` if a budget refuses the capacity, and `range` past `maxBufferSize`. */
  constructor(source: MemorySource, Type: ElementType<T>, options?: VectorOptions);
  /** @internal */
  constructor(source: MemorySource, marker: typeof WITH_STACK, stack: string);
  constructor(source: MemorySource, Type: unknown, options: VectorOptions | string = {}) {
    super();
    const stack = Type === WITH_STACK ? (options as string) : callSite(new.target);
    this.#source = source;
    this.#ownership = new Ownership(stack, (owned) => {
      if (!owned) this[REGION] = null;
      this[TOKEN] = owned && owned.token;
    });
    if (Type === WITH_STACK) return;
    checkOptions(options, ['capacity', 'label', 'usage', 'alignment']);
    const { capacity = 0, label, usage, alignment } = options as VectorOptions;
    this.#options = { label, usage, alignment };
    const made = { ...this.#options, uninitialized: true };
    const type = typeOfConstructor(Type);
    checkInteger('capacity', capacity);
    this.#ownership.join(allocate(source, type, capacity, null, made, stack));
    this.#setLength(0);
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
   * @throws `usage` for another element type, `out-of-memory` if a budget refuses the growth, and
   * `range` past `maxBufferSize`.
   */
  append<Source extends CopySource<T>>(source: Source, policy?: Policy): void {
    const { type, device, length } = liveRegion(this);
    targetOf(policy, device);
    const from = sourceOf(source, device.limits.maxBufferSize / type.size - length);
    const used = liveRegion(this);
    checkSameType(from, used);
    const count = Math.ceil(lengthOf(from, type));
    const write: Write = (added) => {
      // Taking a new block may have caused a submit, and a deleter that ran then may have freed it.
      if (from instanceof Region) from.allocation.checkLive();
      void route(from, added, policy, false);
    };
    while (!this.#tryGrow(liveRegion(this).length + count, policy, write));
  }

  /**
   * Drops elements from the end, or adds zeros there.
   *
   * @throws `out-of-memory` if a budget refuses the growth, and `range` past `maxBufferSize`.
   */
  resize(length: number, policy?: Policy): void {
    const used = this.#check('length', length, policy);
    if (length <= used.length) return this.#setLength(length);
    const zero = used.type.kind === 'bigint' ? 0n : 0;
    const write: Write = (added) => fillWithValue(added, zero, policy);
    if (!this.#tryGrow(length, policy, write)) this.resize(length, policy);
  }

  /**
   * Drops all the elements, and keeps the capacity.
   *
   * @throws `moved` or `disposed` if it is empty.
   */
  clear(): void {
    this.#setLength(0);
  }

  /**
   * Makes room for `capacity` elements, unless there is room already.
   *
   * @throws `out-of-memory` if a budget refuses, and `range` past `maxBufferSize`.
   */
  reserve(capacity: number, policy?: Policy): void {
    this.#check('capacity', capacity, policy);
    while (capacity > this.capacity) {
      if (this.#tryMove(() => this.#allocate(capacity, policy), policy)) return;
    }
  }

  /**
   * As `reserve`, for a size that the GPU may have no room for. WebGPU says so late, so this keeps
   * the old block until the new one is known to be good. The vector can be used meanwhile.
   *
   * @throws It rejects with `out-of-memory`, and then the vector is as it was.
   */
  reserveAsync(capacity: number): Promise<void> {
    return handledOnLoss(this.#reserveAsync(capacity));
  }

  async #reserveAsync(capacity: number): Promise<void> {
    const { device } = this.#check('capacity', capacity, undefined);
    if (capacity <= this.capacity) return;
    const block = this.#allocate(capacity, undefined);
    const { allocation } = block.target;
    let isNeeded = false;
    try {
      await device.rejectIfLost(allocation.buffer.checked);
      allocation.checkSucceeded();
      isNeeded = capacity > this.capacity;
    } finally {
      if (!isNeeded) block.control.free('');
    }
    if (isNeeded) this.#moveTo(block, undefined);
  }

  /**
   * Moves to a block of just its length.
   *
   * @throws `out-of-memory` if a budget has no room for both blocks.
   */
  shrinkToFit(policy?: Policy): void {
    this.#check('length', this.length, policy);
    while (this.length < this.capacity) {
      if (this.#tryMove(() => this.#allocate(this.length, policy), policy)) return;
    }
  }

  /**
   * A new vector with this one's memory. Views stay valid, and this one can no longer be used.
   *
   * @throws `moved` or `disposed` if it was moved or disposed before.
   */
  move(): DeviceVector<T> {
    const { length } = liveRegion(this);
    const stack = callSite(this.move);
    const moved = new DeviceVector<T>(this.#source, WITH_STACK, stack);
    moved.#options = this.#options;
    moved.#ownership.assign(this.#ownership, stack);
    moved.#setLength(length);
    return moved;
  }

  /** Frees its memory: now, or right after the submit of any work that is recorded and pending. */
  dispose(): void {
    this.#ownership.dispose(this.dispose, 1);
  }

  [Symbol.dispose](): void {
    this.#ownership.dispose(this[Symbol.dispose], USING_DEPTH);
  }

  /** Disposes, then waits until the GPU has given the memory back. */
  async [Symbol.asyncDispose](): Promise<void> {
    const device = this[REGION]?.device;
    this.#ownership.dispose(this[Symbol.asyncDispose], USING_DEPTH);
    await device?.get(Queue).memoryReturned();
  }

  /** @internal */
  override [REFUSE_EMPTY](): Region {
    return this.#ownership.get().target;
  }

  #check(name: string, count: number, policy: Policy | undefined): Region {
    const used = liveRegion(this);
    checkInteger(name, count, 0, undefined, used.label);
    targetOf(policy, used.device);
    return used;
  }

  #setLength(length: number): void {
    const { control, target } = this.#ownership.get();
    this[REGION] = target.slice(0, length);
    trackingHook?.resized(control, length * target.type.size);
  }

  /** False if it has to be tried again: see `#tryMove`. */
  #tryGrow(length: number, policy: Policy | undefined, write: Write): boolean {
    const { target: block } = this.#ownership.get();
    if (length > block.length) {
      return this.#tryMove(() => this.#allocateToGrow(length, policy), policy, length, write);
    }
    const before = this[REGION]!;
    // The length comes first, since the write may cause a submit, and a deleter may use the vector.
    this.#setLength(length);
    try {
      write(block.slice(before.length, length - before.length));
      return true;
    } catch (error) {
      if (this[REGION]?.allocation === block.allocation) this.#setLength(before.length);
      throw error;
    }
  }

  /**
   * Doubles the capacity, or else takes the exact size. If that happens twice in a row, it takes as
   * much as it can get, or every append near the limit would copy the whole vector.
   */
  #allocateToGrow(length: number, policy: Policy | undefined): Owned<Region> {
    const { device, type, label } = liveRegion(this);
    checkBufferSize(device.limits, length * type.size, label);
    const wasRefused = this.#wasRefused;
    this.#wasRefused = false;
    for (let spare = 2 * this.capacity - length; spare > 0;) {
      try {
        const fits = (length + spare) * type.size <= device.limits.maxBufferSize;
        if (fits) return this.#allocate(length + spare, policy);
      } catch (error) {
        if (error instanceof GpuPtrError && error.code !== 'out-of-memory') throw error;
      }
      this.#wasRefused = true;
      spare = wasRefused ? Math.floor(spare / 2) : 0;
    }
    return this.#allocate(length, policy);
  }

  #allocate(capacity: number, policy: Policy | undefined): Owned<Region> {
    const { control, target } = this.#ownership.get();
    const options = { ...this.#options, policy, uninitialized: true };
    return allocate(this.#source, target.type, capacity, null, options, control.allocatedAt);
  }

  /**
   * Takes a block and moves to it. Taking it may cause a submit, and a deleter that runs then may change
   * the vector. In that case this does nothing and gives false, since the block may no longer suit.
   */
  #tryMove(
    take: () => Owned<Region>,
    policy: Policy | undefined,
    length?: number,
    write?: Write,
  ): boolean {
    const before = this[REGION];
    const block = take();
    const isUnchanged = this[REGION] === before;
    if (isUnchanged) this.#moveTo(block, policy, length, write);
    else block.control.free('');
    return isUnchanged;
  }

  /** Copies the elements to a new block and writes any new ones. Only then is the old block freed. */
  #moveTo(block: Owned<Region>, policy: Policy | undefined, length?: number, write?: Write): void {
    const { target } = block;
    const frees = block.control.device.get(PendingFrees);
    // No deleter may run between the copy and the move, where it would see a stale block.
    frees.pause();
    try {
      const used = liveRegion(this);
      const timeline = used.device.get(Timeline);
      const encoderWork = targetOf(policy, null)?.encoderWork;
      const encoderMayWrite = checkCanMove(used, encoderWork);
      write?.(target.slice(used.length, length! - used.length));
      // The elements move on the timeline, since a user's encoder is submitted late, or never.
      // They move again in that encoder, if it may be going to change them in the old block.
      copyRegion(used, target, encoderWork ? undefined : policy);
      if (encoderMayWrite) copyRegion(used, target, policy);
      if (used.length > 0) timeline.results.passOnLostWrites(used.allocation, target.allocation);
      const why = `The vector ${named(used.label)} has moved to another block. Take a new view.`;
      this[REGION] = target.slice(0, length ?? used.length);
      this.#ownership.replace(block, why);
      this.#setLength(length ?? used.length);
    } catch (error) {
      if (block.control.owners === 0) block.control.free('');
      throw error;
    } finally {
      frees.resume();
    }
  }

  static {
    describeClass(this, 'DevicePtr', (vector: DeviceVector) => {
      return describeRegion(vector[REGION]) ?? vector.#ownership.describeEmpty();
    });
  }
}
