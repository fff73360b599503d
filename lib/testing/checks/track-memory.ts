import { scoped, type Scoped } from '../../core/disposal.js';
import type { Leak } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { Check } from '../tracker/check.js';
import { toHtml } from '../report/html/page.js';
import { Tally, type Sighting } from '../sanitizer/tally.js';
import { leakOf } from '../tracker/ledger.js';
import { followLibraryMemory } from '../tracker/library-memory.js';
import { checkTrackOptions, TRACK_OPTIONS, type TrackOptions } from '../tracker/options.js';
import { assertNoLeaks } from '../report/leak-error.js';

/** Follows GPU memory until it is disposed. After that, its figures stay as they were. */
export interface MemoryTracker extends Scoped {
  /** The bytes that were allocated since it started and are not freed. Caches do not count. */
  readonly liveBytes: number;
  /** The most that `liveBytes` has been. */
  readonly peakBytes: number;
  /** Each owner, `malloc` and raw allocation that was made since it started and still holds memory. */
  live(): Leak[];
  /** Throws `leak`, with a report, unless `live()` is empty. */
  assertNoLeaks(): void;
  /**
   * A self-contained page: memory over time by the line that made it, what was live when, and what
   * `sanitize` and `checkChurn` found meanwhile.
   */
  toHtml(): string;
}

/** What each tracker that is open has been told by the lifetime checks. */
const tallies = new Set<Tally>();

/** @internal */
export function showInReports(sightings: readonly Sighting[]): void {
  for (const tally of tallies) for (const sighting of sightings) tally.add(sighting);
}

/**
 * Starts to follow every allocation, whichever task makes it.
 *
 * @throws `usage` for a wrong option, or for `device: 'all'` where there is no WebGPU.
 * @example
 * ```ts
 * using tracker = trackMemory({ device });
 * makeUnique(device, Float32Array, 1024).dispose();
 * tracker.assertNoLeaks();
 * ```
 */
export function trackMemory(options: TrackOptions = {}): MemoryTracker {
  checkOptions(options, TRACK_OPTIONS);
  const check = new Check(checkTrackOptions(options));
  const { ledger } = check;
  const stopFollowing = followLibraryMemory(
    (series, change) => ledger.profile.recordLibrary(series, change),
    options.device,
  );
  const tally = new Tally();
  tallies.add(tally);
  return {
    get liveBytes() {
      return ledger.liveBytes;
    },
    get peakBytes() {
      return ledger.peakBytes;
    },
    live: () => ledger.unfreed().map(leakOf),
    assertNoLeaks: () => assertNoLeaks(ledger),
    toHtml() {
      ledger.count(0);
      return toHtml(ledger, tally.list());
    },
    ...scoped(() => {
      stopFollowing();
      tallies.delete(tally);
      check.end();
    }),
  };
}
