// The sanitizer keeps a shadow of each resource, and changes nothing that WebGPU is given. It is told of
// the program's own calls by raw-calls.ts, and of the library's by library-calls.ts. This is what the two
// share: any use of a range, and the submit at which what is wrong with a command becomes a finding.

import type { UsageScope } from '../../usage/usage-scope.js';
import { currentCall, StackBudget } from '../stacks/current-call.js';
import { writeClock, type QueueRecord } from '../usage/events.js';
import type { ResourceRecord } from '../usage/resources.js';
import { Overwrites } from './overwrites.js';
import { Shadow, type Life } from './shadow.js';
import type { Sighting } from './tally.js';
import { UnusedMemory } from './unused-memory.js';
import { Work } from './work.js';

/** `queue` is null where the device is not known. */
export type OnSighting = (sighting: Sighting, queue: QueueRecord | null) => void;

/** The most places and labels of findings to remember. */
const MAX_REMEMBERED = 4096;

let lastSerial = 0;

export class Sanitizer {
  readonly budget = new StackBudget();
  readonly unused: UnusedMemory;
  /** The labels of the destroyed resources whose use is reported, so that WebGPU's errors add nothing. */
  readonly explained = new Set<string>();
  /** The time of the last submit of an encoder that is not known, which may have written anything. */
  unseenAt = -1;
  readonly #serial = ++lastSerial;
  readonly #works = new WeakMap<UsageScope, Work>();
  #latestWork: Work | null = null;
  readonly #overwrites = new Map<QueueRecord, Overwrites>();
  /** Where the memory of each finding was made. A bug that repeats often has new memory each time. */
  readonly #suspects = new Set<string>();

  constructor(readonly report: OnSighting) {
    this.unused = new UnusedMemory(report);
  }

  /** What an earlier sanitizer knew of a resource is out of date. */
  shadowOf(resource: ResourceRecord): Shadow {
    const known = resource.shadow as Shadow | null;
    if (known?.serial === this.#serial) return known;
    return (resource.shadow = new Shadow(resource, this.#serial));
  }

  workOf(queue: QueueRecord, scope: UsageScope): Work {
    if (this.#latestWork?.scope === scope) return this.#latestWork;
    let work = this.#works.get(scope);
    if (!work) this.#works.set(scope, (work = new Work(queue, scope, this.#submitted)));
    return (this.#latestWork = work);
  }

  overwritesOf(queue: QueueRecord): Overwrites {
    let overwrites = this.#overwrites.get(queue);
    if (!overwrites) this.#overwrites.set(queue, (overwrites = new Overwrites(this.#stackFor)));
    return overwrites;
  }

  /** A shadow lasts as long as its resource, and must not keep the bytes of writes for that long. */
  end(): void {
    for (const overwrites of this.#overwrites.values()) overwrites.forgetAll();
  }

  /** Some memory has been made. */
  begin(shadow: Shadow, life: Life): void {
    shadow.isSuspect ||= this.#suspects.has(life.madeAt);
    this.unused.add(shadow, life);
  }

  /** A use of a range, in an encoder or with no `scope` on the timeline. */
  use(
    queue: QueueRecord,
    scope: UsageScope | null,
    shadow: Shadow,
    start: number,
    end: number,
    mayBeUpload = false,
  ): void {
    if (shadow.isFreed(start, end)) return this.usedFreed(queue, shadow, start);
    const isFirst =
      shadow.unused !== null && !mayBeUpload && this.unused.markUsed(shadow, start, end);
    if (!scope?.isOpen || shadow.lastScope === scope) return;
    const work = this.workOf(queue, scope);
    shadow.lastScope = scope;
    work.shadows.push(shadow);
    // A temporary that is destroyed too early has no second use whose stack could be taken.
    work.stacks.push(isFirst ? currentCall.stack() : this.#stackFor(shadow));
  }

  /** One call may use a resource many times, as a bundle or the rows of a write do. It counts once. */
  usedFreed(queue: QueueRecord, shadow: Shadow, start: number): void {
    if (shadow.reportedCall === currentCall.serial) return;
    shadow.reportedCall = currentCall.serial;
    const stacks = { used: currentCall.stack() };
    this.found(queue, shadow, shadow.sighting('use-after-free', shadow.ownerAt(start), stacks));
  }

  submitting(queue: QueueRecord, scopes: readonly (UsageScope | undefined)[]): void {
    for (const scope of scopes) if (scope) this.#works.get(scope)?.scopeClosed(true);
    // The library's own submits end no frame, whichever copy makes them.
    if (queue.isInOtherCopy) return;
    const hasUnknownEncoder = scopes.includes(undefined);
    const doubt = this.overwritesOf(queue).submitted(hasUnknownEncoder);
    this.budget.submitted();
    if (!hasUnknownEncoder) return;
    this.unseenAt = writeClock.now;
    if (doubt) this.report(doubt, queue);
  }

  found(queue: QueueRecord, shadow: Shadow, sighting: Sighting): void {
    const { made } = sighting.stacks;
    shadow.isSuspect = true;
    if (made && this.#suspects.size < MAX_REMEMBERED) this.#suspects.add(made);
    if (shadow.resource.destroyedAt !== null) {
      if (this.explained.size === MAX_REMEMBERED) this.explained.clear();
      this.explained.add(shadow.resource.label);
    }
    this.report(sighting, queue);
  }

  readonly #submitted = ({ queue, shadows, stacks, overwrites }: Work): void => {
    currentCall.begin(this.#submitted);
    shadows.forEach((shadow, at) => {
      if (shadow.resource.destroyedAt === null && !shadow.isOverdue) return;
      const events = { used: stacks[at]!, submitted: currentCall.stack() };
      this.found(queue, shadow, shadow.sighting('use-after-free', shadow.latestOwner, events));
    });
    const writes = this.overwritesOf(queue);
    for (const each of overwrites) {
      // The passes of `Batch.encode` are on the timeline too, in order with its writes.
      if (each.isOnTimeline && queue.isInOwnCall) continue;
      if (writes.isBug(each)) this.found(queue, each.shadow, each.sighting);
    }
    for (const shadow of shadows) if (shadow.history) writes.endTurn(shadow);
  };

  readonly #stackFor = (shadow: Shadow): string =>
    shadow.isSuspect ? currentCall.stack() : this.budget.take();
}
