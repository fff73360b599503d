// What the memory report draws: where a ledger's bytes came from over time, and what was live at the
// peak. It grows with the number of allocations that are live at once, never with the number of events.

import type { Leak } from '../../core/errors.js';
import { linesOf } from '../stacks/frames.js';
import { memoizeByStack } from '../stacks/memoize.js';
import { UsageHistory } from './usage-history.js';

/** Lines past this many share series 0 of the history. They are still told apart in the tables. */
const MAX_SITES = 1024;

/** The series of the library's history. */
export const SCRATCH = 0;
export const IDLE = 1;
export type LibrarySeries = typeof SCRATCH | typeof IDLE;

/**
 * The file and line of the user's source that an allocation came from, and on a second line those of
 * its caller. Without the caller, a program that allocates through one function would have one site.
 */
export const siteOf = memoizeByStack(
  (stack) => linesOf(stack).slice(0, 2).join('\n') || 'an unknown place',
);

export class MemoryProfile {
  /** The user's memory, with a series for each site. */
  readonly users: UsageHistory;
  /** The memory that the library keeps for itself, and that pools and arenas keep idle. */
  readonly library: UsageHistory;
  /** By site: its series, and the first allocation that it made. */
  readonly sites = new Map<string, { readonly series: number; readonly first: Leak }>();
  /** The most that each series of `library` has been. */
  readonly libraryPeaks = [0, 0];
  readonly #live = new Map<Leak, { readonly series: number; readonly serial: number }>();
  #added = 0;
  #peakBytes = 0;
  /** How many allocations had been added at the peak. Those that are still live were live then. */
  #addedAtPeak = 0;
  #freedSincePeak: Leak[] = [];

  constructor(now?: () => number) {
    this.users = new UsageHistory(now);
    this.library = new UsageHistory(now);
  }

  /** Gives the series in which to `record` its bytes. */
  add(memory: Leak): number {
    const site = siteOf(memory.stack);
    if (!this.sites.has(site) && this.sites.size < MAX_SITES) {
      this.sites.set(site, { series: this.sites.size + 1, first: memory });
    }
    const series = this.sites.get(site)?.series ?? 0;
    this.#live.set(memory, { series, serial: ++this.#added });
    return series;
  }

  /** Gives the series that its bytes were recorded in. */
  remove(memory: Leak): number {
    const { series, serial } = this.#live.get(memory) ?? { series: 0, serial: Infinity };
    this.#live.delete(memory);
    if (serial <= this.#addedAtPeak) this.#freedSincePeak.push(memory);
    return series;
  }

  /** A change of zero brings both histories up to the present. */
  record(series: number, change: number): void {
    this.users.record(series, change);
    if (change === 0 && this.library.columns.length > 0) this.library.record(SCRATCH, 0);
    if (this.users.total <= this.#peakBytes) return;
    this.#peakBytes = this.users.total;
    this.#addedAtPeak = this.#added;
    this.#freedSincePeak = [];
  }

  recordLibrary(series: LibrarySeries, change: number): void {
    this.library.record(series, change);
    this.libraryPeaks[series] = Math.max(this.libraryPeaks[series]!, this.library.bytes[series]!);
  }

  /** What was live when the user's memory first reached its peak. */
  liveAtPeak(): Leak[] {
    const stillLive = [...this.#live].filter(([, { serial }]) => serial <= this.#addedAtPeak);
    return [...stillLive.map(([memory]) => memory), ...this.#freedSincePeak];
  }
}
