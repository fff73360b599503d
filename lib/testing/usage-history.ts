export const COLUMNS = 720;

/** Live bytes during one slice of time. */
export interface Column {
  peak: number;
  last: number;
}

/** Live bytes over time in a fixed number of columns, which widen when time outgrows them. */
export class UsageHistory {
  /** A slice with no event has no column. */
  columns: (Column | undefined)[] = [];
  columnMs = 2 ** -10;
  #elapsedMs = 0;
  readonly #now: () => number;
  readonly #start: number;

  /** `now` gives the time of the event that is being recorded, in milliseconds. */
  constructor(now = (): number => performance.now()) {
    this.#now = now;
    this.#start = now();
  }

  record(liveBytes: number): void {
    // Fake timers can turn the clock back.
    this.#elapsedMs = Math.max(this.#now() - this.#start, this.#elapsedMs);
    while (this.#elapsedMs >= COLUMNS * this.columnMs) this.#widen();
    add(this.columns, Math.floor(this.#elapsedMs / this.columnMs), liveBytes, liveBytes);
  }

  #widen(): void {
    const wider: (Column | undefined)[] = [];
    this.columns.forEach((column, index) => {
      if (column) add(wider, index >> 1, column.peak, column.last);
    });
    this.columns = wider;
    this.columnMs *= 2;
  }
}

function add(columns: (Column | undefined)[], index: number, peak: number, last: number): void {
  const column = (columns[index] ??= { peak, last });
  column.peak = Math.max(column.peak, peak);
  column.last = last;
}
