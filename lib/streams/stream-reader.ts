// What `openStream` and `copyStream` share: it takes bytes from a source in order, for the host or for a
// sink. Any failure ends it for good, and cancels the source.

import { checkFunction, hasMethod, wrongType } from '../core/checks.js';
import { GpuPtrError, named } from '../core/errors.js';
import { bytesOf, isBinary } from '../core/host-data.js';
import { onRejection, runReporting } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';
import type { Sink } from '../pointers/texel-operand.js';
import type { ChunkSource } from './chunk-source.js';
import { StreamedUpload } from './streamed-upload.js';

export interface OpenStreamOptions {
  /** Ends the stream. */
  readonly signal?: AbortSignal | undefined;
  /** Called after each chunk, or the part of the last that was used, with how many bytes have been taken. */
  readonly onProgress?: ((byteCount: number) => void) | undefined;
}

/** @internal */
export function checkStreamOptions({ signal, onProgress }: OpenStreamOptions): void {
  if (onProgress !== undefined) checkFunction('onProgress', onProgress);
  if (signal !== undefined && !hasMethod(signal, 'throwIfAborted'))
    wrongType('the signal', 'an AbortSignal', signal);
}

const NO_BYTES = new Uint8Array(0);

/** @internal */
export class StreamReader {
  /** How many bytes have been taken. */
  position = 0;
  /** Why it has ended, unless it is still open. */
  ending: { readonly reason: unknown } | null = null;
  readonly #chunks: ChunkSource;
  readonly #options: OpenStreamOptions;
  readonly #sharesSubmits: boolean;
  readonly #uploads = new Map<DeviceState, StreamedUpload>();
  /** What has not been taken of the latest chunk. */
  #rest: Uint8Array = NO_BYTES;
  /** What the call in hand is doing, for an error. */
  #task = '';
  /** Rejects the wait in hand. Racing each against one long-lived promise would keep every chunk. */
  #interrupt: (reason: unknown) => void = ignore;

  constructor(chunks: ChunkSource, options: OpenStreamOptions, sharesSubmits: boolean) {
    this.#chunks = chunks;
    this.#options = { signal: options.signal, onProgress: options.onProgress };
    this.#sharesSubmits = sharesSubmits;
    if (options.signal?.aborted) this.#onAbort();
    else options.signal?.addEventListener('abort', this.#onAbort);
  }

  /** Gives the next `count` bytes to `take`, a piece at a time. */
  async readEach(
    count: number,
    task: string,
    take: (bytes: Uint8Array, done: number) => void,
  ): Promise<void> {
    await this.#run(task, async () => {
      for (let done = 0; done < count;) {
        if (this.#rest.length === 0 && !(await this.#nextChunk()))
          throw this.#endedEarly(done, count);
        const bytes = this.#rest.subarray(0, count - done);
        take(bytes, done);
        done += this.#advance(bytes.length);
      }
    });
  }

  /**
   * Fills a sink, and gives how many bytes it took. That is all it has room for, unless `partial`. With
   * `takesAll`, the source has to end there.
   */
  copyTo(sink: Sink, partial = false, takesAll = false): Promise<number> {
    const { device, control, byteLength } = sink;
    const upload = this.#uploadTo(device);
    const onRetract = (from: number): unknown =>
      (from === 0 || from < sink.end) && this.end(goneError(sink));
    return this.#run(`while it filled ${named(sink.label)}`, async () => {
      control?.extras.onRetract.add(onRetract);
      let done = 0;
      try {
        while (done < byteLength && (this.#rest.length > 0 || (await this.#nextChunk()))) {
          this.#checkOpen();
          done += this.#advance(upload.write(sink, done, this.#rest));
          if (upload.isAhead) await this.#wait(upload.catchUp());
        }
        this.#checkOpen();
        if (done < byteLength && !partial) throw this.#endedEarly(done, byteLength);
        upload.endPart(sink);
        if (takesAll && done === byteLength && (await this.#nextChunk()))
          throw tooLong(done + this.#rest.length, sink);
        return done;
      } finally {
        control?.extras.onRetract.delete(onRetract);
      }
    });
  }

  /** Ends it, and waits until all that it has copied is on the GPU. It rejects if some of that was lost. */
  async finish(reason: unknown, sink?: Sink): Promise<void> {
    const isInChunk = this.#rest.length > 0 && !this.ending;
    this.end(reason);
    if (isInChunk) runReporting(() => this.#reportProgress());
    const uploads = [...this.#uploads.values()];
    await Promise.all(uploads.map((upload) => upload.settle(sink?.backing ?? null)));
    sink?.backing?.checkSucceeded(sink.label, sink.byteLength);
    for (const upload of uploads) throwIfLost(upload);
  }

  end(reason: unknown): void {
    if (this.ending) return;
    this.ending = { reason };
    this.#rest = NO_BYTES;
    this.#options.signal?.removeEventListener('abort', this.#onAbort);
    this.#interrupt(reason);
    this.#chunks.close(unwrapped(reason));
    for (const upload of this.#uploads.values()) {
      upload.device.offLoss(this.#onLoss);
      upload.stop();
    }
  }

  async #run<T>(task: string, work: () => Promise<T>): Promise<T> {
    this.#task = task;
    try {
      this.#onLoss();
      this.#checkOpen();
      return await work();
    } catch (error) {
      this.end(error);
      // The signal may have been aborted between two calls, when there was nothing to name yet.
      throw error instanceof GpuPtrError && error.code === 'aborted' ? this.#abortError() : error;
    }
  }

  #checkOpen(): void {
    if (this.ending) throw this.ending.reason;
    for (const upload of this.#uploads.values()) throwIfLost(upload);
  }

  #wait<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#interrupt = reject;
      work.then(resolve, reject);
      if (this.ending) this.#interrupt(this.ending.reason);
    });
  }

  /** False if the source has ended. */
  async #nextChunk(): Promise<boolean> {
    while (this.#rest.length === 0) {
      this.#checkOpen();
      const { done, value } = await this.#pull();
      this.#checkOpen();
      if (done) return false;
      if (!isBinary(value)) wrongType('a chunk of the source', 'bytes', value);
      this.#rest = bytesOf(value);
    }
    return true;
  }

