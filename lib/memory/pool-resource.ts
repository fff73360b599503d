import { MiB, roundUp, WORD } from '../core/alignment.js';
import { checkInteger } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { Caches, type Cache } from '../device/caches.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import { IdleCache } from '../execution/idle-cache.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { Block, MemorySource } from './memory-resource.js';
import { ALLOCATOR, keptBytes, Resource, type Allocator, type Placement } from './resource.js';
import { roundUpToClass } from './size-classes.js';
import { deviceOf, Upstream } from './upstream.js';

export interface PoolOptions {
  /** The most idle memory to keep; past it, the longest idle goes upstream. 256 MiB by default. */
  readonly maxCachedBytes?: number | undefined;
}

/**
 * Reuses whole buffers, in size classes that waste under a fifth of any buffer above 256 bytes.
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
  readonly #pool: Pool;

  /**
   * @throws `usage` unless the source is a device or a resource, and `range` for a bad option.
   */
  constructor(upstream: MemorySource, options: PoolOptions = {}) {
    super(deviceOf(upstream));
    checkOptions(options, ['maxCachedBytes']);
    const { maxCachedBytes = 256 * MiB } = options;
    checkInteger('maxCachedBytes', maxCachedBytes);
    this.upstream = upstream;
    const idleBytes = (): number | null => keptBytes(this);
    this[ALLOCATOR] = this.#pool = new Pool(
      new Upstream(upstream, () => this.trim()),
      maxCachedBytes,
      idleBytes,
    );
    trackingHook?.scopeOpened(this, 'PoolResource', new.target, idleBytes);
  }

  /** Gives every idle buffer back upstream. */
  trim(): void {
    this.#pool.trim();
  }
}

/** A block from upstream, in use or idle. */
interface Pooled extends Placement {
  readonly block: Block;
  readonly size: number;
  readonly usage: number;
  readonly alignment: number;
  readonly record: DeviceBuffer;
  readonly listing: WeakRef<DeviceBuffer>;
  /** Whether it is a whole buffer that was named after its first owner, and so is after each. */
  readonly takesLabel: boolean;
}

const SMALLEST_CLASS = 256;

class Pool implements Allocator, Cache {
  readonly zeroed = false;
  reservedBytes = 0;
  readonly #idle: IdleCache<Pooled>;
  /** The buffer of each block, idle or in use. One whose owner was forgotten has to be collectable. */
  readonly #all = new Set<WeakRef<DeviceBuffer>>();
  #closed = false;

  constructor(
    readonly upstream: Upstream,
    maxCachedBytes: number,
    readonly idleBytes: () => number | null,
  ) {
    this.#idle = new IdleCache(maxCachedBytes, (pooled) => this.#giveUp(pooled));
    upstream.device.get(Caches).add(this);
  }

  take(byteLength: number, usage: number, label: string, alignment: number): Pooled {
    const { maxBufferSize } = this.upstream.device.limits;
    const size = Math.min(roundUpToClass(Math.max(byteLength, SMALLEST_CLASS)), maxBufferSize);
    const exact = roundUp(byteLength, WORD);
    const idle =
      this.#idle.take(size, usage, alignment) ?? this.#idle.take(exact, usage, alignment);
    if (!idle) return this.#takeNew(size, exact, usage, label, alignment);
    if (idle.takesLabel) idle.record.relabel(label);
    return idle;
  }

  takeBack(pooled: Pooled): void {
    if (this.#closed || !pooled.record.reusable) this.#giveUp(pooled);
    else this.#idle.put(pooled.size, pooled.usage, pooled, pooled.alignment);
  }

  trim(): void {
    this.#idle.discard();
  }

  close(): void {
    this.#closed = true;
    this.upstream.trimTaker();
  }

  buffers(): DeviceBuffer[] {
    return [...this.#all].flatMap((listing) => listing.deref() ?? []);
  }

  dropFailed(): void {
    this.#idle.discard(({ record }) => !record.reusable);
  }

  #takeNew(
    rounded: number,
    exact: number,
    usage: number,
    label: string,
    alignment: number,
  ): Pooled {
    const [block, size] = this.upstream.takeOrTrim(rounded, exact, usage, label, alignment);
    const { buffer, byteOffset } = block;
    const record = this.upstream.bufferOf(block);
    const pooled = {
      buffer,
      byteOffset,
      block,
      size,
      usage,
      alignment,
      record,
      listing: new WeakRef(record),
      takesLabel: size === record.size && label === record.label,
    };
    this.reservedBytes += size;
    this.#all.add(pooled.listing);
    return pooled;
  }

  #giveUp(pooled: Pooled): void {
    const { block, size } = pooled;
    this.reservedBytes -= size;
    this.#all.delete(pooled.listing);
    this.upstream.giveIdle(block);
  }
}
