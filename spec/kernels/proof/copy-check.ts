// Holds what some commands move against the copy that was asked for: every byte of the destination
// is written once, from the right byte of the source, and no other byte is written. It works in runs,
// so a gigabyte without gaps costs as much as a byte. It reads the fields of a layout and calls none
// of its methods, so that a fault in those cannot hide itself.

import type { Layout } from '../../../lib/core/layout.js';
import type { Conversion, Copy } from '../../../lib/kernels/kernel.js';

/** Is told of each run of bytes that a command writes. Addresses count from the start of a buffer. */
export interface Moves {
  /** `byteLength` counts the destination's bytes. Neither side of a run has gaps. */
  move(from: number, to: number, byteLength: number, conversion: Conversion | null): void;
}

export class CopyCheck implements Moves {
  readonly copy: Copy;
  /** The stretches that are written, counted in the destination's bytes without its gaps. */
  readonly written: { start: number; end: number }[] = [];

  constructor(copy: Copy) {
    this.copy = copy;
  }

  move(from: number, to: number, byteLength: number, conversion: Conversion | null) {
    const { copy, written } = this;
    if (conversion?.from !== copy.conversion?.from || conversion?.to !== copy.conversion?.to) {
      throw new Error(`Byte ${to} gets the wrong conversion`);
    }
    const ratio = copy.from.size / copy.to.size;
    for (let done = 0, count; done < byteLength; done += count) {
      const start = positionOf(copy.to, to + done);
      if (start < 0) throw new Error(`Byte ${to + done} is written, outside the destination`);
      const [actual, expected] = [from + done * ratio, addressAt(copy.from, start * ratio)];
      if (actual !== expected || (conversion && start % copy.to.size !== 0)) {
        throw new Error(`Byte ${to + done} comes from byte ${actual}, not ${expected}`);
      }
      count = byteLength - done;
      if (count > 1) {
        count = Math.min(count, runAt(copy.to, start), runAt(copy.from, start * ratio) / ratio);
      }
      const last = written[written.length - 1];
      if (last?.end === start) last.end += count;
      else written.push({ start, end: start + count });
    }
  }

  /** Throws unless the runs so far cover the destination exactly once. */
  finish() {
    const { to } = this.copy;
    const all = to.length * to.size;
    let next = 0;
    this.written.sort((a, b) => a.start - b.start);
    for (const { start, end } of [...this.written, { start: all, end: all }]) {
      if (start < next) throw new Error(`Byte ${addressAt(to, start)} is written twice`);
      if (start > next) throw new Error(`Byte ${addressAt(to, next)} is never written`);
      next = end;
    }
  }
}

/** The address of a byte, given its position among the bytes of the elements. */
export function addressAt(layout: Layout, position: number) {
  const { size, byteOffset, step, width, rowStride, column } = layout;
  const index = Math.floor(position / size);
  const rows = width === 0 ? 0 : Math.floor((column + index) / width);
  return byteOffset + rows * rowStride + (index - rows * width) * step + (position - index * size);
}

/** The inverse of `addressAt`. It is -1 for an address that belongs to no element. */
function positionOf(layout: Layout, address: number) {
  const { size, byteOffset, length, step, width, rowStride, column } = layout;
  const distance = address - byteOffset + column * step;
  const row = width === 0 ? 0 : Math.floor(distance / rowStride);
  const place = Math.floor((distance - row * rowStride) / step);
  const byte = distance - row * rowStride - place * step;
  const index = row * width + place - column;
  const isInside = byte < size && (width === 0 || place < width) && index >= 0 && index < length;
  return isInside ? index * size + byte : -1;
}

/** How many bytes follow each other without a gap from a position on. */
function runAt({ size, length, step, width, column }: Layout, position: number) {
  const rest = length * size - position;
  if (step !== size) return size - (position % size);
  if (width === 0) return rest;
  return Math.min(rest, width * size - ((column * size + position) % (width * size)));
}
