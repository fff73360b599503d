// Under `attach`, small reads share one submit and one mapping. Each records a copy of its source
// into a snapshot, at its own place in the timeline. Just before the submit, the snapshots are copied
// to one staging buffer, and when that is mapped each read takes its part.

import type { ReadOrigin } from '../commands/command.js';
import { Region, type Allocation } from '../commands/region.js';
import { KiB, roundUp, VEC4, WORD } from '../core/alignment.js';
import { DEVICE_USAGE, DOWNLOAD_USAGE } from '../core/buffer-usage.js';
import { UINT8, type ElementInfo } from '../core/element-types.js';
import { writeBytes } from '../core/host-data.js';
import { Layout } from '../core/layout.js';
import type { DeviceState } from '../device/device-state.js';
import { unmap } from '../device/unmap.js';
import type { CommandTarget } from '../execution/command-target.js';
import { LARGEST_KEPT_BUFFER, ScratchPool } from '../execution/scratch-pool.js';
import type { SubmitResult } from '../execution/submit-results.js';
import { Timeline, type SubmitListener } from '../execution/timeline.js';
import { PendingFrees } from '../lifetime/pending-frees.js';
import { mapBuffer, mappedRange } from './staging.js';
import { recordNativeCopy } from './unbindable.js';

const SMALLEST_SNAPSHOT = 64 * KiB;

/** What a read brings to the host: elements of a buffer, or texels. */
export interface PackedSource {
  readonly device: DeviceState;
  readonly origin: ReadOrigin;
  readonly canChangeUnseen: boolean;
  readonly type: ElementInfo;
  readonly length: number;
  /** Records a copy of all of it to a region of that type and length. */
  pack(target: CommandTarget, packed: Region): void;
}

export class GatheredReads {
  /** The most that one group brings back, and so the most that one of its reads can. */
  readonly capacity: number;
  readonly #device: DeviceState;
  #group: ReadGroup | null = null;

  constructor(device: DeviceState) {
    this.#device = device;
    this.capacity = Math.min(LARGEST_KEPT_BUFFER, device.limits.maxBufferSize - VEC4);
  }

  /** Packs `source`, as it is at this point of the timeline, into `target`. */
  read(source: PackedSource, target: Uint8Array): Promise<void> {
    const timeline = this.#device.get(Timeline);
    const used = this.#group?.open ? this.#group.byteLength : 0;
    const frees = this.#device.get(PendingFrees);
    let read!: Promise<void>;
    // A deleter that ran after the submit could change the source before it is packed.
    frees.pause();
    try {
      if (used + source.length * source.type.size > this.capacity) timeline.submit();
      timeline.gather(() => {
        if (!this.#group?.open) this.#group = new ReadGroup(this.#device);
        read = this.#group.add(source, target);
      });
    } finally {
      frees.resume();
    }
    return read;
  }
}

interface Read {
  readonly target: Uint8Array;
  /** Where its bytes are in the staging. */
  readonly byteOffset: number;
  readonly byteLength: number;
  /** Rejects if an earlier write to the source was lost. */
  readonly sourceChecked: Promise<void>;
  readonly resolve: () => void;
  readonly reject: (error: unknown) => void;
}

/** A scratch buffer whose first `used` bytes go to `byteOffset` in the staging. */
interface Snapshot {
  readonly scratch: Allocation;
  readonly byteOffset: number;
  used: number;
}

class ReadGroup implements SubmitListener {
  open = true;
  byteLength = 0;
  readonly #timeline: Timeline;
  readonly #pool: ScratchPool;
  readonly #generation: number;
  readonly #snapshots: Snapshot[] = [];
  #reads: Read[] = [];
  #staging: Allocation | null = null;

  constructor(device: DeviceState) {
    this.#timeline = device.get(Timeline);
    this.#pool = device.get(ScratchPool);
    this.#generation = this.#pool.generation;
    this.#timeline.listenToNextSubmit(this);
  }

  add(source: PackedSource, target: Uint8Array): Promise<void> {
    const { type, length, origin } = source;
    const byteLength = length * type.size;
    const byteOffset = roundUp(this.byteLength, VEC4);
    let snapshot = this.#snapshots.at(-1);
    if (!snapshot || byteOffset - snapshot.byteOffset + byteLength > snapshot.scratch.byteLength) {
      const scratch = this.#pool.take(Math.max(byteLength, SMALLEST_SNAPSHOT), DEVICE_USAGE);
      this.#snapshots.push((snapshot = { scratch, byteOffset, used: 0 }));
    }
    const place = new Layout(type.size, byteOffset - snapshot.byteOffset, length);
    source.pack(this.#timeline, new Region(snapshot.scratch, type, place));
    snapshot.used = place.end;
    this.byteLength = byteOffset + byteLength;
    const sourceChecked = this.#timeline.checkGatheredRead(origin);
    return new Promise((resolve, reject) => {
      sourceChecked.catch(reject);
      this.#reads.push({ target, byteOffset, byteLength, sourceChecked, resolve, reject });
    });
  }

  beforeSubmit(): void {
    this.open = false;
    try {
      if (this.#reads.length > 0) this.#recordCopiesToStaging();
    } catch (error) {
      for (const { reject } of this.#reads.splice(0)) reject(error);
    }
    // The last snapshot goes back first, so that the next group gets them in the same order.
    for (let snapshot; (snapshot = this.#snapshots.pop());) {
      this.#pool.put(snapshot.scratch, this.#generation);
    }
  }

  afterSubmit(result: SubmitResult): void {
    if (this.#staging) void this.#deliver(this.#staging, result);
  }

  #recordCopiesToStaging(): void {
    const staging = (this.#staging = this.#pool.take(this.byteLength, DOWNLOAD_USAGE));
    for (const { scratch, byteOffset, used } of this.#snapshots) {
      const place = new Region(staging, UINT8, new Layout(1, byteOffset, used));
      recordNativeCopy(this.#timeline, Region.packed(scratch, UINT8, used), place);
    }
  }

  async #deliver(staging: Allocation, submitted: SubmitResult): Promise<void> {
    const reads = this.#reads;
    this.#reads = [];
    const size = roundUp(this.byteLength, WORD);
    try {
      const mapped = mapBuffer(staging.buffer, 0, size);
      // Results come in order, so by now each read whose source failed its check has rejected.
      const failure = (await submitted) ?? (await mapped);
      if (failure) throw failure;
      const checks = await Promise.allSettled(reads.map((read) => read.sourceChecked));
      const bytes = new Uint8Array(mappedRange(staging.buffer, 0, size));
      reads.forEach((read, at) => checks[at]!.status === 'fulfilled' && deliver(read, bytes));
      unmap(staging.buffer.raw);
      this.#pool.put(staging, this.#generation);
    } catch (error) {
      this.#pool.discard(staging);
      for (const { reject } of reads) reject(error);
    }
  }
}

function deliver(
  { target, byteOffset, byteLength, resolve, reject }: Read,
  bytes: Uint8Array,
): void {
  try {
    writeBytes(target, bytes.subarray(byteOffset, byteOffset + byteLength), 0);
    resolve();
  } catch (error) {
    reject(error);
  }
}
