// Every read of device memory goes through here, a piece at a time. A piece is packed by a kernel at its
// own place in the timeline, copied to staging, and delivered when that is mapped after the next submit.
// Small pieces of one submit share a snapshot and a mapping. A large one has a mapping of its own, so that
// the host can take one while the GPU sends the next.

import { Region } from '../commands/region.js';
import { roundUp, VEC4, WORD } from '../core/alignment.js';
import { DEVICE_USAGE, DOWNLOAD_USAGE } from '../core/buffer-usage.js';
import { UINT8, type ElementInfo } from '../core/element-types.js';
import { writeBytes } from '../core/host-data.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import { unmap } from '../device/unmap.js';
import type { CommandTarget } from '../queue/command-target.js';
import { Timeline, type SubmitListener } from '../queue/timeline.js';
import { ScratchPool, type Scratch } from '../staging/scratch-pool.js';
import type { Failure } from '../usage/lost-writes.js';
import { clock } from '../usage/tracked.js';
import { mappedRange, startMapping } from './staging.js';
import { recordNativeCopy } from './unbindable.js';

/** What a read brings to the host: elements of a buffer, or texels. */
export interface ReadSource {
  readonly device: DeviceState;
  readonly label: string;
  readonly type: ElementInfo;
  readonly length: number;
  /** Records a copy of its elements, from `first` on, that fills `packed`. */
  pack(target: CommandTarget, first: number, packed: Region): void;
  /** Throws if its buffer or texture is known to be unusable. */
  checkSucceeded(): void;
}

interface Piece {
  readonly source: ReadSource;
  readonly target: Uint8Array;
  /** Where its bytes go in the target, and where they are in the staging. */
  readonly targetOffset: number;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly time: number;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

export class ReadQueue {
  readonly pieceBytes: number;
  readonly #device: DeviceState;
  #shared: Readback | null = null;

  constructor(device: DeviceState) {
    this.#device = device;
    this.pieceBytes = Math.min(THRESHOLDS.stagedPart, device.get(ScratchPool).chunkSize);
  }

  /** Inside an operation on the timeline, starts to read `byteLength` bytes of the elements from `first` on. */
  add(
    source: ReadSource,
    first: number,
    target: Uint8Array,
    targetOffset: number,
    byteLength: number,
  ): Promise<void> {
    const isSmall = byteLength < THRESHOLDS.stagedUpload;
    const fits = isSmall && this.#shared?.hasRoomFor(byteLength, this.pieceBytes);
    const readback = fits ? this.#shared! : new Readback(this.#device, isSmall);
    if (isSmall) this.#shared = readback;
    return readback.add(source, first, target, targetOffset, byteLength);
  }
}

/** A scratch buffer whose first `used` bytes go to `byteOffset` in the staging. */
interface Snapshot {
  readonly scratch: Scratch;
  readonly byteOffset: number;
  used: number;
}

/** Stands for the mapping until it has been asked for. Reading the staging then fails by itself. */
const NOT_MAPPED: Promise<Error | null> = /* @__PURE__ */ Promise.resolve(null);

/** One mapping of staging, and the pieces that it brings back. */
class Readback implements SubmitListener {
  readonly #timeline: Timeline;
  readonly #pool: ScratchPool;
  /** Null for a lone piece, which is packed straight into the staging. */
  readonly #snapshots: Snapshot[] | null;
  #pieces: Piece[] = [];
  #byteLength = 0;
  #isOpen = true;
  #staging: Scratch | null = null;
  #mapped = NOT_MAPPED;

  constructor(device: DeviceState, isShared: boolean) {
    this.#timeline = device.get(Timeline);
    this.#pool = device.get(ScratchPool);
    this.#snapshots = isShared ? [] : null;
    this.#timeline.listenToNextSubmit(this);
  }

  hasRoomFor(byteLength: number, capacity: number): boolean {
    return this.#isOpen && roundUp(this.#byteLength, VEC4) + byteLength <= capacity;
  }

