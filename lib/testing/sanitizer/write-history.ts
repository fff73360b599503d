// Finds the writes to one resource that the queue overwrites before their commands have run.
//
// A write is _for_ the commands that are recorded from then until a command that uses the resource is
// submitted, which ends its _turn_. The queue runs every write ahead of every unsubmitted command, so a
// second write of other bytes takes the first away from them. That is a _loss_. But a program may also
// write placeholders, record, and fill in the real bytes late. So the loss of such an early write is a bug
// only with some proof: a later command that uses the same bytes, or an earlier loss at the same addresses.

import { RangeMap, type Entry } from '../../core/range-map.js';
import type { Selection } from '../usage/events.js';
import { differ, isZero, type Written } from './kept-bytes.js';

/** Only a few small writes are kept past a submit, since nothing may ever use them. */
const MAX_WAITING_WRITES = 16;
export const MAX_WAITING_BYTES = 64 << 10;

/** An event's place among the writes, among the submits, and among the resource's turns. */
export interface Moment {
  readonly time: number;
  readonly epoch: number;
  readonly turn: number;
  readonly stack: string;
}

export interface Write extends Moment {
  readonly written: Written;
  /** Whether it came before any open encoder used the resource, as a placeholder does. */
  readonly isEarly: boolean;
}

export interface Command<Work> extends Moment {
  readonly work: Work;
  readonly start: number;
  readonly end: number;
  /** Whether it is only possible that it uses the range. */
  readonly isGuess: boolean;
  readonly selection: Selection | undefined;
}

/** The addresses at which a command was to get the bytes of `write`, and that another write has replaced. */
export interface Loss<Work> {
  readonly write: Write;
  readonly command: Command<Work>;
  readonly start: number;
  readonly end: number;
  /** Whether another encoder has got the bytes, so that this one may have been recorded ahead for the next. */
  readonly wasDelivered: boolean;
  isProven: boolean;
  /** Whether a later draw picks other vertices there, which the new bytes may have been for. */
  isAppended: boolean;
}

export interface Replaced<Work> {
  readonly losses: readonly Loss<Work>[];
  /** A write of other bytes since the last submit, for which no command is known. */
  readonly unclaimed: Write | undefined;
}

type Claim<Work> = Pick<Loss<Work>, 'write' | 'command'>;

export class WriteHistory<Work extends { readonly isOpen: boolean }> {
  turn = 0;
  /** Whether a write's turn outlasts a submit that does not use the resource. */
  #mayWait = true;
  #writeCount = 0;
  #byteCount = 0;
  /** Most frames write a buffer once or in rising order, and so need no index. */
  #inOrder: Write[] = [];
  #index: RangeMap<Write> | null = null;
  #latest: Write | null = null;
  #commands: Command<Work>[] = [];
  /** It outlasts a write of equal bytes, which leaves the command what it was to get. */
  #claims: RangeMap<Claim<Work>> | null = null;
  #unproven: Loss<Work>[] = [];

