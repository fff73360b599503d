// Uploads bytes that arrive over time. They are written straight into a page, which is submitted when
// it is full. Between chunks nothing is pending on the timeline, so a slow source holds up no free.

import { Region } from '../commands/region.js';
import { UINT8 } from '../core/element-types.js';
import type { GpuPtrError } from '../core/errors.js';
import { ignore } from '../device/error-scopes.js';
import type { Page } from '../execution/pages.js';
import { MAX_STAGING_IN_FLIGHT } from '../execution/scratch-pool.js';
import { Timeline } from '../execution/timeline.js';
import type { Token } from '../lifetime/finalizer.js';
import { checkDestination } from './access.js';
import { eachByteRange } from './byte-ranges.js';
import { recordCopy } from './record-copy.js';

/** The GPU may be behind by two of these, so that it works on one while the next is written. */
const STRETCH_BYTES = MAX_STAGING_IN_FLIGHT / 2;

export class StreamedUpload {
  /** How many bytes it has been given. */
  byteCount = 0;
  readonly #destination: Region;
  readonly #timeline: Timeline;
  #page: Page | null = null;
  #pageBytes = 0;
  #stretchStart = 0;
  #earlierStretch: Promise<unknown> = Promise.resolve();
  #lastSubmit: Promise<unknown> = Promise.resolve();
  #failure: GpuPtrError | null = null;

  constructor(
    destination: Region,
    /** Keeps the finalizer away from the destination while the stream lasts. */
    readonly token: Token | null,
  ) {
    checkDestination(destination);
    this.#destination = destination;
    this.#timeline = destination.device.get(Timeline);
  }

  /** Whether `catchUp` has to come before the next `write`, so that memory stays bounded. */
  get isAhead(): boolean {
    return this.#page === null && this.byteCount - this.#stretchStart >= STRETCH_BYTES;
  }

  /** Takes as many of the bytes as its page has room for, and says how many. They have to fit. */
  write(bytes: Uint8Array): number {
    this.#destination.allocation.checkLive();
    const page = this.#page ?? this.#openPage();
    const count = Math.min(bytes.length, this.#pageBytes - page.used);
    page.write(count === bytes.length ? bytes : bytes.subarray(0, count), UINT8, page.used);
    page.used += count;
    this.byteCount += count;
    if (page.used === this.#pageBytes) this.#submit(page);
    return count;
  }

  async catchUp(): Promise<void> {
    const { device } = this.#destination;
    const earlier = this.#earlierStretch;
    this.#earlierStretch = device.queue.onSubmittedWorkDone().catch(ignore);
    this.#stretchStart = this.byteCount;
    await device.rejectIfLost(earlier);
    if (this.#failure) await this.finish();
  }

  /** Submits the rest, and rejects if any of it was lost. */
  async finish(): Promise<void> {
    const { device, allocation, buffer } = this.#destination;
    if (this.#page) this.#submit(this.#page);
    await device.rejectIfLost(Promise.all([this.#lastSubmit, buffer.checked]));
    allocation.checkSucceeded();
    // What other submits have lost is for a read to report.
    if (!this.#failure) return;
    await device.rejectIfLost(this.#timeline.results.checkRead(allocation));
    // A read of the destination may have reported the loss meanwhile.
    throw this.#failure;
  }

  abandon(): void {
    this.#page?.abandon();
    this.#page = null;
  }

  #openPage(): Page {
    const { uploads } = this.#timeline;
    const room = this.#destination.layout.byteLength - this.byteCount;
    this.#pageBytes = Math.min(uploads.partBytes, room);
    return (this.#page = uploads.openPage(this.#pageBytes));
  }

  /** Only the last page can end inside an element. */
  #submit(page: Page): void {
    const destination = this.#destination;
    const { type, allocation, buffer } = destination;
    const first = this.byteCount - page.used;
    const whole = destination.slice(first / type.size, Math.floor(page.used / type.size));
    const wholeBytes = whole.layout.byteLength;
    const copies: [Region, Region][] = [[Region.packed(page.target, type, whole.length), whole]];
    eachByteRange(destination, first + wholeBytes, page.used - wholeBytes, (range) => {
      copies.push([Region.packed(page.target, UINT8).slice(wholeBytes, range.length), range]);
    });
    allocation.checkLive();
    for (const [, written] of copies) checkDestination(written);
    const submitted = this.#timeline.submitAlone((target) => {
      buffer.beforeChange();
      this.#page = null;
      target.uploads.add(page);
      for (const [from, to] of copies) recordCopy(target, from, to);
    });
    this.#lastSubmit = submitted.then((failure) => (this.#failure ??= failure));
  }
}
