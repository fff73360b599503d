// Destroying a resource voids any work that uses it and has not been submitted yet. So a free waits
// for the work that was being recorded when it was asked for, and for no work that starts later.
//
// Each piece of unsubmitted work has a fence, and fences are numbered in the order they open. A
// waiting free notes the latest number, and is due once no fence up to that number is still open.

import { MiB } from '../core/alignment.js';
import { runReporting } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';

/** When this much freed memory waits for the library's own pending work, that work is submitted. */
const MAX_HELD_BYTES = 256 * MiB;

/** Stands for work that is being recorded, until `PendingFrees.signal` says that it was submitted. */
export interface SubmitFence {
  readonly serial: number;
}

interface WaitingFree {
  readonly serial: number;
  readonly free: () => void;
}

export class PendingFrees {
  /** How many frees have been asked for, whether or not they had to wait. */
  count = 0;
  /** The fence of the work that the library will submit itself, while there is any. */
  #timeline: SubmitFence | null = null;
  /** The fences of encoders that users will submit, oldest first. */
  readonly #encoders = new Set<SubmitFence>();
  readonly #afterAll: WaitingFree[] = [];
  readonly #afterEncoders: WaitingFree[] = [];
  readonly #afterTimeline: WaitingFree[] = [];
  readonly #due: WaitingFree[] = [];
  #serial = 0;
  #pauses = 0;
  #lost = false;
  #heldBytes = 0;
  #submitTimeline: (() => void) | null = null;

  constructor(device: DeviceState) {
    device.onLoss(() => {
      // No work runs on a lost device, so nothing has to wait for any.
      this.#lost = true;
      this.#encoders.clear();
      this.signal(this.#timeline ?? { serial: 0 });
    });
  }

  /** Whether the timeline's pending work holds so much freed memory that it should be submitted. */
  get holdsTooMuch(): boolean {
    return this.#heldBytes >= MAX_HELD_BYTES;
  }

  /** Whether users have encoders that they are yet to submit. */
  get hasOpenEncoders(): boolean {
    return this.#encoders.size > 0;
  }

  /** `submit` is called if a free, outside any operation, makes `holdsTooMuch` true. */
  openForTimeline(submit: () => void): SubmitFence {
    const fence = { serial: ++this.#serial };
    if (!this.#lost) this.#timeline = fence;
    this.#submitTimeline = submit;
    return fence;
  }

  openForEncoder(): SubmitFence {
    const fence = { serial: ++this.#serial };
    if (!this.#lost) this.#encoders.add(fence);
    return fence;
  }

  /** Says that the work behind `fence` has been submitted, and runs the frees that are then due. */
  signal(fence: SubmitFence): void {
    this.#encoders.delete(fence);
    if (fence === this.#timeline) {
      this.#timeline = null;
      this.#heldBytes = 0;
      this.#markDue(this.#afterTimeline, Infinity);
    }
    const [oldestEncoder] = this.#encoders;
    const encoders = oldestEncoder?.serial ?? Infinity;
    this.#markDue(this.#afterEncoders, encoders);
    this.#markDue(this.#afterAll, Math.min(encoders, this.#timeline?.serial ?? Infinity));
    this.#runDue();
  }

  /** Runs `free` once all the work recorded so far has been submitted: at once, if there is none. */
  afterPendingWork(byteLength: number, free: () => void): void {
    this.count++;
    if (!this.#timeline && this.#encoders.size === 0) return free();
    this.#afterAll.push({ serial: this.#serial, free });
    if (this.#timeline) this.#hold(byteLength);
  }

  /** As `afterPendingWork`, for memory that has waited for users' encoders already. */
  afterTimeline(byteLength: number, free: () => void): void {
    if (!this.#timeline) return free();
    this.#afterTimeline.push({ serial: this.#serial, free });
    this.#hold(byteLength);
  }

  /** As `afterPendingWork`, for a free that the timeline's own order already makes safe. */
  afterEncoders(free: () => void): void {
    this.count++;
    if (this.#encoders.size === 0) free();
    else this.#afterEncoders.push({ serial: this.#serial, free });
  }

  /**
   * Keeps due frees waiting until `resume`. Deleters are users' code, and one that ran in the middle
   * of an operation could free that operation's operands.
   */
  pause(): void {
    this.#pauses++;
  }

  resume(): void {
    this.#pauses--;
    if (this.#due.length > 0) this.#runDue();
  }

  #hold(byteLength: number): void {
    this.#heldBytes += byteLength;
    if (this.holdsTooMuch && this.#pauses === 0) this.#submitTimeline!();
  }

  #markDue(waiting: WaitingFree[], oldestOpen: number): void {
    let count = 0;
    while (count < waiting.length && waiting[count]!.serial < oldestOpen) {
      this.#due.push(waiting[count++]!);
    }
    if (count > 0) waiting.splice(0, count);
  }

  #runDue(): void {
    if (this.#pauses > 0 || this.#due.length === 0) return;
    for (const { free } of this.#due.splice(0)) runReporting(free);
  }
}
