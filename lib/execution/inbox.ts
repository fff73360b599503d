import { KiB, LANE, MiB, roundUp } from '../core/alignment.js';
import type { DeviceBuffer } from '../core/device-buffer.js';
import type { ElementInfo } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import { limitsOf } from '../core/limits.js';
import { Region } from '../core/region.js';
import { StagedPage, WrittenPage, type Page } from './pages.js';
import type { Recorder } from './recorder.js';

const SMALL_PAGE = 64 * KiB;
const LARGE_PAGE = 4 * MiB;

/**
 * The host bytes that travel with one submit. Each write gets a slot of its own, because
 * `writeBuffer` runs ahead of every command, and two writes to one slot would both read as the last.
 */
export class Inbox {
  /** The most that one `put` takes. */
  readonly capacity: number;
  /** The bytes of all open pages. */
  byteLength = 0;
  readonly #device: GPUDevice;
  readonly #staged: boolean;
  #pages: Page[] = [];
  /** The pages before this one have nothing more to send. */
  #unsent = 0;

  /** `staged` lets bulk go through mapped staging, for an inbox that is sent only once. */
  constructor(device: GPUDevice, staged: boolean) {
    this.#device = device;
    this.#staged = staged;
    this.capacity = Math.min(LARGE_PAGE, limitsOf(device).windowSize);
  }

  /** Captures `bytes` now, and says where kernels will find them. */
  put(bytes: Uint8Array, type: ElementInfo, alignment = LANE): Region {
    let page = this.#pages.at(-1);
    let offset = page ? this.#write(page, bytes, alignment) : -1;
    if (!page || offset < 0)
      offset = this.#write((page = this.#open(bytes.length)), bytes, alignment);
    return new Region(page.target, type, new Layout(type.size, offset, bytes.length / type.size));
  }

  /** Captures `bytes` if `buffer` is the open page's and has room. Gives their offset, or -1. */
  append(bytes: Uint8Array, buffer: DeviceBuffer): number {
    const page = this.#pages.at(-1);
    return page?.target.buffer === buffer ? this.#write(page, bytes, LANE) : -1;
  }

  send(recorder: Recorder): void {
    for (let at = this.#unsent; at < this.#pages.length; at++) this.#pages[at]!.send(recorder);
    this.#unsent = Math.max(this.#pages.length - 1, 0);
  }

  recycle(): void {
    for (const page of this.#pages) page.recycle();
    this.#pages = [];
    this.byteLength = this.#unsent = 0;
  }

  #write(page: Page, bytes: Uint8Array, alignment: number): number {
    const offset = roundUp(page.used, alignment);
    if (offset + bytes.length > Math.min(page.target.byteLength, this.capacity)) return -1;
    page.write(bytes, offset);
    page.used = offset + bytes.length;
    return offset;
  }

  #open(needed: number): Page {
    const bulk = this.#staged && this.#pages.length > 0;
    const size = Math.min(bulk ? LARGE_PAGE : Math.max(needed, SMALL_PAGE), this.capacity);
    const staged =
      this.#staged && (bulk || size > SMALL_PAGE) && StagedPage.open(this.#device, size);
    const page = staged || new WrittenPage(this.#device, size);
    this.#pages.push(page);
    this.byteLength += page.target.byteLength;
    return page;
  }
}
