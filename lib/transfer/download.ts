import { Region, type Allocation } from '../commands/region.js';
import { roundUp, WORD } from '../core/alignment.js';
import { BufferUsage, DEVICE_USAGE, DOWNLOAD_USAGE } from '../core/buffer-usage.js';
import { UINT8 } from '../core/element-types.js';
import type { GpuPtrError } from '../core/errors.js';
import { writeBytes } from '../core/host-data.js';
import type { Operation } from '../execution/command-target.js';
import { checkNoEncoderWork } from '../execution/record-into.js';
import { LARGEST_KEPT_BUFFER, ScratchPool } from '../execution/scratch-pool.js';
import type { SubmitResult } from '../execution/submit-results.js';
import { Timeline } from '../execution/timeline.js';
import { checkReachable, checkSource } from './access.js';
import { GatheredReads } from './gathered-reads.js';
import { recordCopy } from './record-copy.js';
import { mapBuffer, mappedRange, readStaging } from './staging.js';
import { recordNativeCopy } from './unbindable.js';

const PIECES_IN_FLIGHT = 4;
/** Derived, so that a snapshot which the scratch pool keeps is used up in a single submit. */
const PIECE_BYTES = LARGEST_KEPT_BUFFER / PIECES_IN_FLIGHT;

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
  if (timeline.gathering && !source.allocation.canChangeUnseen) {
    const reads = source.device.get(GatheredReads);
    if (source.layout.byteLength <= reads.capacity) return reads.read(source, target);
  }
  return new Download(source).finish(target);
}

/** A part of the snapshot on its way through staging. */
interface Piece {
  readonly staging: Allocation;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly submitted: SubmitResult;
  readonly mapped: Promise<GpuPtrError | null>;
}

/**
 * A kernel packs the source into a snapshot at once. The snapshot then streams through a few pieces
 * of staging, because pinning host memory for all of it costs more than the transfer.
 */
class Download {
  readonly #timeline: Timeline;
  readonly #pool: ScratchPool;
  readonly #generation: number;
  readonly #byteLength: number;
  readonly #inFlight: Piece[] = [];
  readonly #sourceChecked: Promise<void>;
  /** Null once all of it is on its way to staging. */
  #snapshot: Allocation | null;
  #requested = 0;

  constructor(source: Region) {
    const { device, type, length } = source;
    this.#timeline = device.get(Timeline);
    this.#timeline.checkOutsideCallback();
    this.#pool = device.get(ScratchPool);
    this.#generation = this.#pool.generation;
    this.#byteLength = source.layout.byteLength;
    const snapshot = (this.#snapshot = this.#pool.take(this.#byteLength, DEVICE_USAGE));
    this.#request((target) => recordCopy(target, source, Region.packed(snapshot, type, length)));
    this.#sourceChecked = this.#timeline.results.checkRead(source.allocation);
  }

  async finish(target: Uint8Array): Promise<void> {
    try {
      await this.#sourceChecked;
      for (let piece; (piece = this.#inFlight[0]);) {
        const { staging, byteOffset, byteLength } = piece;
        const failure = (await piece.submitted) ?? (await piece.mapped);
        if (failure) throw failure;
        const range = mappedRange(staging.buffer, 0, roundUp(byteLength, WORD));
        writeBytes(target, new Uint8Array(range, 0, byteLength), byteOffset);
        staging.buffer.raw.unmap();
        this.#inFlight.shift();
        this.#pool.put(staging, this.#generation);
        if (this.#snapshot) this.#request();
      }
    } finally {
      for (const { staging } of this.#inFlight) this.#pool.discard(staging);
      this.#releaseSnapshot();
    }
  }

  /** Submits `prepare`, and the copies to staging of as many more pieces as may be in flight. */
  #request(prepare?: Operation): void {
    const snapshot = Region.packed(this.#snapshot!, UINT8);
    const pieceBytes = Math.min(PIECE_BYTES, this.#pool.chunkSize);
    const started: Omit<Piece, 'submitted' | 'mapped'>[] = [];
    const submitted = this.#timeline.submitAlone((target) => {
      prepare?.(target);
      while (this.#snapshot && this.#inFlight.length + started.length < PIECES_IN_FLIGHT) {
        const byteOffset = this.#requested;
        const byteLength = Math.min(pieceBytes, this.#byteLength - byteOffset);
        const staging = this.#pool.take(byteLength, DOWNLOAD_USAGE);
        const part = snapshot.slice(byteOffset, byteLength);
        recordNativeCopy(target, part, Region.packed(staging, UINT8));
        started.push({ staging, byteOffset, byteLength });
        this.#requested += byteLength;
        if (this.#requested === this.#byteLength) this.#releaseSnapshot();
      }
    });
    for (const piece of started) {
      const mapped = mapBuffer(piece.staging.buffer, 0, roundUp(piece.byteLength, WORD));
      this.#inFlight.push({ ...piece, submitted, mapped });
    }
  }

  #releaseSnapshot(): void {
    if (this.#snapshot) this.#pool.put(this.#snapshot, this.#generation);
    this.#snapshot = null;
  }
}
