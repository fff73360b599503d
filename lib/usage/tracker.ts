import { GpuPtrError, named } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import type { Extent } from './access-list.js';
import type { UsageListener } from './listener.js';
import { PendingFrees } from './pending-frees.js';
import { ScopeQueue } from './scope-queue.js';
import { TrackedBuffer } from './tracked-buffer.js';
import type { Tracked, TrackedResource } from './tracked.js';
import { SEES_ALL, type Journal, type UsageScope } from './usage-scope.js';

/**
 * The library's own unsubmitted work. The tracker reaches the timeline only through this, so that a
 * program which never copies bundles no scheduler.
 */
export interface PendingWork {
  /** Whether it has a user's pass that binds something unknown. */
  readonly isBlind: boolean;
  /** Whether the callback of `Batch.encode` is running. */
  readonly isInCallback: boolean;
  /** Whether it may use a resource. For null, which is an object of an engine's, any command may. */
  uses(resource: TrackedResource | null): boolean;
  /** Submits it, unless an operation is in the middle of recording. */
  flush(): void;
  /** As `flush`, for a caller that cannot go on without it. */
  submit(): void;
  /** The user has submitted this work, or written these addresses through the queue. */
  userSubmitted(journal: Journal, blindUntil: number): void;
  userWrote(tracked: Tracked, extent: () => Extent): void;
}

/** A device's open usage scopes. tracked.ts explains the whole mechanism. */
export class UsageTracker {
  readonly frees: PendingFrees;
  /** The open scopes that have a command. Each may use an object that the library cannot see into. */
  readonly withCommands = new ScopeQueue();
  /** Those that use something unknown, which can reach what had escaped by `blindUntil`. */
  readonly blind = new ScopeQueue();
  blindUntil = SEES_ALL;
  timeline: PendingWork | null = null;
  /** Whether the device's methods are wrapped. */
  isObserving = false;
  /** Whether a submit has come through its wrapper since then. */
  hasSeenSubmit = false;
  /** While there is one, calls with no policy are gathered. */
  attachments = 0;
  // The layers above listen to these events.
  listener: UsageListener | null = null;
  onScopeClosed: ((scope: UsageScope) => void) | null = null;
  onBlockFreed: (() => void) | null = null;
  beforeUserSubmit: (() => void) | null = null;
  /** The timeline is about to hold work back, which queue calls must not overtake. */
  beforeDelaying: (() => void) | null = null;
  readonly onDestroyed: ((resource: TrackedResource) => void)[] = [];
  /** The label of memory that has taken the place of some which an unseen encoder could be using. */
  #reused: string | null = null;
  /** Whether, before the first submit, a block was freed that a group binds and no encoder was seen to use. */
  hasFreedUnrecorded = false;

  constructor(device: DeviceState) {
    this.frees = new PendingFrees(this, device);
    device.onLoss(() => {
      // No work runs on a lost device, so nothing has to wait for any.
      for (const scope of [...this.withCommands]) scope.close(true);
    });
  }

  addBlind(scope: UsageScope): void {
    this.blindUntil = Math.max(this.blind.isEmpty ? SEES_ALL : this.blindUntil, scope.blindUntil);
    this.blind.join(scope);
  }

  /** Whether an open scope may use a resource through something unknown. */
  isReachedBlindly({ escapedAt }: TrackedResource): boolean {
    return escapedAt <= this.blindUntil && !this.blind.isEmpty;
  }

  scopeClosed(scope: UsageScope): void {
    this.onScopeClosed?.(scope);
  }

  /** The open scopes that may write some of this memory. */
  writersOf(tracked: Tracked): UsageScope[] {
    const { resource } = tracked;
    const hasSpans = resource instanceof TrackedBuffer && resource.spans !== null;
    const isPossible =
      tracked.writers + resource.writers > 0 || hasSpans || this.isReachedBlindly(resource);
    return isPossible ? [...this.withCommands].filter((scope) => scope.mayWrite(tracked)) : [];
  }

  /** The library has let go of a resource, so nothing needs to be kept for it. */
  forget(resource: TrackedResource): void {
    for (const listener of this.onDestroyed) listener(resource);
  }

  /** Memory that users had seen has been given to a new owner, or its contents have moved. */
  noteReuse(label: string | null): void {
    this.#reused = label;
  }

  /** An unknown bundle is executed. Most were finished long ago, but its encoder may only have been open. */
  reportUnseenBundle(label: string): void {
    if (!this.hasFreedUnrecorded) return;
    this.hasFreedUnrecorded = false;
    this.reportUnseenSubmit(label);
  }

  /** An encoder from before the device was observed has been submitted. */
  reportUnseenSubmit(label: string): void {
    if (this.#reused === null) return;
    const message =
      `The commands ${named(label)} come from an encoder that was made before the library observed the ` +
      `device. Memory that they could use has been reused or moved since, as for ${named(this.#reused)}, so ` +
      'results may be wrong. Call attach() before making any encoder, or give it to recordInto.';
    errorReports.send(new GpuPtrError('usage', message));
  }
}
