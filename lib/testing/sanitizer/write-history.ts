// Finds the writes to one resource that the queue overwrites before their commands have run.
//
// A write is _for_ the commands that are recorded from then until the next submit, and stays so while
// their encoder is open. The queue runs every write ahead of every unsubmitted command, so a second
// write of other bytes takes the first away from them. A write that follows its command, with no earlier
// one for that command, is the usual way to fill a buffer late, and is right.

import { RangeMap } from '../../core/range-map.js';
import { differ, type Written } from './kept-bytes.js';

/** An event's place among the writes, and among the submits. */
export interface Moment {
  readonly time: number;
  readonly epoch: number;
  readonly stack: string;
}

export interface Write extends Moment {
  readonly written: Written;
}

export interface Command<Work> extends Moment {
  readonly work: Work;
  readonly start: number;
  readonly end: number;
  /** Whether it is only possible that it uses the range. */
  readonly isGuess: boolean;
}

/** An earlier write that a new one replaces with other bytes, and the command that it was for, if any. */
export interface Replaced<Work> {
  readonly write: Write;
  readonly command: Command<Work> | null;
}

export class WriteHistory<Work extends { readonly isOpen: boolean }> {
  /** Most frames write a buffer once or in rising order, and so need no index. */
  #inOrder: Write[] = [];
  #index: RangeMap<Write> | null = null;
  #latest: Write | null = null;
  #commands: Command<Work>[] = [];

  /** Whether a command of this work, on these addresses, would tell anything new. */
  wants(work: Work, start: number, end: number, epoch: number): boolean {
    const latest = this.#latest;
    if (latest?.epoch !== epoch) return false;
    const last = this.#commands.at(-1);
    const isCovered =
      last?.work === work && !last.isGuess && last.start <= start && end <= last.end;
    return !isCovered || last.time < latest.time;
  }

  addCommand(command: Command<Work>): void {
    this.#commands.push(command);
  }

  addWrite(write: Write): Replaced<Work> | null {
    const { start, end } = write.written;
    const isInOrder = !this.#index && start >= (this.#latest?.written.end ?? 0);
    this.#latest = write;
    if (isInOrder) return (this.#inOrder.push(write), null);
    const index = this.#indexed();
    let replaced: Replaced<Work> | null = null;
    for (const part of index.within(start, end)) {
      const command = this.#commandFor(part.value, write, part.start, part.end);
      if (command && replaced?.command?.isGuess !== false)
        replaced = { write: part.value, command };
      else if (!replaced && differ(part.value.written, write.written, part.start, part.end))
        replaced = { write: part.value, command: null };
    }
    index.set(start, end, write);
    return replaced;
  }

  /** These addresses have a new owner. */
  forget(start: number, end: number): void {
    this.#indexed().delete(start, end);
  }

  /** Drops the commands that have been submitted, and says whether any is left. */
  prune(): boolean {
    if (!this.#commands.some(({ work }) => work.isOpen)) return false;
    this.#commands = this.#commands.filter(({ work }) => work.isOpen);
    return true;
  }

  #indexed(): RangeMap<Write> {
    if (this.#index) return this.#index;
    const index = (this.#index = new RangeMap());
    for (const write of this.#inOrder.splice(0))
      index.set(write.written.start, write.written.end, write);
    return index;
  }

  #commandFor(earlier: Write, later: Write, start: number, end: number): Command<Work> | null {
    let guess = null;
    for (let at = this.#commands.length - 1; at >= 0; at--) {
      const command = this.#commands[at]!;
      if (command.time < earlier.time) break;
      const [first, last] = [Math.max(start, command.start), Math.min(end, command.end)];
      if (first >= last || command.epoch !== earlier.epoch || !command.work.isOpen) continue;
      if (!differ(earlier.written, later.written, first, last)) continue;
      if (!command.isGuess) return command;
      guess ??= command;
    }
    return guess;
  }
}
