import { fail, named } from '../core/errors.js';
import { unwatch, type Watcher } from '../core/finalizer.js';
import type { AccessList } from './access-list.js';
import { staleUses, type UsageListener } from './listener.js';
import type { Place } from './scope-queue.js';
import type { TrackedBuffer } from './tracked-buffer.js';
import { HAS_UNKNOWN_VIEWS, READ, type Tracked, type Use } from './tracked.js';
import type { UsageTracker } from './tracker.js';

/** Something that has to last as long as a scope's work is unsubmitted. */
export interface Dependent {
  scopeClosed(wasSubmitted: boolean): void;
}

/** `blindUntil` of work of which everything is known. */
export const SEES_ALL = HAS_UNKNOWN_VIEWS - 1;

/** In a journal, this starts a command or a pass. */
export const NEXT_COMMAND = null;

/** What a scope's commands use, in their order. A list holds those of the library. */
export type Journal = (readonly Use[] | AccessList | typeof NEXT_COMMAND)[];

const UNSEEN_SUBMIT =
  ' (a `submit([record()])` is not seen if observing began inside `record`: call attach() first)';

let lastSerial = 0;

/** What the commands of one encoder or render bundle use, until they are submitted or dropped. */
export class UsageScope implements Watcher {
  readonly serial = ++lastSerial;
  isOpen = true;
  hasCommands = false;
  isPassOpen = false;
  /** It may also use any resource that had escaped by this time, through something unknown. */
  blindUntil = SEES_ALL;
  journal: Journal = [];
  readonly places: Place[] = [];
  readonly dependents: Dependent[] = [];
  /** The scopes that hold the first contents of memory that it uses, and so have to be submitted first. */
  prerequisites: Map<UsageScope, string> | null = null;
  watchState: Watcher['watchState'] = null;
  #maySlipPast = false;
  #used: Tracked[] = [];
  #written: Tracked[] = [];
  /** The spans through which it may write. Few scopes have any. */
  #writtenSpans: Set<Use> | null = null;

  constructor(
    readonly tracker: UsageTracker,
    readonly kind: 'encoder' | 'render bundle',
    public label: string,
  ) {}

  /** Its name in an error. */
  get name(): string {
    return `the ${this.kind} ${named(this.label)}${this.#maySlipPast ? UNSEEN_SUBMIT : ''}`;
  }

  /**
   * Its encoder is finished. In `queue.submit([record()])` the method is looked up before `record` runs, so
   * if observing began in there, this is the last chance to get the timeline ahead of it.
   */
  finish(): void {
    const { hasSeenSubmit, timeline } = this.tracker;
    if (!this.hasCommands) return this.close(true);
    if (hasSeenSubmit || !timeline || timeline.isInCallback) return;
    this.#maySlipPast = true;
    timeline.flush();
  }

  get listener(): UsageListener | null {
    return this.tracker.listener;
  }

  /** Call it before the uses of each command or pass. */
  startCommand(): void {
    if (!this.hasCommands) this.tracker.withCommands.join(this);
    this.hasCommands = true;
    this.journal.push(NEXT_COMMAND);
  }

  /** Throws if one of these is stale. `through` is the group or bundle that has them, if any. */
  check(uses: readonly Use[], through?: { readonly label: string }): void {
    for (let at = 0; at < uses.length; at++) {
      const use = uses[at]!;
      if (use.tracked.isFreed) refuseStale(use, through);
      if (use.tracked.firstWrites) this.checkOrder(use.tracked, use.start, use.end);
    }
  }

  /** Throws if another encoder has these addresses to itself, and notes one that has to come first. */
  checkOrder({ firstWrites, label }: Tracked, start: number, end: number): void {
    // A bundle's place in the order is that of the pass that executes it.
    if (this.kind !== 'encoder') return;
    for (const write of firstWrites ?? []) {
      if (write.scope === this || write.isProvisional || write.end <= start || end <= write.start)
        continue;
      if (write.isExclusive) refuseBeforeFirstWrite(label, write.scope);
      (this.prerequisites ??= new Map()).set(write.scope, label);
    }
  }

  /** Throws unless each of its prerequisites has been submitted, or is among those that go `earlier`. */
  checkPrerequisites(earlier?: ReadonlySet<unknown>): void {
    for (const [first, label] of this.prerequisites ?? []) {
      if (first.isOpen && !earlier?.has(first)) refuseBeforeFirstWrite(label, first);
    }
  }

