import { MiB, roundDown, roundUp } from '../core/alignment.js';
import { checkInteger, checkOptions } from '../core/checks.js';
import { limitsOf } from '../core/limits.js';
import { FreeRanges, Range } from './free-ranges.js';
import type { Block, MemorySource } from './memory-resource.js';
import { Resource } from './resource.js';
import { deviceOf } from './sources.js';
import { Upstream } from './upstream.js';

export interface ArenaOptions {
  /** The size of the buffers that blocks are cut from. 64 MiB by default. */
  readonly slabBytes?: number | undefined;
}

/** The slabs of one usage. */
interface Heap {
  readonly ranges: FreeRanges<Slab>;
  /** One empty slab is kept, so that a loop at a slab's edge does not make a buffer each turn. */
  spare: Range<Slab> | null;
}

interface Slab {
  readonly block: Block;
  readonly size: number;
  readonly heap: Heap;
  liveCount: number;
  failed: boolean;
}

/**
 * Cuts blocks from large buffers in constant time, aligned for binding, and joins them up when they
 * are freed. Blocks share a buffer, and one dispatch cannot bind a buffer both `read` and
 * `read_write`, so declare every arena binding `read_write`.
 */
export class ArenaResource extends Resource {
  /** @internal */
  readonly zeroed = false;
  readonly #upstream: Upstream;
  readonly #heaps = new Map<number, Heap>();
  readonly #alignment: number;
  readonly #slabBytes: number;

  constructor(upstream: MemorySource, options: ArenaOptions = {}) {
    super(deviceOf(upstream));
    checkOptions(options);
    const { maxBufferSize, storageAlignment, uniformAlignment } = limitsOf(this.device);
    this.#alignment = Math.max(storageAlignment, uniformAlignment);
    const largest = roundDown(maxBufferSize, this.#alignment);
    const { slabBytes = Math.min(64 * MiB, largest) } = options;
    this.#slabBytes = roundUp(checkInteger('slabBytes', slabBytes, 1, largest), this.#alignment);
    this.#upstream = new Upstream(upstream, () => this.trim());
  }

  /** Gives every empty slab back upstream. */
  trim(): void {
    for (const heap of this.#heaps.values()) this.#dropSpare(heap);
  }

  /** @internal */
  protected take(byteLength: number, usage: number): Range<Slab> {
    const size = roundUp(Math.max(byteLength, 1), this.#alignment);
    let heap = this.#heaps.get(usage);
    if (!heap) this.#heaps.set(usage, (heap = { ranges: new FreeRanges(), spare: null }));
    const range = heap.ranges.take(size) ?? heap.ranges.cut(this.#newSlab(heap, size, usage), size);
    if (range === heap.spare) heap.spare = null;
    range.slab.liveCount++;
    return range;
  }

  /** @internal */
  protected takeBack(range: Range<Slab>): void {
    const { slab } = range;
    const { heap } = slab;
    if (!slab.failed) heap.ranges.free(range);
    if (--slab.liveCount > 0) return;
    if (slab.failed) {
      this.#giveUp(slab);
    } else if (this.disposed || heap.spare || slab.size > this.#slabBytes) {
      heap.ranges.remove(range);
      this.#giveUp(slab);
    } else {
      heap.spare = range;
    }
  }

  /** @internal */
  protected override dropIdle(): void {
    this.trim();
  }

  #newSlab(heap: Heap, needed: number, usage: number): Range<Slab> {
    const size = Math.max(needed, this.#slabBytes);
    // Only the padding of a block that fills the largest buffer can be cut off here.
    const asked = Math.min(size, limitsOf(this.device).maxBufferSize);
    const block = this.#upstream.take(asked, usage, 'gpu-ptr arena slab', () => {
      slab.failed = true;
      if (heap.spare?.slab === slab) this.#dropSpare(heap);
      else heap.ranges.removeSlab(slab);
    });
    const slab: Slab = { block, size, heap, liveCount: 0, failed: false };
    this.reservedBytes += size;
    return new Range(slab, block.buffer, block.byteOffset, size);
  }

  #dropSpare(heap: Heap): void {
    const { spare } = heap;
    if (!spare) return;
    heap.spare = null;
    heap.ranges.remove(spare);
    this.#giveUp(spare.slab);
  }

  #giveUp({ block, size }: Slab): void {
    this.reservedBytes -= size;
    this.#upstream.give(block);
  }
}
