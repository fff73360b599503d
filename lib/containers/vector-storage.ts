// A vector's block, and its moves to others. A move never loses a write: it is refused while an encoder may
// write the old block, unless it is recorded into that encoder, and it is undone if it fails.

import type { Region } from '../commands/region.js';
import { checkInteger } from '../core/checks.js';
import { typeOfConstructor } from '../core/element-types.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import type { DeviceState } from '../device/device-state.js';
import { checkBufferSize } from '../device/limits.js';
import { OWNERSHIP, type Owned, type Owner } from '../lifetime/ownership.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { resourceAllocatorOf } from '../memory/sources.js';
import { allocate } from '../owners/allocate.js';
import type { MakeOptions } from '../owners/options.js';
import { liveRegion, REGION, type DevicePtr } from '../pointers/device-ptr.js';
import { addFirstWrite } from '../queue/first-writes.js';
import { executorOf, type Policy } from '../queue/policy.js';
import { Timeline } from '../queue/timeline.js';
import { copyRegion } from '../transfer/operations.js';
import { Observation } from '../usage/observer.js';
import { UsageTracker } from '../usage/tracker.js';
import type { UsageScope } from '../usage/usage-scope.js';
import type { VectorOptions } from './device-vector.js';
import { Growth } from './growth.js';
import { PendingMoves, type Move } from './pending-moves.js';

/** Sets the elements that a vector gains. */
type Write = (added: Region) => void;

export class VectorStorage {
  /** After a move has been undone, the vector's elements. It has no region until its next use has thrown. */
  restored: Region | null = null;
  #failure: GpuPtrError | null = null;
  readonly #device: DeviceState;
  readonly #tracker: UsageTracker;
  readonly #options: MakeOptions;
  readonly #growth: Growth;
  readonly #moves: PendingMoves;
  readonly #observation: Observation;

  constructor(
    public vector: DevicePtr & Owner<Region>,
    readonly source: MemorySource,
    Type: unknown,
    { capacity = 0, label, usage, alignment }: VectorOptions,
    stack: string,
  ) {
    const type = typeOfConstructor(Type);
    this.#options = { label, usage, alignment, uninitialized: true };
    const owned = allocate(
      source,
      type,
      checkInteger('capacity', capacity),
      null,
      this.#options,
      stack,
    );
    this.#device = owned.control.device;
    this.#tracker = this.#device.get(UsageTracker);
    this.#growth = new Growth(resourceAllocatorOf(source));
    this.#moves = new PendingMoves(this.#device, (move, error) => this.#undo(move, error));
    this.#observation = new Observation(this.#device, this);
    vector[OWNERSHIP].join(owned);
    this.#setElements(owned.target.slice(0, 0));
  }

  shrink(length: number): void {
    const { control, target } = this.#owned;
    this.#setElements(target.slice(0, length));
    control.retract(target.layout.addressOf(length));
  }

  grow(length: number, policy: Policy | undefined, write: Write): void {
    const { frees } = this.#tracker;
    const { target: block } = this.#owned;
    frees.enter();
    try {
      if (length <= block.length) {
        this.#write(block, liveRegion(this.vector).length, length, policy, write);
        return this.#setElements(block.slice(0, length));
      }
      const { size } = block.type;
      checkBufferSize(this.#device.limits, length * size, block.label);
      const most = this.#device.limits.maxBufferSize / size;
      const take = (): Owned<Region> =>
        this.#growth.take(block.length, length, size, most, (capacity, isOptional) =>
          this.#allocate(capacity, isOptional),
        );
      this.#move(take, policy, length, write);
    } finally {
      frees.leave();
    }
  }

  reallocate(capacity: number, policy: Policy | undefined): void {
    this.#move(() => this.#allocate(capacity), policy);
  }

  async reallocateOnceMade(capacity: number): Promise<void> {
    const block = this.#allocate(capacity);
    const { allocation } = block.target;
    try {
      await this.#device.rejectIfLost(allocation.buffer.checked);
      allocation.checkSucceeded();
      if (capacity > this.#owned.target.length) this.#move(() => block, undefined);
    } finally {
      if (block.control.owners === 0 && !block.control.freed) block.control.free('');
    }
  }

  /** Throws the error of a move that was undone, once. */
  throwFailure(): void {
    const failure = this.#failure;
    if (!failure) return;
    this.#setElements(this.restored!);
    throw failure;
  }

  close(): void {
    this.#moves.giveAllBack();
    this.#observation.end();
  }

  get #owned(): Owned<Region> {
    return this.vector[OWNERSHIP].get();
  }

