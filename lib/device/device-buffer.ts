import { BufferUsage, MAPPABLE } from '../core/buffer-usage.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { errorReports, runReporting } from '../core/reports.js';
import { Caches } from './caches.js';
import type { DeviceState } from './device-state.js';
import { captureError } from './error-scopes.js';

/**
 * Marks the descriptors of the library's own buffers, so that a leak check which wraps
 * `createBuffer` does not count them as raw ones. It is registered, so that it also works between
 * two copies of the package.
 */
export const MADE_BY_LIBRARY = Symbol.for('gpu-ptr.madeByLibrary');

const records = new WeakMap<GPUBuffer, DeviceBuffer>();
const settled = Promise.resolve();
let lastId = 0;

/** Why a buffer cannot be used. */
export interface BufferFailure {
  /** A buffer that was destroyed, or is another device's, is a `gpu-error`. */
  readonly code: 'out-of-memory' | 'gpu-error';
  readonly cause: unknown;
}

/** A read that has yet to fetch some of its source, and so has to hear before that can change. */
export interface DeferredRead {
  saveSource(): void;
}

/** What the library knows of a `GPUBuffer`, kept here because its getters are native calls. */
export class DeviceBuffer {
  /** Names the buffer without keeping it alive. */
  readonly id = ++lastId;
  /** Above 0 while a memory resource, or the owner of one of its blocks, relies on the buffer. */
  blockUsers = 0;
  /** Resolves once `failure` is final. */
  checked = settled;
  /** It is set once WebGPU has said so. */
  failure: BufferFailure | null = null;
  /** False once it has failed, or may have. Its present users keep it, but it gets no new ones. */
  reusable = true;
  /** Whether users have seen the raw buffer, and so may write or destroy it unseen. */
  exposed: boolean;
  deferredReads: Set<DeferredRead> | null = null;
  /** Whether kernels can bind it. */
  readonly bindable: boolean;
  readonly mappable: boolean;
  /** Whether kernels can read and write any byte of it at any time, as is true of most buffers. */
  readonly unrestricted: boolean;
  #mayBeMapped: boolean;

  private constructor(
    readonly device: DeviceState,
    readonly raw: GPUBuffer,
    readonly size: number,
    readonly usage: number,
    readonly madeByLibrary: boolean,
    public label: string,
  ) {
    this.exposed = !madeByLibrary;
    this.bindable = this.allows(BufferUsage.STORAGE);
    this.mappable = this.allows(MAPPABLE);
    this.#mayBeMapped = !madeByLibrary || this.mappable;
    this.unrestricted = madeByLibrary && this.bindable;
  }

