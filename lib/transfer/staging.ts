// Maps staging buffers: those of users, and the library's own.

import { runsOf, type Region } from '../commands/region.js';
import { roundDown, roundUp, WORD } from '../core/alignment.js';
import { MAPPABLE } from '../core/buffer-usage.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { writeBytes } from '../core/host-data.js';
import { captureError, ignore } from '../device/error-scopes.js';
import { unmap } from '../device/unmap.js';
import type { Allocation } from '../lifetime/allocation.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import { outOfMemory } from '../lifetime/gpu-resource.js';
import { Timeline } from '../queue/timeline.js';
import { clock } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';

const MAP_ALIGNMENT = 8;

/** Who is mapping a user's staging. It exists only while someone is. */
interface MapState {
  /** How many mappings and reads are waiting or active. */
  users: number;
  /** Whether the memory was freed while only reads were using it, and waits for them. */
  outlivesOwner: boolean;
  /** The latest read. A buffer has one mapping at a time, so each read waits for the one before. */
  lastRead: Promise<unknown> | null;
}

const mapStates = new WeakMap<Allocation, MapState>();

/** Maps the bytes that a region of a user's staging spans, until `unmapStaging`. */
export function mapStaging(region: Region): Promise<Uint8Array> {
  return afterPendingWork(region, () => {
    checkUnmapped(region);
    reserve(region);
    return map(region);
  });
}

/** Copies a region of a user's download staging into packed host bytes. */
export function readStaging(region: Region, target: Uint8Array): Promise<void> {
  return afterPendingWork(region, () => queueRead(region, target));
}

/** Submits the pending work and calls `start`, with no deleter in between. */
function afterPendingWork<T>({ device }: Region, start: () => T): T {
  const { frees } = device.get(UsageTracker);
  frees.enter();
  try {
    device.get(Timeline).submit();
    return start();
  } finally {
    frees.leave();
  }
}

function queueRead(region: Region, target: Uint8Array): Promise<void> {
  const { allocation, layout } = region;
  const before = mapStates.get(allocation)?.lastRead;
  if (!before) checkUnmapped(region);
  const state = reserve(region);
  const read = async (): Promise<void> => {
    const span = await map(region);
    try {
      checkUsable(allocation);
      writeBytes(target, layout.packed ? span : gather(span, region), 0);
    } finally {
      unmapStaging(allocation);
    }
  };
  const result = before ? before.then(read) : read();
  state.lastRead = result.catch(ignore);
  return result;
}

export function unmapStaging(allocation: Allocation): void {
  const state = mapStates.get(allocation);
  // Freeing has unmapped the buffer, which may belong to someone else by now.
  if (!state || (allocation.control?.freed && !state.outlivesOwner)) return;
  if (--state.users === 0) mapStates.delete(allocation);
  unmap(allocation.buffer.raw);
}

/** Lets the reads of memory that is being freed finish. Gives when they have, or null if there are none. */
export function finishReads(allocation: Allocation): Promise<unknown> | null {
  const state = mapStates.get(allocation);
  if (!state?.lastRead) return null;
  state.outlivesOwner = true;
  return state.lastRead;
}

function checkUsable(allocation: Allocation): void {
  if (!mapStates.get(allocation)?.outlivesOwner) allocation.checkLive();
}

/** Ends every mapping of memory that is being freed. */
export function endMappings(allocation: Allocation): void {
  if (mapStates.delete(allocation)) unmap(allocation.buffer.raw);
}

/** Refuses a region whose buffer is mapped, or is about to be. */
export function checkUnmapped({ allocation, buffer, label }: Region): void {
  if (!buffer.mapped && !(buffer.mappable && mapStates.has(allocation))) return;
  fail(
    'usage',
    `The buffer of ${named(label)} is mapped, or about to be. End the mapping or read first.`,
  );
}

