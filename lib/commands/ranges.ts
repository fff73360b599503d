// Short copies and fills, and the tables that the scheduler merges them into. A dispatch costs
// microseconds whatever its size, so a frame of small operations is only fast if they share some.

import { KiB, VEC4 } from '../core/alignment.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import type { Limits } from '../device/limits.js';
import type { AccessVisitor, Command } from './command.js';
import type { PassEncoder } from './pass-encoder.js';
import type { Allocation } from './region.js';

/** The limits that shape a table. */
export type TableLimits = Pick<Limits, 'windowSize' | 'storageBindings'>;

/** Encodes ranges. The kernels supply it, so that this layer needs to know none of them. */
export interface RangeEncoder {
  encodeOne(pass: PassEncoder, range: RangeCopy): void;
  encodeTable(pass: PassEncoder, table: RangeTable): void;
}

/** A copy or fill of a few bytes without gaps, which lie in one window on each side. */
export class RangeCopy implements Command {
  constructor(
    readonly encoder: RangeEncoder,
    /** Null for a fill. */
    readonly source: Allocation | null,
    /** The address in the source. For a fill, the word to repeat. */
    readonly from: number,
    readonly destination: Allocation,
    readonly to: number,
    readonly byteLength: number,
  ) {}

  get outsidePass(): boolean {
    return false;
  }

  visit(visitor: AccessVisitor): void {
    if (this.source) visitor.read(this.source, this.from, this.from + this.byteLength);
    visitor.write(this.destination, this.to, this.to + this.byteLength);
  }

  encode(pass: PassEncoder): void {
    this.encoder.encodeOne(pass, this);
  }
}

/** In place of a source's binding, this marks a fill. */
export const NO_SOURCE = 0xff;

/** A table has to be uploaded, which costs more than a second dispatch. */
const SHORTEST_TABLE = 3;

/** A table is a uniform, and 16 KiB is the largest that every device binds. */
export function tableBytes({ windowSize }: TableLimits): number {
  return Math.min(16 * KiB, windowSize);
}

/** Ranges that one dispatch carries out, with the windows that it has to bind for them. */
export class RangeTable {
  readonly ranges: RangeCopy[] = [];
  /** For each range, its destination's binding times 256, plus its source's or `NO_SOURCE`. */
  readonly bindings: number[] = [];
  /** For each binding, its buffer and the number of the window in that. */
  readonly buffers: DeviceBuffer[] = [];
  readonly windows: number[] = [];
  readonly #limits: TableLimits;
  readonly #maxRanges: number;

  /** The ranges of a `sequential` table run in turn. Those of any other must be independent. */
  constructor(
    limits: TableLimits,
    readonly sequential: boolean,
  ) {
    this.#limits = limits;
    // The first row of a table holds its length.
    this.#maxRanges = tableBytes(limits) / VEC4 - 1;
  }

  get isFull(): boolean {
    return this.ranges.length === this.#maxRanges;
  }

  /** Adds a range, unless that needs more rows or bindings than are left. */
  tryAdd(range: RangeCopy): boolean {
    if (this.isFull) return false;
    const bound = this.buffers.length;
    const source = range.source ? this.#bind(range.source.buffer, range.from) : NO_SOURCE;
    const destination = this.#bind(range.destination.buffer, range.to);
    if (this.buffers.length > this.#limits.storageBindings) {
      while (this.buffers.length > bound) {
        this.buffers.pop();
        this.windows.pop();
      }
      return false;
    }
    this.ranges.push(range);
    this.bindings.push((destination << 8) | source);
    return true;
  }

  encode(pass: PassEncoder): void {
    const { ranges } = this;
    if (ranges.length >= SHORTEST_TABLE) ranges[0]!.encoder.encodeTable(pass, this);
    else for (const range of ranges) range.encode(pass);
  }

  #bind(buffer: DeviceBuffer, address: number): number {
    const { buffers, windows } = this;
    const { windowSize } = this.#limits;
    const window = address < windowSize ? 0 : Math.floor(address / windowSize);
    for (let binding = 0; binding < buffers.length; binding++) {
      if (buffers[binding] === buffer && windows[binding] === window) return binding;
    }
    windows.push(window);
    return buffers.push(buffer) - 1;
  }
}
