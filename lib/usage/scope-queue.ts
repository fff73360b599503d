// Some uses cannot be pinned to one block: a binding of a whole slab, or a group that the library cannot
// see into. Scopes keep joining such a use, so a count of them might never reach zero. A free instead
// waits for the scopes that had joined by then, and for none that joins later.

import type { UsageScope } from './usage-scope.js';

/** A free that waits for one or more things. */
export class Hold {
  #waits = 0;
  #release: (() => void) | null;

  constructor(release: () => void) {
    this.#release = release;
  }

  get isWaiting(): boolean {
    return this.#waits > 0 && this.#release !== null;
  }

  addWait(): this {
    this.#waits++;
    return this;
  }

  endWait(): void {
    if (--this.#waits === 0) this.#release?.();
  }

  /** The memory has found a new owner in the meantime. */
  cancel(): void {
    this.#release = null;
  }
}

/** A scope's place in a queue, with the frees that wait for it and for all before it. */
export class Place {
  older: Place | null = null;
  newer: Place | null = null;
  holds: Hold[] = [];

  constructor(
    readonly queue: ScopeQueue,
    readonly scope: UsageScope,
  ) {}
}

/** Open scopes in the order they joined. Joining, leaving and waiting do not depend on their number. */
export class ScopeQueue {
  #newest: Place | null = null;

  get isEmpty(): boolean {
    return this.#newest === null;
  }

  join(scope: UsageScope): void {
    const older = this.#newest;
    if (older?.scope === scope) return;
    const place = (this.#newest = new Place(this, scope));
    place.older = older;
    if (older) older.newer = place;
    scope.places.push(place);
  }

  leave({ older, newer, holds }: Place): void {
    if (older) older.newer = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    if (!older) return holds.forEach((hold) => hold.endWait());
    // The shorter list moves, so that no hold moves often.
    const [longer, shorter] =
      holds.length > older.holds.length ? [holds, older.holds] : [older.holds, holds];
    for (const hold of shorter) longer.push(hold);
    older.holds = longer;
  }

  /** Makes `hold` wait for the scopes that are in the queue now. */
  delay(hold: Hold): void {
    this.#newest?.holds.push(hold.addWait());
  }

  *[Symbol.iterator](): Generator<UsageScope> {
    for (let place = this.#newest; place; place = place.older) yield place.scope;
  }
}
