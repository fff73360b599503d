import type { Allocation } from './allocation.js';
import type { GpuPtrError } from './errors.js';

interface LostWrite {
  readonly end: number;
  /** The time of the latest submit that failed here. */
  readonly time: number;
  readonly error: GpuPtrError;
}

/**
 * The ranges of a buffer that failed submits should have written, until a read has reported them.
 * They go by address, since borrowed views and a resource's blocks can cover the same bytes.
 */
export class LostWrites {
  /** By where they start. */
  readonly #ranges = new Map<number, LostWrite>();

  add(start: number, lost: LostWrite): void {
    const earlier = this.#ranges.get(start) ?? lost;
    const [end, time] = [Math.max(earlier.end, lost.end), Math.max(earlier.time, lost.time)];
    if (start < end) this.#ranges.set(start, { end, time, error: earlier.error });
  }

  /** Clears an allocation's range, and gives what failed there during its life. */
  take({ byteOffset, end, since }: Allocation): GpuPtrError | undefined {
    let error: GpuPtrError | undefined;
    for (const [start, lost] of [...this.#ranges]) {
      if (start >= end || lost.end <= byteOffset) continue;
      if (lost.time >= since) error ??= lost.error;
      this.#ranges.delete(start);
      this.add(start, { ...lost, end: byteOffset });
      this.add(end, lost);
    }
    return error;
  }
}

/** Counts the blocks that resources have given to owners, which orders them among the submits. */
export const clock = { time: 0 };