  add(
    source: ReadSource,
    first: number,
    target: Uint8Array,
    targetOffset: number,
    byteLength: number,
  ): Promise<void> {
    const { type } = source;
    const length = byteLength / type.size;
    const byteOffset = roundUp(this.#byteLength, VEC4);
    const packed = this.#snapshots
      ? this.#placeInSnapshot(this.#snapshots, byteOffset, type, length)
      : Region.packed((this.#staging = this.#pool.take(byteLength, DOWNLOAD_USAGE)), type, length);
    source.pack(this.#timeline, first, packed);
    this.#byteLength = byteOffset + byteLength;
    return new Promise((resolve, reject) => {
      this.#pieces.push({
        source,
        target,
        targetOffset,
        byteOffset,
        byteLength,
        time: clock.now,
        resolve,
        reject,
      });
    });
  }

  beforeSubmit(): void {
    const snapshots = this.#snapshots;
    this.#isOpen = false;
    if (!snapshots) return;
    try {
      const staging = (this.#staging = this.#pool.take(this.#byteLength, DOWNLOAD_USAGE));
      for (const { scratch, byteOffset, used } of snapshots) {
        const place = Region.packed(staging, UINT8, used, byteOffset);
        recordNativeCopy(this.#timeline, Region.packed(scratch, UINT8, used), place);
      }
    } catch (error) {
      for (const { reject } of this.#pieces.splice(0)) reject(error);
    }
    // The last snapshot goes back first, so that the next readback gets them in the same order.
    for (let snapshot; (snapshot = snapshots.pop());) this.#pool.put(snapshot.scratch);
  }

  afterSubmit(): void {
    if (this.#staging)
      this.#mapped = startMapping(this.#staging.buffer, 0, roundUp(this.#byteLength, WORD));
  }

  onResult(failure: Failure | null): void {
    const staging = this.#staging;
    if (!staging) return;
    // The staging inherits the failures of what was copied to it, so that is where they are looked for.
    const pieces = this.#pieces.filter((piece) => this.#check(piece, staging, failure));
    this.#pieces = [];
    void this.#mapped.then((error) => this.#deliver(staging, pieces, error));
  }

  #placeInSnapshot(
    snapshots: Snapshot[],
    byteOffset: number,
    type: ElementInfo,
    length: number,
  ): Region {
    const byteLength = length * type.size;
    let snapshot = snapshots.at(-1);
    if (!snapshot || byteOffset - snapshot.byteOffset + byteLength > snapshot.scratch.size) {
      const scratch = this.#pool.take(Math.max(byteLength, THRESHOLDS.page), DEVICE_USAGE);
      snapshots.push((snapshot = { scratch, byteOffset, used: 0 }));
    }
    const place = Region.packed(snapshot.scratch, type, length, byteOffset - snapshot.byteOffset);
    snapshot.used = place.end;
    return place;
  }

  /** Rejects a piece that depends on lost work, and says whether it does not. */
  #check(
    { source, byteOffset, byteLength, time, reject }: Piece,
    staging: Scratch,
    failure: Failure | null,
  ): boolean {
    try {
      failure?.markReported();
      source.checkSucceeded();
      const end = byteOffset + byteLength;
      const access = {
        resource: staging.buffer.tracked,
        start: byteOffset,
        end,
        runs: null,
        bornAt: 0,
      };
      const error =
        failure?.error ?? this.#timeline.results.errorOfRead(access, source.label, time);
      if (error) throw error;
      return true;
    } catch (error) {
      reject(error);
      return false;
    }
  }

  #deliver(staging: Scratch, pieces: readonly Piece[], mappingError: Error | null): void {
    try {
      if (mappingError) throw mappingError;
      const bytes = new Uint8Array(mappedRange(staging.buffer, 0, roundUp(this.#byteLength, WORD)));
      for (const piece of pieces) deliver(piece, bytes);
      unmap(staging.buffer.raw);
      this.#pool.put(staging);
    } catch (error) {
      this.#pool.discard(staging);
      for (const { reject } of pieces) reject(error);
    }
  }
}

function deliver(
  { target, targetOffset, byteOffset, byteLength, resolve, reject }: Piece,
  bytes: Uint8Array,
): void {
  try {
    writeBytes(target, bytes.subarray(byteOffset, byteOffset + byteLength), targetOffset);
    resolve();
  } catch (error) {
    reject(error);
  }
}
