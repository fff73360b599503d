import { powerOfTwoAtLeast } from '../core/alignment.js';
import { BufferUsage, UPLOAD_USAGE } from '../core/buffer-usage.js';
import { typeOfArray, type AnyArray } from '../core/element-types.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import { unmap } from '../device/unmap.js';
import type { Dependent } from '../usage/usage-scope.js';
import { HostMemory } from './host-memory.js';
import { MAX_STAGING_IN_FLIGHT, ScratchPool, type Scratch } from './scratch-pool.js';

/** Mapped staging for a large page or a part of a long upload. In bulk it is faster than `writeBuffer`. */
export class StagedPart implements Dependent {
  readonly #pool: ScratchPool;
  readonly #mapped: HostMemory;

  private constructor(
    readonly staging: Scratch,
    range: ArrayBuffer,
  ) {
    this.#pool = staging.buffer.device.get(ScratchPool);
    this.#mapped = new HostMemory(range);
    this.#pool.stagingInFlight += staging.size;
  }

  /**
   * Used staging can be mapped again only after a turn of the event loop, so without a limit a
   * synchronous loop of uploads would pin more and more memory.
   */
  static isAvailable(device: DeviceState, byteLength: number): boolean {
    const { stagingInFlight } = device.get(ScratchPool);
    return stagingInFlight + powerOfTwoAtLeast(byteLength) <= MAX_STAGING_IN_FLIGHT;
  }

  /** Null if the bytes are too few to be worth it, or no staging is to be had. */
  static open(device: DeviceState, byteLength: number): StagedPart | null {
    if (byteLength < THRESHOLDS.stagedUpload || !StagedPart.isAvailable(device, byteLength))
      return null;
    const pool = device.get(ScratchPool);
    let staging: Scratch | undefined;
    try {
      staging = pool.take(byteLength, UPLOAD_USAGE, true);
      return new StagedPart(staging, staging.buffer.raw.getMappedRange());
    } catch {
      // The host has no memory to pin, or the device was destroyed, which unmaps idle staging.
      if (staging) pool.discard(staging);
      return null;
    }
  }

  write(data: AnyArray, byteOffset: number, type = typeOfArray(data)!): void {
    // Destroying the device unmaps its staging, and then nothing will read this part.
    if (this.#mapped.buffer.byteLength > 0) this.#mapped.write(data, type, byteOffset);
  }

  /** Ends the writing. `scopeClosed` has to follow. */
  unmap(): void {
    unmap(this.staging.buffer.raw);
  }

  /** Gives up a part that is still mapped, as idle staging has to be. */
  abandon(): void {
    this.#finish(true);
  }

  scopeClosed(): void {
    // A mapping mode has the same value as its usage flag.
    this.staging.buffer.raw.mapAsync(BufferUsage.MAP_WRITE).then(
      () => this.#finish(true),
      () => this.#finish(false),
    );
  }

  #finish(isMapped: boolean): void {
    this.#pool.stagingInFlight -= this.staging.size;
    if (isMapped) this.#pool.put(this.staging);
    else this.#pool.discard(this.staging);
  }
}
