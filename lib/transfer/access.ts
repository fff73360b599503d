// Whether the GPU may read or write a region. WebGPU would say so late, and void the whole submit.

import type { Region } from '../commands/region.js';
import { roundDown, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { fail, named } from '../core/errors.js';
import { checkUnmapped } from './staging.js';

const { STORAGE, COPY_SRC, COPY_DST, MAP_READ, MAP_WRITE } = BufferUsage;

/** Refuses a region that the GPU cannot read. */
export function checkSource(region: Region): void {
  if (!region.buffer.unrestricted) checkRestrictedSource(region);
}

function checkRestrictedSource(region: Region): void {
  if (!region.buffer.allows(STORAGE | COPY_SRC)) {
    const why = region.buffer.allows(MAP_READ)
      ? 'download staging is no source for the GPU. Read it to the host'
      : 'its buffer has neither STORAGE nor COPY_SRC usage. Add one';
    fail('usage', `Cannot copy from ${named(region.label)}: ${why}.`);
  }
  checkUnmapped(region);
  checkReachable(region);
}

/** Refuses a region that the GPU cannot write without harm to the bytes around it. */
export function checkDestination(region: Region): void {
  if (!region.buffer.unrestricted) checkRestrictedDestination(region);
}

/** The part of `checkDestination` that does not depend on how much is written. */
export function checkDestinationBuffer(region: Region): void {
  const { buffer } = region;
  if (buffer.unrestricted) return;
  if (!buffer.allows(STORAGE | COPY_DST)) {
    const why = buffer.allows(MAP_WRITE)
      ? 'upload staging is no destination. Write to it through mapAsync()'
      : 'its buffer has neither STORAGE nor COPY_DST usage. Add one';
    fail('usage', `Cannot write to ${named(region.label)}: ${why}.`);
  }
  checkUnmapped(region);
}

function checkRestrictedDestination(region: Region): void {
  const { buffer, allocation, layout } = region;
  checkDestinationBuffer(region);
  checkReachable(region);
  if (buffer.allows(STORAGE | COPY_SRC) || layout.length === 0) return;
  const wholeWords = layout.packed
    ? layout.byteOffset % WORD === 0 && allocation.paddedEnd(layout.end) % WORD === 0
    : layout.runAlignment(WORD) === WORD;
  if (!wholeWords) {
    fail(
      'range',
      `Cannot write bytes ${layout.byteOffset} to ${layout.end} of ${named(region.label)}: the GPU ` +
        'cannot read that buffer, so it cannot keep the rest of a 4-byte word. Write whole words.',
    );
  }
}

/** Refuses a region that ends in a buffer's last, incomplete word, which WebGPU cannot reach. */
export function checkReachable(region: Region): void {
  const { buffer, layout } = region;
  if (buffer.size % WORD !== 0 && layout.length > 0 && layout.end > roundDown(buffer.size, WORD)) {
    fail(
      'range',
      `Cannot reach byte ${layout.end - 1} of ${named(region.label)}: WebGPU uses only the whole ` +
        `words of its ${buffer.size}-byte buffer. Create it with a multiple of 4 bytes.`,
    );
  }
}
