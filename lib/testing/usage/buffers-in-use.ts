// An engine's pool hides a leak: while the pool has spare buffers, the leak creates none. But each run
// of a leaking step leaves behind a buffer that no later run touches, and this finds those. A pool that
// hands out its oldest buffer first leaves all behind for a while, so it also learns how long that is.

import type { Leak } from '../../core/errors.js';
import { READ } from '../../usage/tracked.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import { StackBudget } from '../stacks/current-call.js';
import { memoryOfRaw } from '../tracker/raw-allocations.js';
import type { QueueRecord, RangeUse, UseListener } from './events.js';
import type { ResourceRecord } from './resources.js';

/** A raw buffer that some round used, that the latest did not, and that has not been destroyed. */
export interface AbandonedBuffer extends Leak {
  /** Where it was last written, or the empty string. `stack` is where it was made. */
  readonly writtenAt: string;
  readonly firstWrittenAt: string;
  /** Whether it has been idle for longer than any buffer that was then used again. */
  readonly isOverdue: boolean;
  /** Whether the round before the latest used it. */
  readonly isRecent: boolean;
}

interface LastUse {
  readonly queue: QueueRecord;
  round: number;
  firstWrittenAt: string | null;
  writtenAt: string;
}

export class BuffersInUse implements UseListener {
  readonly #buffers = new Map<ResourceRecord, LastUse>();
  #budget = new StackBudget();
  #round = 0;
  /** The most rounds that have come between two uses of a buffer. */
  #longestGap = 0;

  /** Without `counts`, every raw buffer does. */
  constructor(
    readonly counts: (queue: QueueRecord, buffer: ResourceRecord) => boolean = () => true,
  ) {}

  endRound(): AbandonedBuffer[] {
    const round = this.#round++;
    this.#budget = new StackBudget();
    return [...this.#buffers].flatMap(([resource, last]) => {
      const { raw, label, tracked, madeAt: stack } = resource;
      const memory = raw && memoryOfRaw(raw);
      // The library's pools hide nothing, since their blocks have owners.
      const isExcused = memory?.ignored || tracked.isKnownToLibrary || last.queue.device?.hasEnded;
      if (last.round === round || isExcused) return [];
      const [byteLength, usage, isRecent] = [
        tracked.end,
        memory?.usage ?? 0,
        last.round === round - 1,
      ];
      return {
        kind: 'buffer',
        label,
        byteLength,
        usage,
        stack,
        writtenAt: last.writtenAt,
        firstWrittenAt: last.firstWrittenAt ?? '',
        isOverdue: round - last.round > this.#longestGap,
        isRecent,
      };
    });
  }

  bound(queue: QueueRecord, _scope: UsageScope, { resource, mode }: RangeUse): void {
    this.#note(queue, resource, mode !== READ);
  }

  wrote(queue: QueueRecord, resource: ResourceRecord): void {
    this.#note(queue, resource, true);
  }

  destroyed(resource: ResourceRecord): void {
    this.#buffers.delete(resource);
  }

  submitting(): void {
    this.#budget.submitted();
  }

  #note(queue: QueueRecord, resource: ResourceRecord, writes: boolean): void {
    if (resource.kind !== 'buffer' || resource.destroyedAt !== null) return;
    let last = this.#buffers.get(resource);
    if (!last && !this.counts(queue, resource)) return;
    if (!last)
      this.#buffers.set(
        resource,
        (last = { queue, round: this.#round, firstWrittenAt: null, writtenAt: '' }),
      );
    this.#longestGap = Math.max(this.#longestGap, this.#round - last.round - 1);
    last.round = this.#round;
    if (!writes) return;
    last.writtenAt = this.#budget.take();
    last.firstWrittenAt ??= last.writtenAt;
  }
}
