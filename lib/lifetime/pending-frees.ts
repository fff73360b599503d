// Destroying a resource voids any work that uses it and has not been submitted yet. So a free waits
// for the work that was being recorded when it was asked for, and for no work that starts later.
//
// Each piece of unsubmitted work has a fence, and fences are numbered in the order they open. A
// waiting free notes the latest number, and is due once no fence up to that number is still open.

import { runReporting } from '../core/reports.js';

/** Stands for work that is being recorded, until `PendingFrees.signal` says that it was submitted. */
export class SubmitFence {
  /** The memory that was freed while it was open. It is counted for the timeline's fence only. */
  heldBytes = 0;

  constructor(readonly serial: number) {}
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
  readonly #due: WaitingFree[] = [];
  #serial = 0;
  #pauses = 0;

  openForTimeline(): SubmitFence {
    return (this.#timeline = new SubmitFence(++this.#serial));
  }

  openForEncoder(): SubmitFence {
    const fence = new SubmitFence(++this.#serial);
    this.#encoders.add(fence);
    return fence;
  }

  /** Says that the work behind `fence` has been submitted, and runs the frees that are then due. */
  signal(fence: SubmitFence): void {
    if (fence === this.#timeline) this.#timeline = null;
    else this.#encoders.delete(fence);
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
    if (this.#timeline) this.#timeline.heldBytes += byteLength;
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