  /** Allocates a buffer. Out of memory, WebGPU returns one that looks normal and says so later. */
  static create(
    device: DeviceState,
    size: number,
    usage: number,
    label: string,
    mappedAtCreation = false,
  ): DeviceBuffer {
    const descriptor = { size, usage, label, mappedAtCreation, [MADE_BY_LIBRARY]: true };
    let raw!: GPUBuffer;
    const error = captureError(device.raw, 'out-of-memory', () => {
      try {
        raw = device.raw.createBuffer(descriptor);
      } catch (cause) {
        throw (cause as Error).name === 'RangeError' ? outOfMemory(label, size, cause) : cause;
      }
    });
    const buffer = new DeviceBuffer(device, raw, size, usage, true, label);
    buffer.#awaitFailure(
      error.then((cause) => cause && { code: 'out-of-memory', cause }),
      label,
    );
    return buffer;
  }

  /**
   * The record of any buffer. WebGPU does not say which device a buffer belongs to, so the latest
   * claim is believed, unless the library made the buffer or it `hasOwner`.
   */
  static of(device: DeviceState, raw: GPUBuffer, hasOwner = false): DeviceBuffer {
    const known = records.get(raw);
    if (known?.device === device) return known;
    if (known && (known.madeByLibrary || hasOwner)) {
      fail('usage', `The buffer ${named(raw.label)} belongs to another device. Pass that device.`);
    }
    const buffer = new DeviceBuffer(device, raw, raw.size, raw.usage, false, raw.label);
    buffer.publish();
    return buffer;
  }

  /** Finds out, once, whether a buffer that someone else made can be used. */
  probe(label: string): void {
    if (this.checked === settled && this.#canTest) this.#awaitFailure(this.#test(false), label);
  }

  /** Finds out whether it made a submit fail. If that cannot be told, it is no longer reused. */
  async recheck(): Promise<void> {
    if (!this.reusable) return;
    const failure = this.#canTest ? await this.#test() : undefined;
    if (failure !== null) this.reusable = false;
    if (failure) this.failure ??= failure;
  }

  get #canTest(): boolean {
    return this.allows(BufferUsage.COPY_DST) && !this.mapped;
  }

  /**
   * Even an empty write fails on a buffer that cannot be used. Firefox and Deno let one through to a
   * destroyed buffer, so a test that may cost a submit also submits an empty command.
   */
  async #test(maySubmit = true): Promise<BufferFailure | null> {
    const { device, raw } = this;
    const write = (): void => {
      // The source is not empty, because an empty `ArrayBuffer` crashes Deno.
      device.queue.writeBuffer(raw, 0, new ArrayBuffer(4), 0, 0);
      if (!maySubmit) return;
      const encoder = device.raw.createCommandEncoder();
      encoder.clearBuffer(raw, 0, 0);
      device.queue.submit([encoder.finish()]);
    };
    const cause = await device.ownCall(() => captureError(device.raw, 'validation', write));
    if (!cause) return null;
    // Only the message tells a failed allocation from a destroyed or foreign buffer. It quotes labels.
    const unquoted = cause.message.replaceAll(`"${raw.label}"`, '').replace(/".*"|'.*'/g, '');
    const neverExisted = /\binvalid\b/i.test(unquoted);
    return { code: neverExisted ? 'out-of-memory' : 'gpu-error', cause };
  }

  /** The error for a use of `byteLength` bytes of it, under this label. It has to have failed. */
  error(label: string, byteLength: number): GpuPtrError {
    const { code, cause } = this.failure!;
    if (code === 'out-of-memory') return outOfMemory(label, byteLength, cause);
    const message =
      `The buffer of ${named(label)} was destroyed, or belongs to another device. ` +
      `Leave destroying it to its owner. ${(cause as Error).message}`;
    return new GpuPtrError(code, message, { cause });
  }

  /** Call it before the contents can change in any way. */
  beforeChange(): void {
    // Saving submits, and a deleter that runs then may come here again. It has to find the rest.
    while (this.deferredReads) {
      const [read] = this.deferredReads;
      if (read) this.deferredReads.delete(read);
      else this.deferredReads = null;
      read?.saveSource();
    }
  }

  expose(): void {
    this.exposed = true;
    this.beforeChange();
  }

  /** Gives a reused buffer its new owner's name in WebGPU's errors. */
  relabel(label: string): void {
    if (label !== this.label) this.raw.label = this.label = label;
  }

  /**
   * The raw buffer, for code outside the library, after which `of` finds this record from it. Most
   * buffers never leave the library, and so are spared the cost of the table.
   */
  publish(): GPUBuffer {
    records.set(this.raw, this);
    return this.raw;
  }

  /** Whether it has any of these usage flags. */
  allows(usage: number): boolean {
    return (this.usage & usage) !== 0;
  }

  /** Whether a mapping is pending or active. */
  get mapped(): boolean {
    if (!this.#mayBeMapped) return false;
    const mapped = this.raw.mapState !== 'unmapped';
    // Any buffer can start out mapped, but only a mappable one can be mapped again.
    this.#mayBeMapped = mapped || this.mappable;
    return mapped;
  }

  #awaitFailure(result: Promise<BufferFailure | null>, label: string): void {
    this.checked = result.then((failure) => {
      if (!failure) return;
      this.failure = failure;
      this.reusable = false;
      for (const cache of this.device.get(Caches).all()) {
        cache.dropFailed?.();
        // The program will try again, and idle memory may be what stands in its way.
        if (failure.code === 'out-of-memory') runReporting(() => cache.trim?.());
      }
      errorReports.send(this.error(label, this.size));
    });
  }
}

export function outOfMemory(label: string, byteLength: number, cause?: unknown): GpuPtrError {
  return new GpuPtrError(
    'out-of-memory',
    `The GPU had no room for the ${byteLength} bytes of ${named(label)}. ` +
      'Dispose it, free other memory, and allocate again.',
    { cause },
  );
}
