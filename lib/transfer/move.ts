import { roundDown, WORD } from '../core/alignment.js';
import { Region } from '../core/region.js';
import type { Recording } from '../execution/recording.js';
import { launchMove } from '../kernels/launch.js';
import { readBindable, writeBindable } from './hops.js';
import { chunkSize, withScratch } from './scratch.js';

/** Records a copy or conversion between any two checked regions of one length. */
export function move(recording: Recording, source: Region, destination: Region): void {
  if (source.length === 0) return;
  if (mayShareWord(source, destination)) {
    moveThroughScratch(recording, source, destination);
  } else if (source.buffer.bindable && destination.buffer.bindable) {
    launchMove(recording, source, destination);
  } else {
    writeBindable(recording, destination, (target, first) => {
      readBindable(recording, source.slice(first, target.length), (origin, at) => {
        launchMove(recording, origin, target.slice(at, origin.length));
      });
    });
  }
}

function mayShareWord(a: Region, b: Region): boolean {
  return (
    a.buffer === b.buffer &&
    roundDown(a.layout.byteOffset, WORD) < b.layout.end &&
    roundDown(b.layout.byteOffset, WORD) < a.layout.end
  );
}

/**
 * A plain shift goes a chunk at a time, from the end that it moves toward. No order of chunks is
 * safe for other layouts, so their source is set aside whole.
 */
function moveThroughScratch(recording: Recording, source: Region, destination: Region): void {
  const { device, type, length, layout } = source;
  const isShift = type.size === destination.type.size && layout.packed && destination.layout.packed;
  const most = isShift ? Math.min(length, chunkSize(device) / type.size) : length;
  const backwards = destination.layout.byteOffset > layout.byteOffset;
  withScratch(device, most * type.size, (scratch) => {
    for (let done = 0; done < length; done += most) {
      const count = Math.min(most, length - done);
      const first = backwards ? length - done - count : done;
      const aside = Region.packed(scratch, type, count);
      move(recording, source.slice(first, count), aside);
      move(recording, aside, destination.slice(first, count));
    }
  });
}

/** Records an exchange of two checked regions of one type and length. */
export function exchange(recording: Recording, a: Region, b: Region): void {
  withScratch(a.device, a.layout.byteLength, (scratch) => {
    const aside = Region.packed(scratch, a.type, a.length);
    move(recording, a, aside);
    move(recording, b, a);
    move(recording, aside, b);
  });
}
