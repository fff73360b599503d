import { MiB, roundDown, roundUp, WORD } from '../core/alignment.js';
import { DEVICE_USAGE } from '../core/buffer-usage.js';
import { checkInteger } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { Caches, type Cache } from '../device/caches.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import { checkBufferSize } from '../device/limits.js';
import { trackingHook } from '../lifetime/tracking.js';
import { FreeRanges, Range, roomIn } from './free-ranges.js';
import type { Block, MemorySource } from './memory-resource.js';
import {
  ALLOCATOR,
  checkDeviceUsage,
  checkNotDisposed,
  keptBytes,
  Resource,
  type Allocator,
} from './resource.js';
import { deviceOf, Upstream } from './upstream.js';

export interface ArenaOptions {
  /** The size of the buffers that blocks are cut from. 64 MiB by default. */
  readonly slabBytes?: number | undefined;
}

export interface ReserveOptions {
  /** The flags that the blocks will add to `STORAGE | COPY_SRC | COPY_DST`. */
  readonly usage?: number | undefined;
}

/**
 * Cuts blocks from large buffers in constant time, aligned for binding, and joins them up when they
 * are freed. Blocks share a buffer, and one dispatch cannot bind a buffer both `read` and
 * `read_write`, so declare every arena binding `read_write`.
 *
 * @example
 * ```ts
 * using arena = new ArenaResource(device, { slabBytes: 1 << 20 });
 * using mesh = makeUnique(arena, Float32Array, 300);
 * console.log(mesh.buffer.size, mesh.byteOffset); // The slab, and the block's place in it.
 * ```
 */
export class ArenaResource extends Resource {
  /** The device or resource that it was given to take its memory from. */
  readonly upstream: MemorySource;
  readonly #arena: Arena;

  /**
   * @throws `usage` unless the source is a device or a resource, and `range` for a bad option.
   */
  constructor(upstream: MemorySource, options: ArenaOptions = {}) {
    super(deviceOf(upstream));
    checkOptions(options, ['slabBytes']);
    this.upstream = upstream;
    const idleBytes = (): number | null => keptBytes(this);
    this[ALLOCATOR] = this.#arena = new Arena(
      new Upstream(upstream, () => this.trim()),
      options,
      idleBytes,
    );
    trackingHook?.scopeOpened(this, 'ArenaResource', new.target, idleBytes);
  }

  /** The largest block, of any usage and aligned for binding, that needs no new slab. */
  get largestFreeBytes(): number {
    return this.#arena.largestFreeBytes;
  }

  /**
   * Makes sure that one slab has `byteLength` bytes free in one piece, and keeps that slab until `trim`.
   *
   * @throws `out-of-memory` if a budget refuses, `range` past `maxBufferSize`, and `disposed`.
   */
  reserve(byteLength: number, options: ReserveOptions = {}): void {
    checkOptions(options, ['usage']);
    const usage = DEVICE_USAGE | checkDeviceUsage(options.usage ?? 0, 0);
    checkBufferSize(
      this.#arena.upstream.device.limits,
      checkInteger('byte length', byteLength),
      SLAB_LABEL,
    );
    checkNotDisposed(this, SLAB_LABEL);
    if (byteLength > 0) this.#arena.reserve(byteLength, usage);
  }

  /** Gives every empty slab back upstream. */
  trim(): void {
    this.#arena.trim();
  }
}

const SLAB_LABEL = 'gpu-ptr arena slab';

/** The slabs of one usage. */
interface Heap {
  readonly ranges: FreeRanges<Slab>;
  /** One empty slab is kept, so that a loop at a slab's edge does not make a buffer each turn. */
  spare: Slab | null;
}

