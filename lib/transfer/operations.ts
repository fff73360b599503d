// The operations on device memory. Each checks all that could refuse it, and only then records, so
// a refused call has changed nothing.

import type { Region } from '../commands/region.js';
import { WORD } from '../core/alignment.js';
import {
  constructorOf,
  typeOfArray,
  type AnyArray,
  type ElementInfo,
} from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { bytesOf, checkScalar, plainArray } from '../core/host-data.js';
import { overlapInPart } from '../core/layout.js';
import { launchRange } from '../kernels/launch.js';
import { longestRange } from '../kernels/ranges.js';
import { sanitizerHook } from '../lifetime/sanitizing.js';
import { run, type Operation } from '../queue/command-target.js';
import { executorOf, type Policy } from '../queue/policy.js';
import { checkDestination, checkSource } from './access.js';
import { admit, admitRegion } from './admit.js';
import { recordCopy, recordSwap } from './record-copy.js';
import { recordFill, recordPatternFill } from './record-fill.js';
import { recordUpload } from './record-upload.js';

type MaybePolicy = Policy | undefined;

// A frame has thousands of short copies, uploads and fills. Each goes straight into the log, by a path
// that makes no object. Whatever would make one stands in a function of its own.

/** Copies or converts `source` to the start of `destination`. */
export function copyRegion(source: Region, destination: Region, policy: MaybePolicy): void {
  const { buffer, byteOffset: to } = destination;
  const { byteOffset: from, byteLength } = source;
  const isShort =
    source.type === destination.type &&
    source.buffer.device === buffer.device &&
    byteLength > 0 &&
    byteLength <= rangeBytesOf(source) &&
    byteLength <= rangeBytesOf(destination) &&
    (source.buffer !== buffer || Math.abs(from - to) >= byteLength + WORD);
  if (!isShort) return copyAnyRegion(source, destination, policy);
  const executor = executorOf(policy, buffer.device);
  const hazards = admit(executor, source.allocation, from, from + byteLength, false);
  const target = executor.begin(
    hazards | admit(executor, destination.allocation, to, to + byteLength, true),
  );
  try {
    launchRange(target, source.allocation, from, destination.allocation, to, byteLength);
  } finally {
    executor.end();
  }
}

function copyAnyRegion(source: Region, destination: Region, policy: MaybePolicy): void {
  if (source.device !== destination.device) refuseTwoDevices(source, destination);
  const written = startOf(destination, source.length);
  checkSource(source);
  checkDestination(written);
  perform(source, written, policy, (target) => recordCopy(target, source, written));
}

/** Copies `data`, an array of the destination's type or else of bytes, to the destination's start. */
export function uploadRegion(
  data: AnyArray,
  destination: Region,
  policy: MaybePolicy,
  typeOfData = typeOfArray(data)!,
  byteLength = data.byteLength,
): void {
  const { allocation, buffer, type, byteOffset: to } = destination;
  if (byteLength === 0 || byteLength > rangeBytesOf(destination))
    return uploadAnyRegion(plainArray(data, typeOfData), destination, policy);
  const executor = executorOf(policy, buffer.device);
  const target = executor.begin(admit(executor, allocation, to, to + byteLength, true));
  try {
    const { uploads } = target;
    const from = uploads.put(data, typeOfData, byteLength);
    launchRange(target, uploads.page, from, allocation, to, byteLength);
  } finally {
    executor.end();
  }
  if (sanitizerHook)
    noteUpload(destination.slice(0, byteLength / type.size), bytesOf(data), policy);
}

function uploadAnyRegion(data: AnyArray, destination: Region, policy: MaybePolicy): void {
  const written = startOf(destination, data.byteLength / destination.type.size);
  checkDestination(written);
  perform(null, written, policy, (target) => recordUpload(target, data, written));
  if (sanitizerHook) noteUpload(written, data, policy);
}

/** Work on the timeline runs ahead of every open encoder, as a write through the queue does. */
function noteUpload(written: Region, bytes: ArrayBufferView, policy: MaybePolicy): void {
  const { device, buffer, layout } = written;
  if (!executorOf(policy, device).scope) sanitizerHook?.uploaded(buffer, layout, bytes);
}

function rangeBytesOf(region: Region): number {
  return region.rangeBytes >= 0 ? region.rangeBytes : measureRange(region);
}

function measureRange(region: Region): number {
  return (region.rangeBytes = region.buffer.unrestricted ? longestRange(region) : 0);
}

export function fillWithValue(destination: Region, value: unknown, policy: MaybePolicy): void {
  const scalar = checkScalar('the value', value, destination.type, destination.label);
  checkDestination(destination);
  const executor = executorOf(policy, destination.device);
  const target = executor.begin(admitRegion(executor, destination, true));
  try {
    recordFill(target, scalar, destination);
  } finally {
    executor.end();
  }
  if (sanitizerHook)
    noteUpload(destination, new (constructorOf(destination.type))(1).fill(scalar), policy);
}

export function fillWithPattern(
  destination: Region,
  pattern: Uint8Array,
  policy: MaybePolicy,
): void {
  checkPattern(pattern, destination.layout.byteLength, destination.label);
  checkDestination(destination);
  perform(null, destination, policy, (target) => recordPatternFill(target, pattern, destination));
  if (sanitizerHook) noteUpload(destination, pattern, policy);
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
  const executor = executorOf(policy, a.device);
  const hazards = admitRegion(executor, a, true) | admitRegion(executor, b, true);
  run(executor, hazards, (target) => recordSwap(target, a, b));
}

/** `operation` writes `destination`, and reads `source` if there is one. */
function perform(
  source: Region | null,
  destination: Region,
  policy: MaybePolicy,
  operation: Operation,
): void {
  const executor = executorOf(policy, destination.device);
  const hazards = source ? admitRegion(executor, source, false) : 0;
  run(executor, hazards | admitRegion(executor, destination, true), operation);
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
