// The _ranges_ of a log, which are short copies and fills without gaps. A frame records thousands, so they
// are numbers in one array that is used again and again, and recording one allocates nothing.
//
// They mostly come many at a time between the same two buffers. Such a _series_ has one header, followed by
// three numbers for each range. Whatever comes later deals in whole series, until their rows are written.

import { KiB, VEC4 } from '../core/alignment.js';
import { grown, NO_NUMBERS } from '../core/columns.js';
import type { Limits } from '../device/limits.js';
import { clock } from '../usage/tracked.js';

// The header of a series. A series is named by the index of its first field.

/** The next series of its level or table, or `END`. */
export const NEXT = 0;
/** The slots of its two buffers. A fill's source is `NO_SLOT`. */
export const SOURCE = 1;
export const DESTINATION = 2;
export const COUNT = 3;
/** The scheduler puts its bindings here. */
export const BINDINGS = 4;
/** When the source was allocated, or `NOT_READ` for a fill or a page, which no earlier work can have spoiled. */
export const BORN_AT = 5;
/** When it was recorded, and how many accesses of other commands had been by then. */
export const TIME = 6;
export const ACCESSES_BEFORE = 7;
export const HEADER_FIELDS = 8;

// The fields of a range.

/** The address in the source. For a fill it is the word to repeat. */
export const FROM = 0;
export const TO = 1;
export const BYTE_LENGTH = 2;
export const RANGE_FIELDS = 3;

export const END = -1;
export const NO_SLOT = -1;
export const NOT_READ = -1;

/** The limits that shape a series and a table. */
export type TableLimits = Pick<Limits, 'windowSize' | 'storageBindings'>;

/** A table is a uniform, and 16 KiB is the largest that every device binds. */
export function tableBytes({ windowSize }: TableLimits): number {
  return Math.min(16 * KiB, windowSize);
}

/** The first row of a table holds its length. */
export function rangesPerTable(limits: TableLimits): number {
  return tableBytes(limits) / VEC4 - 1;
}

/** The number of the window that an address lies in. Most buffers have only one. */
export function windowOf(address: number, windowSize: number): number {
  return address < windowSize ? 0 : Math.floor(address / windowSize);
}

/** The index past the last range of a series. */
export function endOfSeries(numbers: Float64Array, series: number): number {
  return series + HEADER_FIELDS + RANGE_FIELDS * (numbers[series + COUNT]! | 0);
}

export class RangeList {
  numbers = NO_NUMBERS;
  /** The index past the last series. */
  used = 0;
  readonly #windowSize: number;
  readonly #maxCount: number;
  // The latest series, and all that its ranges have in common.
  #series = END;
  #count = 0;
  /** It is 0 if the series takes no more. */
  #level = 0;
  #source = NO_SLOT;
  #sourceWindow = 0;
  #bornAt = NOT_READ;
  #destination = NO_SLOT;
  #window = 0;
  #time = 0;

  constructor(limits: TableLimits) {
    this.#windowSize = limits.windowSize;
    this.#maxCount = rangesPerTable(limits);
  }

  /** Makes the latest series one that can take this range, and says whether that is a new one. */
  startSeries(
    level: number,
    source: number,
    from: number,
    bornAt: number,
    destination: number,
    to: number,
  ): boolean {
    const sourceWindow = source === NO_SLOT ? 0 : windowOf(from, this.#windowSize);
    const window = windowOf(to, this.#windowSize);
    if (
      destination === this.#destination &&
      source === this.#source &&
      level === this.#level &&
      window === this.#window &&
      sourceWindow === this.#sourceWindow &&
      bornAt === this.#bornAt &&
      clock.now === this.#time &&
      this.#count < this.#maxCount
    )
      return false;
    this.#level = level;
    this.#source = source;
    this.#sourceWindow = sourceWindow;
    this.#bornAt = bornAt;
    this.#destination = destination;
    this.#window = window;
    this.#time = clock.now;
    return true;
  }

  /** Writes the header for `startSeries`, and gives its index. */
  addHeader(accessesBefore: number): number {
    const series = (this.#series = this.used);
    const numbers = this.#extend(HEADER_FIELDS);
    numbers[series + NEXT] = END;
    numbers[series + SOURCE] = this.#source;
    numbers[series + DESTINATION] = this.#destination;
    numbers[series + BORN_AT] = this.#bornAt;
    numbers[series + TIME] = this.#time;
    numbers[series + ACCESSES_BEFORE] = accessesBefore;
    this.#count = 0;
    return series;
  }

  /** Adds a range to the latest series. */
  add(from: number, to: number, byteLength: number): void {
    const range = this.used;
    const numbers = this.#extend(RANGE_FIELDS);
    numbers[range + FROM] = from;
    numbers[range + TO] = to;
    numbers[range + BYTE_LENGTH] = byteLength;
    numbers[this.#series + COUNT] = ++this.#count;
  }

  /** The next range starts a series of its own. */
  endSeries(): void {
    this.#level = 0;
  }

  clear(): void {
    this.used = 0;
    this.endSeries();
  }

  #extend(fields: number): Float64Array {
    this.used += fields;
    if (this.used > this.numbers.length) this.numbers = grown(this.numbers, this.used);
    return this.numbers;
  }
}
