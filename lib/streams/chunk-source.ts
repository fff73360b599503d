// Reads the kinds of source that a stream takes through one interface.

import { hasMethod, wrongType } from '../core/checks.js';
import { fail } from '../core/errors.js';
import type { RawBytes } from '../core/host-data.js';
import { ignore } from '../device/error-scopes.js';

/** Where a stream takes its bytes from. A Node stream is an async iterable. */
export type ByteStream =
  | Response
  | Blob
  | ReadableStream<ArrayBufferView | RawBytes>
  | AsyncIterable<ArrayBufferView | RawBytes>;

/** @internal */
export interface ChunkSource {
  /** How many bytes it has, if that is known for sure. */
  readonly byteLength?: number;
  next(): Promise<{ readonly done?: boolean | undefined; readonly value?: unknown }>;
  /** Lets go of it, and cancels it if it has not ended. A source may never answer, so nothing waits. */
  close(reason?: unknown): void;
}

/** What is looked at of a Node stream, and of a response of `node:http`. */
interface NodeStream {
  readonly statusCode?: number | null;
  readonly readableEnded?: boolean;
  readonly destroyed?: boolean;
  readonly errored?: unknown;
  on?(event: string, listener: () => void): unknown;
  destroy?(): unknown;
}

/** @internal A source that is refused here is left as it was, so the body of an error can still be read. */
export function chunksOf(source: unknown): ChunkSource {
  if (hasMethod(source, 'arrayBuffer') && 'bodyUsed' in (source as object)) {
    const { ok, status, bodyUsed, body } = source as Response;
    if (!ok) refuseStatus(status);
    if (bodyUsed) fail('usage', 'The body of the response was read already.');
    return chunksOf(body ?? new Blob([]));
  }
  if (hasMethod(source, 'arrayBuffer') && hasMethod(source, 'stream')) {
    return { ...chunksOf((source as Blob).stream()), byteLength: (source as Blob).size };
  }
  if (hasMethod(source, 'getReader')) return chunksOfStream(source as ReadableStream<unknown>);
  if (hasMethod(source, Symbol.asyncIterator))
    return chunksOfIterable(source as AsyncIterable<unknown>);
  return wrongType(
    'the source',
    'a Response, a Blob, a ReadableStream or an async iterable',
    source,
  );
}

function refuseStatus(status: number): never {
  return fail('usage', `The response has status ${status}, so its body is no data.`);
}

function chunksOfStream(stream: ReadableStream<unknown>): ChunkSource {
  if (stream.locked) fail('usage', 'The stream is locked: something else is reading it.');
  const reader = stream.getReader();
  return {
    next: () => reader.read(),
    close(reason) {
      reader.cancel(reason).catch(ignore);
      reader.releaseLock();
    },
  };
}

function chunksOfIterable(source: AsyncIterable<unknown> & NodeStream): ChunkSource {
  const { statusCode, readableEnded, destroyed, errored } = source;
  if (typeof statusCode === 'number' && (statusCode < 200 || statusCode > 299))
    refuseStatus(statusCode);
  if (readableEnded || (destroyed && !errored))
    fail('usage', 'The stream was read or destroyed already. Open it again.');
  // An error that comes before the first read, or after a cancel, would otherwise end the process.
  if (hasMethod(source, 'pipe')) source.on?.('error', ignore);
  const iterator = source[Symbol.asyncIterator]();
  const close = async (): Promise<void> => {
    // A Node stream's iterator ends the stream only between two chunks.
    source.destroy?.();
    await iterator.return?.();
  };
  return { next: () => iterator.next(), close: () => void close().catch(ignore) };
}
