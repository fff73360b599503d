import type { Allocation } from '../core/allocation.js';
import { outOfMemory, type DeviceBuffer } from '../core/device-buffer.js';
import { ignore } from '../core/error-scopes.js';
import { GpuPtrError, named } from '../core/errors.js';
import { clock, LostWrites } from '../core/lost-writes.js';
import type { Region } from '../core/region.js';
import { errorReports } from '../core/reports.js';

/** How a submit ended. It never rejects. */
export type Verdict = Promise<GpuPtrError | null>;

let manifests = 0;

/** What one submit reads and writes. */
export class Manifest {
  readonly used: DeviceBuffer[] = [];
  readonly written: Allocation[] = [];
  readonly #id = ++manifests;

  add(source: Region | null, destination: Region): void {
    if (source) this.#use(source.buffer);
    this.#use(destination.buffer);
    const { allocation } = destination;
    if (allocation.listedIn !== this.#id) this.written.push(allocation);
    allocation.listedIn = this.#id;
  }

  #use(buffer: DeviceBuffer): void {
    if (buffer.listedIn !== this.#id) this.used.push(buffer);
    buffer.listedIn = this.#id;
  }
}

/**
 * Takes WebGPU's late word on each submit in the order of the timeline, so that a read hears of
 * every failure before it and of none after it.
 */
export class Verdicts {
  #latest: Promise<unknown> = Promise.resolve();
  #unsynchronized: GpuPtrError | null = null;

  /** Follows a submit. `error` gives what went wrong with it, or null. */
  add(manifest: Manifest, error: Promise<unknown>): Verdict {
    const { time } = clock;
    const verdict = this.#latest
      .then(() => error)
      .then((cause) => (cause ? this.#condemn(manifest, time, cause) : null));
    this.#latest = verdict;
    return verdict;
  }

  /** Rejects if the allocation failed, or if a write to it was lost since it was last read. */
  checkRead(allocation: Allocation): Promise<void> {
    return this.#inTurn(async () => {
      await allocation.buffer.checked;
      const lostWrite = allocation.buffer.lostWrites?.take(allocation);
      allocation.checkSucceeded();
      if (!lostWrite) return;
      const message = `A write to ${named(allocation.label)} was lost. ${lostWrite.message}`;
      throw new GpuPtrError(lostWrite.code, message, { cause: lostWrite.cause });
    });
  }

  /** Rejects with the first failure since it was last called. */
  checkAll(): Promise<void> {
    return this.#inTurn(() => {
      const failure = this.#unsynchronized;
      this.#unsynchronized = null;
      if (failure) throw failure;
    });
  }

  #inTurn(check: () => void | Promise<void>): Promise<void> {
    const result = this.#latest.then(check);
    this.#latest = result.catch(ignore);
    return result;
  }

  async #condemn({ used, written }: Manifest, time: number, cause: unknown): Promise<GpuPtrError> {
    await Promise.all(used.map((buffer) => buffer.checked));
    const error = explain(used, cause);
    for (const { buffer, byteOffset, end } of written) {
      (buffer.lostWrites ??= new LostWrites()).add(byteOffset, { end, time, error });
    }
    this.#unsynchronized ??= error;
    errorReports.send(error);
    return error;
  }
}

function explain(used: DeviceBuffer[], cause: unknown): GpuPtrError {
  const lost = 'A submit failed and none of its work ran; write its destinations again.';
  const missing = used.find((buffer) => buffer.failure);
  if (!missing) {
    return new GpuPtrError('gpu-error', `${lost} ${(cause as Error).message}`, { cause });
  }
  const { message } = outOfMemory(missing.raw.label, missing.size);
  return new GpuPtrError('out-of-memory', `${lost} ${message}`, { cause: missing.failure });
}
