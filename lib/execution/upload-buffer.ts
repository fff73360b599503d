// The host bytes that travel with a list of commands. `writeBuffer` runs ahead of every command that
// is not yet submitted, so two writes to one place would both be read as the later one. Each write
// therefore gets a place of its own, and a page is reused only after its commands were submitted.

import type { PassEncoder, UniformAllocator, UniformSlot } from '../commands/pass-encoder.js';
import { Region } from '../commands/region.js';
import { roundDown, roundUp, VEC4, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { UINT32, UINT8, type AnyArray, type ElementInfo } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import { StagedPage, WrittenPage, type Page } from './pages.js';

const { page: SMALL_PAGE, stagedPart: LARGE_PAGE, writtenPart: UNSTAGED_PART } = THRESHOLDS;

// Lacking COPY_SRC keeps pages apart from other scratch in the pool. Unsubmitted commands may still
// use that scratch, and `writeBuffer` would overtake them.
const UPLOAD_PAGE_USAGE = BufferUsage.STORAGE | BufferUsage.COPY_DST;
const UNIFORM_PAGE_USAGE = BufferUsage.UNIFORM | BufferUsage.COPY_DST;

/** A growing list of pages, of which only the last takes more bytes. */
abstract class PagedBuffer<P extends Page> {
  /** The bytes of all its pages. */
  byteLength = 0;
  protected page: P | null = null;
  #pages: P[] = [];
  /** The pages before this one have nothing more to send. */
  #firstUnsent = 0;

  constructor(protected readonly device: DeviceState) {}

  send(pass: PassEncoder): void {
    for (let at = this.#firstUnsent; at < this.#pages.length; at++) this.#pages[at]!.send(pass);
    this.#firstUnsent = Math.max(this.#pages.length - 1, 0);
  }

  recycle(reusable: boolean): void {
    // Last in, first out: the next frame then gets the same pages, and finds their bind groups.
    for (let page; (page = this.#pages.pop());) page.recycle(reusable);
    this.page = null;
    this.byteLength = this.#firstUnsent = 0;
  }

  /** Makes a page its last, to be sent and recycled with the others. */
  add(page: P): P {
    this.#pages.push(page);
    this.byteLength += page.target.byteLength;
    return (this.page = page);
  }
}

/** Carries the sources of uploads, which kernels then copy to where they belong. */
export class UploadBuffer extends PagedBuffer<Page> {
  /** The most that one `put` takes. */
  readonly capacity: number;
  readonly #mayStage: boolean;

  /** Staging can be sent only once, so `mayStage` is for a buffer that is recycled after `send`. */
  constructor(device: DeviceState, mayStage: boolean) {
    super(device);
    this.#mayStage = mayStage;
    this.capacity = Math.min(LARGE_PAGE, device.limits.windowSize);
  }

  /** Whether the next part of a long upload can go through staging. */
  get canStage(): boolean {
    return this.#mayStage && StagedPage.isAvailable(this.device, this.capacity);
  }

  /** The best size for the next part of a long upload. */
  get partBytes(): number {
    return this.canStage ? this.capacity : Math.min(UNSTAGED_PART, this.capacity);
  }

  /** Captures `data`, an array of `type` or else of bytes, and says where kernels will find it. */
  put(data: AnyArray, type: ElementInfo): Region {
    const { byteLength } = data;
    let { page } = this;
    let byteOffset = page ? roundUp(page.used, VEC4) : 0;
    if (!page || byteOffset + byteLength > Math.min(page.target.byteLength, this.capacity)) {
      const wanted = page && this.#mayStage ? LARGE_PAGE : byteLength;
      page = this.add(this.openPage(byteLength, wanted));
      byteOffset = 0;
    }
    page.write(data, type, byteOffset);
    page.used = byteOffset + byteLength;
    return new Region(page.target, type, new Layout(type.size, byteOffset, byteLength / type.size));
  }

  /**
   * A page of `wanted` bytes that is not added yet, or of at least `needed` if it cannot be staged.
   * A few bytes go by `writeBuffer`. What does not fit in one small page is worth staging.
   */
  openPage(needed: number, wanted = needed): Page {
    const size = Math.min(Math.max(wanted, SMALL_PAGE), this.capacity);
    const staged =
      this.#mayStage &&
      wanted > SMALL_PAGE &&
      StagedPage.open(this.device, size, UPLOAD_PAGE_USAGE);
    const writtenSize = Math.min(size, Math.max(needed, UNSTAGED_PART));
    return staged || new WrittenPage(this.device, writtenSize, UPLOAD_PAGE_USAGE);
  }
}

/** Carries what kernels bind as uniforms. */
export class UniformBuffer extends PagedBuffer<WrittenPage> implements UniformAllocator {
  /** Captures `data`, an array of `type` or else of bytes, and pads it with zeros to `size` bytes. */
  put(data: AnyArray, type: ElementInfo | undefined, size: number): UniformSlot {
    const slot = this.reserve(size, size);
    const { words, byteOffset } = slot;
    const end = (byteOffset + size) / WORD;
    for (let at = roundDown(byteOffset + data.byteLength, WORD) / WORD; at < end; at++)
      words[at] = 0;
    this.page!.host.write(data, type ?? UINT8, byteOffset);
    return slot;
  }

  reserve(byteLength: number, bindingSize: number): UniformSlot {
    const byteOffset = roundUp(this.page?.used ?? 0, this.device.limits.uniformAlignment);
    return this.#reserveAt(byteOffset, byteLength, bindingSize);
  }

  reserveInPart(byteLength: number, partSize: number): UniformSlot {
    const next = roundUp(this.page?.used ?? 0, VEC4);
    const used = next % partSize;
    if (used + byteLength <= partSize) return this.#reserveAt(next, byteLength, partSize - used);
    return this.#reserveAt(next - used + partSize, byteLength, partSize);
  }

  /** Opens a new page unless the last has `room` bytes from `wanted` on. */
  #reserveAt(wanted: number, byteLength: number, room: number): UniformSlot {
    let { page } = this;
    let byteOffset = wanted;
    if (!page || wanted + room > page.target.byteLength) {
      const size = Math.max(room, SMALL_PAGE);
      page = this.add(new WrittenPage(this.device, size, UNIFORM_PAGE_USAGE));
      byteOffset = 0;
    }
    page.used = byteOffset + byteLength;
    return { buffer: page.target.buffer, byteOffset, words: page.host.as(UINT32) as Uint32Array };
  }
}
