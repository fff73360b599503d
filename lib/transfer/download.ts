import { MiB, roundUp, WORD } from '../core/alignment.js';
import type { Allocation } from '../core/allocation.js';
import { BufferUsage, DEVICE_USAGE, DOWNLOAD_USAGE } from '../core/buffer-usage.js';
import { UINT8 } from '../core/element-types.js';
import type { GpuPtrError } from '../core/errors.js';
import { writeBytes } from '../core/host-data.js';
import { Region } from '../core/region.js';
import { checkUnreserved } from '../execution/encoder-scope.js';
import type { Operation } from '../execution/recording.js';
import { sparesOf } from '../execution/spares.js';
import { timelineOf } from '../execution/timeline.js';
import type { Verdict } from '../execution/verdicts.js';
import { checkSource } from './access.js';
import { hop } from './hops.js';
import { mapBuffer, mappedRange } from './map-buffer.js';
import { move } from './move.js';
import { chunkSize } from './scratch.js';
import { readStaging } from './staging.js';

const PIECE_BYTES = 4 * MiB;
const PIECES_IN_FLIGHT = 4;

/** A part of the snapshot on its way through staging. */
interface Piece {
  readonly staging: Allocation;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly verdict: Verdict;
  readonly mapped: Promise<GpuPtrError | null>;
}

/** Packs a region, as it is at this point of the timeline, into `target`, and then calls `result`. */
export function download<T>(source: Region, target: Uint8Array, result: () => T): Promise<T> {
  const read = source.buffer.allows(BufferUsage.MAP_READ) ? readStaging : readDevice;
  return timelineOf(source.device).loss.guard(read(source, target).then(result));
}

function readDevice(source: Region, target: Uint8Array): Promise<void> {
  checkSource(source);
  checkUnreserved(source);
  const timeline = timelineOf(source.device);
  if (source.length > 0 && !source.buffer.failure) return new Download(source).finish(target);
  timeline.submit();
  return timeline.verdicts.checkRead(source.allocation);
}

/**
 * A kernel packs the source into a snapshot at once. The snapshot then streams through a few pieces
 * of staging, because pinning host memory for all of it costs more than the transfer.
 */
class Download {
  readonly #device: GPUDevice;
  readonly #generation: number;
  readonly #byteLength: number;
  readonly #inFlight: Piece[] = [];
  readonly #sourceChecked: Promise<void>;
  #snapshot: Allocation | null;
  #requested = 0;

  constructor(source: Region) {
    const { device, type, length } = source;
    const timeline = timelineOf(device);
    timeline.checkOutsideCallback();
    this.#device = device;
    this.#generation = sparesOf(device).generation;
    this.#byteLength = source.layout.byteLength;
    const snapshot = (this.#snapshot = sparesOf(device).take(this.#byteLength, DEVICE_USAGE));
    this.#request((recording) => move(recording, source, Region.packed(snapshot, type, length)));
    this.#sourceChecked = timeline.verdicts.checkRead(source.allocation);
  }

  async finish(target: Uint8Array): Promise<void> {
    const spares = sparesOf(this.#device);
    try {
      await this.#sourceChecked;
      for (let piece; (piece = this.#inFlight[0]);) {
        const { staging, byteOffset, byteLength } = piece;
        const failure = (await piece.verdict) ?? (await piece.mapped);
        if (failure) throw failure;
        const range = mappedRange(staging.buffer, 0, roundUp(byteLength, WORD));
        writeBytes(target, new Uint8Array(range, 0, byteLength), byteOffset);
        staging.buffer.raw.unmap();
        this.#inFlight.shift();
        spares.put(staging, this.#generation);
        if (this.#snapshot) this.#request();
      }
    } finally {
      for (const { staging } of this.#inFlight) staging.buffer.raw.destroy();
      this.#releaseSnapshot();
    }
  }

  /** Submits `prepare`, and the hops of as many more pieces as may be in flight. */
  #request(prepare?: Operation): void {
    const device = this.#device;
    const snapshot = Region.packed(this.#snapshot!, UINT8);
    const pieceBytes = Math.min(PIECE_BYTES, chunkSize(device));
    const started: Omit<Piece, 'verdict' | 'mapped'>[] = [];
    const verdict = timelineOf(device).runNow((recording) => {
      prepare?.(recording);
      for (
        let room = PIECES_IN_FLIGHT - this.#inFlight.length;
        room > 0 && this.#snapshot;
        room--
      ) {
        const byteOffset = this.#requested;
        const byteLength = Math.min(pieceBytes, this.#byteLength - byteOffset);
        const staging = sparesOf(device).take(byteLength, DOWNLOAD_USAGE);
        hop(recording, snapshot.slice(byteOffset, byteLength), Region.packed(staging, UINT8));
        started.push({ staging, byteOffset, byteLength });
        this.#requested += byteLength;
        if (this.#requested === this.#byteLength) this.#releaseSnapshot();
      }
    });
    for (const piece of started) {
      const mapped = mapBuffer(piece.staging.buffer, 0, roundUp(piece.byteLength, WORD));
      this.#inFlight.push({ ...piece, verdict, mapped });
    }
  }

  #releaseSnapshot(): void {
    if (this.#snapshot) sparesOf(this.#device).put(this.#snapshot, this.#generation);
    this.#snapshot = null;
  }
}
