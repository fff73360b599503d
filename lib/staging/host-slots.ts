// The places for host bytes in users' bind groups. A slot belongs to one cached group for as long as that
// is cached, so the group is found again whatever the order of a frame's calls. Each page has a copy on
// the host, of which the changed part is sent before every submit.

import { GroupCache } from '../commands/group-cache.js';
import { powerOfTwoAtLeast, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import type { AnyArray, ElementInfo } from '../core/element-types.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import { IdleTimer } from './idle-timer.js';
import { MAX_SLOT_BYTES, ScratchPool, type Scratch } from './scratch-pool.js';

const USAGE = BufferUsage.UNIFORM | BufferUsage.STORAGE | BufferUsage.COPY_DST;
/** Pages double up to this many times the first, so that a frame of many slots needs few writes. */
const MAX_PAGE_FACTOR = 16;
const IDLE_SECONDS = 3;

class SlotPage {
  /** How many of its slots are taken, and how many bytes have ever been. */
  takenCount = 0;
  used = 0;
  /** A retired page gives out no more slots, and is destroyed when its last comes back. */
  isRetired = false;
  dirtyStart = 0;
  dirtyEnd = 0;

  constructor(readonly scratch: Scratch) {}
}

export interface HostSlot {
  readonly page: SlotPage;
  readonly byteOffset: number;
  readonly size: number;
}

export class HostSlots {
  /** Called when the last page is gone. */
  onEmpty: (() => void) | null = null;
  readonly #device: DeviceState;
  readonly #pool: ScratchPool;
  /** The free slots by their size, which is a power of two. */
  readonly #free = new Map<number, HostSlot[]>();
  readonly #dirty: SlotPage[] = [];
  readonly #timer = new IdleTimer(() => this.#tick());
  #pages: SlotPage[] = [];
  #pageBytes = 0;
  #liveCount = 0;
  #idleSeconds = 0;

  constructor(device: DeviceState) {
    this.#device = device;
    this.#pool = device.get(ScratchPool);
    this.#pool.onTrim.push(() => this.trim());
  }

  /** Call it before looking a group up, since it may empty the cache of groups with slots. */
  trimIfFull(): void {
    if (this.#pageBytes >= MAX_SLOT_BYTES) this.trim();
  }

  take(byteLength: number): HostSlot {
    const { uniformAlignment, storageAlignment } = this.#device.limits;
    const size = powerOfTwoAtLeast(Math.max(byteLength, uniformAlignment, storageAlignment));
    const slot = this.#free.get(size)?.pop() ?? this.#cut(size);
    slot.page.takenCount++;
    return slot;
  }

  /** No unsubmitted work may use the slot. */
  give(slot: HostSlot): void {
    const { page, size } = slot;
    page.takenCount--;
    if (page.isRetired) return this.#destroyIfEmpty(page);
    const free = this.#free.get(size);
    if (free) free.push(slot);
    else this.#free.set(size, [slot]);
  }

  /** Captures `data`, an array of `type`, and pads it with zeros to a whole word. */
  write(
    { page, byteOffset }: HostSlot,
    data: AnyArray,
    type: ElementInfo,
    paddedLength: number,
  ): void {
    const { host } = page.scratch;
    const end = byteOffset + paddedLength;
    host.words[end / WORD - 1] = 0;
    host.write(data, type, byteOffset);
    if (page.dirtyEnd === 0) {
      this.#dirty.push(page);
      page.dirtyStart = byteOffset;
    }
    if (byteOffset < page.dirtyStart) page.dirtyStart = byteOffset;
    if (end > page.dirtyEnd) page.dirtyEnd = end;
  }

  get hasUnsent(): boolean {
    return this.#dirty.length > 0;
  }

  send(): void {
    for (let page; (page = this.#dirty.pop()); page.dirtyEnd = 0) {
      const { scratch, dirtyStart, dirtyEnd } = page;
      if (page.takenCount === 0) continue;
      this.#device.queue.writeBuffer(
        scratch.buffer.raw,
        dirtyStart,
        scratch.host.buffer,
        dirtyStart,
        dirtyEnd - dirtyStart,
      );
      this.#idleSeconds = 0;
    }
  }

  /** Lets go of every group that has slots. A page goes once no unsubmitted work uses it. */
  trim(): void {
    const pages = this.#pages;
    if (pages.length === 0) return;
    this.#device.get(GroupCache).evictWhere((entry) => entry.hasSlots);
    this.#timer.stop();
    this.#free.clear();
    this.#pages = [];
    this.#pageBytes = 0;
    for (const page of pages) {
      page.isRetired = true;
      this.#destroyIfEmpty(page);
    }
  }

  #cut(size: number): HostSlot {
    let page = this.#pages.at(-1);
    if (!page || page.used + size > page.scratch.size || page.scratch.buffer.failure) {
      const usual = Math.min(this.#pageBytes || THRESHOLDS.page, MAX_PAGE_FACTOR * THRESHOLDS.page);
      const pageSize = Math.min(Math.max(size, usual), this.#device.limits.maxBufferSize);
      this.#pages.push((page = new SlotPage(this.#pool.create(pageSize, USAGE))));
      this.#pageBytes += pageSize;
      this.#liveCount++;
      this.#idleSeconds = 0;
      this.#timer.start();
    }
    page.used += size;
    return { page, byteOffset: page.used - size, size };
  }

  #destroyIfEmpty({ takenCount, scratch }: SlotPage): void {
    if (takenCount > 0) return;
    this.#pool.destroy(scratch);
    if (--this.#liveCount === 0) this.onEmpty?.();
  }

  #tick(): void {
    if (++this.#idleSeconds > IDLE_SECONDS) this.trim();
    else this.#timer.start();
  }
}
