// Records copies between regions that have passed every check. A kernel needs both sides bindable
// and apart, so this goes through scratch wherever they are not.

import { Region } from '../commands/region.js';
import { roundDown, WORD } from '../core/alignment.js';
import type { CommandTarget } from '../queue/command-target.js';
import { ScratchPool } from '../staging/scratch-pool.js';
import { launchCopy } from '../kernels/launch.js';
import { readBindable, writeBindable } from './unbindable.js';

/** Records a copy or conversion between any two regions of one length. */
export function recordCopy(target: CommandTarget, source: Region, destination: Region): void {
  if (source.length === 0) return;
  if (mayShareWord(source, destination)) {
    recordOverlapping(target, source, destination);
  } else if (source.buffer.bindable && destination.buffer.bindable) {
    launchCopy(target, source, destination);
  } else {
    recordUnbindable(target, source, destination);
  }
}

/** Records an exchange of two regions of one type and length. */
export function recordSwap(target: CommandTarget, a: Region, b: Region): void {
  const { device, type, length } = a;
  const pool = device.get(ScratchPool);
  const most = Math.min(length, pool.chunkSize / type.size);
  if (length === 0) return;
  pool.lend(most * type.size, (scratch) => {
    for (let done = 0; done < length; done += most) {
      const count = Math.min(most, length - done);
      const [left, right] = [a.slice(done, count), b.slice(done, count)];
      const saved = Region.packed(scratch, type, count);
      recordCopy(target, left, saved);
      recordCopy(target, right, left);
      recordCopy(target, saved, right);
    }
  });
}

function mayShareWord(a: Region, b: Region): boolean {
  return (
    a.buffer === b.buffer &&
    roundDown(a.byteOffset, WORD) < b.end &&
    roundDown(b.byteOffset, WORD) < a.end
  );
}

function recordUnbindable(target: CommandTarget, source: Region, destination: Region): void {
  writeBindable(target, destination, (to, first) => {
    readBindable(target, source.slice(first, to.length), (from, at) => {
      launchCopy(target, from, to.slice(at, from.length));
    });
  });
}

/**
 * A plain shift goes a chunk at a time, starting at the end that it moves toward, as `memmove` does.
 * No order of chunks is safe for other layouts, so their source is saved whole.
 */
function recordOverlapping(target: CommandTarget, source: Region, destination: Region): void {
  const { device, type, length, layout } = source;
  const pool = device.get(ScratchPool);
  const isShift = type.size === destination.type.size && layout.packed && destination.layout.packed;
  const most = isShift ? Math.min(length, pool.chunkSize / type.size) : length;
  const backwards = destination.layout.byteOffset > layout.byteOffset;
  pool.lend(most * type.size, (scratch) => {
    for (let done = 0; done < length; done += most) {
      const count = Math.min(most, length - done);
      const first = backwards ? length - done - count : done;
      const saved = Region.packed(scratch, type, count);
      recordCopy(target, source.slice(first, count), saved);
      recordCopy(target, saved, destination.slice(first, count));
    }
  });
}
