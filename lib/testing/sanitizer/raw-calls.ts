// Tells the sanitizer of the program's own calls to WebGPU, as the usage tracker sees them.

import { READ } from '../../usage/tracked.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import { currentCall } from '../stacks/current-call.js';
import { memoryOfRaw } from '../tracker/raw-allocations.js';
import { useListeners, writeClock } from '../usage/events.js';
import type { Contents, QueueRecord, RangeUse, UseListener } from '../usage/events.js';
import type { ResourceRecord } from '../usage/resources.js';
import { followMapping } from './mapped-contents.js';
import { CANVAS_TEXTURE, useAfterFreeIn } from './refusals.js';
import type { Sanitizer } from './sanitizer.js';
import type { Sighting } from './tally.js';
import { MAX_WAITING_BYTES } from './write-history.js';

export class RawCalls implements UseListener {
  readonly #sanitizer: Sanitizer;
  /** The latest use of a canvas's texture that may have expired. Only WebGPU's error makes it a finding. */
  #lateCanvasUse: Pick<Sighting, 'resource' | 'label' | 'stacks'> | null = null;

  constructor(sanitizer: Sanitizer) {
    this.#sanitizer = sanitizer;
  }

  made(queue: QueueRecord, resource: ResourceRecord): void {
    const shadow = this.#sanitizer.shadowOf(resource);
    const { byteLength } = memoryOfRaw(resource.raw!);
    this.#sanitizer.begin(shadow, shadow.newLife(queue, null, 0, byteLength, resource.madeAt));
    const buffer = resource.raw as GPUBuffer;
    if (buffer.mapState !== 'mapped' || byteLength > MAX_WAITING_BYTES) return;
    followMapping(buffer, (start, bytes) => {
      if (!useListeners.includes(this)) return;
      writeClock.now++;
      const overwrites = this.#sanitizer.overwritesOf(queue);
      overwrites.write(shadow, start, start + bytes.length, { bytes, first: 0 }, 'mapping');
    });
  }

  destroyed(resource: ResourceRecord): void {
    const shadow = this.#sanitizer.shadowOf(resource);
    for (const life of shadow.unusedWithin(0, Infinity)) this.#sanitizer.unused.freed(shadow, life);
  }

  bound(queue: QueueRecord, scope: UsageScope, { resource, start, end, mode }: RangeUse): void {
    const shadow = this.#sanitizer.shadowOf(resource);
    if (resource.mayHaveExpired) {
      const stacks = { used: currentCall.stack(), made: resource.madeAt };
      this.#lateCanvasUse = { resource: CANVAS_TEXTURE, label: resource.label, stacks };
    }
    if (shadow.unwritten && mode !== READ) shadow.unmark('unwritten', start, end);
    this.#sanitizer.use(queue, scope, shadow, start, end);
  }

  ran(queue: QueueRecord, scope: UsageScope, use: RangeUse): void {
    const sanitizer = this.#sanitizer;
    const shadow = sanitizer.shadowOf(use.resource);
    if (shadow.history)
      sanitizer.overwritesOf(queue).command(shadow, sanitizer.workOf(queue, scope), use);
  }

  ranUnknown(queue: QueueRecord, scope: UsageScope, isOnlyView: boolean): void {
    const sanitizer = this.#sanitizer;
    sanitizer.overwritesOf(queue).unknownCommand(sanitizer.workOf(queue, scope), isOnlyView);
  }

  wrote(
    queue: QueueRecord,
    resource: ResourceRecord,
    start: number,
    end: number,
    contents: Contents,
  ): void {
    const sanitizer = this.#sanitizer;
    const shadow = sanitizer.shadowOf(resource);
    if (shadow.isFreed(start, end)) return sanitizer.usedFreed(queue, shadow, start);
    if (shadow.unwritten) shadow.unmark('unwritten', start, end);
    sanitizer.overwritesOf(queue).write(shadow, start, end, contents, 'queue');
  }

  submitting(queue: QueueRecord, scopes: readonly (UsageScope | undefined)[]): void {
    this.#sanitizer.submitting(queue, scopes);
  }

  refused(queue: QueueRecord, message: string): void {
    const sighting = useAfterFreeIn(message, currentCall.stack());
    if (!sighting) return;
    const canvas = this.#lateCanvasUse;
    if (sighting.resource === 'texture' && sighting.label === canvas?.label)
      Object.assign(sighting, canvas);
    // Dawn in Node refuses a write before the tracker has told of it.
    void Promise.resolve().then(() => {
      if (!this.#sanitizer.explained.has(sighting.label)) this.#sanitizer.report(sighting, queue);
    });
  }
}
