// The host bytes that travel with some commands, by `writeBuffer`. That runs ahead of every command which
// is not yet submitted, so two writes to one place would both be read as the later one. Each write
// therefore gets a place of its own, and a page is reused only after its commands were submitted.
//
// Each page is four times as large as the one before. So a little costs little, a lot takes few writes,
// and a frame that is like the last gets the same pages and finds their bind groups.

import type { UniformAllocator } from '../commands/pass-encoder.js';
import { roundUp, VEC4, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import type { AnyArray, ElementInfo } from '../core/element-types.js';
import { bytesOf, isShared } from '../core/host-data.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError } from '../device/error-scopes.js';
import { ScratchPool, type Scratch } from './scratch-pool.js';

const GROWTH = 4;

/** A list of pages, of which only the last takes more bytes. */
abstract class Pages {
  /** The bytes that have been handed out of all its pages. */
  byteLength = 0;
  /** The largest page. */
  readonly capacity: number;
  /** The last page. There is one once some bytes have been handed out. */
  page!: Scratch;
  protected readonly device: DeviceState;
  /** How much of the last page is handed out, how much is sent, and how much there is. */
  protected used = 0;
  protected sent = 0;
  #size = 0;
  readonly #pages: Scratch[] = [];
  /** The pages that were closed with bytes to send, and the range of those. */
  readonly #unsent: { page: Scratch; start: number; end: number }[] = [];
  readonly #usage: number;
  readonly #firstSize: number;

  constructor(device: DeviceState, usage: number, firstSize: number) {
    this.device = device;
    this.capacity = Math.min(THRESHOLDS.writtenPart, device.limits.windowSize);
    this.#usage = usage;
    this.#firstSize = firstSize;
  }

  /** Sends the bytes that have not gone yet. */
  send(): void {
    this.#closeRange();
    for (let range; (range = this.#unsent.pop());) {
      const { page, start, end } = range;
      this.device.queue.writeBuffer(page.buffer.raw, start, page.host.buffer, start, end - start);
    }
  }

  /** Gives the pages up, once every command that reads them has been submitted or dropped. */
  recycle(): void {
    if (this.#size === 0) return;
    const pool = this.device.get(ScratchPool);
    // Last in, first out, so that the next list takes them in the same order.
    for (let page; (page = this.#pages.pop());) pool.put(page);
    this.page = undefined!;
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
    const wanted = Math.max(room, Math.min(GROWTH * this.#size || this.#firstSize, this.capacity));
    const page = this.device.get(ScratchPool).take(wanted, this.#usage);
    page.buffer.isPage = true;
    this.#closeRange();
    this.#pages.push((this.page = page));
    this.#size = Math.min(page.size, Math.max(room, this.capacity));
    this.used = this.sent = 0;
  }

  #closeRange(): void {
    const end = roundUp(this.used, WORD);
    if (end > this.sent) this.#unsent.push({ page: this.page, start: this.sent, end });
    this.sent = end;
  }
}

// Lacking COPY_SRC keeps pages apart from other scratch in the pool. Unsubmitted commands may still
// use that scratch, and `writeBuffer` would overtake them.

/** Carries the sources of uploads, which kernels then copy to where they belong. */
export class UploadPages extends Pages {
  constructor(device: DeviceState, firstSize: number) {
    super(device, BufferUsage.STORAGE | BufferUsage.COPY_DST, firstSize);
  }

  /** Captures `data`, an array of `type`, and gives its offset in `page`. */
  put(data: AnyArray, type: ElementInfo, byteLength: number): number {
    const byteOffset = this.place(byteLength, byteLength, VEC4);
    const { page } = this;
    // A whole page goes out with no host copy, except from shared memory, which crashes Dawn.
    if (byteLength === page.size && !isShared(data)) this.#sendWhole(page, data);
    else page.host.write(data, type, byteOffset);
    return byteOffset;
  }

  #sendWhole({ buffer, size }: Scratch, data: AnyArray): void {
    const { device } = this;
    // If the GPU had no room for the page, its submit fails too, and the error is reported there.
    const write = (): void => device.queue.writeBuffer(buffer.raw, 0, bytesOf(data));
    void device.ownCall(() => captureError(device.raw, 'validation', write));
    this.sent = size;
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