  add(uses: readonly Use[]): void {
    for (let at = 0; at < uses.length; at++) {
      const use = uses[at]!;
      if (use.spansBlocks) this.#addSpan(use);
      else this.count(use.tracked, use.mode !== READ);
    }
    this.journal.push(uses);
  }

  /** Makes a free of this memory wait for the scope. */
  count(tracked: Tracked, writes: boolean): void {
    const { serial } = this;
    if (tracked.lastUser !== serial) {
      tracked.hasSeveralUsers = tracked.users++ > 0;
      tracked.lastUser = serial;
      this.#used.push(tracked);
    }
    if (writes && tracked.lastWriter !== serial) {
      tracked.writers++;
      tracked.lastWriter = serial;
      this.#written.push(tracked);
    }
  }

  /** Notes that it uses something unknown, which can reach what had escaped by that time. */
  addUnknown(until: number): void {
    if (until <= this.blindUntil) return;
    this.blindUntil = until;
    this.tracker.addBlind(this);
  }

  /** Whether it uses freed memory. This is slow, and only for errors. */
  get holdsFreedMemory(): boolean {
    return (
      this.#used.some(({ holds }) => holds) || this.places.some(({ holds }) => holds.length > 0)
    );
  }

  /** Whether it may write some of this memory. This is slow, so ask `UsageTracker.writersOf`. */
  mayWrite(tracked: Tracked): boolean {
    const { resource, start, end } = tracked;
    const meets = (span: Use): boolean =>
      span.tracked.resource === resource && span.start < end && start < span.end;
    return (
      resource.escapedAt <= this.blindUntil ||
      this.#written.some((each) => each === tracked || each === resource) ||
      [...(this.#writtenSpans ?? [])].some(meets)
    );
  }

  /** Lets the frees go ahead that wait for it, when something else has taken over its uses. */
  releaseUses(): void {
    const [used, written] = [this.#used, this.#written];
    this.#used = [];
    this.#written = [];
    for (const tracked of written) tracked.writers--;
    for (const tracked of used) {
      const { holds } = tracked;
      if (--tracked.users > 0 || !holds) continue;
      tracked.holds = null;
      for (const hold of holds) hold.endWait();
    }
    for (const place of this.places.splice(0)) place.queue.leave(place);
  }

  close(wasSubmitted: boolean): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    unwatch(this);
    const { frees } = this.tracker;
    frees.enter();
    for (const dependent of this.dependents.splice(0)) dependent.scopeClosed(wasSubmitted);
    this.releaseUses();
    this.journal = [];
    this.#writtenSpans = this.prerequisites = null;
    this.tracker.scopeClosed(this);
    frees.leave();
  }

  /** WebGPU has no way to discard an encoder, so only the collector can tell that one was dropped. */
  onCollected(): void {
    this.close(false);
  }

  #addSpan(use: Use): void {
    (use.tracked.resource as TrackedBuffer).usersOfSpan(use.start, use.end).join(this);
    if (use.mode !== READ) (this.#writtenSpans ??= new Set()).add(use);
  }
}

/** Throws `disposed` for a use of freed memory. */
function refuseStale(
  { tracked, binding }: Pick<Use, 'tracked' | 'binding'>,
  through?: { readonly label: string },
): never {
  staleUses.listener?.(tracked);
  const place = binding < 0 ? '' : `Binding ${binding} of `;
  const where = through ? `${place}${named(through.label)} is stale. ` : '';
  const remedy = through
    ? 'Keep its owner for as long as it is used, or make the group or bundle again.'
    : 'Keep its owner for as long as it is used.';
  return fail(
    'disposed',
    `${where}The memory of ${named(tracked.label)} was freed. ${remedy}${tracked.freedNote}`,
  );
}

/** Throws `disposed` for freed memory that a call was given directly. */
export function checkNotFreed(tracked: Tracked): Tracked {
  return tracked.isFreed ? refuseStale({ tracked, binding: -1 }) : tracked;
}

/** Refuses work that goes ahead of every open encoder, if one of those sets these addresses up. */
export function checkBeforeEncoders(
  { firstWrites, label }: Tracked,
  start: number,
  end: number,
  writes: boolean,
): void {
  for (const first of firstWrites ?? []) {
    if (first.end <= start || end <= first.start) continue;
    if (first.isProvisional && writes) first.end = first.start;
    else refuseBeforeFirstWrite(label, first.scope);
  }
}

function refuseBeforeFirstWrite(label: string, scope: UsageScope): never {
  return fail(
    'usage',
    `Cannot use ${named(label)} here: recordInto has put its first contents into ${scope.name}, which ` +
      'is unsubmitted. Submit that first, or pass a policy that records into it.',
  );
}
