// The commands that are yet to be encoded, with the order that they have to keep.
//
// Two commands conflict if one writes a 4-byte word that the other reads or writes. As each is recorded
// it gets a _level_: one more than the highest level of any earlier command that it conflicts with.
// Running the levels in turn keeps every conflicting pair in order, and within a level any order will do.
//
// A short copy or fill is a few numbers in a `RangeList`, and any other command is an object. The log also
// says which resources the unsubmitted work uses, which makes it the timeline's usage scope.

import { KiB, MiB } from '../core/alignment.js';
import { grown } from '../core/columns.js';
import type { Allocation } from '../lifetime/allocation.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import type { Runs } from '../usage/access-list.js';
import { clock, READ, type Mode, type Tracked, type TrackedResource } from '../usage/tracked.js';
import { SEES_ALL, type UsageScope } from '../usage/usage-scope.js';
import { AccessHistory } from './access-history.js';
import type { Command } from './command.js';
import { END, NEXT, NO_SLOT, NOT_READ, type TableLimits } from './range-list.js';
import { RecordedWork } from './recorded-work.js';
import { runsOf, type Region } from './region.js';
import { NONE } from './spans.js';

// The fields of a level. It has two lists of objects and one of series, each as its first and then its last.

export const OUTSIDE_PASS = 0;
export const IN_PASS = 2;
export const RANGES = 4;
export const LEVEL_FIELDS = 6;

/** How much memory the records of finished submits keep for later ones. Each counts for a KiB more. */
const MAX_SPARE_BYTES = 2 * MiB;

let lastSerial = 0;

export class CommandLog {
  work: RecordedWork;
  commandCount = 0;
  /** Level 0 is not used. */
  levels = new Int32Array(16 * LEVEL_FIELDS);
  levelCount = 0;
  /** The commands that are not ranges, the next of each in its list, and the bytes that they write. */
  readonly objects: (Command | null)[] = [];
  readonly nextObjects: number[] = [];
  objectCount = 0;
  workBytes = 0;
  /** It may also use any resource that had escaped by this time. */
  blindUntil = SEES_ALL;
  /** For a log that goes into a user's encoder, the scope of that. */
  scope: UsageScope | null = null;
  readonly #limits: TableLimits;
  readonly #isTimeline: boolean;
  readonly #history = new AccessHistory();
  readonly #spare: RecordedWork[] = [];
  #spareBytes = 0;
  /** The index of the first access of the command that is being recorded. */
  #firstAccess = 0;
  #barrier = 0;
  /** No two logs have the same, and neither has one log after a reset. */
  #serial = ++lastSerial;

  /** A device has two logs: the timeline's, and one that its users' encoders take turns with. */
  constructor(limits: TableLimits, isTimeline: boolean) {
    this.work = new RecordedWork(limits);
    this.#limits = limits;
    this.#isTimeline = isTimeline;
  }

  has(resource: TrackedResource): boolean {
    const slot = this.#isTimeline ? resource.timelineSlot : resource.encoderSlot;
    const { resources, slotCount } = this.work;
    return slot < slotCount && resources[slot] === resource;
  }

  /** Notes that the log uses a resource, and gives the slot by which it knows that. */
  slotOf(resource: TrackedResource, backing: GpuResource | null): number {
    if (this.has(resource)) {
      const known = this.#isTimeline ? resource.timelineSlot : resource.encoderSlot;
      // A user's pass may have brought the resource in, and knows no backing.
      this.work.backings[known] ??= backing;
      return known;
    }
    const slot = this.work.addSlot(resource, backing);
    this.#history.open(slot);
    return this.#isTimeline ? (resource.timelineSlot = slot) : (resource.encoderSlot = slot);
  }

  slotOfBuffer(buffer: DeviceBuffer): number {
    return buffer.logSerial === this.#serial ? buffer.logSlot : this.#rememberSlot(buffer);
  }

  bufferAt(slot: number): DeviceBuffer {
    return this.work.backings[slot] as DeviceBuffer;
  }

