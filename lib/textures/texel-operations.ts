// The operations on texels. Each checks all that could refuse it, and only then records.

import type { Region } from '../commands/region.js';
import { UINT8, type ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import type { Sink } from '../pointers/texel-operand.js';
import { run } from '../queue/command-target.js';
import { checkNoRecordedWrite } from '../queue/encoder-recorder.js';
import { executorOf, type Policy } from '../queue/policy.js';
import { Timeline } from '../queue/timeline.js';
import { checkDestination, checkSource } from '../transfer/access.js';
import { admitRegion } from '../transfer/admit.js';
import { readPacked } from '../transfer/download.js';
import { checkRoom, refuseTwoDevices } from '../transfer/operations.js';
import type { ReadSource } from '../transfer/read-queue.js';
import { canCopyNatively, recordNativeTexelCopy } from './native-copy.js';
import { recordFromTexels, recordTexelCopy, recordTexelFill } from './record-texels.js';
import { recordTexelUpload, recordToTexels } from './record-texels.js';
import type { TexelBox } from './texel-box.js';

type MaybePolicy = Policy | undefined;

/** Copies host bytes or a region to a box, which they have to fill. */
export function copyToTexels(
  source: Uint8Array | Region,
  box: TexelBox,
  policy: MaybePolicy,
): void {
  box.checkDestination();
  const executor = executorOf(policy, box.device);
  if (source instanceof Uint8Array) {
    checkFills(source.length, box);
    run(executor, box.admit(executor, true), (to) => recordTexelUpload(to, source, box));
    return box.noteUpload(executor, source);
  }
  if (source.device !== box.device) refuseTwoDevices(source, box);
  checkFills(source.layout.byteLength, box);
  checkSource(source);
  const hazards = admitRegion(executor, source, false) | box.admit(executor, true);
  run(executor, hazards, (to) => recordToTexels(to, source, box));
}

export function copyBetweenTexels(source: TexelBox, box: TexelBox, policy: MaybePolicy): void {
  if (source.device !== box.device) refuseTwoDevices(source, box);
  const isNative = canCopyNatively(source, box);
  if (isNative) {
    box.checkUsage('COPY_DST');
    source.checkUsage('COPY_SRC');
  } else {
    box.checkDestination();
    source.checkSource();
    checkFills(source.byteLength, box);
  }
  const executor = executorOf(policy, box.device);
  const record = isNative ? recordNativeTexelCopy : recordTexelCopy;
  run(executor, source.admit(executor, false) | box.admit(executor, true), (to) =>
    record(to, source, box),
  );
}

/** Copies a box to the start of a region. */
export function copyFromTexels(box: TexelBox, destination: Region, policy: MaybePolicy): void {
  if (box.device !== destination.device) refuseTwoDevices(box, destination);
  box.checkSource();
  const length = lengthAs(box, destination.type);
  checkRoom(length, destination.length, destination.label);
  const written = destination.slice(0, length);
  checkDestination(written);
  const executor = executorOf(policy, box.device);
  const hazards = box.admit(executor, false) | admitRegion(executor, written, true);
  run(executor, hazards, (target) => recordFromTexels(target, box, 0, written));
}

export function fillTexels(box: TexelBox, texel: Uint8Array, policy: MaybePolicy): void {
  box.checkDestination();
  if (texel.length !== box.block.byteLength) {
    fail(
      'range',
      `Cannot fill ${named(box.label)} with ${texel.length} bytes: one texel or block of ` +
        `${box.aspectFormat} has ${box.block.byteLength}.`,
    );
  }
  const executor = executorOf(policy, box.device);
  run(executor, box.admit(executor, true), (to) => recordTexelFill(to, texel, box));
  box.noteUpload(executor, texel);
}

/** Packs a box, as it is at this point of the timeline, into `bytes`, and then calls `result`. */
export function downloadTexels<T>(box: TexelBox, bytes: Uint8Array, result: () => T): Promise<T> {
  const { device, byteLength, label, backing } = box;
  const timeline = device.get(Timeline);
  const { start, end } = box.extent();
  box.checkSource();
  checkNoRecordedWrite(device, box.tracked.resource, box.tracked, start, end, label);
  const hazards = box.admit(timeline, false);
  // A box may be larger than any buffer, and all of it has to be saved before the call returns.
  const { maxBufferSize } = device.limits;
  const parts: Promise<void>[] = [];
  for (let first = 0; first < byteLength; first += maxBufferSize) {
    const length = Math.min(maxBufferSize, byteLength - first);
    const part: ReadSource = {
      device,
      label,
      type: UINT8,
      length,
      pack: (target, next, packed) => recordFromTexels(target, box, first + next, packed),
      checkSucceeded: () => backing?.checkSucceeded(label, backing.size),
    };
    parts.push(readPacked(part, bytes.subarray(first, first + length), hazards));
  }
  if (byteLength === 0) timeline.submit();
  return device.rejectIfLost(Promise.all(parts).then(result));
}

/** Takes the parts of a stream, which are whole rows, or for depth and stencil whole layers. */
export function texelSink(box: TexelBox): Sink {
  box.checkDestination();
  const { device, label, byteLength, control, backing } = box;
  return {
    device,
    label,
    byteLength,
    control,
    backing,
    end: Infinity,
    unitBytes: box.rowBytes * (box.byLayers ? box.rowsPerLayer : 1),
    admit: (executor) => box.admit(executor, true),
    record: (target, bytes, first) => recordToTexels(target, bytes, box, first),
  };
}

/** How many elements of `type` a box's bytes make. */
export function lengthAs({ byteLength, label }: TexelBox, type: ElementInfo): number {
  if (byteLength % type.size === 0) return byteLength / type.size;
  return fail(
    'range',
    `The texels of ${named(label)} have ${byteLength} bytes, which is no whole number of ` +
      `${type.name} elements. Use a Uint8Array.`,
  );
}

export function checkFills(byteLength: number, box: TexelBox): void {
  if (byteLength === box.byteLength) return;
  fail(
    'range',
    `The source has ${byteLength} bytes, but the ${box.size.join(' by ')} ${box.aspectFormat} ` +
      `texels of ${named(box.label)} take ${box.byteLength}. A copy has to fill the view: give ` +
      'texels() a size, or copy a subarray.',
  );
}
