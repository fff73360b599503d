import '../core/disposal.js';
import { MiB } from '../core/alignment.js';
import { checkInteger } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import type { ElementType } from '../core/element-types.js';
import { fail, GpuPtrError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { handledOnLoss } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';
import { TOKEN, type DevicePtr } from '../pointers/device-ptr.js';
import type { TexelView } from '../textures/texel-view.js';
import { chunksOf, type ByteStream } from './chunk-source.js';
import { sinkOf } from './pointer-sink.js';
import { checkStreamOptions, StreamReader, type OpenStreamOptions } from './stream-reader.js';

/** The count of a `read` usually comes from the file, so a damaged one must not take all memory. */
const MAX_READ_BYTES = 128 * MiB;

/** How {@link DeviceStream.copyTo} takes its bytes. */
export interface CopyToOptions {
  /** The type of the stream's elements, which a kernel converts. The destination's own by default. */
  readonly from?: ElementType | 'float16' | 'bfloat16' | undefined;
}

/**
 * Opens a source of bytes, to take parts of it in order: for the host, or into pointers and textures.
 * Host memory stays flat however long the source is.
 *
 * @throws `usage` for a response that is not `ok`, and for a source that is locked or was read already.
 * @example
 * ```ts
 * await using stream = openStream(await fetch('weights.bin'));
 * const header = await stream.read(8);
 * await stream.copyTo(a, { from: 'bfloat16' });
 * await stream.copyTo(b);
 * ```
 */
export function openStream(source: ByteStream, options: OpenStreamOptions = {}): DeviceStream {
  checkOptions(options, ['signal', 'onProgress']);
  checkStreamOptions(options);
  return Reflect.construct(DeviceStream, [
    new StreamReader(chunksOf(source), options, true),
  ]) as DeviceStream;
}

/**
 * A source that {@link openStream} has opened. Await each call before the next.
 *
 * A call rejects with `range` if the source ends early, with `source-error` if it fails, and with `aborted`.
 * The message gives the position and the destination. The source is then cancelled, and the stream has ended.
 */
export class DeviceStream implements AsyncDisposable {
  readonly #reader: StreamReader;
  /** The call in hand, and what keeps the finalizer away from its destination. */
  #pending: { readonly token: unknown } | null = null;
  /** Whether a promise has told the caller how the stream ended, so that `close` need not. */
  #isEndReported = false;

  /** Streams come from {@link openStream}. */
  protected constructor(reader: never) {
    if (!((reader as unknown) instanceof StreamReader))
      fail('usage', 'Call openStream() to get a DeviceStream.');
    this.#reader = reader;
  }

  /** How many bytes have been read, skipped or copied. */
  get position(): number {
    return this.#reader.position;
  }

  /**
   * The next bytes, as a new array.
   *
   * @throws `range` for more than 128 MiB, and `usage` while another call is pending.
   */
  read(byteCount: number): Promise<ReturnType<Uint8Array['slice']>> {
    this.#checkIdle();
    const bytes = new Uint8Array(checkInteger('byte count to read', byteCount, 0, MAX_READ_BYTES));
    const task = `while it read ${byteCount} bytes`;
    return this.#call(
      null,
      () => this.#reader.readEach(byteCount, task, (part, done) => bytes.set(part, done)),
      bytes,
    );
  }

  /**
   * Passes over the next bytes.
   *
   * @throws `range` for a bad count, and `usage` while another call is pending.
   */
  skip(byteCount: number): Promise<void> {
    this.#checkIdle();
    checkInteger('byte count to skip', byteCount);
    return this.#call(
      null,
      () => this.#reader.readEach(byteCount, `while it skipped ${byteCount} bytes`, ignore),
      undefined,
    );
  }

  /**
   * Fills a pointer or texels from the next bytes. Once it resolves, the copy has its place in the order
   * of operations, so later work sees it. Small copies share their submits.
   *
   * @throws `usage` while another call is pending, and as `copy` does for the destination. It rejects with
   * `disposed` if that is freed meanwhile.
   */
  copyTo(destination: DevicePtr | TexelView, options: CopyToOptions = {}): Promise<void> {
    this.#checkIdle();
    checkOptions(options, ['from']);
    const sink = sinkOf(destination, options.from);
    return this.#call(destination[TOKEN], () => this.#reader.copyTo(sink), undefined);
  }

  /**
   * Cancels the rest of the source, and waits until all that was copied is on the GPU.
   *
   * @throws It rejects if some of that was lost, or the device, unless another call has rejected already.
   */
  close(): Promise<void> {
    const wasReported = this.#isEndReported;
    this.#isEndReported = true;
    const finished = this.#reader.finish(new GpuPtrError('disposed', 'The stream was closed.'));
    return wasReported ? finished.catch(ignore) : handledOnLoss(finished);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #checkIdle(): void {
    if (this.#pending) fail('usage', 'The stream is busy with an earlier call. Await that first.');
  }

  #call<T>(token: unknown, work: () => Promise<unknown>, result: T): Promise<T> {
    this.#pending = { token };
    const settled = work().then(
      () => {
        this.#pending = null;
        return result;
      },
      (error: unknown) => {
        this.#pending = null;
        this.#isEndReported = true;
        throw error;
      },
    );
    return handledOnLoss(settled);
  }

  static {
    describeClass(
      this,
      'DeviceStream',
      (stream: DeviceStream) =>
        `at byte ${stream.position}${stream.#reader.ending ? ', ended' : ''}`,
    );
  }
}
