// Follows the consequences of lost work, so that no read gives bytes which depend on it.
//
// Once a submit has failed, its commands and all later ones are replayed here in order, on addresses in
// place of data. A lost command fails what it should have written. A command that reads failed memory
// passes the failure on, and one that writes good data over it clears it.
//
// WebGPU does not say which bindings a shader writes, so a shader fails all that it binds. That would
// fail a model's weights for ever. So once a promise has reported a failure, a shader that binds the
// failed memory counts as writing it again.

import type { GpuPtrError } from '../core/errors.js';
import { RangeMap, type Entry } from '../core/range-map.js';
import { AccessList, type Access, type CommandAccesses, type Extent } from './access-list.js';
import { BIND, READ, WHOLE, WRITE, type TrackedResource } from './tracked.js';
import { NEXT_COMMAND, SEES_ALL, type Journal } from './usage-scope.js';

/** Gaps are followed exactly up to this many runs. Past it they count as part of the range. */
const MAX_RUNS = 1 << 16;

/** One loss of work. */
export interface Failure {
  readonly error: GpuPtrError;
  /** The time at which a promise first rejected because of it, or `Infinity`. */
  readonly reportedAt: number;
  markReported(): void;
  /** Whether it is only possible that the work was to write this memory. */
  readonly isInDoubt?: boolean;
}

function inDoubt(failure: Failure): Failure {
  return {
    error: failure.error,
    isInDoubt: true,
    markReported: () => failure.markReported(),
    get reportedAt() {
      return failure.reportedAt;
    },
  };
}

export interface LostRange {
  readonly failure: Failure;
  /** When the command that failed it was recorded. */
  readonly time: number;
  /** False if it was only bound, and so may never have been meant to change. */
  readonly wasWritten: boolean;
  /** For a write of more than `MAX_RUNS` runs, its shape. Only a write of that shape clears it. */
  readonly shape: string | null;
}

export class LostWrites {
  /** The resources that have failed ranges. */
  readonly failed = new Set<TrackedResource>();
  /** Lost commands that may have written anything that had escaped by some time, until that is reported. */
  #blind: (LostRange & { readonly blindUntil: number })[] = [];

  get isEmpty(): boolean {
    return this.failed.size === 0 && this.#blind.length === 0;
  }

  /** Whether memory that a user could write again has failed. */
  get hasFailedMemory(): boolean {
    for (const { isScratch, isKnownToLibrary, isFreed, isVacant, lostRanges } of this.failed) {
      if (!isScratch && isKnownToLibrary && !isFreed && !isVacant && !lostRanges!.isEmpty)
        return true;
    }
    return false;
  }

  /** Whether replaying commands that ran could change anything. */
  concerns({ resources, hasUnknown }: AccessList): boolean {
    if (this.isEmpty) return false;
    return hasUnknown || this.#blind.length > 0 || resources.some((each) => each?.lostRanges);
  }

  /** Applies commands that ran, or else were lost with `failure`. */
  replay(commands: Iterable<CommandAccesses>, failure: Failure | null): void {
    for (const command of commands) {
      const { accesses, time, blindUntil } = command;
      if (blindUntil !== null) accesses.push(...this.#failedWithin(blindUntil));
      const isShader = accesses.some(({ mode }) => mode === BIND);
      if (!failure && !isShader && this.#copyFailures(accesses, time)) continue;
      const cause = failure ?? this.#causeOf(command, isShader);
      for (const access of accesses) {
        if (access.mode === READ) {
          if (isShader && !cause) this.#clear(access, (lost) => !lost.wasWritten);
        } else if (cause) {
          this.#mark(access, cause, time);
        } else {
          this.#clear(access, () => true);
        }
      }
      if (cause && blindUntil !== null) {
        this.#blind.push({
          failure: inDoubt(cause),
          time,
          wasWritten: false,
          shape: null,
          blindUntil,
        });
      }
    }
  }

  /** What has failed among these addresses since the memory was allocated. */
  find(access: Omit<Access, 'mode'>, time: number): Entry<LostRange>[] {
    const { resource, start, end, bornAt } = access;
    const found: Entry<LostRange>[] = [];
    if (resource.lostRanges) {
      eachRun(access, (from, to) => {
        for (const entry of resource.lostRanges!.within(from, to)) found.push(entry);
      });
    }
    for (const value of this.#blind) {
      const isInDoubt = resource.escapedAt <= value.blindUntil && time < value.failure.reportedAt;
      if (isInDoubt) found.push({ start, end, value });
    }
    return found.filter(({ value }) => value.time >= bornAt);
  }

