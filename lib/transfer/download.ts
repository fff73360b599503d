// Brings device memory to the host. A kernel packs the source, and the bytes stream through a few
// pieces of staging, because pinning host memory for all of them costs more than the transfer.
//
// A read has to see its source as it was at the call. Mostly the kernel packs all of it into a
// snapshot at once. A large source whose buffer users have never seen is instead packed piece by
// piece, since the library then knows of every write: only if one comes is the rest copied first.

import { Region, type Allocation } from '../commands/region.js';
import { roundUp, WORD } from '../core/alignment.js';
import { BufferUsage, DEVICE_USAGE, DOWNLOAD_USAGE } from '../core/buffer-usage.js';
import { writeBytes } from '../core/host-data.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeferredRead, DeviceBuffer } from '../device/device-buffer.js';
import { unmap } from '../device/unmap.js';
import type { Operation } from '../execution/command-target.js';
import { checkNoEncoderWork } from '../execution/encoder-work.js';
import { LARGEST_KEPT_BUFFER, ScratchPool } from '../execution/scratch-pool.js';
import type { SubmitResult } from '../execution/submit-results.js';
import { Timeline } from '../execution/timeline.js';
import { PendingFrees } from '../lifetime/pending-frees.js';
import { checkReachable, checkSource } from './access.js';
import { GatheredReads, type PackedSource } from './gathered-reads.js';
import { recordCopy } from './record-copy.js';
import { mapBuffer, mappedRange, readStaging } from './staging.js';
import { recordNativeCopy } from './unbindable.js';

const PIECE_BYTES = THRESHOLDS.readPiece;
/** Derived, so that a snapshot which the scratch pool keeps is used up in a single submit. */
const PIECES_IN_FLIGHT = LARGEST_KEPT_BUFFER / PIECE_BYTES;

/** Packs a region, as it is at this point of the timeline, into `target`, and then calls `result`. */
export function download<T>(source: Region, target: Uint8Array, result: () => T): Promise<T> {
  return source.device.rejectIfLost(startRead(source, target).then(result));
}

function startRead(source: Region, target: Uint8Array): Promise<void> {
  if (source.buffer.allows(BufferUsage.MAP_READ)) {
    checkReachable(source);
    return readStaging(source, target);
  }
  checkSource(source);
  checkNoEncoderWork(source);
  const timeline = source.device.get(Timeline);
  if (source.length === 0 || source.buffer.failure) {
    timeline.submit();
    return timeline.results.checkRead(source.allocation);
  }
  const { device, allocation, buffer, layout, type, length } = source;
  const packing: PackedSource = {
    device,
    origin: allocation,
    canChangeUnseen: allocation.canChangeUnseen,
    type,
    length,
    pack: (commands, packed) => recordCopy(commands, source, packed),
  };
  const canWait =
    layout.byteLength > LARGEST_KEPT_BUFFER &&
    !buffer.exposed &&
    // An encoder may hold a write from `recordInto`, which would land between two pieces.
    !device.get(PendingFrees).hasOpenEncoders;
  return readPacked(packing, target, canWait ? source : null);
}

/** Reads a source that is not empty. `deferred` is its region, if that may be packed piece by piece. */
export function readPacked(
  source: PackedSource,
  target: Uint8Array,
  deferred: Region | null = null,
): Promise<void> {
  const timeline = source.device.get(Timeline);
  if (timeline.gathering && !source.canChangeUnseen) {
    const reads = source.device.get(GatheredReads);
    if (source.length * source.type.size <= reads.capacity) return reads.read(source, target);
  }
  timeline.checkOutsideCallback();
  return new Download(source, deferred).finish(target);
}

/** A part of the source on its way through staging. */
interface Piece {
  readonly staging: Allocation;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly submitted: SubmitResult;
  readonly mapped: Promise<Error | null>;
}

class Download implements DeferredRead {
  readonly #source: PackedSource;
  readonly #deferredBuffer: DeviceBuffer | undefined;
  readonly #timeline: Timeline;
  readonly #pool: ScratchPool;
  readonly #generation: number;
  readonly #pieceLength: number;
  readonly #inFlight: Piece[] = [];
  readonly #sourceChecked: Promise<void>;
  /** The elements that no piece has taken yet: a part of the source, or of the snapshot. */
  #rest!: Region;
  #snapshot: Allocation | null = null;
  /** Gives what went wrong with a snapshot that was taken late. */
  #snapshotFailure: Promise<Error | null> | null = null;