  /** As `#wait`, for the source. It runs for each chunk, so it makes as few promises as it can. */
  #pull(): ReturnType<ChunkSource['next']> {
    return new Promise((resolve, reject) => {
      this.#interrupt = reject;
      const onFailure = (cause: unknown): void => reject(this.#sourceError(cause));
      try {
        Promise.resolve(this.#chunks.next()).then(resolve, onFailure);
      } catch (cause) {
        onFailure(cause);
      }
    });
  }

  #sourceError(cause: unknown): GpuPtrError {
    const why = hasMethod(cause, 'toString') ? ` ${String(cause)}` : '';
    return new GpuPtrError('source-error', `The source failed ${this.#where}.${why}`, { cause });
  }

  #advance(count: number): number {
    this.position += count;
    this.#rest = count >= this.#rest.length ? NO_BYTES : this.#rest.subarray(count);
    if (this.#rest.length === 0) this.#reportProgress();
    return count;
  }

  #reportProgress(): void {
    onRejection(this.#options.onProgress?.(this.position));
  }

  get #where(): string {
    return `at byte ${this.position} ${this.#task}`.trim();
  }

  #endedEarly(done: number, count: number): GpuPtrError {
    const remedy = this.#sharesSubmits ? '' : ' If a part is enough, pass { partial: true }.';
    return new GpuPtrError(
      'range',
      `The source ended ${this.#where}, after ${done} of ${count} bytes.${remedy}`,
    );
  }

  #abortError(): GpuPtrError {
    return new GpuPtrError('aborted', `The stream was aborted ${this.#where}.`, {
      cause: this.#options.signal?.reason,
    });
  }

  #uploadTo(device: DeviceState): StreamedUpload {
    let upload = this.#uploads.get(device);
    if (upload) return upload;
    this.#uploads.set(device, (upload = new StreamedUpload(device, this.#sharesSubmits)));
    if (!this.ending) device.onLoss(this.#onLoss);
    return upload;
  }

  readonly #onAbort = (): void => this.end(this.#abortError());

  readonly #onLoss = (): void => {
    for (const { isLost, lossError } of this.#uploads.keys()) if (isLost) this.end(lossError);
  };
}

/** @internal The signal's reason or the source's own error, in place of the error that names the position. */
export function unwrapped(error: unknown): unknown {
  const isWrapped =
    error instanceof GpuPtrError && (error.code === 'aborted' || error.code === 'source-error');
  return isWrapped ? error.cause : error;
}

/** Each failure is thrown once. */
function throwIfLost(upload: StreamedUpload): void {
  const { failure } = upload;
  if (!failure) return;
  upload.failure = null;
  failure.markReported();
  throw failure.error;
}

/** @internal */
export function tooLong(byteCount: number, { byteLength, label }: Sink): GpuPtrError {
  return new GpuPtrError(
    'range',
    `The source has at least ${byteCount} bytes, but the destination ${named(label)} has room for ` +
      `${byteLength}. Allocate more, or resize a vector first.`,
  );
}

function goneError({ label, control }: Sink): GpuPtrError {
  const what = control?.freed ? 'was freed or moved' : 'was cleared or shrunk';
  return new GpuPtrError(
    'disposed',
    `The destination ${named(label)} ${what} while a stream filled it. Await the stream first.`,
  );
}
