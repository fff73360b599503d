import { roundDown, roundUp, WORD } from '../core/alignment.js';
import type { Allocation } from '../core/allocation.js';
import { ignore } from '../core/error-scopes.js';
import { writeBytes } from '../core/host-data.js';
import type { Region } from '../core/region.js';
import { checkUnreserved } from '../execution/encoder-scope.js';
import { timelineOf } from '../execution/timeline.js';
import { checkAvailable } from './access.js';
import { mapBuffer, mappedRange } from './map-buffer.js';

const MAP_ALIGNMENT = 8;

/** The bytes that a region of users' staging spans, mapped until `unmapStaging`. */
export function mapStaging(region: Region): Promise<Uint8Array> {
  reserve(region, false);
  return map(region);
}

/** Copies download staging into packed host bytes. A buffer maps once at a time, so reads queue. */
export function readStaging(region: Region, target: Uint8Array): Promise<void> {
  const { allocation, layout } = region;
  const before = allocation.lastRead;
  reserve(region, before !== null);
  const read = async (): Promise<void> => {
    const span = await map(region);
    try {
      allocation.checkLive();
      writeBytes(target, layout.packed ? span : gather(span, region), 0);
    } finally {
      unmapStaging(allocation);
    }
  };
  const result = (before ? before.then(read) : read()).finally(() => {
    if (allocation.lastRead === turn) allocation.lastRead = null;
  });
  const turn = (allocation.lastRead = result.catch(ignore));
  return result;
}

export function unmapStaging(allocation: Allocation): void {
  allocation.mappings--;
  // Freeing has unmapped the buffer, which may belong to someone else by now.
  if (!allocation.freed) allocation.buffer.raw.unmap();
}

function reserve(region: Region, behindReads: boolean): void {
  checkAvailable(region, behindReads);
  checkUnreserved(region);
  timelineOf(region.device).submit();
  region.allocation.mappings++;
}

async function map({ allocation, buffer, device, layout }: Region): Promise<Uint8Array> {
  const [first, end] = layout.length === 0 ? [0, 0] : [layout.byteOffset, layout.end];
  const start = roundDown(first, MAP_ALIGNMENT);
  const size = roundUp(end, WORD) - start;
  try {
    allocation.checkLive();
    const mapped = mapBuffer(buffer, start, size);
    await timelineOf(device).verdicts.checkRead(allocation);
    const failure = await mapped;
    allocation.checkLive();
    if (failure) throw failure;
    return new Uint8Array(mappedRange(buffer, start, size), first - start, end - first);
  } catch (error) {
    unmapStaging(allocation);
    throw error;
  }
}

function gather(span: Uint8Array, { layout }: Region): Uint8Array {
  const packed = new Uint8Array(layout.byteLength);
  for (let index = 0, at = 0; index < layout.length; index++) {
    const address = layout.addressOf(index) - layout.byteOffset;
    for (let byte = 0; byte < layout.size; byte++) packed[at++] = span[address + byte]!;
  }
  return packed;
}
