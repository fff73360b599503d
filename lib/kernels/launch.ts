import { LANE, WORD } from '../core/alignment.js';
import type { DeviceBuffer } from '../core/device-buffer.js';
import { Layout } from '../core/layout.js';
import { limitsOf, type Limits } from '../core/limits.js';
import type { Region } from '../core/region.js';
import type { Recording } from '../execution/recording.js';
import { isRange, Planned, Ranges } from './commands.js';
import { Field } from './dispatch.js';
import { planConversion, planMove } from './plan-move.js';

/** Records a copy or conversion between bindable regions of one length that share no word. */
export function launchMove(recording: Recording, source: Region, destination: Region): void {
  recording.uses(source, destination);
  const limits = limitsOf(recording.device);
  const { layout: from, buffer } = source;
  const { layout: to } = destination;
  if (source.type !== destination.type) {
    const plan = planConversion(from, to, [source.type, destination.type], limits);
    recording.record(new Planned(buffer, destination.buffer, plan), to.byteLength);
  } else if (isShort(source, limits) && isShort(destination, limits)) {
    addRange(recording, buffer, from.byteOffset, destination, limits);
  } else {
    recording.record(
      new Planned(buffer, destination.buffer, planMove(from, to, limits)),
      to.byteLength,
    );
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
  const oneWord = words[0] === words[1] && words[0] === words[2] && words[0] === words[3];
  if (oneWord && isShort(destination, limits)) {
    addRange(recording, null, words[0]!, destination, limits);
    return;
  }
  const plan = planMove(new Layout(layout.size, layout.byteOffset, layout.length), layout, limits);
  for (const { parameters } of plan) {
    for (let at = 0; at < words.length; at++) parameters[Field.pattern + at] = words[at]!;
  }
  recording.record(new Planned(null, buffer, plan), layout.byteLength);
}

/** The lane with each byte moved `bytes` places up. */
function rotated(lane: Uint32Array, bytes: number): Uint32Array {
  if (bytes === 0) return lane;
  const bits = 8 * (bytes % WORD);
  const word = (index: number): number => lane[(index - Math.floor(bytes / WORD)) & 3]!;
  return lane.map((_, index) => (word(index) << bits) | ((word(index - 1) >>> 1) >>> (31 - bits)));
}

function isShort({ buffer, layout }: Region, limits: Limits): boolean {
  return layout.packed && isRange(buffer, layout.byteOffset, layout.byteLength, limits);
}

function addRange(
  recording: Recording,
  source: DeviceBuffer | null,
  from: number,
  { buffer, layout: { byteOffset, byteLength } }: Region,
  limits: Limits,
): void {
  const { last } = recording;
  if (last instanceof Ranges && last.source === source && last.destination === buffer) {
    last.ranges.push(from, byteOffset, byteLength);
  } else {
    recording.record(new Ranges(source, buffer, limits, [from, byteOffset, byteLength]));
  }
}
