import { MiB } from '../core/alignment.js';
import { checkInteger, checkOptions } from '../core/checks.js';
import { IdleCache } from '../execution/idle-cache.js';
import type { Block, MemorySource } from './memory-resource.js';
import { ALLOCATOR, Resource, type Allocator, type Placement } from './resource.js';
import { roundUpToClass } from './size-classes.js';
import { deviceOf, Upstream } from './upstream.js';

export interface PoolOptions {
  /** The most idle memory to keep; past it, the longest idle goes upstream. 256 MiB by default. */
  readonly maxCachedBytes?: number | undefined;
}

/** Reuses whole buffers, in size classes that waste under a fifth of any buffer above 256 bytes. */
export class PoolResource extends Resource {
  readonly #pool: Pool;

  constructor(upstream: MemorySource, options: PoolOptions = {}) {
    super(deviceOf(upstream));
    checkOptions(options);
    const { maxCachedBytes = 256 * MiB } = options;
    checkInteger('maxCachedBytes', maxCachedBytes);
    this[ALLOCATOR] = this.#pool = new Pool(
      new Upstream(upstream, () => this.trim()),
      maxCachedBytes,
    );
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
  failed: boolean;
}

const SMALLEST_CLASS = 256;

class Pool implements Allocator {
  readonly zeroed = false;
  reservedBytes = 0;
  readonly #idle: IdleCache<Pooled>;
  #closed = false;

  constructor(
    readonly upstream: Upstream,
    maxCachedBytes: number,
  ) {
    this.#idle = new IdleCache(maxCachedBytes, (pooled) => this.#giveUp(pooled));
  }

  take(byteLength: number, usage: number, label: string): Pooled {
    const { maxBufferSize } = this.upstream.device.limits;
    const size = Math.min(roundUpToClass(Math.max(byteLength, SMALLEST_CLASS)), maxBufferSize);
    return this.#idle.take(size, usage) ?? this.#takeNew(size, usage, label);
  }

  takeBack(pooled: Pooled): void {
    if (this.#closed || pooled.failed) this.#giveUp(pooled);
    else this.#idle.put(pooled.size, pooled.usage, pooled);
  }

  trim(): void {
    this.#idle.discard();
  }

  close(): void {
    this.#closed = true;
    this.upstream.trimTaker();
  }

  #takeNew(size: number, usage: number, label: string): Pooled {
    const block = this.upstream.takeOrTrim(size, usage, label);
    const { buffer, byteOffset } = block;
    const pooled: Pooled = { buffer, byteOffset, block, size, usage, failed: false };
    this.reservedBytes += size;
    this.upstream.onFailure(block, () => {
      pooled.failed = true;
      this.#idle.discard(({ failed }) => failed);
    });
    return pooled;
  }

  #giveUp({ block, size }: Pooled): void {
    this.reservedBytes -= size;
    this.upstream.giveIdle(block);
  }
}
