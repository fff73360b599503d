// The tables that the scheduler merges ranges into. A dispatch costs microseconds whatever its size, so a
// frame of small operations is only fast if they share some.

import { KiB, VEC4 } from '../core/alignment.js';
import type { Limits } from '../device/limits.js';
import {
  BINDINGS,
  BYTE_LENGTH,
  DESTINATION,
  END,
  FROM,
  NEXT,
  NO_SLOT,
  SOURCE,
  TO,
} from './command-log.js';

/** The limits that shape a table. */
export type TableLimits = Pick<Limits, 'windowSize' | 'storageBindings'>;

/** In place of a source's binding, this marks a fill. */
export const NO_SOURCE = 0xff;

/** A table is a uniform, and 16 KiB is the largest that every device binds. */
export function tableBytes({ windowSize }: TableLimits): number {
  return Math.min(16 * KiB, windowSize);
}

/** Ranges that one dispatch carries out, with the windows that it has to bind for them. */
export class RangeTable {
  /** The ranges of a sequential table run in turn. Those of any other are independent. */
  isSequential = false;
  /** Its ranges are a list in the log's commands. */
  first = END;
  count = 0;
  longest = 0;
  /** For each binding, the slot of its buffer and the number of the window in that. */
  readonly slots: Int32Array;
  readonly windows: Int32Array;
  bindingCount = 0;
  readonly #windowSize: number;
  readonly #maxBindings: number;
  readonly #maxRanges: number;
  #last = END;
  #isLastInFirstWindows = false;

  constructor(limits: TableLimits) {
    this.#windowSize = limits.windowSize;
    this.#maxBindings = limits.storageBindings;
    // The first row of a table holds its length.
    this.#maxRanges = tableBytes(limits) / VEC4 - 1;
    // A range is bound before it is known to fit.
    this.slots = new Int32Array(limits.storageBindings + 2);
    this.windows = new Int32Array(limits.storageBindings + 2);
  }

  reset(isSequential: boolean): this {
    this.isSequential = isSequential;
    this.count = this.longest = this.bindingCount = 0;
    this.#isLastInFirstWindows = false;
    return this;
  }

  /** Takes a range out of its list and adds it, unless that needs more rows or bindings than are left. */
  tryAdd(commands: Float64Array, at: number): boolean {
    if (this.count === this.#maxRanges) return false;
    const last = this.#last;
    // Ranges come in runs between the same two buffers, which mostly have only one window.
    const isLikeLast =
      this.#isLastInFirstWindows &&
      commands[at + SOURCE] === commands[last + SOURCE] &&
      commands[at + DESTINATION] === commands[last + DESTINATION] &&
      this.#isInFirstWindows(commands, at);
    if (isLikeLast) commands[at + BINDINGS] = commands[last + BINDINGS]!;
    else if (!this.#tryBind(commands, at)) return false;
    commands[at + NEXT] = END;
    if (this.count++ === 0) this.first = at;
    else commands[last + NEXT] = at;
    this.#last = at;
    this.longest = Math.max(this.longest, commands[at + BYTE_LENGTH]! | 0);
    return true;
  }

  /**
   * Writes the table as the kernel reads it. The first row holds the number of ranges. Each of the others
   * holds a range's two addresses within their windows, its byte length, and its two bindings.
   */
  writeRows(commands: Float64Array, words: Uint32Array, firstWord: number): void {
    const { windows } = this;
    const windowSize = this.#windowSize;
    let word = firstWord;
    words[word] = this.count;
    for (let at = this.first; at !== END; at = commands[at + NEXT]! | 0) {
      const bindings = commands[at + BINDINGS]! | 0;
      const source = bindings & 0xff;
      word += 4;
      words[word] =
        commands[at + FROM]! - (source === NO_SOURCE ? 0 : windows[source]! * windowSize);
      words[word + 1] = commands[at + TO]! - windows[bindings >> 8]! * windowSize;
      words[word + 2] = commands[at + BYTE_LENGTH]!;
      words[word + 3] = bindings;
    }
  }

  #isInFirstWindows(commands: Float64Array, at: number): boolean {
    return commands[at + FROM]! < this.#windowSize && commands[at + TO]! < this.#windowSize;
  }

  #tryBind(commands: Float64Array, at: number): boolean {
    const bound = this.bindingCount;
    const sourceSlot = commands[at + SOURCE]!;
    const source =
      sourceSlot === NO_SLOT ? NO_SOURCE : this.#bind(sourceSlot, commands[at + FROM]!);
    const destination = this.#bind(commands[at + DESTINATION]!, commands[at + TO]!);
    if (this.bindingCount > this.#maxBindings) {
      this.bindingCount = bound;
      return false;
    }
    commands[at + BINDINGS] = (destination << 8) | source;
    this.#isLastInFirstWindows = this.#isInFirstWindows(commands, at);
    return true;
  }

  #bind(slot: number, address: number): number {
    const { slots, windows, bindingCount } = this;
    const window = address < this.#windowSize ? 0 : Math.floor(address / this.#windowSize);
    for (let binding = 0; binding < bindingCount; binding++) {
      if (slots[binding] === slot && windows[binding] === window) return binding;
    }
    slots[bindingCount] = slot;
    windows[bindingCount] = window;
    return this.bindingCount++;
  }
}
