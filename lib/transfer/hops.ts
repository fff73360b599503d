import { LANE, roundDown, roundUp, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import type { Layout } from '../core/layout.js';
import { Region } from '../core/region.js';
import type { Recording } from '../execution/recording.js';
import { chunkSize, withScratch } from './scratch.js';

// Kernels cannot bind staging or a buffer without STORAGE. They work on scratch instead, and a
// native copy makes the hop between the scratch and that buffer.

/** Handles the part of a region that starts at its element `first`, standing in a bindable buffer. */
type Visit = (part: Region, first: number) => void;

/** Records a native copy of the words that `source` spans, to those that `destination` spans. */
export function hop(recording: Recording, source: Region, destination: Region): void {
  recording.uses(source, destination);
  const from = roundDown(source.layout.byteOffset, WORD);
  const to = roundDown(destination.layout.byteOffset, WORD);
  const size = roundUp(source.layout.end, WORD) - from;
  recording.record({
    encode: (recorder) => {
      recorder
        .encoder()
        .copyBufferToBuffer(source.buffer.raw, from, destination.buffer.raw, to, size);
    },
  });
}

/** Lets kernels read any region. */
export function readBindable(recording: Recording, source: Region, read: Visit): void {
  if (source.buffer.bindable) {
    read(source, 0);
    return;
  }
  eachChunk(source, (chunk, first) => {
    withTwin(chunk, (twin) => {
      hop(recording, chunk, twin);
      read(twin, first);
    });
  });
}

/** Lets kernels write any region. */
export function writeBindable(recording: Recording, destination: Region, write: Visit): void {
  if (destination.buffer.bindable) {
    write(destination, 0);
    return;
  }
  const readable = destination.buffer.allows(BufferUsage.COPY_SRC);
  eachChunk(destination, (chunk, first) => {
    withTwin(chunk, (twin) => {
      const { layout } = chunk;
      const hasGaps = !layout.packed || layout.runAlignment(WORD) < WORD;
      if (hasGaps && readable) hop(recording, chunk, twin);
      write(twin, first);
      if (readable || layout.packed) hop(recording, twin, chunk);
      else
        eachRun(layout, (at, count) =>
          hop(recording, twin.slice(at, count), chunk.slice(at, count)),
        );
    });
  });
}

/** Cuts a region, between words, into parts that each span no more than a chunk of scratch. */
function eachChunk(region: Region, visit: Visit): void {
  const size = chunkSize(region.device);
  for (let done = 0, count; done < region.length; done += count) {
    const rest = region.layout.slice(done);
    count = rest.countBefore(roundDown(rest.byteOffset, LANE) + size);
    visit(region.slice(done, count), done);
  }
}

/** Lends scratch that is laid out as `region` is, down to its place in a lane. */
function withTwin({ device, type, layout }: Region, use: (twin: Region) => void): void {
  const moved = layout.movedTo(layout.byteOffset % LANE);
  withScratch(device, moved.end, (scratch) => use(new Region(scratch, type, moved)));
}

function eachRun(layout: Layout, visit: (first: number, count: number) => void): void {
  for (let done = 0, count; done < layout.length; done += count) {
    const restOfRow = layout.width - layout.slice(done).column;
    count = layout.step === layout.size ? Math.min(restOfRow, layout.length - done) : 1;
    visit(done, count);
  }
}
