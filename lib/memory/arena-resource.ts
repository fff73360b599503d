import { MiB, roundDown, roundUp, WORD } from '../core/alignment.js';
import { checkInteger } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { Caches, type Cache } from '../device/caches.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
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
  /** The device or resource that it was given to take its memory from. */
  readonly upstream: MemorySource;
  readonly #arena: Arena;

  constructor(upstream: MemorySource, options: ArenaOptions = {}) {
    super(deviceOf(upstream));
    checkOptions(options, ['slabBytes']);
    this.upstream = upstream;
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
  readonly buffer: DeviceBuffer;
  readonly size: number;
  readonly heap: Heap;
  liveCount: number;
  failed: boolean;
}

class Arena implements Allocator, Cache {
  readonly zeroed = false;
  reservedBytes = 0;
  readonly #heaps = new Map<number, Heap>();
  readonly #slabs = new Set<Slab>();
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
    upstream.device.get(Caches).add(this);
  }

  take(byteLength: number, usage: number): Range<Slab> {
    const size = roundUp(Math.max(byteLength, 1), this.#alignment);
    let heap = this.#heaps.get(usage);
    if (!heap) this.#heaps.set(usage, (heap = { ranges: new FreeRanges(), emptySlab: null }));
    const range =
      heap.ranges.take(size) ?? heap.ranges.cut(this.#newSlab(heap, byteLength, size, usage), size);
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
    } else if (this.#closed || heap.emptySlab || slab.size !== this.#slabBytes) {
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

  buffers(): DeviceBuffer[] {
    return [...this.#slabs].map(({ buffer }) => buffer);
  }

  dropFailed(): void {
    for (const slab of this.#slabs) {
      if (slab.failed || !slab.buffer.failure) continue;
      slab.failed = true;
      if (slab.heap.emptySlab?.slab === slab) this.#dropEmptySlab(slab.heap);
      else slab.heap.ranges.removeSlab(slab);
    }
  }

  /** A slab for a block of `byteLength` bytes, which takes up `needed` with its padding. */
  #newSlab(heap: Heap, byteLength: number, needed: number, usage: number): Range<Slab> {
    const { maxBufferSize } = this.upstream.device.limits;
    const usual = Math.min(Math.max(needed, this.#slabBytes), maxBufferSize);
    const exact = roundUp(byteLength, WORD);
    const [block, size] = this.upstream.takeOrTrim(usual, exact, usage, 'gpu-ptr arena slab');
    const buffer = this.upstream.bufferOf(block);
    const slab: Slab = { block, buffer, size, heap, liveCount: 0, failed: false };
    this.reservedBytes += size;
    this.#slabs.add(slab);
    // A slab of the exact size lacks the padding. It holds this one block, and is never reused.
    return new Range(slab, block.buffer, block.byteOffset, Math.max(size, needed));
  }

  #dropEmptySlab(heap: Heap): void {
    const { emptySlab } = heap;
    if (!emptySlab) return;
    heap.emptySlab = null;
    heap.ranges.remove(emptySlab);
    this.#giveUp(emptySlab.slab);
  }

  #giveUp(slab: Slab): void {
    this.reservedBytes -= slab.size;
    this.#slabs.delete(slab);
    this.upstream.giveIdle(slab.block);
  }
}
