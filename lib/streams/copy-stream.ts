import { GpuPtrError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { handledOnLoss } from '../device/device-state.js';
import { TOKEN, type DevicePtr } from '../pointers/device-ptr.js';
import type { TexelView } from '../textures/texel-view.js';
import { chunksOf, type ByteStream } from './chunk-source.js';
import { sinkOf } from './pointer-sink.js';
import {
  checkStreamOptions,
  StreamReader,
  tooLong,
  unwrapped,
  type OpenStreamOptions,
} from './stream-reader.js';

export interface StreamOptions extends OpenStreamOptions {
  /** Accepts a source that is shorter than a pointer, and leaves the rest of that as it was. */
  readonly partial?: boolean | undefined;
}

/** Keeps the finalizer away from the destination of each copy that is under way. */
const tokens = new WeakMap<StreamReader, unknown>();

/**
 * Fills `destination` with all of a stream of bytes, and resolves to their number once they are there.
 * Chunks may have any size, and host memory stays flat however long the stream is. On any failure the
 * source is cancelled, and the destination holds an unspecified part of it.
 *
 * @throws It rejects with `range` if the source is longer or shorter than the destination, with `usage`
 * for a response that is not `ok`, with `disposed` if the destination is freed meanwhile, with
 * `device-lost`, with the signal's reason, and with whatever the source fails with.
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
  destination: DevicePtr | TexelView,
  options: StreamOptions = {},
): Promise<number> {
  return handledOnLoss(copyAll(source, destination, options));
}

async function copyAll(
  source: ByteStream,
  destination: DevicePtr | TexelView,
  options: StreamOptions,
): Promise<number> {
  const chunks = chunksOf(source);
  let reader: StreamReader | undefined;
  try {
    const sink = sinkOf(destination, undefined);
    checkOptions(options, ['signal', 'onProgress', 'partial']);
    checkStreamOptions(options);
    if (options.partial && sink.end === Infinity)
      throw new GpuPtrError('usage', 'Texels have to be filled. Leave `partial` out.');
    if ((chunks.byteLength ?? 0) > sink.byteLength) throw tooLong(chunks.byteLength!, sink);
    reader = new StreamReader(chunks, options, false);
    tokens.set(reader, destination[TOKEN]);
    const byteCount = await reader.copyTo(sink, options.partial, true);
    await reader.finish(undefined, sink);
    return byteCount;
  } catch (error) {
    if (reader) reader.end(error);
    else chunks.close(error);
    throw unwrapped(error);
  }
}
