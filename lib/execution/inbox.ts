import { KiB, LANE, MiB, roundUp } from '../core/alignment.js';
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
    let page = this.#pages[this.#pages.length - 1];
    let offset = page ? roundUp(page.used, alignment) : 0;
    if (!page || offset + bytes.length > Math.min(page.bytes.length, this.capacity)) {
      page = this.#open(bytes.length);
      offset = 0;
    }
    page.bytes.set(bytes, offset);
    page.used = offset + bytes.length;
    return new Region(page.target, type, new Layout(type.size, offset, bytes.length / type.size));
  }

  send(recorder: Recorder): void {
    for (const page of this.#pages.slice(this.#unsent)) page.send(recorder);
    this.#unsent = Math.max(this.#pages.length - 1, 0);
  }

  recycle(): void {
    for (const page of this.#pages) page.recycle();
    this.#pages = [];
    this.byteLength = this.#unsent = 0;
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
