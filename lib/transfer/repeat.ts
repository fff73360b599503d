import { LANE, WORD } from '../core/alignment.js';
import { constructorOf, type AnyArray, type ElementInfo } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import type { Region } from '../core/region.js';
import type { Recording } from '../execution/recording.js';
import { launchFill } from '../kernels/launch.js';
import { writeBindable } from './hops.js';
import { move } from './move.js';
import { upload } from './upload.js';

/** One lane, seen as each element type in turn. Making typed arrays costs more than a merged fill. */
const lane = new Uint32Array(LANE / WORD);
const laneViews = new Map<ElementInfo, AnyArray>();

/** Records a fill of a checked region with one value. */
export function repeatValue(
  recording: Recording,
  value: number | bigint,
  destination: Region,
): void {
  const { type } = destination;
  let view = laneViews.get(type);
  if (!view)
    laneViews.set(type, (view = new (constructorOf(type))(lane.buffer, 0, LANE / type.size)));
  view.fill(value);
  repeatLane(recording, lane, destination);
}

/** Records a fill of a checked region with bytes whose number divides its own. */
export function repeatPattern(
  recording: Recording,
  pattern: Uint8Array,
  destination: Region,
): void {
  const { type, length, layout } = destination;
  // Repeated to a whole number of lanes, a pattern is a whole number of any element as well.
  const period = pattern.length * (LANE / Math.min(pattern.length & -pattern.length, LANE));
  if (period === LANE) {
    repeatLane(recording, new Uint32Array(tiled(pattern, LANE).buffer), destination);
  } else if (length > 0) {
    const row = tiled(pattern, Math.min(period, layout.byteLength));
    const width = row.length / type.size;
    if (row.length <= recording.inbox.capacity) {
      const source = recording.inbox.put(row, type);
      const rows = new Layout(type.size, source.layout.byteOffset, length, type.size, width, 0);
      move(recording, source.with(rows), destination);
      return;
    }
    for (let done = 0; done < length; done += width) {
      const count = Math.min(width, length - done);
      upload(recording, row.subarray(0, count * type.size), destination.slice(done, count));
    }
  }
}

function repeatLane(recording: Recording, words: Uint32Array, destination: Region): void {
  if (destination.length === 0) return;
  writeBindable(recording, destination, (target, first) => {
    launchFill(recording, words, first * target.type.size, target);
  });
}

export function tiled(pattern: Uint8Array, byteLength: number): Uint8Array {
  const bytes = new Uint8Array(byteLength);
  bytes.set(pattern.subarray(0, byteLength));
  for (let done = pattern.length; done < byteLength; done *= 2) bytes.copyWithin(done, 0, done);
  return bytes;
}