  /** Adds a copy between bytes that share no word, or with no `source` a fill with the word `from`. */
  addRange(
    source: Allocation | null,
    from: number,
    destination: Allocation,
    to: number,
    byteLength: number,
  ): void {
    const sourceSlot = source ? this.slotOfBuffer(source.buffer) : NO_SLOT;
    const slot = this.slotOfBuffer(destination.buffer);
    const history = this.#history;
    // Nothing in the log writes a page.
    const reads = source !== null && !source.buffer.isPage;
    const isEarly = reads && sourceSlot !== slot && !history.hasSpans(sourceSlot);
    const read = reads && !isEarly ? history.spanOf(sourceSlot, from, from + byteLength) : NONE;
    const level = history.addCopy(read, history.spanOf(slot, to, to + byteLength), this.#barrier);
    if (isEarly) history.addEarlyRead(sourceSlot, level);
    if (reads) this.scope?.count(source.tracked, false);
    this.scope?.count(destination.tracked, true);

    const { ranges } = this.work;
    if (ranges.startSeries(level, sourceSlot, from, reads ? source.bornAt : NOT_READ, slot, to))
      this.#addSeries(level);
    ranges.add(from, to, byteLength);
    this.commandCount++;
  }

  // Any other command first says what it accesses, and is then added.

  access(allocation: Allocation, start: number, end: number, mode: Mode): void {
    const { buffer } = allocation;
    const slot = this.slotOfBuffer(buffer);
    if (buffer.isPage) return;
    this.work.add(slot, start, end, mode, allocation.bornAt, this.#timeOfAccess);
    this.scope?.count(allocation.tracked, mode !== READ);
  }

  accessRegion(region: Region, mode: Mode): void {
    this.access(region.allocation, region.byteOffset, region.end, mode);
    if (!region.isPlain && !region.buffer.isPage) this.#setRuns(runsOf(region.layout));
  }

  /** As `access`, for a texture, a query set or whatever a user's pass has used. */
  accessTracked(
    tracked: Tracked,
    backing: GpuResource | null,
    start: number,
    end: number,
    mode: Mode,
    runs: Runs | null = null,
  ): void {
    const { resource, bornAt } = tracked;
    const slot = this.slotOf(resource, backing);
    this.work.add(slot, start, end, mode, bornAt, this.#timeOfAccess);
    this.#setRuns(runs);
    this.scope?.count(tracked, mode !== READ);
  }

  /** The command may use any resource that had escaped by this time. It has to be added as a barrier. */
  accessUnknown(blindUntil: number): void {
    this.work.addUnknown(blindUntil, this.#timeOfAccess);
    this.blindUntil = Math.max(this.blindUntil, blindUntil);
    this.scope?.addUnknown(blindUntil);
  }

  /** Ends one of several commands that are added as one barrier. */
  endAccesses(): void {
    this.#firstAccess = this.work.count;
  }

  /** `workBytes` is what the command writes, if that can be enough to keep the GPU busy. */
  add(command: Command, workBytes = 0): void {
    const { work } = this;
    const history = this.#history;
    let after = this.#barrier;
    // An access may take the place of an earlier one's span, so each is looked up twice.
    for (let index = this.#firstAccess; index < work.count; index++) {
      const before = history.levelBefore(this.#spanOf(index), work.modeAt(index) !== READ);
      if (before > after) after = before;
    }
    for (let index = this.#firstAccess; index < work.count; index++) {
      history.record(this.#spanOf(index), work.modeAt(index) !== READ, after + 1);
    }
    this.#addObject(command, after + 1);
    this.workBytes += workBytes;
  }

  /** Adds a command that nothing may move past. */
  addBarrier(command: Command): void {
    this.#addObject(command, (this.#barrier = this.levelCount + 1));
  }

  /** Empties the log, and gives what it had recorded. That should come back through `recycle`. */
  reset(): RecordedWork {
    const { work } = this;
    const spare = this.#spare.pop();
    if (spare) this.#spareBytes -= spare.byteLength + KiB;
    this.work = spare ?? new RecordedWork(this.#limits);
    while (this.objectCount > 0) this.objects[--this.objectCount] = null;
    this.commandCount = this.levelCount = this.workBytes = 0;
    this.#firstAccess = this.#barrier = 0;
    this.blindUntil = SEES_ALL;
    this.#serial = ++lastSerial;
    this.#history.clear();
    return work;
  }

  recycle(work: RecordedWork): void {
    work.clear();
    if (this.#spareBytes >= MAX_SPARE_BYTES) return;
    this.#spare.push(work);
    this.#spareBytes += work.byteLength + KiB;
  }

  get #timeOfAccess(): number {
    return this.work.count === this.#firstAccess ? clock.now : -1;
  }

  #setRuns(runs: Runs | null): void {
    if (runs) this.work.setRuns(runs);
  }

  #spanOf(index: number): number {
    const { work } = this;
    return this.#history.spanOf(work.slotAt(index), work.startAt(index), work.endAt(index));
  }

  #rememberSlot(buffer: DeviceBuffer): number {
    buffer.logSerial = this.#serial;
    return (buffer.logSlot = this.slotOf(buffer.tracked, buffer));
  }

  #addObject(command: Command, level: number): void {
    const index = this.objectCount++;
    const previous = this.#append(level, command.outsidePass ? OUTSIDE_PASS : IN_PASS, index);
    this.objects[index] = command;
    this.nextObjects[index] = END;
    if (previous !== END) this.nextObjects[previous] = index;
    this.commandCount++;
    this.work.ranges.endSeries();
    this.endAccesses();
  }

  #addSeries(level: number): void {
    const { ranges, count } = this.work;
    const series = ranges.addHeader(count);
    const previous = this.#append(level, RANGES, series);
    if (previous !== END) ranges.numbers[previous + NEXT] = series;
  }

  /** Puts an object or a series at the end of one of a level's lists, and gives the one before it. */
  #append(level: number, list: number, added: number): number {
    if (level > this.levelCount) this.#openLevel();
    const { levels } = this;
    const first = level * LEVEL_FIELDS + list;
    const previous = levels[first] === END ? END : levels[first + 1]!;
    if (previous === END) levels[first] = added;
    levels[first + 1] = added;
    return previous;
  }

  #openLevel(): void {
    const row = LEVEL_FIELDS * ++this.levelCount;
    if (row === this.levels.length) this.levels = grown(this.levels, row + LEVEL_FIELDS);
    const { levels } = this;
    levels[row + OUTSIDE_PASS] = levels[row + IN_PASS] = levels[row + RANGES] = END;
  }
}
