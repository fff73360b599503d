// The stack of the call that a check is being told of. A frame makes thousands of calls, and a stack
// costs several times as much as the call, so most events take theirs from a budget.

import type { EntryPoint } from '../../lifetime/tracking.js';
import { stackAbove } from './capture.js';

const FIRST_STACKS = 4096;
const STACKS_PER_SUBMIT = 32;

class CurrentCall {
  /** Tells one call from the next. */
  serial = 0;
  #entry: EntryPoint = stackAbove;
  #stack: string | null = null;

  /** `entry` has to be running for as long as `stack` is asked for. */
  begin(entry: EntryPoint): void {
    this.serial++;
    this.#entry = entry;
    this.#stack = null;
  }

  get hasStack(): boolean {
    return this.#stack !== null;
  }

  stack(): string {
    return (this.#stack ??= stackAbove(this.#entry));
  }
}

export const currentCall = new CurrentCall();

export class StackBudget {
  #left = FIRST_STACKS;

  /** The stack of the current call, or the empty string if the budget is spent. */
  take(): string {
    if (!currentCall.hasStack && this.#left === 0) return '';
    if (!currentCall.hasStack) this.#left--;
    return currentCall.stack();
  }

  submitted(): void {
    this.#left = Math.min(this.#left + STACKS_PER_SUBMIT, FIRST_STACKS);
  }
}