  /** Whether a command of this work, on these addresses, would tell anything new. */
  wants(work: Work, start: number, end: number, epoch: number): boolean {
    const latest = this.#latest;
    if (!latest) return false;
    const isItsTurn = latest.turn === this.turn && (latest.epoch === epoch || this.#mayWait);
    if (!isItsTurn && this.#unproven.length === 0) return false;
    const last = this.#commands.at(-1);
    if (last?.work !== work || last.isGuess || last.selection) return true;
    return start < last.start || last.end < end || last.time < latest.time;
  }

  addCommand(command: Command<Work>): void {
    this.#commands.push(command);
    if (this.#unproven.length === 0) return;
    this.#unproven = this.#unproven.filter((loss) => (weigh(loss, command), !loss.isProven));
  }

  addWrite(write: Write): Replaced<Work> | null {
    const { start, end } = write.written;
    const isInOrder = !this.#index && start >= (this.#latest?.written.end ?? 0);
    this.#latest = write;
    this.#writeCount++;
    this.#byteCount += end - start;
    if (isInOrder) return (this.#inOrder.push(write), null);
    const index = this.#indexed();
    const parts = index.within(start, end);
    index.set(start, end, write);
    for (const part of parts) this.#claim(part);
    const losses = (this.#claims?.within(start, end) ?? []).flatMap((it) => this.#lose(it, write));
    const isUnclaimed = ({ value, start, end }: Entry<Write>): boolean =>
      value.epoch === write.epoch && differ(value.written, write.written, start, end);
    return { losses, unclaimed: losses.length > 0 ? undefined : parts.find(isUnclaimed)?.value };
  }

  /** Whether the command would get other bytes if it were submitted now. A write may have put them back. */
  isStillLost({ write, start, end }: Loss<Work>): boolean {
    return this.#indexed()
      .within(start, end)
      .some((part) => differ(write.written, part.value.written, part.start, part.end));
  }

  /** These addresses have a new owner. */
  forget(start: number, end: number): void {
    this.#indexed().delete(start, end);
    this.#claims?.delete(start, end);
  }

  /**
   * Drops the commands that have been submitted, and says what it is still needed for. `mayWait` is
   * false if the submit may have used the resource unseen.
   */
  prune(mayWait: boolean): 'open commands' | 'later commands' | null {
    this.#mayWait &&=
      mayWait && this.#writeCount <= MAX_WAITING_WRITES && this.#byteCount <= MAX_WAITING_BYTES;
    if (this.#commands.length > 0) this.#commands = this.#commands.filter(isOpen);
    if (this.#unproven.length > 0)
      this.#unproven = this.#unproven.filter(({ command }) => isOpen(command));
    if (this.#commands.length > 0) return 'open commands';
    return this.#mayWait && this.#latest?.turn === this.turn ? 'later commands' : null;
  }

  #indexed(): RangeMap<Write> {
    if (this.#index) return this.#index;
    const index = (this.#index = new RangeMap());
    for (const write of this.#inOrder.splice(0))
      index.set(write.written.start, write.written.end, write);
    return index;
  }

  /** Notes the commands that a part of a write was for, now that another write covers that part. */
  #claim({ value: write, start, end }: Entry<Write>): void {
    for (let at = this.#commands.length - 1; at >= 0; at--) {
      const command = this.#commands[at]!;
      if (command.time < write.time) break;
      const [first, last] = [Math.max(start, command.start), Math.min(end, command.end)];
      if (first >= last || command.turn !== write.turn || !isOpen(command)) continue;
      // Zeros from before the frame are only what new memory has anyway.
      if (command.epoch !== write.epoch && (!this.#mayWait || isZero(write.written))) continue;
      const claims = (this.#claims ??= new RangeMap());
      const isKnown = ({ value }: Entry<Claim<Work>>): boolean =>
        isOpen(value.command) && !value.command.isGuess;
      if (!command.isGuess || !claims.within(first, last).some(isKnown))
        claims.set(first, last, { write, command });
    }
  }

  #lose({ value: claim, start, end }: Entry<Claim<Work>>, by: Write): Loss<Work> | [] {
    if (!isOpen(claim.command) || !differ(claim.write.written, by.written, start, end)) return [];
    // The command has lost these bytes, and cannot lose them again.
    this.#claims!.delete(start, end);
    const wasDelivered = claim.write.turn !== this.turn;
    const loss = { ...claim, start, end, wasDelivered, isProven: false, isAppended: false };
    this.#unproven.push(loss);
    return loss;
  }
}

function isOpen({ work }: Command<{ readonly isOpen: boolean }>): boolean {
  return work.isOpen;
}

/** If a later command uses the bytes that an earlier one has lost, each was to get its own. */
function weigh<Work>(loss: Loss<Work>, later: Command<Work>): void {
  const { command, start, end, wasDelivered } = loss;
  if (later.end <= start || end <= later.start) return;
  if (later.selection && command.selection && areApart(later.selection, command.selection))
    loss.isAppended = true;
  else loss.isProven = !wasDelivered || later.work === command.work;
}

/** A batcher appends to one buffer, and each of its draws picks other vertices. */
function areApart(a: Selection, b: Selection): boolean {
  if (a.source !== b.source) return false;
  return a.base !== b.base || a.end <= b.start || b.end <= a.start;
}
