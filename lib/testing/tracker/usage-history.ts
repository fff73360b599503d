// Bytes over time, for several series at once, in a fixed number of columns that widen when time
// outgrows them. A column keeps the moment at which the total was highest, so a brief peak survives,
// and its series still add up to it.

export const COLUMNS = 720;

/** One slice of time. Its arrays hold the bytes of each series, and a missing element is zero. */
export interface Column {
  /** The highest total. */
  peak: number;
  atPeak: readonly number[];
  last: readonly number[];
}

export class UsageHistory {
  /** A slice with no event has no column. */
  columns: (Column | undefined)[] = [];
  columnMs = 2 ** -10;
  total = 0;
  /** The bytes of each series now. The newest column shares this array. */
  bytes: number[] = [];
  #elapsedMs = 0;
  readonly #now: () => number;
  readonly #start: number;

  /** `now` gives the time of the event that is being recorded, in milliseconds. */
  constructor(now = (): number => performance.now()) {
    this.#now = now;
    this.#start = now();
  }

  get durationMs(): number {
    return this.columns.length * this.columnMs;
  }

  record(series: number, change: number): void {
    // Fake timers can turn the clock back.
    this.#elapsedMs = Math.max(this.#now() - this.#start, this.#elapsedMs);
    while (this.#elapsedMs >= COLUMNS * this.columnMs) this.#widen();
    const index = Math.floor(this.#elapsedMs / this.columnMs);
    let column = this.columns[index];
    // The array is copied only when a column has to keep it as it is.
    if (!column || (change < 0 && column.atPeak === this.bytes)) this.bytes = [...this.bytes];
    const { bytes } = this;
    while (bytes.length <= series) bytes.push(0);
    bytes[series]! += change;
    this.total += change;
    column ??= this.columns[index] = { peak: -1, atPeak: bytes, last: bytes };
    column.last = bytes;
    if (this.total <= column.peak) return;
    column.peak = this.total;
    column.atPeak = bytes;
  }

  #widen(): void {
    const wider: (Column | undefined)[] = [];
    this.columns.forEach((column, index) => {
      if (!column) return;
      const first = wider[index >> 1];
      const higher = first && first.peak >= column.peak ? first : column;
      wider[index >> 1] = { ...higher, last: column.last };
    });
    this.columns = wider;
    this.columnMs *= 2;
  }
}
