// Records uploads. A kernel copies the bytes to where they belong, from a page or from scratch that
// mapped staging has been copied to.

import { Region } from '../commands/region.js';
import { typeOfArray, type AnyArray, type ElementInfo } from '../core/element-types.js';
import { subarrayOf } from '../core/host-data.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { CommandTarget } from '../queue/command-target.js';
import { ScratchPool } from '../staging/scratch-pool.js';
import { StagedPart } from '../staging/staged-part.js';
import { recordCopy } from './record-copy.js';
import { recordNativeCopy } from './unbindable.js';

/** The best size for the next part of a long upload. */
export function partBytes({ canStage, device, uploads }: CommandTarget): number {
  const staged = Math.min(THRESHOLDS.stagedPart, device.limits.windowSize);
  return canStage && StagedPart.isAvailable(device, staged) ? staged : uploads.capacity;
}

/** Captures `data`, an array of the destination's type or else of bytes, and records its copy. */
export function recordUpload(target: CommandTarget, data: AnyArray, destination: Region): void {
  const { type } = destination;
  const { byteLength, BYTES_PER_ELEMENT: size } = data;
  for (let done = 0, count; done < byteLength; done += count) {
    if (done > 0) target.endPart();
    count = Math.min(partBytes(target), byteLength - done);
    const part = count === byteLength ? data : subarrayOf(data, done / size, (done + count) / size);
    const written = destination.slice(done / type.size, count / type.size);
    recordCaptured(target, part, type, (source) => recordCopy(target, source, written));
  }
}

/** Captures at most `partBytes` of data, and lets `record` read it from where kernels can bind it. */
export function recordCaptured(
  target: CommandTarget,
  data: AnyArray,
  type: ElementInfo,
  record: (source: Region) => void,
): void {
  const { byteLength } = data;
  const staged = target.canStage ? StagedPart.open(target.device, byteLength) : null;
  if (!staged) return record(putInPage(target, data, type));
  staged.write(data, 0);
  recordStaged(target, staged, type, byteLength / type.size, record);
}

export function putInPage({ uploads }: CommandTarget, data: AnyArray, type: ElementInfo): Region {
  const { byteLength } = data;
  const byteOffset = uploads.put(data, typeOfArray(data)!, byteLength);
  return Region.packed(uploads.page, type, byteLength / type.size, byteOffset);
}

/** As `recordCaptured`, for a part whose first `length` elements have been written. */
export function recordStaged(
  target: CommandTarget,
  part: StagedPart,
  type: ElementInfo,
  length: number,
  record: (source: Region) => void,
): void {
  part.unmap();
  target.keepUntilSubmit(part, part.staging.size);
  target.device.get(ScratchPool).lend(length * type.size, (scratch) => {
    const source = Region.packed(scratch, type, length);
    recordNativeCopy(target, Region.packed(part.staging, type, length), source);
    record(source);
  });
}
