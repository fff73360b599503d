// The tables that the scheduler merges ranges into. A dispatch costs microseconds whatever its size, so a
// frame of small operations is only fast if they share some.

import { BINDINGS, COUNT, DESTINATION, END, HEADER_FIELDS, NEXT, SOURCE } from './range-list.js';
import { BYTE_LENGTH, endOfSeries, FROM, NO_SLOT, RANGE_FIELDS, TO } from './range-list.js';
import { rangesPerTable, windowOf, type TableLimits } from './range-list.js';

/** In place of a source's binding, this marks a fill. */
export const NO_SOURCE = 0xff;

/** Ranges that one dispatch carries out, with the windows that it has to bind for them. */
export class RangeTable {
  /** The ranges of a sequential table run in turn. Those of any other are independent. */
  isSequential = false;
  /** Its series are a list in the log's ranges. */
  first = END;
  /** How many ranges those have. */
  count = 0;
  /** For each binding, the slot of its buffer and the number of the window in that. */
  readonly slots: number[] = [];
  readonly windows: number[] = [];
  bindingCount = 0;
  readonly #windowSize: number;
  readonly #maxBindings: number;
  readonly #maxRanges: number;
  #last = END;

  constructor(limits: TableLimits) {
    this.#windowSize = limits.windowSize;
    this.#maxBindings = limits.storageBindings;
    this.#maxRanges = rangesPerTable(limits);
  }

  reset(isSequential: boolean): this {
    this.isSequential = isSequential;
    this.count = this.bindingCount = 0;
    return this;
  }

  /** Takes a series out of its list and adds it, unless that needs more rows or bindings than are left. */
  tryAdd(numbers: Float64Array, series: number): boolean {
    const count = this.count + (numbers[series + COUNT]! | 0);
    if (count > this.#maxRanges) return false;
    const bound = this.bindingCount;
    const range = series + HEADER_FIELDS;
    const sourceSlot = numbers[series + SOURCE]! | 0;
    const source =
      sourceSlot === NO_SLOT ? NO_SOURCE : this.#bind(sourceSlot, numbers, range + FROM);
    const destination = this.#bind(numbers[series + DESTINATION]! | 0, numbers, range + TO);
    if (this.bindingCount > this.#maxBindings) {
      this.bindingCount = bound;
      return false;
    }
    numbers[series + BINDINGS] = (destination << 8) | source;
    numbers[series + NEXT] = END;
    if (this.count === 0) this.first = series;
    else numbers[this.#last + NEXT] = series;
    this.#last = series;
    this.count = count;
    return true;
  }

  /**
   * Writes the table as the kernel reads it, and gives the length of its longest range. The first row holds
   * the number of ranges. Each of the others holds a range's two addresses within their windows, its byte
   * length, and its two bindings.
   */
  writeRows(numbers: Float64Array, words: Uint32Array, firstWord: number): number {
    // A window's size is a power of two that fits 32 bits, so the low bits of an address are all it takes.
    const inWindow = this.#windowSize - 1;
    let word = firstWord;
    let longest = 0;
    words[word] = this.count;
    for (let series = this.first; series !== END; series = numbers[series + NEXT]! | 0) {
      const bindings = numbers[series + BINDINGS]! | 0;
      const inSource = (bindings & 0xff) === NO_SOURCE ? ~0 : inWindow;
      const end = endOfSeries(numbers, series);
      for (let range = series + HEADER_FIELDS; range < end; range += RANGE_FIELDS) {
        const byteLength = numbers[range + BYTE_LENGTH]! | 0;
        word += 4;
        words[word] = numbers[range + FROM]! & inSource;
        words[word + 1] = numbers[range + TO]! & inWindow;
        words[word + 2] = byteLength;
        words[word + 3] = bindings;
        if (byteLength > longest) longest = byteLength;
      }
    }
    return longest;
  }

  /** The binding for the address that is at this index. It is added even if there is no room. */
  #bind(slot: number, numbers: Float64Array, index: number): number {
    const { slots, windows, bindingCount } = this;
    const window = windowOf(numbers[index]!, this.#windowSize) | 0;
    for (let binding = 0; binding < bindingCount; binding++) {
      if (slots[binding] === slot && windows[binding] === window) return binding;
    }
    slots[bindingCount] = slot;
    windows[bindingCount] = window;
    return this.bindingCount++;
  }
}
