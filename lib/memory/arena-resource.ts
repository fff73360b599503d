import { MiB, roundDown, roundUp, WORD } from '../core/alignment.js';
import { DEVICE_USAGE } from '../core/buffer-usage.js';
import { checkInteger } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { checkBufferSize, type Limits } from '../device/limits.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import { sanitizerHook } from '../lifetime/sanitizing.js';
import { trackingHook } from '../lifetime/tracking.js';
import { Tracked } from '../usage/tracked.js';
import {
  Refusal,
  SLAB_LABEL,
  type Allocator,
  type Kind,
  type Placement,
  type RoomEstimate,
} from './allocator.js';
import { takeBlock } from './blocks.js';
import { CachingAllocator } from './caching-allocator.js';
import { FreeRanges, Range, roomIn } from './free-ranges.js';
import type { MemorySource } from './memory-resource.js';
import { Quarantine } from './quarantine.js';
import { ALLOCATOR, checkDeviceUsage, Resource } from './resource.js';
import { allocatorOf } from './sources.js';
import { refuseTexture } from './users-allocator.js';

export interface ArenaOptions {
  /** The size of the buffers that blocks are cut from. 64 MiB by default, or less under a budget. */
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

  /**
   * @throws `usage` unless the source is a device or a resource, and `range` for a bad option.
   */
  constructor(upstream: MemorySource, options: ArenaOptions = {}) {
    const source = allocatorOf(upstream);
    const arena = new Arena(source, checkSlabBytes(options, source.device.limits));
    super(arena as never);
    this.upstream = upstream;
    trackingHook?.scopeOpened(this, 'ArenaResource', new.target, () => arena.idleBytes());
  }

  /** The largest block, of any usage and aligned for binding, that needs no new slab. */
  get largestFreeBytes(): number {
    return (this[ALLOCATOR] as Arena).largestFreeBytes;
  }

  /**
   * Makes sure that one slab has `byteLength` bytes free in one piece, and keeps that slab until `trim`.
   *
   * @throws `out-of-memory` if a budget refuses, `range` past `maxBufferSize`, and `disposed`.
   */
  reserve(byteLength: number, options: ReserveOptions = {}): void {
    const arena = this[ALLOCATOR] as Arena;
    checkOptions(options, ['usage']);
    const usage = DEVICE_USAGE | checkDeviceUsage(options.usage ?? 0, 0);
    checkBufferSize(arena.device.limits, checkInteger('byte length', byteLength), SLAB_LABEL);
    arena.checkOpen(SLAB_LABEL);
    if (byteLength > 0) arena.reserve(byteLength, usage);
  }

  /** Gives every empty slab back upstream. */
  trim(): void {
    (this[ALLOCATOR] as Arena).trim();
  }
}

function bindingAlignment({ storageAlignment, uniformAlignment }: Limits): number {
  return Math.max(storageAlignment, uniformAlignment);
}

function checkSlabBytes(options: ArenaOptions, limits: Limits): number {
  checkOptions(options, ['slabBytes']);
  const alignment = bindingAlignment(limits);
  const largest = roundDown(limits.maxBufferSize, alignment);
  const { slabBytes = Math.min(64 * MiB, largest) } = options;
  return roundUp(checkInteger('slabBytes', slabBytes, 1, largest), alignment);
}

/** The share of a tight budget that an arena's first slab takes. */
const FIRST_SLAB_SHARE = 1 / 32;

/** The slabs of one usage. */
interface Heap {
  readonly ranges: FreeRanges<Slab>;
  /** One empty slab is kept, so that a loop at a slab's edge does not make a buffer each turn. */
  spare: Slab | null;
}

/** A block from upstream, which the arena cuts its own blocks from. */
interface Slab {
  readonly placement: Placement;
  readonly size: number;
  readonly heap: Heap;
  liveCount: number;
  /** The one free range of a slab that is kept while it is empty. */
  whole: Range<Slab> | null;
  /** Whether `reserve` asked for it to be kept. */
  reserved: boolean;
  failed: boolean;
}

class Arena extends CachingAllocator {
  readonly #heaps = new Map<number, Heap>();
  readonly #slabs = new Set<Slab>();
  readonly #alignment: number;
  readonly #slabBytes: number;
  #quarantine: Quarantine<Slab> | null = null;

  constructor(upstream: Allocator, slabBytes: number) {
    super(upstream);
    this.#alignment = bindingAlignment(this.device.limits);
    this.#slabBytes = slabBytes;
  }

