// WebGPU says late whether a submit failed, and then none of its work has run. A read of what it
// should have written must reject, or stale bytes would pass for data. So results are handled in the
// order of the timeline: a read hears of every failure before it, and of none after it.

import type { Footprint } from '../commands/command-list.js';
import type { Allocation } from '../commands/region.js';
import { GpuPtrError, named } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
import { outOfMemory, type DeviceBuffer } from '../device/device-buffer.js';
import { ignore } from '../device/error-scopes.js';

/** Gives the error of a submit that failed, or else null. It never rejects. */
export type SubmitResult = Promise<GpuPtrError | null>;

export class SubmitResults {
  /** The number that the next submit will get. */
  nextSubmit = 1;
  readonly #lostWrites = new WeakMap<DeviceBuffer, LostWrites>();
  /** The end of the chain of results and checks. */
  #latest: Promise<unknown> = Promise.resolve();
  /** The first failure that `checkAll` has not reported yet. */
  #unreported: GpuPtrError | null = null;

  /** Follows a submit. `error` gives what went wrong with it, or null. */
  add(footprint: Footprint, error: Promise<unknown>): SubmitResult {
    const submit = this.nextSubmit++;
    const result = this.#latest
      .then(() => error)
      .then((cause) => (cause ? this.#markFailed(footprint, submit, cause) : null));
    this.#latest = result;
    return result;
  }

  /** Rejects if the allocation failed, or if a write to it was lost since it was last read. */
  checkRead(allocation: Allocation): Promise<void> {
    return this.#inTurn(async () => {
      await allocation.buffer.checked;
      const lost = this.#lostWrites.get(allocation.buffer)?.take(allocation);
      allocation.checkSucceeded();
      if (!lost) return;
      const message = `A write to ${named(allocation.label)} was lost. ${lost.message}`;
      throw new GpuPtrError(lost.code, message, { cause: lost.cause });
    });
  }

  /** Rejects with the first failure since it was last called. */
  checkAll(): Promise<void> {
    return this.#inTurn(() => {
      const failure = this.#unreported;
      this.#unreported = null;
      if (failure) throw failure;
    });
  }

  #inTurn(check: () => void | Promise<void>): Promise<void> {
    const result = this.#latest.then(check);
    this.#latest = result.catch(ignore);
    return result;
  }

  async #markFailed(footprint: Footprint, submit: number, cause: unknown): Promise<GpuPtrError> {
    const buffers = [...footprint.buffers()];
    await Promise.all(buffers.map((buffer) => buffer.checked));
    const error = explain(buffers, cause);
    for (const event of footprint.events) {
      if ('read' in event) {
        // That read rejects with this error, and so reports the writes before it.
        this.#lostWrites.get(event.read.buffer)?.take(event.read);
        continue;
      }
      const { buffer, byteOffset, end } = event;
      let lost = this.#lostWrites.get(buffer);
      if (!lost) this.#lostWrites.set(buffer, (lost = new LostWrites()));
      lost.add(byteOffset, { end, submit, error });
    }
    this.#unreported ??= error;
    errorReports.send(error);
    return error;
  }
}

function explain(buffers: DeviceBuffer[], cause: unknown): GpuPtrError {
  const lost = 'A submit failed and none of its work ran; write its destinations again.';
  const missing = buffers.find((buffer) => buffer.failure);
  if (!missing) {
    return new GpuPtrError('gpu-error', `${lost} ${(cause as Error).message}`, { cause });
  }
  const { message } = outOfMemory(missing.raw.label, missing.size);
  return new GpuPtrError('out-of-memory', `${lost} ${message}`, { cause: missing.failure });
}

interface LostWrite {
  readonly end: number;
  /** The number of the latest submit that should have written here. */
  readonly submit: number;
  readonly error: GpuPtrError;
}

/**
 * The ranges of one buffer that failed submits should have written, until a read has reported them.
 * They are kept by address, because a borrowed view and an owner can cover the same bytes.
 */
class LostWrites {
  readonly #byStart = new Map<number, LostWrite>();

  add(start: number, lost: LostWrite): void {
    const earlier = this.#byStart.get(start) ?? lost;
    const end = Math.max(earlier.end, lost.end);
    const submit = Math.max(earlier.submit, lost.submit);
    if (start < end) this.#byStart.set(start, { end, submit, error: earlier.error });
  }

  /** Clears an allocation's range, and gives what failed there during its life. */
  take({ byteOffset, end, firstSubmit }: Allocation): GpuPtrError | undefined {
    let error: GpuPtrError | undefined;
    for (const [start, lost] of [...this.#byStart]) {
      if (start >= end || lost.end <= byteOffset) continue;
      if (lost.submit >= firstSubmit) error ??= lost.error;
      this.#byStart.delete(start);
      this.add(start, { ...lost, end: byteOffset });
      this.add(end, lost);
    }
    return error;
  }
}