/** A block from upstream, which the arena cuts its own blocks from. */
interface Slab {
  readonly block: Block;
  readonly buffer: DeviceBuffer;
  readonly size: number;
  readonly heap: Heap;
  liveCount: number;
  /** The one free range of a slab that is kept while it is empty. */
  whole: Range<Slab> | null;
  /** Whether `reserve` asked for it to be kept. */
  reserved: boolean;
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
    readonly idleBytes: () => number | null,
  ) {
    const { maxBufferSize, storageAlignment, uniformAlignment } = upstream.device.limits;
    this.#alignment = Math.max(storageAlignment, uniformAlignment);
    const largest = roundDown(maxBufferSize, this.#alignment);
    const { slabBytes = Math.min(64 * MiB, largest) } = options;
    this.#slabBytes = roundUp(checkInteger('slabBytes', slabBytes, 1, largest), this.#alignment);
    upstream.device.get(Caches).add(this);
  }

  get largestFreeBytes(): number {
    const heaps = [...this.#heaps.values()];
    return Math.max(0, ...heaps.map(({ ranges }) => ranges.largest(this.#alignment)));
  }

  take(byteLength: number, usage: number, _label: string, wanted: number): Range<Slab> {
    const alignment = wanted || this.#alignment;
    const exact = roundUp(Math.max(byteLength, 1), WORD);
    const size = wanted ? exact : roundUp(exact, alignment);
    const heap = this.#heapOf(usage);
    let free = heap.ranges.find(size, alignment);
    if (free) heap.ranges.remove(free);
    else free = this.#newSlab(heap, exact, size, usage, alignment);
    const { slab } = free;
    slab.liveCount++;
    slab.whole = null;
    if (heap.spare === slab) heap.spare = null;
    return heap.ranges.cut(free, size, alignment);
  }

  takeBack(range: Range<Slab>): void {
    const { slab } = range;
    const { heap } = slab;
    if (!slab.failed) heap.ranges.free(range);
    if (--slab.liveCount > 0) return;
    if (slab.failed) return this.#giveUp(slab);
    slab.whole = range;
    if (slab.reserved && !this.#closed) return;
    if (this.#closed || heap.spare || slab.size !== this.#slabBytes) this.#dropIfEmpty(slab);
    else heap.spare = slab;
  }

  reserve(byteLength: number, usage: number): void {
    const range = this.take(roundUp(byteLength, this.#alignment), usage, SLAB_LABEL, 0);
    range.slab.reserved = true;
    this.takeBack(range);
    trackingHook?.cachesChanged(this.upstream.device.get(Caches));
  }

  trim(): void {
    for (const slab of this.#slabs) this.#dropIfEmpty(slab);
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
      if (slab.failed || slab.buffer.reusable) continue;
      slab.failed = true;
      if (slab.whole) this.#dropIfEmpty(slab);
      else slab.heap.ranges.removeSlab(slab);
    }
  }

  #heapOf(usage: number): Heap {
    let heap = this.#heaps.get(usage);
    if (!heap) this.#heaps.set(usage, (heap = { ranges: new FreeRanges(), spare: null }));
    return heap;
  }

  /** A slab for a block of `exact` bytes, which takes up `needed` with its padding. */
  #newSlab(
    heap: Heap,
    exact: number,
    needed: number,
    usage: number,
    alignment: number,
  ): Range<Slab> {
    const { upstream } = this;
    const take = (extra: number): [Block, number] => {
      const usual = Math.max(needed + extra, this.#slabBytes);
      const allowed = Math.min(usual, upstream.device.limits.maxBufferSize);
      return upstream.takeOrTrim(
        Math.max(allowed, exact + extra),
        exact + extra,
        usage,
        SLAB_LABEL,
      );
    };
    let [block, size] = take(0);
    if (roomIn({ byteOffset: block.byteOffset, size }, alignment) < exact) {
      // The slab is itself a part of a buffer, and starts where this block cannot.
      upstream.give(block);
      [block, size] = take(alignment);
    }
    const buffer = upstream.bufferOf(block);
    const slab: Slab = {
      block,
      buffer,
      size,
      heap,
      liveCount: 0,
      whole: null,
      reserved: false,
      failed: false,
    };
    this.reservedBytes += size;
    this.#slabs.add(slab);
    return new Range(slab, block.buffer, block.byteOffset, size);
  }

  #dropIfEmpty(slab: Slab): void {
    const { heap, whole } = slab;
    if (!whole) return;
    slab.whole = null;
    if (heap.spare === slab) heap.spare = null;
    heap.ranges.remove(whole);
    this.#giveUp(slab);
  }

  #giveUp(slab: Slab): void {
    this.reservedBytes -= slab.size;
    this.#slabs.delete(slab);
    this.upstream.giveIdle(slab.block);
  }
}
