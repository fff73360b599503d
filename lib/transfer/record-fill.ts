// Records fills of regions that have passed every check.

import type { Region } from '../commands/region.js';
import { VEC4, WORD } from '../core/alignment.js';
import { constructorOf, type AnyArray, type ElementInfo } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import type { CommandTarget } from '../queue/command-target.js';
import { launchFill } from '../kernels/launch.js';
import { recordCopy } from './record-copy.js';
import { putInPage, recordUpload } from './record-upload.js';
import { writeBindable } from './unbindable.js';

/** The 16 bytes of a fill, with a view of each type. New arrays would cost more than a small fill. */
const vector = new Uint32Array(VEC4 / WORD);
const vectorViews = new Map<ElementInfo, AnyArray>();

export function recordFill(target: CommandTarget, value: number | bigint, region: Region): void {
  const { type } = region;
  let view = vectorViews.get(type);
  if (!view) {
    view = new (constructorOf(type))(vector.buffer, 0, VEC4 / type.size);
    vectorViews.set(type, view);
  }
  view.fill(value);
  recordVectorFill(target, vector, region);
}

/** Repeats `pattern`, whose length divides the region's bytes. */
export function recordPatternFill(
  target: CommandTarget,
  pattern: Uint8Array,
  region: Region,
): void {
  const { type, length, layout } = region;
  // Repeated to a whole number of `vec4u`s, a pattern is a whole number of any element as well.
  const period = pattern.length * (VEC4 / Math.min(pattern.length & -pattern.length, VEC4));
  if (period === VEC4) {
    return recordVectorFill(target, new Uint32Array(tiled(pattern, VEC4).buffer), region);
  }
  if (length === 0) return;
  const row = tiled(pattern, Math.min(period, layout.byteLength));
  const width = row.length / type.size;
  if (row.length <= target.uploads.capacity) {
    // The source is one uploaded row, which a row stride of 0 repeats.
    const source = putInPage(target, row, type);
    const rows = new Layout(type.size, source.layout.byteOffset, length, type.size, width, 0);
    return recordCopy(target, source.with(rows), region);
  }
  for (let done = 0; done < length; done += width) {
    const count = Math.min(width, length - done);
    recordUpload(target, row.subarray(0, count * type.size), region.slice(done, count));
  }
}

function recordVectorFill(target: CommandTarget, words: Uint32Array, region: Region): void {
  if (region.length === 0) return;
  if (region.buffer.bindable) launchFill(target, words, 0, region);
  else recordUnbindableFill(target, words, region);
}

function recordUnbindableFill(target: CommandTarget, words: Uint32Array, region: Region): void {
  writeBindable(target, region, (part, first) => {
    launchFill(target, words, first * part.type.size, part);
  });
}

/** `pattern`, repeated or cut to `byteLength` bytes. */
export function tiled(pattern: Uint8Array, byteLength: number): Uint8Array {
  const bytes = new Uint8Array(byteLength);
  bytes.set(pattern.subarray(0, byteLength));
  for (let done = pattern.length; done < byteLength; done *= 2) bytes.copyWithin(done, 0, done);
  return bytes;
}
