// The commands that are yet to be encoded, with the order that they have to keep.
//
// Two commands conflict if one writes a 4-byte word that the other reads or writes. As each is recorded
// it gets a _level_: one more than the highest level of any earlier command that it conflicts with.
// Running the levels in turn keeps every conflicting pair in order, and within a level any order will do.
//
// A frame records thousands of _ranges_, which are short copies and fills without gaps. So a command is
// a few numbers in one array, which is used again and again, and recording a range allocates nothing.
// The log also says which resources the unsubmitted work uses, which makes it the timeline's usage scope.

import { grown } from '../core/columns.js';
import type { Allocation } from '../lifetime/allocation.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import type { GpuResource } from '../lifetime/gpu-resource.js';
import { AccessList, type Runs } from '../usage/access-list.js';
import {
  clock,
  READ,
  WRITE,
  type Mode,
  type Tracked,
  type TrackedResource,
} from '../usage/tracked.js';
import { SEES_ALL, type UsageScope } from '../usage/usage-scope.js';
import { AccessHistory } from './access-history.js';
import type { Command, UserCommand } from './command.js';
import { NONE } from './spans.js';
import { runsOf, type Region } from './region.js';

// The fields of a command. A command is named by the index of its first.

/** The next command of its list, or `END`. */
export const NEXT = 0;
/** The slot of a range's source, or `NO_SLOT` for a fill. */
export const SOURCE = 1;
/** The address in the source. For a fill it is the word to repeat, and for an object its index. */
export const FROM = 2;
export const DESTINATION = 3;
export const TO = 4;
export const BYTE_LENGTH = 5;
/** The scheduler puts a range's bindings here. */
export const BINDINGS = 6;
const COMMAND_FIELDS = 7;

export const END = -1;
export const NO_SLOT = -1;

// The fields of a level. It has three lists, each as its first command and then its last.

export const OUTSIDE_PASS = 0;
export const IN_PASS = 2;
export const RANGES = 4;
export const RANGE_COUNT = 6;
export const LONGEST_RANGE = 7;
export const LEVEL_FIELDS = 8;

/** What has been recorded for one submit, as far as it is needed to explain and follow a failure. */
export class RecordedWork extends AccessList {
  /** For each slot, the buffer or texture, if the library has a record of that. */
  readonly backings: (GpuResource | null)[] = [];
  readonly dispatches: UserCommand[] = [];

  override clear(): void {
    super.clear();
    this.dropObjects();
  }

  /** Keeps only the accesses, which keep nothing alive. */
  dropObjects(): void {
    for (const dispatch of this.dispatches) dispatch.recycle();
    this.backings.length = this.dispatches.length = 0;
  }
}

const MAX_SPARE_WORK = 16;

let lastSerial = 0;

export class CommandLog {
  work = new RecordedWork();
  commands = new Float64Array(64 * COMMAND_FIELDS);
  commandCount = 0;
  /** Level 0 is not used. */
  levels = new Int32Array(16 * LEVEL_FIELDS);
  levelCount = 0;
  /** The commands that are not ranges, and the bytes that they write. */
  readonly objects: (Command | null)[] = [];
  objectCount = 0;
  workBytes = 0;
  /** It may also use any resource that had escaped by this time. */
  blindUntil = SEES_ALL;
  /** For a log that goes into a user's encoder, the scope of that. */
  scope: UsageScope | null = null;
  readonly #isTimeline: boolean;
  readonly #history = new AccessHistory();
  readonly #spare: RecordedWork[] = [];
  /** The index of the first access of the command that is being recorded. */
  #firstAccess = 0;
  #barrier = 0;
  /** No two logs have the same, and neither has one log after a reset. */
  #serial = ++lastSerial;

  /** A device has two logs: the timeline's, and one that its users' encoders take turns with. */
  constructor(isTimeline: boolean) {
    this.#isTimeline = isTimeline;
  }

  has(resource: TrackedResource): boolean {
    const slot = this.#isTimeline ? resource.timelineSlot : resource.encoderSlot;
    const { resources } = this.work;
    return slot < resources.length && resources[slot] === resource;
  }

