import type { Dependent, UsageScope } from '../../usage/usage-scope.js';
import type { QueueRecord } from '../usage/events.js';
import type { Shadow } from './shadow.js';
import type { Sighting } from './tally.js';
import type { Loss, WriteHistory } from './write-history.js';

/** A write that has replaced one which was meant for a command. */
export interface Overwrite {
  readonly shadow: Shadow;
  readonly history: WriteHistory<Work>;
  readonly loss: Loss<Work>;
  readonly sighting: Sighting;
  /** One call may write many rows, and is one finding. */
  readonly call: number;
  /** Whether the library's timeline made it, and not the queue. */
  readonly isOnTimeline: boolean;
}

/** The commands of one encoder. What is wrong with them is a finding only once they are submitted. */
export class Work implements Dependent {
  isOpen = true;
  /** Each resource that it uses, with the stack of its first use. */
  shadows: Shadow[] = [];
  stacks: string[] = [];
  overwrites: Overwrite[] = [];

  /** `scope` may be another copy's. */
  constructor(
    readonly queue: QueueRecord,
    readonly scope: UsageScope,
    readonly onSubmit: (work: Work) => void,
  ) {
    scope.dependents.push(this);
  }

  scopeClosed(wasSubmitted: boolean): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    // A loss closes every scope, though none is submitted.
    if (wasSubmitted && !this.queue.device?.hasEnded) this.onSubmit(this);
    this.shadows = [];
    this.stacks = [];
    this.overwrites = [];
  }
}
