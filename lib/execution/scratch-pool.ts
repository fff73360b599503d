import { Allocation } from '../commands/region.js';
import { KiB, MiB, powerOfTwoAtLeast, roundUp, WORD } from '../core/alignment.js';
import { DEVICE_USAGE } from '../core/buffer-usage.js';
import { THRESHOLDS } from '../core/thresholds.js';
import { Caches } from '../device/caches.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';
import { PendingFrees } from '../lifetime/pending-frees.js';
import { trackingHook } from '../lifetime/tracking.js';
import { IdleCache } from './idle-cache.js';

/** All that the library keeps for a device between operations. The docs promise this figure. */
const MAX_KEPT_BYTES = 128 * MiB;
/** The part of that which may be upload staging that waits to be mapped again. */
export const MAX_STAGING_IN_FLIGHT = 32 * MiB;
/** A burst of small reads would otherwise leave tens of thousands of idle buffers. */
const MAX_IDLE_BUFFERS = 256;
const SMALLEST_BUFFER = 4 * KiB;
/** A larger buffer is made to measure, and destroyed after one use. */
export const LARGEST_KEPT_BUFFER = THRESHOLDS.scratchChunk;

/** The library's own scratch and staging buffers, kept between operations. */
export class ScratchPool {
  /** Goes up at each trim, so that a buffer which was in use meanwhile is not kept afterwards. */
  generation = 0;
  /** The bytes of upload staging that are in use, or waiting to be mapped again. */
  stagingInFlight = 0;
  /** The most that goes through scratch at a time, where a copy can be cut into parts. */
  readonly chunkSize: number;
  readonly #device: DeviceState;
  readonly #idle = new IdleCache<Allocation>(
    MAX_KEPT_BYTES - MAX_STAGING_IN_FLIGHT,
    (scratch) => this.#destroy(scratch),
    MAX_IDLE_BUFFERS,
  );
  readonly stats = { liveBytes: 0, peakBytes: 0, reservedBytes: 0, liveCount: 0 };

  constructor(device: DeviceState) {
    this.#device = device;
    this.chunkSize = Math.min(LARGEST_KEPT_BUFFER, device.limits.windowSize);
    device.get(Caches).add(this);
    device.onLoss(() => this.trim());
  }

  /** A buffer of at least `byteLength` bytes. `mapped` applies only if it has to be made. */
  take(byteLength: number, usage: number, mapped = false): Allocation {
    const size = this.#sizeFor(byteLength);
    for (let idle; (idle = this.#idle.take(size, usage)); this.#destroy(idle)) {
      if (!idle.buffer.failure) return this.#handOut(idle);
    }
    return this.#create(size, usage, mapped);
  }

  /**
   * Device memory whose contents have to last through several submits. An idle buffer may have been
   * lent to a user's encoder, which would overwrite them if it were submitted in between.
   */
  takeLasting(byteLength: number): Allocation {
    if (!this.#device.get(PendingFrees).hasOpenEncoders) return this.take(byteLength, DEVICE_USAGE);
    return this.#create(this.#sizeFor(byteLength), DEVICE_USAGE, false);
  }

  /** Takes a buffer back. Commands that are already recorded may still use it. */
  put(scratch: Allocation, generation = this.generation): void {
    const { byteLength, buffer } = scratch;
    this.#countReturned(scratch);
    if (byteLength > LARGEST_KEPT_BUFFER || generation !== this.generation) this.#destroy(scratch);
    else this.#idle.put(byteLength, buffer.usage, scratch);
  }

  /**
   * Lends device memory to the commands that `record` records. It comes straight back, because the
   * next borrower's commands touch the same words and so run later.
   */
  lend(byteLength: number, record: (scratch: Allocation) => void): void {
    const scratch = this.take(byteLength, DEVICE_USAGE);
    try {
      record(scratch);
    } finally {
      this.put(scratch);
    }
  }

  /** Destroys a buffer that no recorded command uses, in place of `put`. */
  discard(scratch: Allocation): void {
    this.#countReturned(scratch);
    this.#destroyNow(scratch);
  }

  scratchBytes(): number {
    return this.stats.reservedBytes;
  }

  trim(): void {
    this.generation++;
    this.#idle.discard();
  }

  #sizeFor(byteLength: number): number {
    const rounded =
      byteLength > LARGEST_KEPT_BUFFER
        ? roundUp(byteLength, WORD)
        : powerOfTwoAtLeast(Math.max(byteLength, SMALLEST_BUFFER));
    return Math.min(rounded, this.#device.limits.maxBufferSize);
  }

  #create(size: number, usage: number, mapped: boolean): Allocation {
    const label = 'gpu-ptr scratch';
    const buffer = DeviceBuffer.create(this.#device, size, usage, label, mapped);
    this.stats.reservedBytes += size;
    trackingHook?.cachesChanged(this.#device.get(Caches));
    return this.#handOut(new Allocation(buffer, 0, size, label, true));
  }

  #destroy(scratch: Allocation): void {
    this.#device
      .get(PendingFrees)
      .afterPendingWork(scratch.byteLength, () => this.#destroyNow(scratch));
  }

  #destroyNow({ buffer }: Allocation): void {
    this.stats.reservedBytes -= buffer.size;
    trackingHook?.cachesChanged(this.#device.get(Caches));
    buffer.raw.destroy();
  }

  #handOut(scratch: Allocation): Allocation {
    const { stats } = this;
    stats.liveCount++;
    stats.liveBytes += scratch.byteLength;
    stats.peakBytes = Math.max(stats.peakBytes, stats.liveBytes);
    return scratch;
  }

  #countReturned({ byteLength }: Allocation): void {
    this.stats.liveCount--;
    this.stats.liveBytes -= byteLength;
  }
}