  #forget(resource: TrackedResource): void {
    resource.lostRanges = null;
    this.failed.delete(resource);
  }

  /** Drops what can no longer matter. Call it only when every submit so far has been replayed. */
  prune(): void {
    this.#blind = this.#blind.filter(({ failure }) => failure.reportedAt === Infinity);
    for (const resource of this.failed) {
      const isUnused = (resource.isFreed || resource.isVacant) && resource.users === 0;
      if (isUnused || resource.lostRanges!.isEmpty) this.#forget(resource);
    }
  }

  /** A plain copy moves each failure to the same bytes of its destination. Says whether it was one. */
  #copyFailures(accesses: readonly Access[], time: number): boolean {
    const [source, destination] = accesses;
    if (accesses.length !== 2 || source!.mode !== READ || destination!.mode !== WRITE) return false;
    const shift = destination!.start - source!.start;
    if (source!.runs || destination!.runs || destination!.end !== source!.end + shift) return false;
    const found = this.find(source!, time);
    this.#clear(destination!, () => true);
    for (const { start, end, value } of found) {
      this.#mark({ ...destination!, start: start + shift, end: end + shift }, value.failure, time);
    }
    return true;
  }

  #causeOf({ accesses, time }: CommandAccesses, isShader: boolean): Failure | undefined {
    for (const access of accesses) {
      if (access.mode === WRITE) continue;
      const counts = ({ value: { failure, wasWritten } }: Entry<LostRange>): boolean =>
        !isShader || time < failure.reportedAt || (access.mode === READ && wasWritten);
      const entry = this.find(access, time).find(counts);
      if (entry) return entry.value.failure;
    }
    return undefined;
  }

  /** A binding of each failed range that something unknown could reach. */
  #failedWithin(blindUntil: number): Access[] {
    const reached = [...this.failed].filter(({ escapedAt }) => escapedAt <= blindUntil);
    return reached.flatMap((resource) =>
      resource.lostRanges!.within(0, WHOLE).map(({ start, end }): Access => ({
        resource,
        start,
        end,
        runs: null,
        mode: BIND,
        bornAt: 0,
      })),
    );
  }

  #mark(access: Access, failure: Failure, time: number): void {
    const { resource, start, end, mode } = access;
    const ranges = (resource.lostRanges ??= new RangeMap());
    this.failed.add(resource);
    let shape = shapeOf(access);
    if (shape && ranges.within(start, end).some(({ value }) => value.shape !== shape)) shape = null;
    const lost = { failure, time, wasWritten: mode === WRITE, shape };
    eachRun(access, (from, to) => ranges.set(from, to, lost));
  }

  #clear(access: Access, isCleared: (lost: LostRange) => boolean): void {
    const ranges = access.resource.lostRanges;
    if (!ranges) return;
    const shape = shapeOf(access);
    eachRun(access, (from, to) => {
      for (const { start, end, value } of ranges.within(from, to)) {
        if ((!shape || value.shape === shape) && isCleared(value)) ranges.delete(start, end);
      }
    });
  }
}

function shapeOf({ start, end, runs }: Extent): string | null {
  return runs && runs.count > MAX_RUNS ? `${start} ${end} ${runs.count}` : null;
}

function eachRun({ start, end, runs }: Extent, visit: (start: number, end: number) => void): void {
  if (runs && runs.count <= MAX_RUNS) runs.forEach(visit);
  else visit(start, end);
}

/** Spells out the journal of a user's encoder, which was submitted at `time`. */
export function* commandsOf(
  journal: Journal,
  time: number,
  blindUntil: number,
): Generator<CommandAccesses> {
  let accesses: Access[] = [];
  for (const step of [...journal, NEXT_COMMAND]) {
    if (step !== NEXT_COMMAND && !(step instanceof AccessList)) {
      for (const { tracked, start, end, mode } of step) {
        accesses.push({
          resource: tracked.resource,
          start,
          end,
          runs: null,
          mode,
          bornAt: tracked.bornAt,
        });
      }
      continue;
    }
    // Which of its passes used something unknown is not recorded, so each with a binding may have.
    const isBlind = blindUntil > SEES_ALL && accesses.some(({ mode }) => mode === BIND);
    if (accesses.length > 0) yield { accesses, time, blindUntil: isBlind ? blindUntil : null };
    accesses = [];
    if (step) yield* step.commands();
  }
  if (blindUntil > SEES_ALL) yield { accesses, time, blindUntil };
}
