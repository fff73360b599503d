// Follows the writes of one queue from submit to submit. write-history.ts has the rule.

import { currentCall } from '../stacks/current-call.js';
import { writeClock, type Contents, type RangeUse } from '../usage/events.js';
import { ByteStore } from './kept-bytes.js';
import type { Shadow } from './shadow.js';
import type { Sighting } from './tally.js';
import type { Work } from './work.js';
import { WriteHistory } from './write-history.js';

/** The stack of the current call, or the empty string if that is not worth its cost. */
export type StackFor = (shadow: Shadow) => string;

export class Overwrites {
  readonly #stackFor: StackFor;
  readonly #bytes = new ByteStore();
  /** The resources that have a history. */
  #written = new Set<Shadow>();
  /** Those of them that an unknown group or view could reach, and that no such has been drawn with since. */
  readonly #older = { buffers: new Set<Shadow>(), textures: new Set<Shadow>() };
  /** A write that replaced other bytes, with no command in between that is known. */
  #doubt: Sighting | null = null;
  #epoch = 0;
  /** One call may write many rows, and is one finding. */
  #reportedCall = 0;

  constructor(stackFor: StackFor) {
    this.#stackFor = stackFor;
  }

  write(
    shadow: Shadow,
    start: number,
    end: number,
    contents: Contents,
    isOnTimeline: boolean,
  ): void {
    if (start >= end) return;
    if (!shadow.history) this.#written.add(shadow);
    const { isNew, kind } = shadow.resource;
    if (!isNew) this.#older[kind === 'buffer' ? 'buffers' : 'textures'].add(shadow);
    const replaced = (shadow.history ??= new WriteHistory()).addWrite({
      written: this.#bytes.keep(start, end, contents),
      time: writeClock.now,
      epoch: this.#epoch,
      stack: this.#stackFor(shadow),
    });
    if (!replaced || this.#reportedCall === currentCall.serial) return;
    const { write, command } = replaced;
    if (!command && this.#doubt) return;
    const sighting = shadow.sighting(
      command?.isGuess === false ? 'overwritten' : 'unseen',
      shadow.ownerAt(start),
      {
        written: write.stack,
        used: command?.stack ?? '',
        overwritten: currentCall.stack(),
      },
    );
    if (!command) return void (this.#doubt = sighting);
    this.#reportedCall = currentCall.serial;
    command.work.overwrites.push({ shadow, sighting, isOnTimeline });
  }

  command(shadow: Shadow, work: Work, use: Pick<RangeUse, 'start' | 'end' | 'isExact'>): void {
    const { history } = shadow;
    const [start, end, epoch] = [shadow.startOf(use.start), shadow.endOf(use.end), this.#epoch];
    if (!history?.wants(work, start, end, epoch)) return;
    const stack = this.#stackFor(shadow);
    history.addCommand({
      work,
      start,
      end,
      time: writeClock.now,
      epoch,
      stack,
      isGuess: !use.isExact,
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

  forget(shadow: Shadow): void {
    shadow.history = null;
    for (const shadows of [this.#written, this.#older.buffers, this.#older.textures])
      shadows.delete(shadow);
  }

  /** Gives a write that would be a finding if an encoder that is not known had used it. */
  submitted(): Sighting | null {
    const [doubt, written] = [this.#doubt, this.#written];
    this.#written = new Set();
    for (const shadow of written) {
      if (shadow.history!.prune()) this.#written.add(shadow);
      else shadow.history = null;
    }
    this.#older.buffers.clear();
    this.#older.textures.clear();
    this.#bytes.submitted();
    this.#doubt = null;
    this.#epoch++;
    return doubt;
  }
}

const ANYWHERE = { start: 0, end: Infinity, isExact: false };
