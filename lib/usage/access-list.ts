// What some commands read and write, in their order. It is all that is kept of a submit until WebGPU
// says whether that failed. A frame has thousands of accesses, so they are numbers in one flat array.

import { grown, NO_NUMBERS } from '../core/columns.js';
import type { Mode, TrackedResource } from './tracked.js';

/** Addresses with gaps between them, such as the rows of an image. */
export interface Runs {
  readonly count: number;
  forEach(visit: (start: number, end: number) => void): void;
}

/** The addresses from `start` up to `end`, or only the `runs` among them. */
export interface Extent {
  readonly start: number;
  readonly end: number;
  readonly runs: Runs | null;
}

/** One entry of a list, spelled out. */
export interface Access extends Extent {
  readonly resource: TrackedResource;
  readonly mode: Mode;
  /** When the memory was allocated. That matters only if it may be read. */
  readonly bornAt: number;
}

/** The accesses of one command or pass. */
export interface CommandAccesses {
  readonly accesses: Access[];
  /** When it was recorded. */
  readonly time: number;
  /** It may also use any resource that had escaped by this time. */
  readonly blindUntil: number | null;
}

const SLOT = 0;
const START = 1;
const END = 2;
const MODE = 3;
const BORN_AT = 4;
/** When the command was recorded, in its first access. In the others it is -1. */
const TIME = 5;
const FIELDS = 6;

/** In place of a slot, this marks an entry that stands for everything unknown. */
const UNKNOWN = -1;

export class AccessList {
  /** What the accesses are to. An access names its resource by its _slot_, which is its index here. */
  readonly resources: (TrackedResource | null)[] = [];
  /** The array is never cut back, so that it never has to grow again. */
  slotCount = 0;
  count = 0;
  hasUnknown = false;
  #numbers = NO_NUMBERS;
  #runs: Map<number, Runs> | null = null;

  /** The memory that its numbers take. */
  get byteLength(): number {
    return this.#numbers.length * Float64Array.BYTES_PER_ELEMENT;
  }

  /** `time` is -1 unless it starts a command. */
  add(slot: number, start: number, end: number, mode: Mode, bornAt: number, time: number): void {
    const at = FIELDS * this.count++;
    if (at === this.#numbers.length) this.#numbers = grown(this.#numbers, at + FIELDS);
    const numbers = this.#numbers;
    numbers[at + SLOT] = slot;
    numbers[at + START] = start;
    numbers[at + END] = end;
    numbers[at + MODE] = mode;
    numbers[at + BORN_AT] = bornAt;
    numbers[at + TIME] = time;
  }

  /** Narrows the latest access to these runs. */
  setRuns(runs: Runs): void {
    (this.#runs ??= new Map()).set(this.count - 1, runs);
  }

  addUnknown(blindUntil: number, time: number): void {
    this.hasUnknown = true;
    this.add(UNKNOWN, blindUntil, 0, 0, 0, time);
  }

  slotAt(index: number): number {
    return this.#numbers[FIELDS * index + SLOT]!;
  }

  startAt(index: number): number {
    return this.#numbers[FIELDS * index + START]!;
  }

  endAt(index: number): number {
    return this.#numbers[FIELDS * index + END]!;
  }

  modeAt(index: number): Mode {
    return this.#numbers[FIELDS * index + MODE] as Mode;
  }

  clear(): void {
    while (this.slotCount > 0) this.resources[--this.slotCount] = null;
    this.count = 0;
    this.hasUnknown = false;
    this.#runs = null;
  }

  /** Spells out the commands of these accesses. It is slow, and seldom needed unless something has failed. */
  *commands(first = 0, past = this.count): Generator<CommandAccesses> {
    const numbers = this.#numbers;
    for (let index = first; index < past;) {
      const time = numbers[FIELDS * index + TIME]!;
      const accesses: Access[] = [];
      let blindUntil = null;
      do {
        const [slot, start, end] = [this.slotAt(index), this.startAt(index), this.endAt(index)];
        const [mode, bornAt] = [this.modeAt(index), numbers[FIELDS * index + BORN_AT]!];
        const runs = this.#runs?.get(index) ?? null;
        if (slot === UNKNOWN) blindUntil = start;
        else accesses.push({ resource: this.resources[slot]!, start, end, runs, mode, bornAt });
      } while (++index < past && numbers[FIELDS * index + TIME] === -1);
      yield { accesses, time, blindUntil };
    }
  }
}