function reserve(region: Region): MapState {
  // Staging is mapped as a whole, which would invalidate the submit of any encoder that uses it.
  if (region.buffer.tracked.users > 0) {
    const remedy = 'Submit that first';
    fail(
      'usage',
      `Cannot read or map ${named(region.label)}: an unsubmitted encoder has work on it. ${remedy}.`,
    );
  }
  const state = mapStates.get(region.allocation) ?? {
    users: 0,
    outlivesOwner: false,
    lastRead: null,
  };
  mapStates.set(region.allocation, state);
  state.users++;
  return state;
}

async function map(region: Region): Promise<Uint8Array> {
  const { allocation, buffer, layout } = region;
  const [first, end] = layout.length === 0 ? [0, 0] : [layout.byteOffset, layout.end];
  const start = roundDown(first, MAP_ALIGNMENT);
  const size = roundUp(end, WORD) - start;
  try {
    checkUsable(allocation);
    const mapped = mapBuffer(buffer, start, size);
    await checkContents(region);
    const failure = await mapped;
    checkUsable(allocation);
    if (failure) throw failure;
    return new Uint8Array(mappedRange(buffer, start, size), first - start, end - first);
  } catch (error) {
    unmapStaging(allocation);
    throw error;
  }
}

/** Rejects if staging could not be made, or if its bytes depend on lost work. */
function checkContents({ allocation, buffer, device, layout, label }: Region): Promise<void> {
  const { results } = device.get(Timeline);
  const time = clock.now;
  return results.inTurn(async () => {
    await buffer.checked;
    allocation.checkSucceeded();
    const access = {
      resource: buffer.tracked,
      start: layout.byteOffset,
      end: layout.end,
      runs: runsOf(layout),
      bornAt: 0,
    };
    const error = results.errorOfRead(access, label, time);
    if (error) throw error;
  });
}

function gather(span: Uint8Array, { layout }: Region): Uint8Array {
  const packed = new Uint8Array(layout.byteLength);
  for (let index = 0, at = 0; index < layout.length; index++) {
    const address = layout.addressOf(index) - layout.byteOffset;
    for (let byte = 0; byte < layout.size; byte++) packed[at++] = span[address + byte]!;
  }
  return packed;
}

/** As `startMapping`. A refused mapping rejects, so the error that it also raises is caught and dropped. */
function mapBuffer(
  buffer: DeviceBuffer,
  byteOffset: number,
  byteLength: number,
): Promise<GpuPtrError | null> {
  let mapped!: Promise<GpuPtrError | null>;
  void captureError(
    buffer.device.raw,
    'validation',
    () => (mapped = startMapping(buffer, byteOffset, byteLength)),
  );
  return mapped;
}

/** Call it in an error scope. The promise gives the error of a mapping that failed, and never rejects. */
export function startMapping(
  { raw, usage }: DeviceBuffer,
  byteOffset: number,
  byteLength: number,
): Promise<GpuPtrError | null> {
  // A mapping mode has the same value as its usage flag.
  return raw.mapAsync(usage & MAPPABLE, byteOffset, byteLength).then(
    () => null,
    (cause: unknown) => mappingError(raw, cause),
  );
}

/** The mapped bytes. The buffer may have been unmapped or destroyed since the mapping resolved. */
export function mappedRange(
  { raw }: DeviceBuffer,
  byteOffset: number,
  byteLength: number,
): ArrayBuffer {
  try {
    return raw.getMappedRange(byteOffset, byteLength);
  } catch (cause) {
    throw mappingError(raw, cause);
  }
}

function mappingError({ label, size }: GPUBuffer, cause: unknown): GpuPtrError {
  // That is how WebGPU says that the host has no room for the mapped range.
  if ((cause as Error | null)?.name === 'RangeError') return outOfMemory(label, size, cause);
  const message = `Could not map ${named(label)}. Do not unmap or destroy a buffer that is being read.`;
  return new GpuPtrError('gpu-error', message, { cause });
}
