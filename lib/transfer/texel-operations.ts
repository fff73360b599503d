// The operations on texels. Each checks all that could refuse it, and only then records.

import type { Region } from '../commands/region.js';
import { UINT8, type ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { perform, type Policy } from '../execution/policy.js';
import { checkNoEncoderWork } from '../execution/encoder-work.js';
import { Timeline } from '../execution/timeline.js';
import { checkDestination, checkSource } from './access.js';
import { readPacked } from './download.js';
import type { PackedSource } from './gathered-reads.js';
import { checkRoom, refuseTwoDevices } from './operations.js';
import { recordFromTexels, recordTexelCopy, recordTexelFill } from './record-texels.js';
import { recordTexelUpload, recordToTexels } from './record-texels.js';
import { TexelBox } from './texel-box.js';

type MaybePolicy = Policy | undefined;

/** Copies host bytes, a region or another box to a box, which they have to fill. */
export function copyToTexels(
  source: Uint8Array | Region | TexelBox,
  box: TexelBox,
  policy: MaybePolicy,
): void {
  const { device, canChangeUnseen } = box;
  box.checkDestination();
  if (source instanceof Uint8Array) {
    checkFills(source.length, box);
    return perform(device, policy, canChangeUnseen, (to) => recordTexelUpload(to, source, box));
  }
  if (source.device !== device) refuseTwoDevices(source, box);
  if (source instanceof TexelBox) {
    checkFills(source.byteLength, box);
    source.checkSource();
    const changesUnseen = canChangeUnseen || source.canChangeUnseen;
    return perform(device, policy, changesUnseen, (to) => recordTexelCopy(to, source, box));
  }
  checkFills(source.layout.byteLength, box);
  checkSource(source);
  const changesUnseen = canChangeUnseen || source.allocation.canChangeUnseen;
  perform(device, policy, changesUnseen, (to) => recordToTexels(to, source, box));
}

/** Copies a box to the start of a region. */
export function copyFromTexels(box: TexelBox, destination: Region, policy: MaybePolicy): void {
  if (box.device !== destination.device) refuseTwoDevices(box, destination);
  const length = lengthAs(box, destination.type);
  checkRoom(length, destination.length, destination.label);
  const written = destination.slice(0, length);
  box.checkSource();
  checkDestination(written);
  const changesUnseen = box.canChangeUnseen || written.allocation.canChangeUnseen;
  perform(box.device, policy, changesUnseen, (target) => {
    written.buffer.beforeChange();
    recordFromTexels(target, box, 0, written);
  });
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
  perform(box.device, policy, box.canChangeUnseen, (to) => recordTexelFill(to, texel, box));
}

/** Packs a box, as it is at this point of the timeline, into `bytes`, and then calls `result`. */
export function downloadTexels<T>(box: TexelBox, bytes: Uint8Array, result: () => T): Promise<T> {
  const { device, byteLength, canChangeUnseen } = box;
  box.checkSource();
  checkNoEncoderWork(box);
  // A box may be larger than any buffer, and all of it has to be saved before the call returns.
  const { maxBufferSize } = device.limits;
  const parts: Promise<void>[] = [];
  for (let first = 0; first < byteLength; first += maxBufferSize) {
    const length = Math.min(maxBufferSize, byteLength - first);
    const part: PackedSource = {
      device,
      origin: box,
      canChangeUnseen,
      type: UINT8,
      length,
      pack: (target, packed) => recordFromTexels(target, box, first, packed),
    };
    parts.push(readPacked(part, bytes.subarray(first, first + length)));
  }
  if (byteLength === 0) device.get(Timeline).submit();
  return device.rejectIfLost(Promise.all(parts).then(result));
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
