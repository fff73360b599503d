// WebGPU says late whether a submit failed, and then none of its work has run. A read of what it
// should have written must reject, or stale bytes would pass for data. So results are handled in the
// order of the timeline: a read hears of every failure before it, and of none after it.

import type { Footprint } from '../commands/command-list.js';
import type { ReadOrigin } from '../commands/command.js';
import type { Allocation } from '../commands/region.js';
import { GpuPtrError, named } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
import { Caches } from '../device/caches.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';
import { LostWrites } from './lost-writes.js';

/** Gives the error of a submit that failed, or else null. It never rejects. */
export type SubmitResult = Promise<GpuPtrError | null>;

export class SubmitResults {
  /** The number that the next submit will get. */
  nextSubmit = 1;
  readonly #lostWrites = new WeakMap<DeviceBuffer, LostWrites>();
  readonly #lostTextures = new WeakMap<GPUTexture, GpuPtrError>();
  /** The end of the chain of results and checks. */
  #latest: Promise<unknown> = Promise.resolve();
  /** The first failure that `checkAll` has not reported yet. */
  #unreported: GpuPtrError | null = null;
  /** The failure of a submit with a user's pass, until a promise has reported it. */
  #lostPass: GpuPtrError | null = null;
  /** The same for a dispatch that was given a texture view, which may be of any texture. */
  #lostViewWrite: GpuPtrError | null = null;

  constructor(readonly device: DeviceState) {}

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
  checkRead(origin: ReadOrigin): Promise<void> {
    return this.#inTurn(async () => {
      const allocation = 'texture' in origin ? null : origin;
      await allocation?.buffer.checked;
      const lostWrite = this.#takeLostWrite(origin);
      // Nobody knows what a user's pass writes, but it can only be something that they have seen.
      const suspect = allocation
        ? allocation.buffer.exposed && this.#lostPass
        : (this.#lostViewWrite ?? this.#lostPass);
      const lost = lostWrite ?? suspect;
      if (lost) this.#markReported(lost);
      allocation?.checkSucceeded();
      if (!lost) return;
      const verb = lostWrite ? 'was' : 'may have been';
      const message = `A write to ${named(origin.label)} ${verb} lost. ${lost.message}`;
      throw new GpuPtrError(lost.code, message, { cause: lost.cause });
    });
  }

  /** Lets the next read of `to` hear of what was lost in `from`, whose place it takes. */
  passOnLostWrites(from: Allocation, to: Allocation): void {
    const submit = this.nextSubmit;
    void this.#inTurn(() => {
      const error = this.#takeLostWrite(from);
      if (error) this.#addLostWrite(to, submit, error);
    });
  }

  /** Rejects with the first failure since it was last called. */
  checkAll(): Promise<void> {
    return this.#inTurn(() => {
      const failure = this.#unreported;
      this.#unreported = this.#lostPass = this.#lostViewWrite = null;
      if (failure) throw failure;
    });
  }

  #inTurn(check: () => void | Promise<void>): Promise<void> {
    const result = this.#latest.then(check);
    this.#latest = result.catch(ignore);
    return result;
  }

  #addLostWrite({ buffer, byteOffset, end }: Allocation, submit: number, error: GpuPtrError): void {
    let lost = this.#lostWrites.get(buffer);
    if (!lost) this.#lostWrites.set(buffer, (lost = new LostWrites()));
    lost.add({ start: byteOffset, end, submit, error });
  }

  #takeLostWrite(origin: ReadOrigin): GpuPtrError | undefined {
    if (!('texture' in origin)) return this.#lostWrites.get(origin.buffer)?.take(origin);
    const error = this.#lostTextures.get(origin.texture);
    this.#lostTextures.delete(origin.texture);
    return error;
  }

  #markReported(error: GpuPtrError): void {
    if (this.#lostPass === error) this.#lostPass = null;
    if (this.#lostViewWrite === error) this.#lostViewWrite = null;
  }

  async #markFailed(footprint: Footprint, submit: number, cause: unknown): Promise<GpuPtrError> {
    const buffers = footprint.buffers();
    await Promise.all([...buffers].map((buffer) => buffer.checked));
    const error = explain(buffers, cause);
    await this.#dropPossibleCauses(buffers);
    if (footprint.hasUsersPass) this.#lostPass = joined(this.#lostPass, error);
    for (const event of footprint.events) {
      if ('read' in event) {
        // That read rejects with this error, and so reports the writes before it.
        this.#takeLostWrite(event.read);
        this.#markReported(error);
      } else if (!('written' in event)) {
        this.#addLostWrite(event, submit, error);
      } else if (event.written === 'unknown') {
        this.#lostViewWrite = joined(this.#lostViewWrite, error);
      } else {
        this.#lostTextures.set(event.written, error);
      }
    }
    this.#unreported ??= error;
    errorReports.send(error);
    return error;
  }

  /** A buffer that was destroyed behind its pool's back would otherwise fail every later submit too. */
  async #dropPossibleCauses(used: Set<DeviceBuffer>): Promise<void> {
    const caches = this.device.get(Caches).all();
    const kept = new Set(caches.flatMap((cache) => [...(cache.buffers?.() ?? [])]));
    const suspects = [...kept].filter((buffer) => buffer.exposed || used.has(buffer));
    await Promise.all(suspects.map((buffer) => buffer.recheck()));
    for (const cache of caches) cache.dropFailed?.();
  }
}

/** Stands for both failures. It is a new object, so that a report of only one does not clear it. */
function joined(first: GpuPtrError | null, next: GpuPtrError): GpuPtrError {
  if (!first || first === next) return next;
  return new GpuPtrError(first.code, first.message, { cause: first.cause });
}

function explain(buffers: Set<DeviceBuffer>, cause: unknown): GpuPtrError {
  const lost =
    'A submit failed and none of its work ran. Mend the cause, then write its destinations again.';
  const missing = [...buffers].find((buffer) => buffer.failure?.code === 'out-of-memory');
  const reason = missing?.error(missing.raw.label, missing.size);
  if (reason)
    return new GpuPtrError(reason.code, `${lost} ${reason.message}`, { cause: reason.cause });
  return new GpuPtrError('gpu-error', `${lost} ${(cause as Error).message}`, { cause });
}
