// One sanitizer serves all the checks that run at a time. Each has a session, which gets the sightings
// that concern it.

import { installSanitizer } from '../tracker/copies.js';
import { listen, QueueRecord, writeClock } from '../usage/events.js';
import { Sanitizer } from './sanitizer.js';
import type { Sighting } from './tally.js';

export interface SessionOptions {
  /** Without one, every device that is watched counts. */
  readonly device?: GPUDevice | undefined;
  /** Whether it answers for the code that is running. It does for all, by default. */
  readonly sees?: () => boolean;
}

const sessions = new Set<Session>();
let running: { readonly sanitizer: Sanitizer; readonly stop: (() => void)[] } | null = null;
/** How many checks need pools to reuse their memory, as they do outside any check. */
let suspensions = 0;

/** It hears only of the devices that a `UsageWatch` has. */
export class Session {
  readonly #queue: QueueRecord | undefined;
  readonly #sees: SessionOptions['sees'];
  readonly #report: (sighting: Sighting) => void;
  readonly #startedAt = writeClock.now;

  constructor(report: (sighting: Sighting) => void, { device, sees }: SessionOptions = {}) {
    this.#report = report;
    this.#queue = device && QueueRecord.of(device.queue);
    this.#sees = sees;
    sessions.add(this);
    if (running) return;
    const sanitizer = new Sanitizer((sighting, queue) => {
      for (const session of sessions) session.#offer(sighting, queue);
    });
    sanitizer.quarantines = suspensions === 0;
    running = { sanitizer, stop: [listen(sanitizer), installSanitizer(sanitizer)] };
  }

  end(): void {
    if (!sessions.delete(this)) return;
    const { sanitizer, stop } = running!;
    for (const unused of sanitizer.unusedSince(this.#startedAt)) this.#offer(...unused);
    if (sessions.size > 0) return;
    running = null;
    for (const each of stop) each();
    sanitizer.endQuarantine();
  }

  #offer(sighting: Sighting, queue: QueueRecord | null): void {
    const isOfOtherDevice = this.#queue && queue && queue !== this.#queue;
    if (!isOfOtherDevice && (this.#sees?.() ?? true)) this.#report(sighting);
  }
}

/** A pool that may keep nothing makes a buffer for each request. Gives the function that resumes. */
export function suspendQuarantine(): () => void {
  const change = (by: number): void => {
    suspensions += by;
    if (running) running.sanitizer.quarantines = suspensions === 0;
  };
  change(1);
  return () => change(-1);
}