  get largestFreeBytes(): number {
    this.#quarantine?.drain();
    const heaps = [...this.#heaps.values()];
    return Math.max(0, ...heaps.map(({ ranges }) => ranges.largest(this.#alignment)));
  }

  reserve(byteLength: number, usage: number): void {
    const { peakBytes, tracker } = this;
    const size = roundUp(byteLength, this.#alignment);
    tracker.frees.enter();
    try {
      const range = takeBlock(this, size, usage, SLAB_LABEL, 0) as Range<Slab>;
      range.slab.reserved = true;
      this.release(range, size);
      this.peakBytes = peakBytes;
    } finally {
      tracker.frees.leave();
    }
  }

  trim(): void {
    this.#quarantine?.drain();
    for (const slab of this.#slabs) this.#dropIfEmpty(slab);
  }

  resources(): GpuResource[] {
    return [...this.#slabs].map(({ placement }) => placement.backing);
  }

  dropFailed(): void {
    for (const slab of this.#slabs) {
      if (slab.failed || slab.placement.backing.reusable) continue;
      slab.failed = true;
      if (slab.whole) this.#dropIfEmpty(slab);
      else slab.heap.ranges.removeSlab(slab);
    }
  }

  /** A block is of use to the arena itself. To anyone else it is only once its whole slab is empty. */
  override roomFrom({ slab }: Range<Slab>, byteLength: number, estimate: RoomEstimate): number {
    if (estimate.requester.drawsOn(this)) return byteLength;
    return estimate.completes(slab, slab.liveCount)
      ? this.upstream.roomFrom(slab.placement, slab.size, estimate)
      : 0;
  }

  protected take(
    byteLength: number,
    usage: Kind,
    label: string,
    wanted: number,
  ): Range<Slab> | Refusal {
    if (typeof usage !== 'number') refuseTexture(label, 'an arena');
    const alignment = wanted || this.#alignment;
    const exact = roundUp(Math.max(byteLength, 1), WORD);
    const size = wanted ? exact : roundUp(exact, alignment);
    const heap = this.#heapOf(usage);
    let found = heap.ranges.find(size, alignment);
    while (!found && this.#quarantine?.freeOldest()) found = heap.ranges.find(size, alignment);
    if (found) heap.ranges.remove(found);
    const free = found ?? this.#newSlab(heap, exact, size, usage, alignment);
    if (free instanceof Refusal) return free;
    const { slab } = free;
    slab.liveCount++;
    slab.whole = null;
    if (heap.spare === slab) heap.spare = null;
    return heap.ranges.cut(free, size, alignment);
  }

  protected give(range: Range<Slab>): void {
    if (!sanitizerHook?.quarantines || this.isClosed) return this.#free(range);
    (this.#quarantine ??= new Quarantine(this.#free.bind(this))).add(range);
  }

  #free(range: Range<Slab>): void {
    const { slab } = range;
    const { heap } = slab;
    if (!slab.failed) heap.ranges.free(range);
    if (--slab.liveCount > 0) return;
    if (slab.failed) return this.#giveUp(slab);
    slab.whole = range;
    if (slab.reserved && !this.isClosed) return;
    if (this.isClosed || slab.size > this.#slabBytes) return this.#dropIfEmpty(slab);
    // Under a budget slabs differ in size, and the larger spare serves more requests.
    const { spare } = heap;
    if (spare && spare.size >= slab.size) return this.#dropIfEmpty(slab);
    if (spare) this.#dropIfEmpty(spare);
    heap.spare = slab;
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
  ): Range<Slab> | Refusal {
    for (let extra = 0; ; extra = alignment) {
      const taken = this.#takeSlab(exact + extra, needed + extra, usage);
      if (taken instanceof Refusal) return taken;
      const [placement, size] = taken;
      const { backing, byteOffset } = placement;
      if (extra === 0 && roomIn({ byteOffset, size }, alignment) < exact) {
        // The slab is itself a part of a buffer, and starts where this block cannot.
        this.giveUpstream(placement, size);
        this.tracker.frees.runDeallocations();
        continue;
      }
      const slab = {
        placement,
        size,
        heap,
        liveCount: 0,
        whole: null,
        reserved: false,
        failed: false,
      };
      this.#slabs.add(slab);
      return new Range<Slab>(slab, backing, byteOffset, size);
    }
  }

  /**
   * If a budget has no room for the usual size, slabs start small, which leaves room for a large request.
   * They then grow, so that one of them soon holds all of a step's temporaries.
   */
  #takeSlab(exact: number, needed: number, usage: number): [Placement, size: number] | Refusal {
    const usual = Math.min(Math.max(needed, this.#slabBytes), this.device.limits.maxBufferSize);
    let size = Math.max(usual, exact);
    let result = this.takeUpstream(size, usage, SLAB_LABEL, 0);
    if (result instanceof Refusal) this.makeRoomAfter(result);
    for (let tries = 0; result instanceof Refusal && (size > exact || tries === 0); tries++) {
      const { available } = result;
      const wanted = Math.max(available * FIRST_SLAB_SHARE, 2 * this.reservedBytes);
      const smaller = roundDown(Math.min(wanted, available / 2), this.#alignment);
      size = Math.max(Math.min(smaller, size - 1), exact);
      result = this.takeUpstream(size, usage, SLAB_LABEL, 0);
    }
    return result instanceof Refusal ? result : [result, size];
  }

  #dropIfEmpty(slab: Slab): void {
    const { heap, whole } = slab;
    if (!whole) return;
    slab.whole = null;
    if (heap.spare === slab) heap.spare = null;
    heap.ranges.remove(whole);
    this.#giveUp(slab);
  }

  /** An encoder may have bound all of the slab, whether or not that has a block. */
  #giveUp(slab: Slab): void {
    const { placement, size } = slab;
    const { backing, byteOffset } = placement;
    const extent = new Tracked(backing.tracked, SLAB_LABEL, byteOffset, byteOffset + size, 0);
    this.#slabs.delete(slab);
    this.tracker.frees.afterEncoders(extent, () => {
      if (placement.isWhole) backing.tracked.endSlab();
      this.giveUpstream(placement, size);
    });
  }
}
