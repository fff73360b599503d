import { MiB } from '../core/alignment.js';
import { checkInteger, checkOptions } from '../core/checks.js';
import { limitsOf } from '../core/limits.js';
import { Recycler } from '../core/recycler.js';
import type { Block, MemorySource } from './memory-resource.js';
import { Resource, type Placement } from './resource.js';
import { roundUpToClass } from './size-classes.js';
import { deviceOf } from './sources.js';
import { Upstream } from './upstream.js';

export interface PoolOptions {
  /** The most idle memory to keep; past it, the longest idle goes upstream. 256 MiB by default. */
  readonly maxCachedBytes?: number | undefined;
}

interface Pooled extends Placement {
  readonly block: Block;
  readonly size: number;
  readonly usage: number;
  failed: boolean;
}

const SMALLEST_CLASS = 256;

/** Reuses whole buffers, in size classes that waste under a fifth of any buffer above 256 bytes. */
export class PoolResource extends Resource {
  /** @internal */
  readonly zeroed = false;
  readonly #upstream: Upstream;
  readonly #idle: Recycler<Pooled>;
  readonly #largestClass: number;

  constructor(upstream: MemorySource, options: PoolOptions = {}) {
    super(deviceOf(upstream));
    checkOptions(options);
    const { maxCachedBytes = 256 * MiB } = options;
    this.#idle = new Recycler(checkInteger('maxCachedBytes', maxCachedBytes), (pooled) => {
      this.#giveUp(pooled);
    });
    this.#upstream = new Upstream(upstream, () => this.trim());
    this.#largestClass = limitsOf(this.device).maxBufferSize;
  }

  /** Gives every idle buffer back upstream. */
  trim(): void {
    this.#idle.discard();
  }

  /** @internal */
  protected take(byteLength: number, usage: number, label: string): Pooled {
    const size = Math.min(roundUpToClass(Math.max(byteLength, SMALLEST_CLASS)), this.#largestClass);
    return this.#idle.take(size, usage) ?? this.#takeNew(size, usage, label);
  }

  /** @internal */
  protected takeBack(pooled: Pooled): void {
    if (this.disposed || pooled.failed) this.#giveUp(pooled);
    else this.#idle.put(pooled.size, pooled.usage, pooled);
  }

  /** @internal */
  protected override dropIdle(): void {
    this.trim();
  }

  #takeNew(size: number, usage: number, label: string): Pooled {
    const block = this.#upstream.take(size, usage, label, () => {
      pooled.failed = true;
      this.#idle.discard(({ failed }) => failed);
    });
    const { buffer, byteOffset } = block;
    const pooled: Pooled = { buffer, byteOffset, block, size, usage, failed: false };
    this.reservedBytes += size;
    return pooled;
  }

  #giveUp({ block, size }: Pooled): void {
    this.reservedBytes -= size;
    this.#upstream.give(block);
  }
}
