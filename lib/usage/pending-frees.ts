// A free waits for the unsubmitted work that uses its memory, and for nothing else.
//
// Memory that will be _reused_ waits only for users' encoders. Whatever uses it next comes later in the
// timeline, and the timeline is submitted before any call on the queue. Memory that will be _destroyed_
// waits for the timeline too.
//
// Deleters are users' code, and one that ran in the middle of an operation could free its operands. So
// they run when the outermost call into the library returns.

import { MiB } from '../core/alignment.js';
import { runReporting } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import { Hold } from './scope-queue.js';
import { TrackedBuffer } from './tracked-buffer.js';
import type { Tracked, TrackedResource } from './tracked.js';
import type { UsageTracker } from './tracker.js';

/** When this much freed memory waits for the timeline, that is submitted. */
const MAX_HELD_BYTES = 256 * MiB;

type Action = () => void;

export class PendingFrees {
  /** The bytes that wait for the timeline. */
  timelineBytes = 0;
  readonly #tracker: UsageTracker;
  readonly #device: DeviceState;
  #afterTimeline: Action[] = [];
  #deleters: Action[] = [];
  #deallocations: Action[] = [];
  #depth = 0;
  #hasDue = false;

  constructor(tracker: UsageTracker, device: DeviceState) {
    this.#tracker = tracker;
    this.#device = device;
    device.onLoss(() => this.timelineSubmitted());
  }

  get holdsTooMuch(): boolean {
    return this.timelineBytes >= MAX_HELD_BYTES;
  }

  /** Whether an encoder may use the addresses of a block, other than through the block's own record. */
  hasIndirectUsers(resource: TrackedResource, start: number, end: number): boolean {
    if (resource.users > 0 || this.#tracker.isReachedBlindly(resource)) return true;
    const spans = resource instanceof TrackedBuffer ? resource.spans : null;
    return (
      spans !== null &&
      spans.some((span) => span.start < end && start < span.end && !span.users.isEmpty)
    );
  }

  /** Whether a free of this memory would have to wait for an encoder. */
  hasUsers(tracked: Tracked): boolean {
    return tracked.users > 0 || this.hasIndirectUsers(tracked.resource, tracked.start, tracked.end);
  }

  /** Calls `release` once no encoder uses the memory. It gives null if that was at once. */
  afterEncoders(tracked: Tracked, release: Action): Hold | null {
    if (!this.hasUsers(tracked) || this.#device.isLost) return (release(), null);
    const { resource, start, end } = tracked;
    const hold = new Hold(release);
    for (const counted of resource === tracked ? [tracked] : [tracked, resource]) {
      if (counted.users > 0) (counted.holds ??= []).push(hold.addWait());
    }
    for (const span of (resource instanceof TrackedBuffer && resource.spans) || []) {
      if (span.start < end && start < span.end) span.users.delay(hold);
    }
    if (this.#tracker.isReachedBlindly(resource)) this.#tracker.blind.delay(hold);
    return hold;
  }

  /** Whether a resource has to wait for the timeline before it is destroyed. */
  isOnTimeline(resource: TrackedResource | null): boolean {
    return this.#tracker.timeline?.uses(resource) === true && !this.#device.isLost;
  }

  /** Calls `release` once the timeline no longer uses a resource, of which it holds `byteLength` bytes. */
  afterTimeline(resource: TrackedResource | null, byteLength: number, release: Action): void {
    if (!this.isOnTimeline(resource)) return release();
    this.#afterTimeline.push(release);
    this.timelineBytes += byteLength;
    if (this.holdsTooMuch && this.#depth === 0) this.#tracker.timeline!.flush();
  }

  /** Calls `release` once no unsubmitted work uses a resource. Null is an object that any work may use. */
  afterAllWork(resource: TrackedResource | null, byteLength: number, release: Action): void {
    const next = (): void => this.afterTimeline(resource, byteLength, release);
    if (resource) return void this.afterEncoders(resource, next);
    const { withCommands } = this.#tracker;
    if (withCommands.isEmpty || this.#device.isLost) next();
    else withCommands.delay(new Hold(next));
  }

  timelineSubmitted(): void {
    const due = this.#afterTimeline;
    if (due.length === 0) return;
    this.#afterTimeline = [];
    this.timelineBytes = 0;
    this.enter();
    for (const release of due) release();
    this.leave();
  }

  /** Starts a call into the library, during which no deleter runs. `leave` has to follow. */
  enter(): void {
    this.#depth++;
  }

  leave(): void {
    if (--this.#depth === 0 && this.#hasDue) this.#runDue();
  }

  /** As `leave`, in the middle of a caller's checks. Deleters wait for the next call, or for the job's end. */
  leaveQuietly(): void {
    if (--this.#depth === 0 && this.#hasDue) void Promise.resolve().then(() => this.#runDue());
  }

  /** Runs a user's deleter: now, so that it can throw to the caller, or else when that is safe. */
  runDeleter(deleter: Action): void {
    if (this.#depth === 0) return deleter();
    this.#deleters.push(deleter);
    this.#hasDue = true;
  }

  /** As `runDeleter`, for a user's `deallocate`, which `runDeallocations` can bring forward. */
  runDeallocation(deallocate: Action): void {
    if (this.#depth === 0) return deallocate();
    this.#deallocations.push(deallocate);
    this.#hasDue = true;
  }

  /** An allocation that is short of room needs these now. It calls the same resources anyway. */
  runDeallocations(): void {
    while (this.#deallocations.length > 0) this.#deallocations.splice(0).forEach(runReporting);
  }

  #runDue(): void {
    this.#hasDue = false;
    this.runDeallocations();
    this.#deleters.splice(0).forEach(runReporting);
  }

  /** Waits until the GPU has given back the memory that was freed. It never rejects. */
  async memoryReturned(): Promise<void> {
    const { queue } = this.#device;
    // The caller may be inside an operation, where nothing can be submitted.
    await Promise.resolve();
    this.#tracker.timeline?.flush();
    // Dawn gives back a destroyed buffer's memory only after another submit.
    queue.submit([]);
    await queue.onSubmittedWorkDone().catch(() => undefined);
  }
}
