import { scalarKind, type ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { checkScalar } from '../core/host-data.js';
import type { Region } from '../core/region.js';
import { perform, type ExecutionPolicy } from '../execution/policy.js';
import { checkDestination, checkSource } from './access.js';
import { joinMove, joinUpload } from './join.js';
import { exchange, move } from './move.js';
import { repeatPattern, repeatValue } from './repeat.js';
import { upload } from './upload.js';

// Each operation checks all that could refuse it, and only then records.

type Policy = ExecutionPolicy | undefined;

/** Copies or converts `source` to the start of `destination`. */
export function moveRegion(source: Region, destination: Region, policy: Policy): void {
  if (joinMove(source, destination, policy)) return;
  checkSameDevice(source, destination);
  checkConvertible(source, destination);
  const target = startOf(destination, source.length);
  checkSource(source);
  checkDestination(target);
  perform(target.device, policy, (recording) => move(recording, source, target));
}

/** Copies packed elements of the destination's type to its start. */
export function uploadRegion(bytes: Uint8Array, destination: Region, policy: Policy): void {
  if (joinUpload(bytes, destination, policy)) return;
  const target = startOf(destination, bytes.length / destination.type.size);
  checkDestination(target);
  perform(target.device, policy, (recording) => upload(recording, bytes, target));
}

export function fillWithValue(destination: Region, value: unknown, policy: Policy): void {
  const scalar = checkScalar('the value', value, destination.type, destination.label);
  checkDestination(destination);
  perform(destination.device, policy, (recording) => repeatValue(recording, scalar, destination));
}

export function fillWithPattern(destination: Region, pattern: Uint8Array, policy: Policy): void {
  checkPattern(pattern, destination.layout.byteLength, destination.label);
  checkDestination(destination);
  perform(destination.device, policy, (recording) =>
    repeatPattern(recording, pattern, destination),
  );
}

export function swapRegions(a: Region, b: Region, policy: Policy): void {
  checkSameDevice(a, b);
  checkSameType(a, b);
  for (const region of [a, b]) {
    checkSource(region);
    checkDestination(region);
  }
  perform(a.device, policy, (recording) => exchange(recording, a, b));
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
  if (!source.type || !destination.type || source.type === destination.type) return;
  fail(
    'usage',
    `The element types differ: ${describe(source)} and ${describe(destination)}. ` +
      'Use convert() for the values, or cast() for the bits.',
  );
}

export function checkConvertible(source: Side, destination: Side): void {
  if (!source.type || !destination.type) return;
  if (scalarKind(source.type) === scalarKind(destination.type)) return;
  fail(
    'usage',
    `Cannot convert ${describe(source)} to ${describe(destination)}: numbers and bigints do not mix. ` +
      'Use cast() for the bits.',
  );
}

export function checkRoom(needed: number, available: number, label: string): void {
  if (needed <= available) return;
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

function checkSameDevice(a: Region, b: Region): void {
  if (a.device === b.device) return;
  fail(
    'usage',
    `${named(a.label)} and ${named(b.label)} are on different devices. Copy through a host array.`,
  );
}
