import type { Allocation } from '../commands/region.js';
import type { GpuPtrError } from '../core/errors.js';

export interface LostWrite {
  readonly start: number;
  readonly end: number;
  /** The number of the latest submit that should have written here. */
  readonly submit: number;
  /** The error of the earliest. */
  readonly error: GpuPtrError;
}

/**
 * The ranges of one buffer that failed submits should have written, until a read has reported them.
 * They are kept by address, because a borrowed view and an owner can cover the same bytes.
 */
export class LostWrites {
  /** Disjoint, and in the order of their addresses. */
  readonly #ranges: LostWrite[] = [];

  add(lost: LostWrite): void {
    if (lost.start === lost.end) return;
    const [index, earlier] = this.#cutOut(lost.start, lost.end);
    this.#ranges.splice(index, 0, { ...lost, error: earlier[0]?.error ?? lost.error });
  }

  /** Clears an allocation's range, and gives what failed there during its life. */
  take({ byteOffset, end, firstSubmit }: Allocation): GpuPtrError | undefined {
    if (byteOffset === end) return undefined;
    return this.#cutOut(byteOffset, end)[1].find(({ submit }) => submit >= firstSubmit)?.error;
  }

  /** Removes some addresses. It gives the index of the gap, and the ranges that reached into it. */
  #cutOut(start: number, end: number): [number, LostWrite[]] {
    const ranges = this.#ranges;
    let first = 0;
    for (let past = ranges.length; first < past;) {
      const middle = (first + past) >> 1;
      if (ranges[middle]!.end <= start) first = middle + 1;
      else past = middle;
    }
    let count = 0;
    while (first + count < ranges.length && ranges[first + count]!.start < end) count++;
    const cut = ranges.slice(first, first + count);
    const before = cut.slice(0, 1).filter((range) => range.start < start);
    const after = cut.slice(-1).filter((range) => range.end > end);
    ranges.splice(
      first,
      count,
      ...before.map((range) => ({ ...range, end: start })),
      ...after.map((range) => ({ ...range, start: end })),
    );
    return [first + before.length, cut];
  }
}
