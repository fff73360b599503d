// Brings device memory to the host. The bytes stream through a few pieces of staging, because pinning host
// memory for all of them costs more than the transfer.
//
// A read has to see its source as it was at the call. So what does not go to staging at once is packed
// into a snapshot. A buffer that users have never had can do without, since the library then knows of
// every write: only if one comes is the rest saved first.

import { Region } from '../commands/region.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { THRESHOLDS } from '../core/thresholds.js';
import { ignore } from '../device/error-scopes.js';
import type { DeferredRead } from '../lifetime/device-buffer.js';
import { checkNoRecordedWrite } from '../queue/encoder-recorder.js';
import { Timeline } from '../queue/timeline.js';
import { ScratchPool, type Scratch } from '../staging/scratch-pool.js';
import { UsageTracker } from '../usage/tracker.js';
import { checkReachable, checkSource } from './access.js';
import { admitRegion } from './admit.js';
import { ReadQueue, type ReadSource } from './read-queue.js';
import { recordCopy } from './record-copy.js';
import { readStaging } from './staging.js';
import { recordNativeCopy } from './unbindable.js';

/** Packs a region, as it is at this point of the timeline, into `target`, and then calls `result`. */
export function download<T>(source: Region, target: Uint8Array, result: () => T): Promise<T> {
  return source.device.rejectIfLost(startRead(source, target).then(result));
}

function startRead(region: Region, target: Uint8Array): Promise<void> {
  const { device, allocation, buffer, byteOffset, end, label } = region;
  if (buffer.allows(BufferUsage.MAP_READ)) {
    checkReachable(region);
    return readStaging(region, target);
  }
  checkSource(region);
  checkNoRecordedWrite(
    device,
    buffer.tracked,
    allocation.trackedAt(byteOffset, end),
    byteOffset,
    end,
    label,
  );
  const timeline = device.get(Timeline);
  const hazards = admitRegion(timeline, region, false);
  if (region.length === 0 || buffer.failure) {
    timeline.submit();
    return buffer.checked.then(() => allocation.checkSucceeded());
  }
  // An encoder may hold a write from `recordInto`, which would land between two pieces.
  const canWait =
    !buffer.hasEscaped && buffer.tracked.writers === 0 && !allocation.trackedIfAny?.writers;
  return readPacked(new RegionSource(region), target, hazards, canWait ? region : null);
}

class RegionSource implements ReadSource {
  readonly device: ReadSource['device'];
  readonly label: string;
  readonly type: ReadSource['type'];
  readonly length: number;

  constructor(
    readonly region: Region,
    /** What is being read, if the region is only a snapshot of that. */
    readonly original?: ReadSource,
  ) {
    ({ device: this.device, type: this.type, length: this.length } = region);
    this.label = (original ?? region).label;
  }

  pack(target: Timeline, first: number, packed: Region): void {
    // A kernel has packed a snapshot already, and its pieces start at whole words.
    const record = this.original ? recordNativeCopy : recordCopy;
    record(target, this.region.slice(first, packed.length), packed);
  }

  checkSucceeded(): void {
    (this.original ?? this.region.allocation).checkSucceeded();
  }
}

/** Reads a source that is not empty. `deferred` is its region, if that need not be saved at the call. */
export function readPacked(
  source: ReadSource,
  target: Uint8Array,
  hazards: number,
  deferred: Region | null = null,
): Promise<void> {
  const { device, length, type } = source;
  const timeline = device.get(Timeline);
  const queue = device.get(ReadQueue);
  const byteLength = length * type.size;
  timeline.checkOutsideCallback();
  if (byteLength > queue.pieceBytes) return new Download(source, target).run(deferred);
  timeline.begin(hazards);
  try {
    return queue.add(source, 0, target, 0, byteLength);
  } finally {
    timeline.end();
  }
}

const PIECES_IN_FLIGHT = THRESHOLDS.readInFlight / THRESHOLDS.stagedPart;