  constructor(source: PackedSource, deferred: Region | null) {
    const { device } = source;
    this.#source = source;
    this.#deferredBuffer = deferred?.buffer;
    this.#timeline = device.get(Timeline);
    this.#pool = device.get(ScratchPool);
    this.#generation = this.#pool.generation;
    this.#pieceLength = Math.min(PIECE_BYTES, this.#pool.chunkSize) / source.type.size;
    this.#request((target) => {
      if (!deferred) {
        const lasting = source.length > PIECES_IN_FLIGHT * this.#pieceLength;
        return source.pack(target, this.#newSnapshot(source.length, lasting));
      }
      this.#rest = deferred;
      (deferred.buffer.deferredReads ??= new Set()).add(this);
    });
    this.#sourceChecked = this.#timeline.results.checkRead(source.origin);
  }

  saveSource(): void {
    const rest = this.#rest;
    try {
      this.#snapshotFailure = this.#timeline.submitAtAnyTime((target) =>
        recordCopy(target, rest, this.#newSnapshot(rest.length, true)),
      );
    } catch (error) {
      // The call that is about to change the source is not at fault, so this fails only the read.
      this.#snapshotFailure = Promise.resolve(error as Error);
    }
  }

  async finish(target: Uint8Array): Promise<void> {
    try {
      await this.#sourceChecked;
      for (let piece; (piece = this.#inFlight[0]);) {
        const { staging, byteOffset, byteLength } = piece;
        const failure =
          (await piece.submitted) ?? (await piece.mapped) ?? (await this.#snapshotFailure);
        if (failure) throw failure;
        const range = mappedRange(staging.buffer, 0, roundUp(byteLength, WORD));
        writeBytes(target, new Uint8Array(range, 0, byteLength), byteOffset);
        unmap(staging.buffer.raw);
        this.#inFlight.shift();
        this.#pool.put(staging, this.#generation);
        if (this.#rest.length > 0) this.#request();
      }
    } finally {
      for (const { staging } of this.#inFlight) this.#pool.discard(staging);
      this.#letGoOfSource();
    }
  }

  /**
   * Takes a snapshot for the last `length` elements, which the caller has to fill. It is `lasting`
   * unless the submit that fills it also uses it up.
   */
  #newSnapshot(length: number, lasting: boolean): Region {
    const { type } = this.#source;
    const [pool, byteLength] = [this.#pool, length * type.size];
    this.#snapshot = lasting ? pool.takeLasting(byteLength) : pool.take(byteLength, DEVICE_USAGE);
    return (this.#rest = Region.packed(this.#snapshot, type, length));
  }

  /** Submits `prepare`, and the copies to staging of as many more pieces as may be in flight. */
  #request(prepare?: Operation): void {
    const { type, length } = this.#source;
    const started: Omit<Piece, 'submitted' | 'mapped'>[] = [];
    const submitted = this.#timeline.submitAlone((target) => {
      prepare?.(target);
      while (this.#rest.length > 0 && this.#inFlight.length + started.length < PIECES_IN_FLIGHT) {
        const rest = this.#rest;
        const part = rest.slice(0, Math.min(this.#pieceLength, rest.length));
        const { byteLength } = part.layout;
        const staging = this.#pool.take(byteLength, DOWNLOAD_USAGE);
        const record = this.#snapshot ? recordNativeCopy : recordCopy;
        record(target, part, Region.packed(staging, type, part.length));
        started.push({
          staging,
          byteOffset: (length - rest.length) * type.size,
          byteLength,
        });
        this.#rest = rest.slice(part.length, rest.length - part.length);
      }
      if (this.#rest.length === 0) this.#letGoOfSource();
    });
    for (const piece of started) {
      const mapped = mapBuffer(piece.staging.buffer, 0, roundUp(piece.byteLength, WORD));
      this.#inFlight.push({ ...piece, submitted, mapped });
    }
  }

  #letGoOfSource(): void {
    this.#deferredBuffer?.deferredReads?.delete(this);
    if (this.#snapshot) this.#pool.put(this.#snapshot, this.#generation);
    this.#snapshot = null;
  }
}
