// Sorts commands into levels. Two commands conflict if one writes a 4-byte word that the other reads
// or writes. A command's level is one more than the highest level of any earlier command that it
// conflicts with, so running the levels in turn keeps every conflicting pair in order.
//
// Most buffers of a frame have no conflict at all. A first pass finds those cheaply, and only the
// rest get a history of their accesses.

import { WORD } from '../core/alignment.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import { AccessHistory } from './access-history.js';
import type { AccessVisitor, Command } from './command.js';
import type { Allocation } from './region.js';

/** A bitmap is used to look for overlaps if it needs at most this many cells for each access. */
const MAX_CELLS_PER_ACCESS = 32;

export interface Levels {
  readonly levels: readonly (readonly Command[])[];
  /** The buffers that more than one access touches. */
  readonly shared: ReadonlySet<DeviceBuffer | undefined>;
}

export function sortIntoLevels(commands: readonly Command[]): Levels {
  const survey = new Survey();
  for (const command of commands) command.visit(survey);
  const histories = new Map<DeviceBuffer, AccessHistory>();
  const shared = new Set<DeviceBuffer>();
  for (const use of survey.shared) {
    shared.add(use.buffer);
    if (use.written && use.mayOverlap()) histories.set(use.buffer, new AccessHistory());
  }
  if (histories.size === 0 && !survey.hasOtherOrder) return { levels: [commands], shared };

  const finder = new LevelFinder(histories);
  const levels: Command[][] = [];
  for (const command of commands) (levels[finder.levelOf(command) - 1] ??= []).push(command);
  return { levels, shared };
}

/** All the accesses to one buffer. Addresses count words. */
class BufferUse {
  /** A start and an end for each access. It is null while there is only one. */
  ranges: number[] | null = null;
  ascending = true;

  constructor(
    readonly buffer: DeviceBuffer,
    /** The lowest start and the highest end. */
    public start: number,
    public end: number,
    public written: boolean,
  ) {}

  add(start: number, end: number, writes: boolean): void {
    (this.ranges ??= [this.start, this.end]).push(start, end);
    if (start < this.end) this.ascending = false;
    if (start < this.start) this.start = start;
    if (end > this.end) this.end = end;
    if (writes) this.written = true;
  }

  /** False if the accesses are known to be disjoint. */
  mayOverlap(): boolean {
    if (this.ascending) return false;
    // A cell is the greatest power of two of words at which every access starts and ends.
    const ranges = this.ranges!;
    let edges = 1 << 29;
    for (const address of ranges) edges |= address;
    const cell = edges & -edges;
    const cellCount = (this.end - this.start) / cell;
    if (cellCount > (ranges.length / 2) * MAX_CELLS_PER_ACCESS) return true;
    const taken = new Uint8Array(cellCount);
    for (let at = 0; at < ranges.length; at += 2) {
      const end = (ranges[at + 1]! - this.start) / cell;
      for (let index = (ranges[at]! - this.start) / cell; index < end; index++) {
        if (taken[index]!++) return true;
      }
    }
    return false;
  }
}

/** The first pass: it gathers the accesses by buffer. */
class Survey implements AccessVisitor {
  /** The uses of more than one access. */
  readonly shared: BufferUse[] = [];
  /** Whether textures or barriers order some commands. */
  hasOtherOrder = false;
  readonly #uses = new Map<DeviceBuffer, BufferUse>();
  #lastRead: BufferUse | null = null;
  #lastWritten: BufferUse | null = null;

  read({ buffer, isUploadPage }: Allocation, start: number, end: number): void {
    if (!isUploadPage) this.#add(buffer, Math.floor(start / WORD), Math.ceil(end / WORD), false);
  }

  write({ buffer }: Allocation, start: number, end: number): void {
    this.#add(buffer, Math.floor(start / WORD), Math.ceil(end / WORD), true);
  }

  textures(): void {
    this.hasOtherOrder = true;
  }

  anything(): void {
    this.hasOtherOrder = true;
  }

  #add(buffer: DeviceBuffer, start: number, end: number, writes: boolean): void {
    const recent = writes ? this.#lastWritten : this.#lastRead;
    const use = recent?.buffer === buffer ? recent : this.#uses.get(buffer);
    if (!use) return void this.#uses.set(buffer, new BufferUse(buffer, start, end, writes));
    if (writes) this.#lastWritten = use;
    else this.#lastRead = use;
    if (!use.ranges) this.shared.push(use);
    use.add(start, end, writes);
  }
}

interface Access {
  readonly history: AccessHistory;
  readonly start: number;
  readonly end: number;
  readonly writes: boolean;
}

/** The second pass: it gives each command its level, from 1 up, in the order they were called. */
class LevelFinder implements AccessVisitor {
  readonly #histories: ReadonlyMap<DeviceBuffer, AccessHistory>;
  readonly #textures = new AccessHistory();
  /** The current command's accesses, and the highest level that it has to come after. */
  readonly #accesses: Access[] = [];
  #after = 0;
  #barrier = 0;
  #highest = 0;

  constructor(histories: ReadonlyMap<DeviceBuffer, AccessHistory>) {
    this.#histories = histories;
  }

  levelOf(command: Command): number {
    this.#after = this.#barrier;
    command.visit(this);
    const level = this.#after + 1;
    for (let access; (access = this.#accesses.pop());) {
      access.history.record(access.start, access.end, access.writes, level);
    }
    this.#highest = Math.max(this.#highest, level);
    return level;
  }

  read({ buffer }: Allocation, start: number, end: number): void {
    this.#access(this.#histories.get(buffer), start, end, false);
  }

  write({ buffer }: Allocation, start: number, end: number): void {
    this.#access(this.#histories.get(buffer), start, end, true);
  }

  textures(): void {
    this.#access(this.#textures, 0, WORD, true);
  }

  anything(): void {
    this.#after = this.#highest;
    this.#barrier = this.#highest + 1;
  }

  #access(history: AccessHistory | undefined, from: number, to: number, writes: boolean): void {
    if (!history) return;
    const start = Math.floor(from / WORD);
    const end = Math.ceil(to / WORD);
    this.#accesses.push({ history, start, end, writes });
    this.#after = Math.max(this.#after, history.levelBefore(start, end, writes));
  }
}
