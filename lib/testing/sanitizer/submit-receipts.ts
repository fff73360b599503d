// WebGPU's own error is the only evidence of a use after free through an object that is older than the check.
// An error scope from outside the check swallows that error, and nothing can look into a scope without
// ending it. But WebGPU runs all of a submit or none of it. So each submit of something older takes along a
// command that clears one word, and a word that is still set shows that its submit was refused.

import { BufferUsage } from '../../core/buffer-usage.js';
import { DeviceState } from '../../device/device-state.js';
import { MADE_BY_LIBRARY } from '../../lifetime/gpu-resource.js';
import { SEES_ALL, type UsageScope } from '../../usage/usage-scope.js';
import { currentCall, StackBudget } from '../stacks/current-call.js';
import type { QueueRecord, RangeUse, UseListener } from '../usage/events.js';

const WORDS = 4096;
const MAP_READ = 1;

interface Sheet {
  readonly buffer: GPUBuffer;
  /** The stack of each submit that has a word in it. */
  readonly stacks: string[];
}

export class SubmitReceipts implements UseListener {
  readonly #device: GPUDevice | 'all';
  readonly #sheets = new Map<QueueRecord, Sheet>();
  readonly #usesOlder = new WeakSet<UsageScope>();
  /** The queues whose errors have been heard, and so are not swallowed. */
  readonly #heard = new Set<QueueRecord>();
  readonly #budget = new StackBudget();
  readonly #refusals: Promise<[QueueRecord, string] | null>[] = [];

  constructor(device: GPUDevice | 'all') {
    this.#device = device;
  }

  bound(_queue: QueueRecord, scope: UsageScope, { resource }: RangeUse): void {
    if (!resource.isNew) this.#usesOlder.add(scope);
  }

  refused(queue: QueueRecord): void {
    this.#heard.add(queue);
  }

  submitting(
    queue: QueueRecord,
    scopes: readonly (UsageScope | undefined)[],
    appended: GPUCommandBuffer[],
  ): void {
    const raw = queue.raw?.deref();
    if (!raw || queue.isInOwnCall || (this.#device !== 'all' && this.#device !== raw)) return;
    const isSeen = (scope: UsageScope | undefined): boolean =>
      scope?.blindUntil === SEES_ALL && !this.#usesOlder.has(scope);
    if (scopes.every(isSeen)) return;
    currentCall.begin(this.submitting);
    const stack = this.#budget.take();
    this.#budget.submitted();
    DeviceState.of(raw).ownCall(() => {
      const { buffer, stacks } = this.#sheetOf(queue, raw);
      const encoder = raw.createCommandEncoder();
      encoder.clearBuffer(buffer, 4 * stacks.length, 4);
      // A frame's submits repeat, and equal strings need be kept only once.
      stacks.push(stacks.find((other) => other === stack) ?? stack);
      appended.push(encoder.finish());
    });
  }

  /** Gives the stack of a submit that was refused with no error heard, or else undefined. */
  async end(): Promise<string | undefined> {
    for (const queue of this.#sheets.keys()) this.#collect(queue);
    const refusals = await Promise.all(this.#refusals);
    return refusals.find((each) => each && !this.#heard.has(each[0]))?.[1];
  }

  #sheetOf(queue: QueueRecord, device: GPUDevice): Sheet {
    if (this.#sheets.get(queue)?.stacks.length === WORDS) this.#collect(queue);
    if (!this.#sheets.has(queue)) {
      const usage = BufferUsage.MAP_READ | BufferUsage.COPY_DST;
      const descriptor = {
        label: 'gpu-ptr receipts',
        size: 4 * WORDS,
        usage,
        [MADE_BY_LIBRARY]: true,
      };
      const buffer = device.createBuffer(descriptor);
      device.queue.writeBuffer(buffer, 0, new Uint32Array(WORDS).fill(1));
      this.#sheets.set(queue, { buffer, stacks: [] });
    }
    return this.#sheets.get(queue)!;
  }

  #collect(queue: QueueRecord): void {
    const { buffer, stacks } = this.#sheets.get(queue)!;
    this.#sheets.delete(queue);
    const read = (): [QueueRecord, string] | null => {
      const at = new Uint32Array(buffer.getMappedRange(), 0, stacks.length).indexOf(1);
      return at < 0 ? null : [queue, stacks[at]!];
    };
    // It cannot be mapped once its device has ended, and the check reports a loss by itself.
    const refusal = buffer.mapAsync(MAP_READ).then(read, () => null);
    this.#refusals.push(refusal.finally(() => buffer.destroy()));
  }
}
