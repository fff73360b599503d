import { MiB, roundDown, roundUp } from '../core/alignment.js';
import { checkInteger, checkOptions } from '../core/checks.js';
import { FreeRanges, Range } from './free-ranges.js';
import type { Block, MemorySource } from './memory-resource.js';
import { ALLOCATOR, Resource, type Allocator } from './resource.js';
import { deviceOf, Upstream } from './upstream.js';

export interface ArenaOptions {
  /** The size of the buffers that blocks are cut from. 64 MiB by default. */
  readonly slabBytes?: number | undefined;
}

/**
 * Cuts blocks from large buffers in constant time, aligned for binding, and joins them up when they
 * are freed. Blocks share a buffer, and one dispatch cannot bind a buffer both `read` and
 * `read_write`, so declare every arena binding `read_write`.
 */
export class ArenaResource extends Resource {
  readonly #arena: Arena;

  constructor(upstream: MemorySource, options: ArenaOptions = {}) {
    super(deviceOf(upstream));
    checkOptions(options);
    this[ALLOCATOR] = this.#arena = new Arena(new Upstream(upstream, () => this.trim()), options);
  }

  /** Gives every empty slab back upstream. */
  trim(): void {
    this.#arena.trim();
  }
}

/** The slabs of one usage. */
interface Heap {
  readonly ranges: FreeRanges<Slab>;
  /** One empty slab is kept, so that a loop at a slab's edge does not make a buffer each turn. */
  emptySlab: Range<Slab> | null;
}

/** A block from upstream, which the arena cuts its own blocks from. */
interface Slab {
  readonly block: Block;
  readonly size: number;
  readonly heap: Heap;
  liveCount: number;
  failed: boolean;
}

class Arena implements Allocator {
  readonly zeroed = false;
  reservedBytes = 0;
  readonly #heaps = new Map<number, Heap>();
  readonly #alignment: number;
  readonly #slabBytes: number;
  #closed = false;

  constructor(
    readonly upstream: Upstream,
    options: ArenaOptions,
  ) {
    const { maxBufferSize, storageAlignment, uniformAlignment } = upstream.device.limits;
    this.#alignment = Math.max(storageAlignment, uniformAlignment);
    const largest = roundDown(maxBufferSize, this.#alignment);
    const { slabBytes = Math.min(64 * MiB, largest) } = options;
    this.#slabBytes = roundUp(checkInteger('slabBytes', slabBytes, 1, largest), this.#alignment);
  }

  take(byteLength: number, usage: number): Range<Slab> {
    const size = roundUp(Math.max(byteLength, 1), this.#alignment);
    let heap = this.#heaps.get(usage);
    if (!heap) this.#heaps.set(usage, (heap = { ranges: new FreeRanges(), emptySlab: null }));
    const range = heap.ranges.take(size) ?? heap.ranges.cut(this.#newSlab(heap, size, usage), size);
    if (range === heap.emptySlab) heap.emptySlab = null;
    range.slab.liveCount++;
    return range;
  }

  takeBack(range: Range<Slab>): void {
    const { slab } = range;
    const { heap } = slab;
    if (!slab.failed) heap.ranges.free(range);
    if (--slab.liveCount > 0) return;
    if (slab.failed) {
      this.#giveUp(slab);
    } else if (this.#closed || heap.emptySlab || slab.size > this.#slabBytes) {
      heap.ranges.remove(range);
      this.#giveUp(slab);
    } else {
      heap.emptySlab = range;
    }
  }

  trim(): void {
    for (const heap of this.#heaps.values()) this.#dropEmptySlab(heap);
  }

  close(): void {
    this.#closed = true;
    this.upstream.trimTaker();
  }

  #newSlab(heap: Heap, needed: number, usage: number): Range<Slab> {
    const size = Math.max(needed, this.#slabBytes);
    // This cuts off only padding, and only of a block that fills the largest buffer.
    const asked = Math.min(size, this.upstream.device.limits.maxBufferSize);
    const block = this.upstream.takeOrTrim(asked, usage, 'gpu-ptr arena slab');
    const slab: Slab = { block, size, heap, liveCount: 0, failed: false };
    this.reservedBytes += size;
    this.upstream.onFailure(block, () => {
      slab.failed = true;
      if (heap.emptySlab?.slab === slab) this.#dropEmptySlab(heap);
      else heap.ranges.removeSlab(slab);
    });
    return new Range(slab, block.buffer, block.byteOffset, size);
  }

  #dropEmptySlab(heap: Heap): void {
    const { emptySlab } = heap;
    if (!emptySlab) return;
    heap.emptySlab = null;
    heap.ranges.remove(emptySlab);
    this.#giveUp(emptySlab.slab);
  }

  #giveUp({ block, size }: Slab): void {
    this.reservedBytes -= size;
    this.upstream.giveIdle(block);
  }
}
