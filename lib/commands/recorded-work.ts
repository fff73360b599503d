import type { GpuResource } from '../lifetime/gpu-resource.js';
import { AccessList, type Access, type CommandAccesses } from '../usage/access-list.js';
import { READ, WRITE, type Mode, type TrackedResource } from '../usage/tracked.js';
import type { UserCommand } from './command.js';
import {
  ACCESSES_BEFORE,
  BORN_AT,
  DESTINATION,
  HEADER_FIELDS,
  SOURCE,
  TIME,
} from './range-list.js';
import { BYTE_LENGTH, endOfSeries, FROM, NOT_READ, RANGE_FIELDS, TO } from './range-list.js';
import { RangeList, type TableLimits } from './range-list.js';

/**
 * What has been recorded for one submit, as far as it is needed to explain and follow a failure. A range
 * says what it accesses by itself, so the list has the accesses only of the other commands.
 */
export class RecordedWork extends AccessList {
  readonly ranges: RangeList;
  /** For each slot, the buffer or texture, if the library has a record of that. */
  readonly backings: (GpuResource | null)[] = [];
  readonly dispatches: UserCommand[] = [];

  constructor(limits: TableLimits) {
    super();
    this.ranges = new RangeList(limits);
  }

  override get byteLength(): number {
    return super.byteLength + this.ranges.numbers.length * Float64Array.BYTES_PER_ELEMENT;
  }

  /** Gives a resource the next slot. */
  addSlot(resource: TrackedResource, backing: GpuResource | null): number {
    this.resources[this.slotCount] = resource;
    this.backings[this.slotCount] = backing;
    return this.slotCount++;
  }

  override clear(): void {
    this.dropObjects();
    this.ranges.clear();
    super.clear();
  }

  /** Keeps only the accesses, which keep nothing alive. */
  dropObjects(): void {
    for (let slot = 0; slot < this.slotCount; slot++) this.backings[slot] = null;
    for (let dispatch; (dispatch = this.dispatches.pop());) dispatch.recycle();
  }

  override *commands(): Generator<CommandAccesses> {
    const { numbers, used } = this.ranges;
    let done = 0;
    for (let series = 0; series < used; series = endOfSeries(numbers, series)) {
      const before = numbers[series + ACCESSES_BEFORE]! | 0;
      yield* super.commands(done, before);
      yield* this.#rangesOf(series);
      done = before;
    }
    yield* super.commands(done);
  }

  *#rangesOf(series: number): Generator<CommandAccesses> {
    const { numbers } = this.ranges;
    const end = endOfSeries(numbers, series);
    for (let range = series + HEADER_FIELDS; range < end; range += RANGE_FIELDS) {
      const side = (slot: number, address: number, mode: Mode, bornAt: number): Access => ({
        resource: this.resources[numbers[series + slot]!]!,
        start: numbers[range + address]!,
        end: numbers[range + address]! + numbers[range + BYTE_LENGTH]!,
        runs: null,
        mode,
        bornAt,
      });
      const bornAt = numbers[series + BORN_AT]!;
      const accesses = [side(DESTINATION, TO, WRITE, 0)];
      if (bornAt !== NOT_READ) accesses.unshift(side(SOURCE, FROM, READ, bornAt));
      yield { accesses, time: numbers[series + TIME]!, blindUntil: null };
    }
  }
}
