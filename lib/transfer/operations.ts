// The operations on device memory. Each checks all that could refuse it, and only then records, so
// a refused call has changed nothing.

import type { Region } from '../commands/region.js';
import type { AnyArray, ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { checkScalar } from '../core/host-data.js';
import { overlapInPart } from '../core/layout.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import type { Operation } from '../execution/command-target.js';
import { perform, type Policy } from '../execution/policy.js';
import { checkDestination, checkSource } from './access.js';
import { recordCopy, recordSwap, recordUpload } from './record-copy.js';
import { recordFill, recordPatternFill } from './record-fill.js';

type MaybePolicy = Policy | undefined;

/** Copies or converts `source` to the start of `destination`. */
export function copyRegion(source: Region, destination: Region, policy: MaybePolicy): void {
  if (source.device !== destination.device) refuseTwoDevices(source, destination);
  const written = startOf(destination, source.length);
  checkSource(source);
  checkDestination(written);
  performOn(source, written, policy, (target) => recordCopy(target, source, written));
}

/** Copies `data`, an array of the destination's type or else of bytes, to the destination's start. */
export function uploadRegion(data: AnyArray, destination: Region, policy: MaybePolicy): void {
  const written = startOf(destination, data.byteLength / destination.type.size);
  checkDestination(written);
  performOn(written, written, policy, (target) => recordUpload(target, data, written));
}

export function fillWithValue(destination: Region, value: unknown, policy: MaybePolicy): void {
  const scalar = checkScalar('the value', value, destination.type, destination.label);
  checkDestination(destination);
  performOn(destination, destination, policy, (target) => recordFill(target, scalar, destination));
}

export function fillWithPattern(
  destination: Region,
  pattern: Uint8Array,
  policy: MaybePolicy,
): void {
  checkPattern(pattern, destination.layout.byteLength, destination.label);
  checkDestination(destination);
  performOn(destination, destination, policy, (target) =>
    recordPatternFill(target, pattern, destination),
  );
}

/** Exchanges `a` with the start of `whole`. */
export function swapRegions(a: Region, whole: Region, policy: MaybePolicy): void {
  if (a.device !== whole.device) refuseTwoDevices(a, whole);
  checkSameType(a, whole);
  const b = startOf(whole, a.length);
  for (const region of [a, b]) {
    checkSource(region);
    checkDestination(region);
  }
  if (a.buffer === b.buffer && overlapInPart(a.layout, b.layout)) {
    fail('range', `The two ranges of ${named(a.label)} overlap, so they cannot be exchanged.`);
  }
  performOn(a, b, policy, (target) => {
    a.buffer.beforeChange();
    recordSwap(target, a, b);
  });
}

/** `operation` writes `b`, and may read `a`. */
function performOn(a: Region, b: Region, policy: MaybePolicy, operation: Operation): void {
  const changesUnseen = a.allocation.canChangeUnseen || b.allocation.canChangeUnseen;
  const { buffer } = b;
  perform(
    b.device,
    policy,
    changesUnseen,
    buffer.deferredReads ? savingReads(buffer, operation) : operation,
  );
}

function savingReads(buffer: DeviceBuffer, operation: Operation): Operation {
  return (target) => {
    buffer.beforeChange();
    operation(target);
  };
}

/** One side of a copy. Host data has no label, and raw bytes and plain arrays no type. */
interface Side {
  readonly type: ElementInfo | undefined;
  readonly label?: string;
}

function describe({ type, label }: Side): string {
  return `${type!.name} ${label === undefined ? 'on the host' : named(label)}`;
}

export function checkSameType(source: Side, destination: Side): void {
  if (source.type !== destination.type) refuseTwoTypes(source, destination);
}

function refuseTwoTypes(source: Side, destination: Side): void {
  if (!source.type || !destination.type) return;
  fail(
    'usage',
    `The element types differ: ${describe(source)} and ${describe(destination)}. ` +
      'Use convert() for the values, or cast() for the bits.',
  );
}

export function checkRoom(needed: number, available: number, label: string): void {
  if (needed > available) refuseLongSource(needed, available, label);
}

function refuseLongSource(needed: number, available: number, label: string): never {
  fail(
    'range',
    `The source has ${needed} elements, but the destination ${named(label)} has room for ` +
      `${available}. Copy a subarray, or allocate more.`,
  );
}

export function checkPattern(pattern: Uint8Array, byteLength: number, label: string): void {
  if (byteLength % pattern.length === 0) return;
  fail(
    'range',
    `A pattern of ${pattern.length} bytes does not divide the ${byteLength} bytes of ` +
      `${named(label)}. Fill a subarray that holds a whole number of patterns.`,
  );
}

function startOf(destination: Region, length: number): Region {
  checkRoom(length, destination.length, destination.label);
  return destination.slice(0, length);
}

export function refuseTwoDevices(a: { label: string }, b: { label: string }): never {
  fail(
    'usage',
    `${named(a.label)} and ${named(b.label)} are on different devices. Copy through a host array.`,
  );
}
