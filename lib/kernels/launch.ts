import { LANE, WORD } from '../core/alignment.js';
import type { DeviceBuffer } from '../core/device-buffer.js';
import { Layout } from '../core/layout.js';
import { limitsOf } from '../core/limits.js';
import type { Region } from '../core/region.js';
import type { Recorder } from '../execution/recorder.js';
import type { Command, Recording } from '../execution/recording.js';
import { Field, type Dispatch } from './dispatch.js';
import { encodeDispatch } from './encode-dispatch.js';
import { planConversion, planMove } from './plan-move.js';
import { LONGEST_RANGE, planRanges, type ByteRange } from './plan-ranges.js';

/** Records a copy or conversion between bindable regions of one length that share no word. */
export function launchMove(recording: Recording, source: Region, destination: Region): void {
  recording.uses(source, destination);
  const limits = limitsOf(recording.device);
  const { layout: from, buffer } = source;
  const { layout: to } = destination;
  if (source.type !== destination.type) {
    const plan = planConversion(from, to, [source.type, destination.type], limits);
    recording.record(new Planned(buffer, destination.buffer, plan));
  } else if (isRange(from, limits.windowSize) && isRange(to, limits.windowSize)) {
    addRange(recording, buffer, from.byteOffset, destination);
  } else {
    recording.record(new Planned(buffer, destination.buffer, planMove(from, to, limits)));
  }
}

/** Records a fill of a bindable region with a lane's worth of bytes, from byte `phase` of them on. */
export function launchFill(
  recording: Recording,
  lane: Uint32Array,
  phase: number,
  destination: Region,
): void {
  recording.uses(null, destination);
  const limits = limitsOf(recording.device);
  const { layout, buffer } = destination;
  // The kernels read the lane as an endless buffer, at the destination's own addresses.
  const words = rotated(lane, (layout.byteOffset + LANE - (phase % LANE)) % LANE);
  if (isRange(layout, limits.windowSize) && words.every((word) => word === words[0])) {
    addRange(recording, null, words[0]!, destination);
    return;
  }
  const plan = planMove(new Layout(layout.size, layout.byteOffset, layout.length), layout, limits);
  for (const { parameters } of plan) parameters.set(words, Field.pattern);
  recording.record(new Planned(null, buffer, plan));
}

/** The lane with each byte moved `bytes` places up. */
function rotated(lane: Uint32Array, bytes: number): Uint32Array {
  if (bytes === 0) return lane;
  const bits = 8 * (bytes % WORD);
  const word = (index: number): number => lane[(index - Math.floor(bytes / WORD)) & 3]!;
  return lane.map((_, index) => (word(index) << bits) | ((word(index - 1) >>> 1) >>> (31 - bits)));
}

function isRange({ packed, byteOffset, byteLength }: Layout, windowSize: number): boolean {
  const inOneWindow = (byteOffset % windowSize) + byteLength <= windowSize;
  return packed && byteLength <= LONGEST_RANGE && inOneWindow;
}

function addRange(
  recording: Recording,
  source: DeviceBuffer | null,
  from: number,
  { buffer, layout }: Region,
): void {
  const range = { from, to: layout.byteOffset, byteLength: layout.byteLength };
  const { last } = recording;
  if (last instanceof Ranges && last.source === source && last.destination === buffer) {
    last.ranges.push(range);
  } else {
    recording.record(new Ranges(source, buffer, [range]));
  }
}

class Planned implements Command {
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
class Ranges implements Command {
  constructor(
    readonly source: DeviceBuffer | null,
    readonly destination: DeviceBuffer,
    readonly ranges: ByteRange[],
  ) {}

  encode(recorder: Recorder): void {
    const { source, destination } = this;
    const kind = source ? (source === destination ? 'same' : 'other') : 'word';
    const plan = planRanges(this.ranges, kind, limitsOf(recorder.device));
    new Planned(source, destination, plan).encode(recorder);
  }
}
