// Under `attach`, each encoder that a user or an engine makes has a fence, which holds the device's
// frees until the encoder is submitted. WebGPU has no way to discard an encoder, so one that is simply
// dropped would hold them for ever. It counts as abandoned once it is collected, or is overdue.

import { GpuPtrError, named } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import { GUARDS } from '../device/getter-guards.js';
import { patch } from '../device/patch.js';
import { unwatch, watch, type Watch } from '../lifetime/finalizer.js';
import { PendingFrees, type SubmitFence } from '../lifetime/pending-frees.js';
import type { EncoderStatus } from './queue.js';

/** An encoder is overdue after both. Either alone is normal, in a slow frame or in a fast loop. */
const OVERDUE = { ms: 1000, submits: 60 };

const ENCODER_GUARDS = Object.entries(GUARDS.GPUCommandEncoder);

/** Reachable from an encoder and from its command buffer, so it is collected when both are gone. */
interface Token {
  readonly encoder: GPUCommandEncoder;
  readonly record: EncoderRecord;
  readonly restores: readonly (() => void)[];
}

interface EncoderRecord {
  readonly fence: SubmitFence;
  readonly status: EncoderStatus;
  readonly madeAtMs: number;
  /** The counts of submits and of frees when it was made. */
  readonly submits: number;
  readonly frees: number;
  /** Strong until the current job ends, by when most encoders have been submitted. */
  token: { deref(): Token | undefined } | null;
  watch: Watch | null;
  abandoned: boolean;
}

export class UsersEncoders {
  readonly #frees: PendingFrees;
  /** The oldest comes first. */
  readonly #open = new Set<EncoderRecord>();
  readonly #tokens = new WeakMap<GPUCommandBuffer, Token>();
  #submits = 0;
  #weakeningScheduled = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(device: DeviceState) {
    this.#frees = device.get(PendingFrees);
  }

  add(encoder: GPUCommandEncoder): EncoderStatus {
    const tokens = this.#tokens;
    const record: EncoderRecord = {
      fence: this.#frees.openForEncoder(),
      status: { is: 'open' },
      madeAtMs: performance.now(),
      submits: this.#submits,
      frees: this.#frees.count,
      token: { deref: () => token },
      watch: null,
      abandoned: false,
    };
    const restoreFinish = patch(encoder, 'finish', (original) => {
      return function (...args) {
        const commandBuffer = original.apply(this, args) as GPUCommandBuffer;
        tokens.set(commandBuffer, token);
        return commandBuffer;
      };
    });
    const restoreGuards = ENCODER_GUARDS.map(([name, guard]) => patch(encoder, name, guard));
    const token: Token = { encoder, record, restores: [restoreFinish, ...restoreGuards] };
    this.#open.add(record);
    if (!this.#weakeningScheduled) void Promise.resolve().then(this.#weakenAll);
    this.#weakeningScheduled = true;
    return record.status;
  }

  /** Hears of every submit on the queue, just after it. */
  submitted(commandBuffers: readonly GPUCommandBuffer[]): void {
    this.#submits++;
    for (const commandBuffer of commandBuffers) {
      const token = this.#tokens.get(commandBuffer);
      if (!token) continue;
      const { record, encoder } = token;
      if (record.abandoned && record.frees < this.#frees.count) reportLateSubmit(encoder);
      record.status.is = 'submitted';
      this.#close(record);
    }
    this.#abandonOverdue();
  }

  /** Lets the held frees go ahead, since the submits that they wait for will no longer be seen. */
  forgetAll(): void {
    clearTimeout(this.#timer);
    for (const record of this.#open) {
      for (const restore of record.token?.deref()?.restores ?? []) restore();
      this.#close(record);
    }
  }

  #close(record: EncoderRecord): void {
    if (!this.#open.delete(record)) return;
    if (record.status.is === 'open') record.status.is = 'forgotten';
    if (record.watch) unwatch(record.watch);
    this.#frees.signal(record.fence);
  }

  #abandonOverdue(): void {
    for (const record of this.#open) {
      if (this.#submits - record.submits < OVERDUE.submits) return;
      const msLeft = record.madeAtMs + OVERDUE.ms - performance.now();
      if (msLeft > 0) return this.#checkAgainIn(msLeft);
      record.abandoned = true;
      this.#close(record);
    }
  }

  #checkAgainIn(ms: number): void {
    if (this.#timer !== undefined) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#abandonOverdue();
    }, ms);
    // In Node a timer would keep the process alive.
    (this.#timer as { unref?(): void }).unref?.();
  }

  readonly #weakenAll = (): void => {
    this.#weakeningScheduled = false;
    for (const record of this.#open) {
      if (record.watch) continue;
      const token = record.token!.deref()!;
      record.token = new WeakRef(token);
      record.watch = watch(token, this.#closerOf(record));
    }
  };

  /** A method of its own, so that the closure cannot see the token. */
  #closerOf(record: EncoderRecord): { onCollected(): void } {
    return { onCollected: () => this.#close(record) };
  }
}

function reportLateSubmit({ label }: GPUCommandEncoder): void {
  const message =
    `The encoder ${named(label)} was submitted after it had counted as abandoned: it stayed open ` +
    `for over a second and ${OVERDUE.submits} submits. Memory that was freed meanwhile was not held ` +
    'for it. Submit it sooner, or keep the owners of what it uses until then.';
  errorReports.send(new GpuPtrError('usage', message));
}
