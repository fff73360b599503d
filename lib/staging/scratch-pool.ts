import { KiB, MiB, powerOfTwoAtLeast, roundUp, WORD } from '../core/alignment.js';
import { DEVICE_USAGE } from '../core/buffer-usage.js';
import { THRESHOLDS } from '../core/thresholds.js';
import { Caches } from '../device/caches.js';
import type { DeviceState } from '../device/device-state.js';
import { Allocation } from '../lifetime/allocation.js';
import { DeviceBuffer } from '../lifetime/device-buffer.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { PendingFrees } from '../usage/pending-frees.js';
import { clock } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import { HostMemory } from './host-memory.js';
import { IdleCache, IdleLinks, keyOf, type IdleItem, type IdleKey } from './idle-cache.js';

/** All that the library keeps for a device between operations. The docs promise this figure. */
const MAX_KEPT_BYTES = 128 * MiB;
/** The part of that which may be upload staging that waits to be mapped again. */
export const MAX_STAGING_IN_FLIGHT = 32 * MiB;
/** And the part that may be the host bytes of cached bind groups. */
export const MAX_SLOT_BYTES = 16 * MiB;
/** A burst of small reads would otherwise leave tens of thousands of idle buffers. */
const MAX_IDLE_BUFFERS = 256;
export const SMALLEST_SCRATCH = 4 * KiB;
const LABEL = 'gpu-ptr scratch';

/** A whole buffer of the library's own. */
export class Scratch extends Allocation implements IdleItem<Scratch> {
  readonly key: IdleKey;
  readonly size: number;
  readonly links = new IdleLinks<Scratch>();
  /** The pool's generation when it was last handed out. */
  generation = 0;
  #host: HostMemory | null = null;

  constructor(buffer: DeviceBuffer) {
    super(buffer, 0, buffer.size, LABEL, true);
    this.size = buffer.size;
    this.key = keyOf(buffer.size, buffer.usage);
    buffer.tracked.isScratch = true;
  }

  /** For a page, the host's copy of it. */
  get host(): HostMemory {
    return (this.#host ??= new HostMemory(new ArrayBuffer(this.size)));
  }
}

/** The library's own scratch and staging buffers, kept between operations until they age out. */
export class ScratchPool {
  /** The bytes of upload staging that are in use, or waiting to be mapped again. */
  stagingInFlight = 0;
  /** The most that goes through scratch at a time, where a copy can be cut into parts. */
  readonly chunkSize: number;
  readonly stats = { liveBytes: 0, peakBytes: 0, reservedBytes: 0, heldBytes: 0, liveCount: 0 };
  /** Each is called before a trim, so that it gives back what it keeps. */
  readonly onTrim: (() => void)[] = [];
  readonly #device: DeviceState;
  readonly #frees: PendingFrees;
  readonly #idle = new IdleCache<Scratch>(
    {
      maxBytes: MAX_KEPT_BYTES - MAX_STAGING_IN_FLIGHT - MAX_SLOT_BYTES,
      maxCount: MAX_IDLE_BUFFERS,
      ages: true,
    },
    (scratch) => this.destroy(scratch),
  );
  /** Goes up at each trim, so that a buffer which was in use meanwhile is not kept afterwards. */
  #generation = 0;

  constructor(device: DeviceState) {
    this.#device = device;
    this.#frees = device.get(UsageTracker).frees;
    this.chunkSize = Math.min(THRESHOLDS.scratchChunk, device.limits.windowSize);
    device.get(Caches).add(this);
    device.onLoss(() => this.trim());
  }

  /** A buffer of at least `byteLength` bytes. `mapped` applies only if it has to be made. */
  take(byteLength: number, usage: number, mapped = false): Scratch {
    const size = this.#sizeFor(byteLength);
    for (let idle; (idle = this.#idle.take(keyOf(size, usage))); this.destroy(idle)) {
      if (!idle.buffer.failure) return this.#handOut(idle);
    }
    return this.#handOut(this.create(size, usage, mapped));
  }

  /**
   * Device memory whose contents have to last through several submits. An idle buffer may have been
   * lent to a user's encoder, which would overwrite them if it were submitted in between.
   */
  takeUnshared(byteLength: number): Scratch {
    const scratch = this.take(byteLength, DEVICE_USAGE);
    if (scratch.tracked.users === 0) return scratch;
    this.put(scratch);
    return this.#handOut(this.create(scratch.size, DEVICE_USAGE));
  }

  /** Takes a buffer back. Commands that are already recorded may still use it. */
  put(scratch: Scratch): void {
    this.#countReturned(scratch);
    scratch.buffer.tracked.isVacant = true;
    const isWanted = scratch.generation === this.#generation && !this.#device.isLost;
    if (isWanted && scratch.size <= THRESHOLDS.scratchChunk) this.#idle.put(scratch);
    else this.destroy(scratch);
  }

  /**
   * Lends device memory to the commands that `record` records. It comes straight back, because the
   * next borrower's commands touch the same words and so run later.
   */
  lend(byteLength: number, record: (scratch: Scratch) => void): void {
    const scratch = this.take(byteLength, DEVICE_USAGE);
    try {
      record(scratch);
    } finally {
      this.put(scratch);
    }
  }

  /** Destroys a buffer in place of `put`. */
  discard(scratch: Scratch): void {
    this.#countReturned(scratch);
    this.destroy(scratch);
  }

  /** A buffer that counts as reserved and not as in use, until `destroy`. */
  create(size: number, usage: number, mapped = false): Scratch {
    const scratch = new Scratch(DeviceBuffer.create(this.#device, size, usage, LABEL, mapped));
    this.#countReserved(size);
    return scratch;
  }

  destroy({ buffer, size }: Scratch): void {
    this.stats.heldBytes += size;
    this.#frees.afterAllWork(buffer.tracked, size, () => {
      this.stats.heldBytes -= size;
      this.#countReserved(-size);
      buffer.destroy();
    });
  }

  scratchBytes(): number {
    return this.stats.reservedBytes;
  }

  trim(): void {
    this.#generation++;
    for (const listener of this.onTrim) listener();
    this.#idle.discard();
  }

  /** A buffer that is too large to keep is made to measure. */
  #sizeFor(byteLength: number): number {
    const rounded =
      byteLength > THRESHOLDS.scratchChunk
        ? roundUp(byteLength, WORD)
        : powerOfTwoAtLeast(Math.max(byteLength, SMALLEST_SCRATCH));
    return Math.min(rounded, this.#device.limits.maxBufferSize);
  }

  #countReserved(change: number): void {
    this.stats.reservedBytes += change;
    trackingHook?.cachesChanged(this.#device.get(Caches));
  }

  #handOut(scratch: Scratch): Scratch {
    const { stats } = this;
    scratch.generation = this.#generation;
    scratch.bornAt = ++clock.now;
    scratch.buffer.tracked.isVacant = false;
    stats.liveCount++;
    stats.liveBytes += scratch.size;
    stats.peakBytes = Math.max(stats.peakBytes, stats.liveBytes);
    return scratch;
  }

  #countReturned({ size }: Scratch): void {
    this.stats.liveCount--;
    this.stats.liveBytes -= size;
  }
}
