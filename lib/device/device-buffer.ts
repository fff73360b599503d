import { BufferUsage, MAPPABLE } from '../core/buffer-usage.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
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

/** What the library knows of a `GPUBuffer`, kept here because its getters are native calls. */
export class DeviceBuffer {
  /** Names the buffer without keeping it alive. */
  readonly id = ++lastId;
  /** Above 0 while a memory resource, or the owner of one of its blocks, relies on the buffer. */
  blockUsers = 0;
  /** Resolves once `failure` is final. */
  checked = settled;
  /** Why the allocation failed, once WebGPU has said so. */
  failure: GPUError | null = null;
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
  ) {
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
    const buffer = new DeviceBuffer(device, raw, size, usage, true);
    buffer.#awaitFailure(error, label);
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
    const buffer = new DeviceBuffer(device, raw, raw.size, raw.usage, false);
    buffer.publish();
    return buffer;
  }

  /** Finds out, once, whether someone else's allocation failed: even an empty write is invalid then. */
  probe(label: string): void {
    const { device, raw } = this;
    if (this.checked !== settled || !this.allows(BufferUsage.COPY_DST) || this.mapped) return;
    const write = (): void =>
      device.ownCall(() => device.queue.writeBuffer(raw, 0, new ArrayBuffer(0)));
    this.#awaitFailure(captureError(device.raw, 'validation', write), label);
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

  #awaitFailure(error: Promise<GPUError | null>, label: string): void {
    this.checked = error.then((cause) => {
      this.failure = cause;
      if (cause) errorReports.send(outOfMemory(label, this.size, cause));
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
