import { perDevice } from '../core/per-device.js';
import { runReporting } from '../core/reports.js';

interface Held {
  gatesLeft: number;
  readonly action: () => void;
}

/** Recorded work that has yet to be submitted: the pending batch, or a `recordInto` scope. */
export class Gate {
  readonly held: Held[] = [];
  /** The memory that stays allocated only because of this work. */
  heldBytes = 0;
  /** Whether some of that is on its way back to a user's resource. */
  holdsBlocks = false;
}

/** Keeps frees waiting until the work that was recorded before them has been submitted. */
export class Holds {
  /** The gate of the timeline's pending commands, while it has any. */
  batch: Gate | null = null;
  readonly scopes = new Set<Gate>();
  readonly #due: (() => void)[] = [];
  #pauses = 0;

  /** Runs `action` once nothing recorded so far awaits its submit: at once, if nothing does. */
  afterRecordedWork(byteLength: number, action: () => void): void {
    if (this.batch) this.#hold([this.batch, ...this.scopes], byteLength, action);
    else this.afterScopes(action);
  }

  /** Runs `action` once every `recordInto` scope that is open now has ended. */
  afterScopes(action: () => void): void {
    if (this.scopes.size === 0) action();
    else this.#hold([...this.scopes], 0, action);
  }

  /** Says that the work behind `gate` has been submitted. */
  open(gate: Gate): void {
    if (gate === this.batch) this.batch = null;
    this.scopes.delete(gate);
    for (const held of gate.held) if (--held.gatesLeft === 0) this.#due.push(held.action);
    this.#runDue();
  }

  /** Deleters are users' code, and could free the operands of an operation that is half recorded. */
  pause(): void {
    this.#pauses++;
  }

  resume(): void {
    this.#pauses--;
    this.#runDue();
  }

  #runDue(): void {
    if (this.#pauses > 0 || this.#due.length === 0) return;
    for (const action of this.#due.splice(0)) runReporting(action);
  }

  #hold(gates: Gate[], byteLength: number, action: () => void): void {
    const held = { gatesLeft: gates.length, action };
    for (const gate of gates) {
      gate.held.push(held);
      gate.heldBytes += byteLength;
    }
  }
}

export const holdsOf = perDevice(() => new Holds());