  #setElements(region: Region): void {
    this.vector[REGION] = region;
    region.allocation.usedEnd = region.layout.end;
    this.restored = this.#failure = null;
    trackingHook?.resized(region.allocation.control!, region.layout.byteLength);
  }

  #allocate(capacity: number, isOptional = false): Owned<Region> {
    const { control, target } = this.#owned;
    return allocate(
      this.source,
      target.type,
      capacity,
      null,
      this.#options,
      control.allocatedAt,
      isOptional,
    );
  }

  /** Writes the elements from `first` up to `end`. Until an encoder is submitted, those in it have no contents. */
  #write(
    block: Region,
    first: number,
    end: number,
    policy: Policy | undefined,
    write: Write,
  ): void {
    const added = block.slice(first, end - first);
    write(added);
    const scope = policy && executorOf(policy, this.#device).scope;
    if (scope) this.#addFirstWrite(added, scope, false);
  }

  #addFirstWrite({ allocation, layout }: Region, scope: UsageScope, isMove: boolean): void {
    const write = {
      scope,
      start: layout.byteOffset,
      end: layout.end,
      isExclusive: isMove,
      isProvisional: false,
    };
    addFirstWrite(this.#device, allocation.tracked, write, isMove);
  }

  /** Copies the elements to a new block and writes any new ones. Only then does the vector change. */
  #move(
    take: () => Owned<Region>,
    policy: Policy | undefined,
    length?: number,
    write?: Write,
  ): void {
    const { frees } = this.#tracker;
    const { scope } = executorOf(policy, this.#device);
    const used = liveRegion(this.vector);
    const isWrittenInScope = this.#checkWriters(used, scope);
    let block: Owned<Region> | undefined;
    frees.enter();
    try {
      block = take();
      const { target } = block;
      if (liveRegion(this.vector) !== used)
        fail('usage', `The vector ${named(used.label)} was changed by its own memory resource.`);
      if (write) this.#write(target, used.length, length!, policy, write);
      const outcome = this.#copyElements(used, target, scope ? undefined : policy);
      if (isWrittenInScope) {
        // The encoder may change the old block, so the elements move again at this point of it.
        copyRegion(used, target, policy);
        this.#addFirstWrite(target.slice(0, used.length), scope!, true);
      }
      this.#replace(block, used, outcome);
      this.#setElements(target.slice(0, length ?? used.length));
    } catch (error) {
      if (block?.control.owners === 0) block.control.free('');
      throw error;
    } finally {
      frees.leave();
    }
  }

  /** Refuses a move that would leave an encoder's write behind. Says whether `own` may have one. */
  #checkWriters({ allocation, length, label }: Region, own: UsageScope | null): boolean {
    const writers = length === 0 ? [] : this.#tracker.writersOf(allocation.tracked);
    const other = writers.find((scope) => scope !== own);
    if (!other) return writers.length > 0;
    return fail(
      'usage',
      `Cannot move the vector ${named(label)} to another block: ${other.name} is unsubmitted, and may write ` +
        'the old one. Submit that first, reserve() room before you record, or pass a policy that records into ' +
        'it. If it was dropped, call clear() and shrinkToFit(), and fill the vector again.',
    );
  }

  /** The elements move on the timeline, since a user's encoder is submitted late, or never. */
  #copyElements(
    used: Region,
    target: Region,
    policy: Policy | undefined,
  ): Promise<GpuPtrError | null> {
    const { allocation, buffer } = target;
    // What is still to come of their first contents comes with the move in the encoder.
    const { tracked } = used.allocation;
    const { firstWrites } = tracked;
    tracked.firstWrites = null;
    try {
      copyRegion(used, target, policy);
    } finally {
      tracked.firstWrites = firstWrites;
    }
    const errorOf = (lost?: { readonly error: GpuPtrError } | null): GpuPtrError | null =>
      buffer.failure
        ? buffer.error(allocation.label, allocation.byteLength)
        : (lost?.error ?? null);
    return used.length === 0
      ? buffer.checked.then(() => errorOf())
      : this.#device.get(Timeline).resultOfLatest().then(errorOf);
  }

  #replace(block: Owned<Region>, used: Region, outcome: Promise<GpuPtrError | null>): void {
    const { target } = this.#owned;
    const why = `The vector ${named(used.label)} has moved to another block. Take a new view.`;
    const control = this.vector[OWNERSHIP].replace(block, why);
    if (control.exposed) this.#tracker.noteReuse(used.label);
    this.#moves.add({ control, block: target, length: used.length }, outcome);
  }

  #undo({ control, block, length }: Move, { code, message, cause }: GpuPtrError): void {
    const why = `The vector ${named(block.label)} could not move, and is as it was before.`;
    this.vector[OWNERSHIP].replace(
      { control, token: control.revive(), target: block },
      why,
    ).giveBack();
    this.vector[REGION] = null;
    this.restored = block.slice(0, length);
    this.#failure = new GpuPtrError(code, `${why} ${message}`, { cause });
  }
}
