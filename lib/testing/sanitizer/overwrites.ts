// Follows the writes of one queue from submit to submit. write-history.ts has the rule.

import { RangeMap } from '../../core/range-map.js';
import { currentCall } from '../stacks/current-call.js';
import { writeClock, type Contents, type RangeUse } from '../usage/events.js';
import { ByteStore } from './kept-bytes.js';
import type { Shadow } from './shadow.js';
import type { Sighting } from './tally.js';
import type { Overwrite, Work } from './work.js';
import { WriteHistory } from './write-history.js';

/** The stack of the current call, or the empty string if that is not worth its cost. */
export type StackFor = (shadow: Shadow) => string;

/** The most buffers whose writes wait, past a submit, for their first command. */
const MAX_WAITING = 1024;
/** The epoch of what a buffer was created with, which is older than any frame. */
const AT_CREATION = -1;

export class Overwrites {
  readonly #stackFor: StackFor;
  readonly #bytes = new ByteStore();
  /** The resources whose history has news since the last submit, or an open command. */
  #written = new Set<Shadow>();
  /** The others that have a history, the oldest first. */
  readonly #waiting = new Set<Shadow>();
  /** Those that an unknown group or view could reach, and that no such has been drawn with since. */
  readonly #older = { buffers: new Set<Shadow>(), textures: new Set<Shadow>() };
  /** A write that replaced other bytes, with no command in between that is known. */
  #doubt: Sighting | null = null;
  #epoch = 0;
  readonly #reportedCalls = new Set<number>();

  constructor(stackFor: StackFor) {
    this.#stackFor = stackFor;
  }

  write(
    shadow: Shadow,
    start: number,
    end: number,
    contents: Contents,
    by: 'queue' | 'timeline' | 'mapping',
  ): void {
    if (start >= end) return;
    this.#written.add(shadow);
    const { isNew, kind } = shadow.resource;
    if (!isNew) this.#older[kind === 'buffer' ? 'buffers' : 'textures'].add(shadow);
    const history = (shadow.history ??= new WriteHistory());
    const replaced = history.addWrite({
      written: this.#bytes.keep(start, end, contents),
      isEarly: !shadow.lastScope?.isOpen,
      time: writeClock.now,
      epoch: by === 'mapping' ? AT_CREATION : this.#epoch,
      turn: history.turn,
      stack: this.#stackFor(shadow),
    });
    if (!replaced) return;
    const sightingOf = (isKnown: boolean, written: string, used: string): Sighting =>
      shadow.sighting(isKnown ? 'overwritten' : 'unseen', shadow.ownerAt(start), {
        written,
        used,
        overwritten: currentCall.stack(),
      });
    if (replaced.unclaimed) this.#doubt ??= sightingOf(false, replaced.unclaimed.stack, '');
    const [call, isOnTimeline] = [currentCall.serial, by === 'timeline'];
    for (const loss of replaced.losses) {
      const { write, command } = loss;
      const sighting = sightingOf(!command.isGuess, write.stack, command.stack);
      command.work.overwrites.push({ shadow, history, loss, sighting, call, isOnTimeline });
    }
  }

  /** Whether an overwrite is a finding, now that its command is being submitted. */
  isBug({ shadow, history, loss, call }: Overwrite): boolean {
    if (this.#reportedCalls.has(call) || !history.isStillLost(loss)) return false;
    const { write, command, start, end } = loss;
    if (!loss.isProven) {
      if (loss.wasDelivered || loss.isAppended || write.epoch !== command.epoch) return false;
      const filledLate = (shadow.filledLate ??= new RangeMap());
      const isRepeat = filledLate.within(start, end).some(({ value }) => value !== call);
      filledLate.set(start, end, call);
      // The next time, each event gets a stack.
      shadow.isSuspect = true;
      if (write.isEarly && !isRepeat) return false;
    }
    // A guess must not hide what is known of another command.
    if (!command.isGuess) this.#reportedCalls.add(call);
    return true;
  }

  command(shadow: Shadow, work: Work, use: Omit<RangeUse, 'resource' | 'mode'>): void {
    const { history } = shadow;
    const start = use.isRow ? use.start : shadow.startOf(use.start);
    const end = use.isRow ? use.end : shadow.endOf(use.end);
    const epoch = this.#epoch;
    if (!history?.wants(work, start, end, epoch)) return;
    this.#written.add(shadow);
    history.addCommand({
      work,
      start,
      end,
      time: writeClock.now,
      epoch,
      turn: history.turn,
      stack: this.#stackFor(shadow),
      isGuess: !use.isExact,
      selection: use.selection,
    });
  }

  unknownCommand(work: Work, isOnlyView: boolean): void {
    const { buffers, textures } = this.#older;
    for (const shadows of isOnlyView ? [textures] : [textures, buffers]) {
      if (shadows.size === 0) continue;
      for (const shadow of shadows) this.command(shadow, work, ANYWHERE);
      shadows.clear();
    }
  }

  /** A command that uses it has been submitted. */
  endTurn(shadow: Shadow): void {
    shadow.history!.turn++;
    this.#written.add(shadow);
  }

  forget(shadow: Shadow): void {
    shadow.history = null;
    const { buffers, textures } = this.#older;
    for (const shadows of [this.#written, this.#waiting, buffers, textures]) shadows.delete(shadow);
  }

  forgetAll(): void {
    for (const shadow of [...this.#written, ...this.#waiting]) this.forget(shadow);
  }

  /** Gives a write that would be a finding if an encoder that is not known had used it. */
  submitted(hasUnknownEncoder: boolean): Sighting | null {
    const [doubt, written, waiting] = [this.#doubt, this.#written, this.#waiting];
    this.#written = new Set();
    for (const shadow of written) {
      const { isNew, kind } = shadow.resource;
      const need = shadow.history!.prune(isNew && kind === 'buffer');
      waiting.delete(shadow);
      if (need === 'open commands') this.#written.add(shadow);
      else if (need) waiting.add(shadow);
      else shadow.history = null;
    }
    for (const shadow of waiting) {
      if (waiting.size <= MAX_WAITING && !hasUnknownEncoder) break;
      this.forget(shadow);
    }
    this.#reportedCalls.clear();
    this.#older.buffers.clear();
    this.#older.textures.clear();
    this.#bytes.submitted();
    this.#doubt = null;
    this.#epoch++;
    return doubt;
  }
}

const ANYWHERE = { start: 0, end: Infinity, isExact: false };
