// Uploads bytes that arrive over time. They are gathered into a part, in mapped staging if that is worth
// it, and the part is recorded when it is full. So a slow source holds up no other work.

import { roundDown } from '../core/alignment.js';
import { UINT8 } from '../core/element-types.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';
import { UNGUARDED, type GpuResource } from '../lifetime/gpu-resource.js';
import type { Sink } from '../pointers/texel-operand.js';
import { Timeline } from '../queue/timeline.js';
import { MAX_STAGING_IN_FLIGHT } from '../staging/scratch-pool.js';
import { StagedPart } from '../staging/staged-part.js';
import { partBytes, putInPage, recordStaged } from '../transfer/record-upload.js';
import type { Failure } from '../usage/lost-writes.js';
import { Observation } from '../usage/observer.js';

/**
 * The GPU may be behind by two of these, so that it works on one while the next is written. Each may run
 * over by a part, and another part may wait for its submit, all without running out of staging.
 */
const STRETCH_BYTES = (MAX_STAGING_IN_FLIGHT - 3 * THRESHOLDS.stagedPart) / 2;

/** The uploads of one stream to one device. */
export class StreamedUpload {
  /** The first of its submits that failed. */
  failure: Failure | null = null;
  readonly #timeline: Timeline;
  /** Whether parts may wait for more, as the operations of a batch do. */
  readonly #sharesSubmits: boolean;
  #observation: Observation | null = null;
  /** The part in hand: where it goes, its size, how much of it has come, and where that is. */
  #first = 0;
  #size = 0;
  #used = 0;
  #staged: StagedPart | null = null;
  #host = new Uint8Array(0);
  #sinceCatchUp = 0;
  /** What it has recorded for the next submit. */
  #waitingBytes = 0;
  #earlierStretch: Promise<unknown> = Promise.resolve();
  #latestResult: Promise<unknown> = Promise.resolve();
  #followedSerial = 0;

  constructor(
    readonly device: DeviceState,
    sharesSubmits: boolean,
  ) {
    this.#timeline = device.get(Timeline);
    this.#sharesSubmits = sharesSubmits;
  }

  /** Whether `catchUp` has to come before the next `write`, so that memory stays bounded. */
  get isAhead(): boolean {
    return this.#used === 0 && this.#sinceCatchUp >= STRETCH_BYTES;
  }

  /** Takes as many of the bytes as its part has room for, and says how many. They go at `first` in the sink. */
  write(sink: Sink, first: number, bytes: Uint8Array): number {
    if (this.#used === 0) this.#open(sink, first);
    const count = Math.min(bytes.length, this.#size - this.#used);
    const taken = count === bytes.length ? bytes : bytes.subarray(0, count);
    const isWhole = count === this.#size && !this.#staged;
    if (this.#staged) this.#staged.write(taken, this.#used);
    else if (!isWhole) this.#hostPart().set(taken, this.#used);
    this.#used += count;
    if (this.#used === this.#size) this.endPart(sink, isWhole ? taken : null);
    return count;
  }

  /** Records what has come of the part in hand, which is in `bytes` if it came in one piece. */
  endPart(sink: Sink, bytes: Uint8Array | null = null): void {
    const [timeline, staged, first, count] = [
      this.#timeline,
      this.#staged,
      this.#first,
      this.#used,
    ];
    if (count === 0) return;
    const hazards = sink.admit(timeline, first, count);
    const waits = this.#sharesSubmits && !(hazards & UNGUARDED);
    if (waits) this.#observation ??= new Observation(this.device, this);
    const target = timeline.beginAs(waits ? 'batched' : 'alone', hazards);
    this.#staged = null;
    this.#used = 0;
    const heldBytes = staged?.staging.size ?? count;
    this.#sinceCatchUp += heldBytes;
    try {
      if (staged)
        recordStaged(target, staged, UINT8, count, (source) => sink.record(target, source, first));
      else
        sink.record(
          target,
          putInPage(target, bytes ?? this.#host.subarray(0, count), UINT8),
          first,
        );
      this.#follow();
    } finally {
      timeline.end();
    }
    if ((this.#waitingBytes += heldBytes) >= THRESHOLDS.stagedPart) timeline.flush();
  }

  async catchUp(): Promise<void> {
    const earlier = this.#earlierStretch;
    this.#earlierStretch = this.device.queue.onSubmittedWorkDone().catch(ignore);
    this.#sinceCatchUp = 0;
    await this.device.rejectIfLost(earlier);
  }

  /** Drops the part in hand, and submits all that has been recorded. */
  stop(): void {
    this.#staged?.abandon();
    this.#staged = null;
    this.#used = 0;
    this.#host = new Uint8Array(0);
    if (this.#observation) this.#timeline.flush();
    this.#observation?.end();
    this.#observation = null;
  }

  /** After `stop`, waits until it is known whether all of it arrived. */
  async settle(backing: GpuResource | null): Promise<void> {
    const done = this.device.queue.onSubmittedWorkDone().catch(ignore);
    await this.device.rejectIfLost(Promise.all([this.#latestResult, backing?.checked, done]));
  }

  #open({ byteLength, unitBytes }: Sink, first: number): void {
    const usual = Math.max(roundDown(partBytes(this.#timeline), unitBytes), unitBytes);
    this.#first = first;
    this.#size = Math.min(usual, byteLength - first);
    this.#staged = StagedPart.open(this.device, this.#size);
  }

  #hostPart(): Uint8Array {
    if (this.#host.length < this.#size)
      this.#host = new Uint8Array(Math.max(this.#size, 2 * this.#host.length));
    return this.#host;
  }

  #follow(): void {
    const timeline = this.#timeline;
    if (this.#followedSerial === timeline.batchSerial) return;
    this.#followedSerial = timeline.batchSerial;
    this.#waitingBytes = 0;
    this.#latestResult = timeline.resultOfLatest().then((failure) => (this.failure ??= failure));
  }
}
