import { MiB, roundUp, WORD } from '../core/alignment.js';
import { checkInteger } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import { sanitizerHook } from '../lifetime/sanitizing.js';
import { trackingHook } from '../lifetime/tracking.js';
import { IdleCache, IdleLinks, keyOf, type IdleItem, type IdleKey } from '../staging/idle-cache.js';
import type { UsageScope } from '../usage/usage-scope.js';
import {
  Refusal,
  type Allocator,
  type Kind,
  type Placement,
  type RoomEstimate,
} from './allocator.js';
import { CachingAllocator } from './caching-allocator.js';
import type { MemorySource } from './memory-resource.js';
import { ALLOCATOR, Resource } from './resource.js';
import { roundUpToClass } from './size-classes.js';
import { allocatorOf } from './sources.js';

export interface PoolOptions {
  /** The most idle memory to keep; past it, the longest idle goes upstream. 256 MiB by default. */
  readonly maxCachedBytes?: number | undefined;
}

/**
 * Reuses whole buffers, in size classes that waste under a fifth of any buffer above 256 bytes, and
 * textures of equal descriptors.
 *
 * @example
 * ```ts
 * using temporaries = new PoolResource(device);
 * function frame() {
 *   using sums = makeUnique(temporaries, Float32Array, 256); // The same buffer in every frame.
 *   copy(sums, a);
 * }
 * ```
 */
export class PoolResource extends Resource {
  /** The device or resource that it was given to take its memory from. */
  readonly upstream: MemorySource;

  /**
   * @throws `usage` unless the source is a device or a resource, and `range` for a bad option.
   */
  constructor(upstream: MemorySource, options: PoolOptions = {}) {
    const pool = new Pool(allocatorOf(upstream), checkMaxCachedBytes(options));
    super(pool as never);
    this.upstream = upstream;
    trackingHook?.scopeOpened(this, 'PoolResource', new.target, () => pool.idleBytes());
  }

  /** Gives every idle buffer and texture back upstream. */
  trim(): void {
    (this[ALLOCATOR] as Pool).trim();
  }
}

function checkMaxCachedBytes(options: PoolOptions): number {
  checkOptions(options, ['maxCachedBytes']);
  const { maxCachedBytes = 256 * MiB } = options;
  return checkInteger('maxCachedBytes', maxCachedBytes);
}

/** A block or a texture from upstream, in use or idle. */
class Pooled implements Placement, IdleItem<Pooled> {
  readonly backing: GpuResource;
  readonly byteOffset: number;
  readonly isWhole: boolean;
  readonly links = new IdleLinks<Pooled>();

  constructor(
    readonly inner: Placement,
    readonly key: IdleKey,
    readonly size: number,
    readonly isTexture: boolean,
    /** Whether it was named after its first owner, and so is after each. */
    readonly takesLabel: boolean,
  ) {
    ({ backing: this.backing, byteOffset: this.byteOffset, isWhole: this.isWhole } = inner);
  }
}

/** A freed block that waits for one encoder. `takeOver` ends that wait, unless it has ended already. */
interface Offer {
  readonly pooled: Pooled;
  readonly takeOver: () => boolean;
}

const SMALLEST_CLASS = 256;

class Pool extends CachingAllocator {
  readonly #maxCachedBytes: number;
  readonly #buffers: IdleCache<Pooled>;
  readonly #textures: IdleCache<Pooled>;
  /** Every buffer and texture, idle or in use. One whose owner was forgotten has to be collectable. */
  readonly #all = new Map<WeakRef<GpuResource>, number>();
  /** The offers to each open encoder, by the serial of its scope and then by key. */
  readonly #offers = new Map<number, Map<IdleKey, Offer[]>>();
  #hasAgedInThisJob = false;

  constructor(upstream: Allocator, maxBytes: number) {
    super(upstream);
    const giveUp = (pooled: Pooled): void => this.#giveUp(pooled);
    this.#maxCachedBytes = maxBytes;
    this.#buffers = new IdleCache({ maxBytes }, giveUp);
    this.#textures = new IdleCache({ maxBytes, ages: true }, giveUp);
  }

  trim(): void {
    this.#buffers.discard();
    this.#textures.discard();
  }