  /** Notes that the log uses a resource, and gives the slot by which it knows that. */
  slotOf(resource: TrackedResource, backing: GpuResource | null): number {
    if (this.has(resource)) {
      const known = this.#isTimeline ? resource.timelineSlot : resource.encoderSlot;
      // A user's pass may have brought the resource in, and knows no backing.
      this.work.backings[known] ??= backing;
      return known;
    }
    const slot = this.work.resources.push(resource) - 1;
    this.work.backings.push(backing);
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
    const { buffer } = destination;
    const sourceSlot = source ? this.slotOfBuffer(source.buffer) : NO_SLOT;
    const slot = this.slotOfBuffer(buffer);
    const { work } = this;
    const history = this.#history;
    // Nothing in the log writes a page.
    const reads = source !== null && !source.buffer.isPage;
    const isEarly = reads && sourceSlot !== slot && !history.hasSpans(sourceSlot);
    const read = reads && !isEarly ? history.spanOf(sourceSlot, from, from + byteLength) : NONE;
    const level = history.addCopy(read, history.spanOf(slot, to, to + byteLength), this.#barrier);
    if (isEarly) history.addEarlyRead(sourceSlot, level);
    if (reads) this.#readRange(source, sourceSlot, from, byteLength);
    work.add(slot, to, to + byteLength, WRITE, destination.bornAt, reads ? -1 : clock.now);
    this.scope?.count(destination.tracked, true);
    this.#firstAccess = work.count;

    const at = this.#append(level, RANGES);
    const { commands, levels } = this;
    commands[at + SOURCE] = sourceSlot;
    commands[at + FROM] = from;
    commands[at + DESTINATION] = slot;
    commands[at + TO] = to;
    commands[at + BYTE_LENGTH] = byteLength;
    const row = level * LEVEL_FIELDS;
    levels[row + RANGE_COUNT]!++;
    if (byteLength > levels[row + LONGEST_RANGE]!) levels[row + LONGEST_RANGE] = byteLength;
  }

  // Any other command first says what it accesses, and is then added.

  access(allocation: Allocation, start: number, end: number, mode: Mode): void {
    const { buffer } = allocation;
    const slot = this.slotOfBuffer(buffer);
    if (buffer.isPage) return;
    this.work.add(slot, start, end, mode, allocation.bornAt, this.#timeOfAccess);
    this.scope?.count(allocation.tracked, mode !== READ);
  }

  accessRegion({ allocation, layout, buffer }: Region, mode: Mode): void {
    this.access(allocation, layout.byteOffset, layout.end, mode);
    if (!buffer.isPage) this.#setRuns(runsOf(layout));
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
      after = Math.max(
        after,
        history.levelBefore(this.#spanOf(index), work.modeAt(index) !== READ),
      );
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
    this.work = this.#spare.pop() ?? new RecordedWork();
    this.objects.fill(null, 0, this.objectCount);
    this.commandCount = this.levelCount = this.objectCount = this.workBytes = 0;
    this.#firstAccess = this.#barrier = 0;
    this.blindUntil = SEES_ALL;
    this.#serial = ++lastSerial;
    this.#history.clear();
    return work;
  }

  recycle(work: RecordedWork): void {
    work.clear();
    if (this.#spare.length < MAX_SPARE_WORK) this.#spare.push(work);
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

  /** Starts a range with its read. */
  #readRange(source: Allocation, slot: number, from: number, byteLength: number): void {
    this.work.add(slot, from, from + byteLength, READ, source.bornAt, clock.now);
    this.scope?.count(source.tracked, false);
  }

  #rememberSlot(buffer: DeviceBuffer): number {
    buffer.logSerial = this.#serial;
    return (buffer.logSlot = this.slotOf(buffer.tracked, buffer));
  }

  #addObject(command: Command, level: number): void {
    const at = this.#append(level, command.outsidePass ? OUTSIDE_PASS : IN_PASS);
    this.commands[at + FROM] = this.objectCount;
    this.objects[this.objectCount++] = command;
    this.endAccesses();
  }

  /** Makes room for a command at the end of one of a level's lists. */
  #append(level: number, list: number): number {
    const at = COMMAND_FIELDS * this.commandCount++;
    if (at === this.commands.length) this.commands = grown(this.commands, at + COMMAND_FIELDS);
    if (level > this.levelCount) this.#openLevel();
    const { commands, levels } = this;
    const first = level * LEVEL_FIELDS + list;
    commands[at + NEXT] = END;
    if (levels[first] === END) levels[first] = at;
    else commands[levels[first + 1]! + NEXT] = at;
    levels[first + 1] = at;
    return at;
  }

  #openLevel(): void {
    const row = LEVEL_FIELDS * ++this.levelCount;
    if (row === this.levels.length) this.levels = grown(this.levels, row + LEVEL_FIELDS);
    const { levels } = this;
    levels[row + OUTSIDE_PASS] = levels[row + IN_PASS] = levels[row + RANGES] = END;
    levels[row + RANGE_COUNT] = levels[row + LONGEST_RANGE] = 0;
  }
}
