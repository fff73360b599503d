import { KiB, MiB, powerOfTwoAtLeast, roundUp, WORD } from '../core/alignment.js';
import { Allocation } from '../core/allocation.js';
import { DeviceBuffer } from '../core/device-buffer.js';
import { limitsOf } from '../core/limits.js';
import { perDevice } from '../core/per-device.js';
import { Recycler } from '../core/recycler.js';
import { holdsOf } from './holds.js';

/** With the upload staging that may be in flight, this keeps a device's spares within 128 MiB. */
const MAX_IDLE_BYTES = 96 * MiB;
const SMALLEST_SPARE = 4 * KiB;
/** Larger buffers are made to measure and destroyed after one use. */
export const LARGEST_SPARE = 16 * MiB;

/** The library's own scratch and staging buffers, kept between operations. */
export class Spares {
  /** Goes up at each trim, so that a buffer which was in flight meanwhile is not kept. */
  generation = 0;
  readonly #device: GPUDevice;
  readonly #idle = new Recycler<Allocation>(MAX_IDLE_BYTES, (spare) => {
    this.destroy(spare);
  });

  constructor(device: GPUDevice) {
    this.#device = device;
  }

  /** A buffer of at least `byteLength` bytes. `mapped` applies only if it has to be made. */
  take(byteLength: number, usage: number, mapped = false): Allocation {
    const rounded =
      byteLength > LARGEST_SPARE
        ? roundUp(byteLength, WORD)
        : powerOfTwoAtLeast(Math.max(byteLength, SMALLEST_SPARE));
    const size = Math.min(rounded, limitsOf(this.#device).maxBufferSize);
    for (let spare; (spare = this.#idle.take(size, usage)); this.destroy(spare)) {
      if (!spare.buffer.failure) return spare;
    }
    const label = 'gpu-ptr scratch';
    const buffer = DeviceBuffer.create(this.#device, size, usage, label, mapped);
    return new Allocation(buffer, 0, size, label, true);
  }

  /** Takes a buffer back. Commands that are already recorded may still use it. */
  put(spare: Allocation, generation = this.generation): void {
    if (spare.byteLength > LARGEST_SPARE || generation !== this.generation) this.destroy(spare);
    else this.#idle.put(spare.byteLength, spare.buffer.usage, spare);
  }

  destroy({ buffer }: Allocation): void {
    holdsOf(this.#device).afterRecordedWork(buffer.size, () => {
      buffer.raw.destroy();
    });
  }

  trim(): void {
    this.generation++;
    this.#idle.discard();
  }
}

export const sparesOf = perDevice((device) => new Spares(device));