  resources(): GpuResource[] {
    return [...this.#all.keys()].flatMap((reference) => reference.deref() ?? []);
  }

  dropFailed(): void {
    for (const idle of [this.#buffers, this.#textures])
      idle.discard(({ backing }) => !backing.reusable);
  }

  override roomFrom({ inner, size }: Pooled, _byteLength: number, estimate: RoomEstimate): number {
    return this.upstream.roomFrom(inner, size, estimate);
  }

  override offerToEncoder(serial: number, pooled: Pooled, takeOver: () => boolean): void {
    let byKey = this.#offers.get(serial);
    if (!byKey) this.#offers.set(serial, (byKey = new Map<IdleKey, Offer[]>()));
    const offers = byKey.get(pooled.key);
    if (offers) offers.push({ pooled, takeOver });
    else byKey.set(pooled.key, [{ pooled, takeOver }]);
  }

  override withdrawOffers(serial: number): void {
    this.#offers.delete(serial);
  }

  override acquireInEncoder(
    scope: UsageScope,
    byteLength: number,
    kind: Kind,
    label: string,
    alignment: number,
  ): Pooled | null {
    if (this.isClosed || (typeof kind !== 'number' && !kind.mayBeReused)) return null;
    const key =
      typeof kind === 'number' ? keyOf(this.#classOf(byteLength), kind, alignment) : kind.key;
    const byKey = this.#offers.get(scope.serial);
    const offers = byKey?.get(key) ?? [];
    for (let offer; (offer = offers.pop());) {
      // Only the end of a wait withdraws an encoder's offers, and one that is taken over never ends.
      if (offers.length === 0) byKey!.delete(key);
      if (byKey!.size === 0) this.#offers.delete(scope.serial);
      if (!offer.pooled.backing.reusable || !offer.takeOver()) continue;
      this.count(byteLength, 1);
      return relabelled(offer.pooled, label);
    }
    return null;
  }

  protected take(
    byteLength: number,
    kind: Kind,
    label: string,
    alignment: number,
  ): Pooled | Refusal {
    if (typeof kind !== 'number') {
      const idle = kind.mayBeReused && this.#textures.take(kind.key);
      this.#ageTextures();
      return idle ? relabelled(idle, label) : this.#takeNew(byteLength, kind, label, 0);
    }
    const size = this.#classOf(byteLength);
    const exact = roundUp(byteLength, WORD);
    const idle =
      this.#buffers.take(keyOf(size, kind, alignment)) ??
      this.#buffers.take(keyOf(exact, kind, alignment));
    if (idle) return relabelled(idle, label);
    const rounded = this.#takeNew(size, kind, label, alignment);
    if (!(rounded instanceof Refusal)) return rounded;
    this.makeRoomAfter(rounded);
    return this.#takeNew(exact, kind, label, alignment);
  }

  protected give(pooled: Pooled): void {
    const { backing, isWhole, isTexture } = pooled;
    if (isWhole) backing.tracked.vacate();
    // Upstream, freed memory is destroyed or is quarantined by an arena, so that a use of it shows.
    if (this.isClosed || !backing.reusable || sanitizerHook?.quarantines)
      return this.#giveUp(pooled);
    const buffers = this.#buffers;
    const textures = this.#textures;
    (isTexture ? textures : buffers).put(pooled);
    // Each keeps to the limit by itself. Together they do so at the cost of the other kind.
    while (buffers.byteLength + textures.byteLength > this.#maxCachedBytes) {
      (isTexture ? buffers : textures).discardOldest();
    }
  }

  #classOf(byteLength: number): number {
    return Math.min(
      roundUpToClass(Math.max(byteLength, SMALLEST_CLASS)),
      this.device.limits.maxBufferSize,
    );
  }

  /** A job that asks for textures is about a frame, and makes the idle ones a tick older. */
  #ageTextures(): void {
    if (this.#hasAgedInThisJob) return;
    this.#hasAgedInThisJob = true;
    void Promise.resolve().then(() => (this.#hasAgedInThisJob = false));
    this.#textures.age(1);
  }

  #takeNew(size: number, kind: Kind, label: string, alignment: number): Pooled | Refusal {
    const inner = this.takeUpstream(size, kind, label, alignment);
    if (inner instanceof Refusal) return inner;
    const { backing, isWhole } = inner;
    const isTexture = typeof kind !== 'number';
    this.#all.set(backing.weakSelf, (this.#all.get(backing.weakSelf) ?? 0) + 1);
    const key = isTexture ? kind.key : keyOf(size, kind, alignment);
    return new Pooled(inner, key, size, isTexture, isWhole && label === backing.label);
  }

  #giveUp({ inner, size, backing }: Pooled): void {
    const others = this.#all.get(backing.weakSelf)! - 1;
    if (others > 0) this.#all.set(backing.weakSelf, others);
    else this.#all.delete(backing.weakSelf);
    backing.tracked.isVacant = false;
    this.giveUpstream(inner, size);
  }
}

function relabelled(pooled: Pooled, label: string): Pooled {
  if (pooled.takesLabel) pooled.backing.relabel(label);
  return pooled;
}
