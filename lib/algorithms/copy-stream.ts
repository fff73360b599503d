import type { Region } from '../commands/region.js';
import { checkFunction, hasMethod, wrongType } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import { bytesOf, isBinary, type RawBytes } from '../core/host-data.js';
import { checkOptions } from '../core/options.js';
import { onRejection } from '../core/reports.js';
import { handledOnLoss, type DeviceState } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';
import { regionOf, TOKEN, type DevicePtr } from '../pointers/device-ptr.js';
import { StreamedUpload } from '../transfer/streamed-upload.js';

/** Where {@link copyStream} takes its bytes from. A Node stream is an async iterable. */
export type ByteStream =
  | Response
  | Blob
  | ReadableStream<ArrayBufferView | RawBytes>
  | AsyncIterable<ArrayBufferView | RawBytes>;

export interface StreamOptions {
  /** Ends the copy, which then rejects with the signal's reason. */
  readonly signal?: AbortSignal | undefined;
  /** Called after each chunk, with how many bytes have been taken from the source so far. */
  readonly onProgress?: ((byteCount: number) => void) | undefined;
}

/**
 * Copies a stream of bytes to the start of `destination`, and resolves to their number once they are
 * there. Chunks may have any size, and host memory stays flat however long the stream is. On any
 * failure the source is cancelled, and the destination holds an unspecified part of it.
 *
 * @throws It rejects with `range` if the source is longer than the destination, with `usage` for a
 * response that is not `ok`, with `disposed` if the destination is freed meanwhile, with
 * `device-lost`, and with whatever the source fails with.
 * @example
 * ```ts
 * using weights = makeUnique(device, Float32Array, 1_000_000);
 * await copyStream(await fetch('weights.bin'), weights, {
 *   onProgress: (bytes) => console.log(bytes / weights.byteLength),
 * });
 * ```
 */
export function copyStream(
  source: ByteStream,
  destination: DevicePtr,
  options: StreamOptions = {},
): Promise<number> {
  return handledOnLoss(pump(source, destination, options));
}

async function pump(
  source: ByteStream,
  destination: DevicePtr,
  options: StreamOptions,
): Promise<number> {
  const chunks = chunksOf(source);
  let upload: StreamedUpload | undefined;
  let device: DeviceState | undefined;
  let signal: AbortSignal | undefined;
  // Racing each chunk against one long-lived promise would keep every chunk until the end.
  let interrupt: (reason: unknown) => void = ignore;
  const onAbort = (): void => interrupt(signal!.reason);
  const onLoss = (): void => interrupt(device!.lossError);
  const unlessInterrupted = <T>(work: () => Promise<T>): Promise<T> =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (device!.lossError) throw device!.lossError;
      interrupt = reject;
      Promise.resolve(work()).then(resolve, reject);
    });
  try {
    const region = regionOf('the destination', destination);
    const { onProgress = ignore } = checkStreamOptions(options);
    signal = options.signal;
    signal?.addEventListener('abort', onAbort);
    device = region.device;
    device.onLoss(onLoss);
    checkSource(source, region);
    const started = (upload = new StreamedUpload(region, destination[TOKEN]));
    for (let next; !(next = await unlessInterrupted(chunks.next)).done;) {
      const chunk: unknown = next.value;
      if (!isBinary(chunk)) wrongType('a chunk of the source', 'bytes', chunk);
      const bytes = bytesOf(chunk);
      checkFits(started.byteCount + bytes.length, region);
      for (let done = 0; done < bytes.length;) {
        done += started.write(done === 0 ? bytes : bytes.subarray(done));
        if (started.isAhead) await unlessInterrupted(() => started.catchUp());
      }
      onRejection(onProgress(started.byteCount));
    }
    await unlessInterrupted(() => started.finish());
    return started.byteCount;
  } catch (error) {
    upload?.abandon();
    // A source may never answer, so nothing waits for it.
    chunks.cancel(error).catch(ignore);
    throw error;
  } finally {
    signal?.removeEventListener('abort', onAbort);
    device?.offLoss(onLoss);
  }
}

function checkStreamOptions(options: StreamOptions): StreamOptions {
  checkOptions(options, ['signal', 'onProgress']);
  const { signal, onProgress } = options;
  if (onProgress !== undefined) checkFunction('onProgress', onProgress);
  if (signal !== undefined && !hasMethod(signal, 'throwIfAborted')) {
    wrongType('the signal', 'an AbortSignal', signal);
  }
  return options;
}

/** Refuses what can be told before any byte is read. The body of an error page is no data. */
function checkSource(source: ByteStream, destination: Region): void {
  if (isResponse(source) && !source.ok) {
    fail('usage', `The response for ${named(destination.label)} has status ${source.status}.`);
  }
  if (isBlob(source)) checkFits(source.size, destination);
}

function checkFits(byteCount: number, { layout, label }: Region): void {
  if (byteCount <= layout.byteLength) return;
  fail(
    'range',
    `The source has at least ${byteCount} bytes, but the destination ${named(label)} has room for ` +
      `${layout.byteLength}. Allocate more, or resize a vector first.`,
  );
}

interface Chunks {
  readonly next: () => Promise<{ readonly done?: boolean | undefined; readonly value?: unknown }>;
  readonly cancel: (reason: unknown) => Promise<unknown>;
}

const isResponse = (source: unknown): source is Response =>
  hasMethod(source, 'arrayBuffer') && 'bodyUsed' in (source as object);
const isBlob = (source: unknown): source is Blob =>
  hasMethod(source, 'arrayBuffer') && hasMethod(source, 'stream');

function chunksOf(source: ByteStream): Chunks {
  if (isBlob(source)) return chunksOf(source.stream());
  if (isResponse(source)) {
    if (source.bodyUsed) fail('usage', 'The body of the response was read already.');
    return chunksOf(source.body ?? new Blob([]));
  }
  if (hasMethod(source, 'getReader')) {
    const stream = source as ReadableStream<unknown>;
    if (stream.locked) fail('usage', 'The stream is locked: something else is reading it.');
    const reader = stream.getReader();
    return { next: () => reader.read(), cancel: (reason) => reader.cancel(reason) };
  }
  if (!hasMethod(source, Symbol.asyncIterator)) {
    wrongType('the source', 'a Response, a Blob, a ReadableStream or an async iterable', source);
  }
  const iterator = (source as AsyncIterable<unknown>)[Symbol.asyncIterator]();
  return {
    next: () => iterator.next(),
    async cancel() {
      // A Node stream's iterator ends the stream only between two chunks.
      (source as { destroy?(): unknown }).destroy?.();
      await iterator.return?.();
    },
  };
}
