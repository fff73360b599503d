import { roundDown, WORD } from '../core/alignment.js';
import type { DeviceBuffer } from '../core/device-buffer.js';
import type { Limits } from '../core/limits.js';
import type { Recorder } from '../execution/recorder.js';
import type { Command } from '../execution/recording.js';
import type { Dispatch } from './dispatch.js';
import { encodeDispatch } from './encode-dispatch.js';
import { LONGEST_RANGE, planRanges } from './plan-ranges.js';

/** Dispatches that were planned when they were recorded. A fill has no source. */
export class Planned implements Command {
  constructor(
    readonly source: DeviceBuffer | null,
    readonly destination: DeviceBuffer,
    readonly plan: readonly Dispatch[],
  ) {}

  encode(recorder: Recorder): void {
    for (const step of this.plan) encodeDispatch(recorder, this.source, this.destination, step);
  }
}

/** Neighbouring short moves between the same buffers. They are planned together, once all are in. */
export class Ranges implements Command {
  constructor(
    readonly source: DeviceBuffer | null,
    readonly destination: DeviceBuffer,
    readonly limits: Limits,
    /** A `RangeList`. */
    readonly ranges: number[],
  ) {}

  encode(recorder: Recorder): void {
    const { source, destination } = this;
    const kind = source ? (source === destination ? 'same' : 'other') : 'word';
    planRanges(this.ranges, kind, this.limits, (step) => {
      encodeDispatch(recorder, source, destination, step);
    });
  }
}

/** Whether some bytes of a buffer are few enough for a range, and lie in one window. */
export function isRange(
  { size }: DeviceBuffer,
  byteOffset: number,
  byteLength: number,
  { windowSize }: Limits,
): boolean {
  const end = byteOffset + byteLength;
  // The first test of each pair spares the usual case a division.
  return (
    byteLength > 0 &&
    byteLength <= LONGEST_RANGE &&
    (end <= windowSize || end <= roundDown(byteOffset, windowSize) + windowSize) &&
    (end <= size - WORD || end <= roundDown(size, WORD))
  );
}
