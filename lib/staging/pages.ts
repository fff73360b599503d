// The host bytes that travel with some commands, by `writeBuffer`. That runs ahead of every command which
// is not yet submitted, so two writes to one place would both be read as the later one. Each write
// therefore gets a place of its own, and a page is reused only after its commands were submitted.
//
// Each page is four times as large as the one before. So a little costs little, a lot takes few writes,
// and a frame that is like the last gets the same pages and finds their bind groups. After a submit
// of full pages, the next start at the largest size.
//
// A large page is written straight into mapped staging where it can be, which saves a copy on the host. A
// native copy then takes the place of `writeBuffer`, ahead of every command just the same.

import type { PassEncoder, UniformAllocator } from '../commands/pass-encoder.js';
import { roundUp, VEC4, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { UINT8, type AnyArray, type ElementInfo } from '../core/element-types.js';
import { bytesOf, isShared } from '../core/host-data.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError } from '../device/error-scopes.js';
import { ScratchPool, type Scratch } from './scratch-pool.js';
import type { StagedPart } from './staged-part.js';

const GROWTH = 4;

/** Gives mapped staging for a page of this size, if that is worth it and can be had. */
type Stage = (byteLength: number) => StagedPart | null;

interface UnsentRange {
  readonly page: Scratch;
  readonly staged: StagedPart | null;
  readonly start: number;
  readonly end: number;
}

/** A list of pages, of which only the last takes more bytes. */
abstract class Pages {
  /** The bytes that have been handed out of all its pages. */
  byteLength = 0;
  /** The largest page. */
  readonly capacity: number;
  /** The last page. There is one once some bytes have been handed out. */
  page!: Scratch;
  protected readonly device: DeviceState;
  /** Where the bytes of the last page are written, if not to the host's copy of it. */
  protected staged: StagedPart | null = null;
  /** How much of the last page is handed out, how much is sent, and how much there is. */
  protected used = 0;
  protected sent = 0;
  #size = 0;
  readonly #pages: Scratch[] = [];
  /** The pages that were closed with bytes to send, and the range of those. */
  readonly #unsent: UnsentRange[] = [];
  readonly #usage: number;
  readonly #firstSize: number;
  readonly #stage: Stage | undefined;
  /** Whether the list before this one was full, so that this one probably carries on with its work. */
  #followsFull = false;

  constructor(device: DeviceState, usage: number, firstSize: number, stage?: Stage) {
    this.device = device;
    this.capacity = Math.min(THRESHOLDS.writtenPart, device.limits.windowSize);
    this.#usage = usage;
    this.#firstSize = firstSize;
    this.#stage = stage;
  }

  /** Sends the bytes that have not gone yet. A staged page ends here, and its copy goes into `pass`. */
  send(pass: PassEncoder): void {
    this.#closeRange();
    for (let range; (range = this.#unsent.pop());) {
      const { page, staged, start, end } = range;
      const { raw } = page.buffer;
      if (staged) {
        staged.unmap();
        pass.encoder().copyBufferToBuffer(staged.staging.buffer.raw, 0, raw, 0, end);
      } else {
        this.device.queue.writeBuffer(raw, start, page.host.buffer, start, end - start);
      }
    }
  }

  /** Gives the pages up, once every command that reads them has been submitted or dropped. */
  recycle(): void {
    if (this.#size === 0) return;
    const pool = this.device.get(ScratchPool);
    // Last in, first out, so that the next list takes them in the same order.
    for (let page; (page = this.#pages.pop());) pool.put(page);
    this.page = undefined!;
    this.staged = null;
    this.#followsFull = this.byteLength >= this.capacity;
    while (this.#unsent.pop());
    this.byteLength = this.used = this.sent = this.#size = 0;
  }

  /** Hands out `byteLength` bytes of `page`, at an offset from which that has `room` bytes. */
  protected place(byteLength: number, room: number, alignment: number): number {
    // An alignment is a power of two, and a page is small.
    let byteOffset = (this.used + alignment - 1) & -alignment;
    if (byteOffset + room > this.#size) {
      this.#openPage(room);
      byteOffset = 0;
    }
    this.used = byteOffset + byteLength;
    this.byteLength += byteLength;
    return byteOffset;
  }

  #openPage(room: number): void {
    const usual = this.#followsFull ? Infinity : GROWTH * this.#size || this.#firstSize;
    const wanted = Math.max(room, Math.min(usual, this.capacity));
    const page = this.device.get(ScratchPool).take(wanted, this.#usage);
    page.buffer.isPage = true;
    this.#closeRange();
    this.#pages.push((this.page = page));
    this.#size = Math.min(page.size, Math.max(room, this.capacity));
    this.used = this.sent = 0;
    this.staged = this.#stage?.(this.#size) ?? null;
  }

  #closeRange(): void {
    const { page, staged, sent: start } = this;
    const end = roundUp(this.used, WORD);
    if (end > start) this.#unsent.push({ page, staged, start, end });
    this.sent = end;
  }
}

// Lacking COPY_SRC keeps pages apart from other scratch in the pool. Unsubmitted commands may still
// use that scratch, and `writeBuffer` would overtake them.

/** Carries the sources of uploads, which kernels then copy to where they belong. */
export class UploadPages extends Pages {
  constructor(device: DeviceState, firstSize: number, stage?: Stage) {
    super(device, BufferUsage.STORAGE | BufferUsage.COPY_DST, firstSize, stage);
  }

  /** Captures `data`, an array of `type`, and gives its offset in `page`. */
  put(data: AnyArray, type: ElementInfo, byteLength: number): number {
    const byteOffset = this.place(byteLength, byteLength, VEC4);
    const { page, staged } = this;
    if (staged) staged.write(data, byteOffset, type);
    else if (byteLength === page.size) this.#sendWhole(page, bytesOf(data));
    else page.host.write(data, type, byteOffset);
    return byteOffset;
  }

  /** A whole page goes out with no host copy, except from shared memory, which crashes Dawn. */
  #sendWhole(page: Scratch, bytes: Uint8Array): void {
    if (isShared(bytes)) return page.host.write(bytes, UINT8, 0);
    const { device } = this;
    // If the GPU had no room for the page, its submit fails too, and the error is reported there.
    const write = (): void => device.queue.writeBuffer(page.buffer.raw, 0, bytes);
    void device.ownCall(() => captureError(device.raw, 'validation', write));
    this.sent = page.size;
  }
}

/** Carries what kernels bind as uniforms. */
export class UniformPages extends Pages implements UniformAllocator {
  constructor(device: DeviceState, firstSize: number) {
    super(device, BufferUsage.UNIFORM | BufferUsage.COPY_DST, firstSize);
  }

  get words(): Uint32Array {
    return this.page.host.words;
  }

  reserve(byteLength: number, bindingSize: number): number {
    return this.place(byteLength, bindingSize, this.device.limits.uniformAlignment);
  }
}