/** A read of more than one piece. */
class Download implements DeferredRead {
  readonly #timeline: Timeline;
  readonly #queue: ReadQueue;
  readonly #target: Uint8Array;
  readonly #inFlight: Promise<void>[] = [];
  /** The elements from `#next` on are still to be asked for. They go to `#byteOffset` in the target. */
  #source: ReadSource;
  #next = 0;
  #byteOffset = 0;
  #snapshot: Scratch | null = null;
  #stopDeferring = ignore;
  #saveError: { readonly cause: unknown } | null = null;

  constructor(source: ReadSource, target: Uint8Array) {
    this.#timeline = source.device.get(Timeline);
    this.#queue = source.device.get(ReadQueue);
    this.#source = source;
    this.#target = target;
  }

  run(deferred: Region | null): Promise<void> {
    const { frees } = this.#source.device.get(UsageTracker);
    // The first piece goes ahead, so that the host has it sooner. No deleter may run before the rest.
    frees.enter();
    try {
      this.#alone(() => this.#request(1));
      this.#alone(() => {
        this.#request();
        if (this.#next === this.#source.length) return;
        if (deferred) this.#defer(deferred);
        else this.#takeSnapshot();
      });
    } finally {
      frees.leave();
    }
    return this.#finish();
  }

  saveSource(): void {
    const { frees } = this.#source.device.get(UsageTracker);
    this.#stopDeferring();
    frees.enter();
    try {
      this.#alone(() => this.#takeSnapshot());
    } catch (cause) {
      // The call that is about to change the source is not at fault, so this fails only the read.
      this.#saveError = { cause };
    }
    frees.leaveQuietly();
  }

  async #finish(): Promise<void> {
    try {
      for (let piece; (piece = this.#inFlight[0]);) {
        await piece;
        void this.#inFlight.shift();
        if (this.#saveError) throw this.#saveError.cause;
        if (this.#next < this.#source.length) this.#alone(() => this.#request());
      }
    } finally {
      this.#letGoOfSource();
      // Nothing may write the target once the read has rejected.
      await Promise.allSettled(this.#inFlight);
    }
  }

  #alone(record: () => void): void {
    this.#timeline.beginAs('alone', 0);
    try {
      record();
    } finally {
      this.#timeline.end();
    }
  }

  /** Asks for more pieces, until `count` are in flight. */
  #request(count = PIECES_IN_FLIGHT): void {
    const source = this.#source;
    const { size } = source.type;
    while (this.#next < source.length && this.#inFlight.length < count) {
      const byteLength = Math.min(this.#queue.pieceBytes, (source.length - this.#next) * size);
      const piece = this.#queue.add(source, this.#next, this.#target, this.#byteOffset, byteLength);
      piece.catch(ignore);
      this.#inFlight.push(piece);
      this.#next += byteLength / size;
      this.#byteOffset += byteLength;
    }
    if (this.#next === source.length) this.#letGoOfSource();
  }

  #defer({ buffer, allocation }: Region): void {
    const listeners = allocation.control!.extras.onRetract;
    const onRetract = (from: number): unknown => from === 0 && this.saveSource();
    (buffer.deferredReads ??= new Set()).add(this);
    listeners.add(onRetract);
    this.#stopDeferring = () => {
      listeners.delete(onRetract);
      if (buffer.deferredReads?.delete(this) && buffer.deferredReads.size === 0)
        buffer.deferredReads = null;
    };
  }

  #takeSnapshot(): void {
    const source = this.#source;
    const { device, type } = source;
    const length = source.length - this.#next;
    this.#snapshot = device.get(ScratchPool).takeUnshared(length * type.size);
    const saved = Region.packed(this.#snapshot, type, length);
    source.pack(this.#timeline, this.#next, saved);
    this.#source = new RegionSource(saved, source);
    this.#next = 0;
  }

  #letGoOfSource(): void {
    this.#stopDeferring();
    if (this.#snapshot) this.#source.device.get(ScratchPool).put(this.#snapshot);
    this.#snapshot = null;
  }
}
