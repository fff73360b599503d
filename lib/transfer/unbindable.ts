// Kernels cannot bind staging, or a buffer without STORAGE usage. They work on a stand-in in scratch
// instead, and a native copy carries the bytes between the stand-in and the real buffer.

import { eachRun, Region } from '../commands/region.js';
import { roundDown, roundUp, VEC4, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import type { CommandTarget } from '../queue/command-target.js';
import { ScratchPool } from '../staging/scratch-pool.js';
import { READ, WRITE } from '../usage/tracked.js';

/** Handles one part of a region. `first` is the index in the region of the part's first element. */
type VisitPart = (part: Region, first: number) => void;

/** Records a `copyBufferToBuffer` of the words that `source` spans, to those of `destination`. */
export function recordNativeCopy(target: CommandTarget, source: Region, destination: Region): void {
  const from = roundDown(source.byteOffset, WORD);
  const to = roundDown(destination.byteOffset, WORD);
  const size = roundUp(source.end, WORD) - from;
  const { log } = target;
  log.accessRegion(source, READ);
  log.accessRegion(destination, WRITE);
  log.add({
    outsidePass: true,
    encode: (pass) =>
      pass.encoder().copyBufferToBuffer(source.buffer.raw, from, destination.buffer.raw, to, size),
  });
}

/** Gives `read` the contents of any region, in parts that a kernel can bind. */
export function readBindable(target: CommandTarget, source: Region, read: VisitPart): void {
  if (source.buffer.bindable) return read(source, 0);
  eachChunk(source, (chunk, standIn, first) => {
    recordNativeCopy(target, chunk, standIn);
    read(standIn, first);
  });
}

/** Lets `write` set the contents of any region, in parts that a kernel can bind. */
export function writeBindable(target: CommandTarget, destination: Region, write: VisitPart): void {
  if (destination.buffer.bindable) return write(destination, 0);
  const readable = destination.buffer.allows(BufferUsage.COPY_SRC);
  eachChunk(destination, (chunk, standIn, first) => {
    const { layout } = chunk;
    // The copy back is of whole words, so the bytes between the elements have to be fetched first.
    const hasGaps = !layout.packed || layout.runAlignment(WORD) < WORD;
    if (hasGaps && readable) recordNativeCopy(target, chunk, standIn);
    write(standIn, first);
    if (readable || layout.packed) return recordNativeCopy(target, standIn, chunk);
    // Gaps that cannot be fetched are left alone, by one native copy for each run of elements.
    eachRun(layout, (at, count) =>
      recordNativeCopy(target, standIn.slice(at, count), chunk.slice(at, count)),
    );
  });
}

/**
 * Cuts a region between words into chunks that fit in scratch. Each comes with a stand-in that has
 * the same layout, and the same offset within a `vec4u`.
 */
function eachChunk(
  region: Region,
  visit: (chunk: Region, standIn: Region, first: number) => void,
): void {
  const pool = region.device.get(ScratchPool);
  for (let done = 0; done < region.length;) {
    const rest = region.layout.slice(done);
    const count = rest.countBefore(roundDown(rest.byteOffset, VEC4) + pool.chunkSize);
    const chunk = region.slice(done, count);
    const moved = chunk.layout.movedTo(chunk.layout.byteOffset % VEC4);
    pool.lend(moved.end, (scratch) => visit(chunk, Region.of(scratch, region.type, moved), done));
    done += count;
  }
}
