import { BufferUsage, MAPPABLE } from './buffer-usage.js';
import { captureError } from './error-scopes.js';
import { fail, GpuPtrError, named } from './errors.js';
import type { LostWrites } from './lost-writes.js';
import { errorReports } from './reports.js';
import { makingOwnBuffers } from './tracking.js';

const records = new WeakMap<GPUBuffer, DeviceBuffer>();
const settled = Promise.resolve();

/** What the library knows of a `GPUBuffer`, kept here because its getters are native calls. */
export class DeviceBuffer {
  lostWrites: LostWrites | null = null;
  /** Whether an owner answers for the buffer, until its deleter starts. */
  owned = false;
  /** Above 0 while a resource or the owner of one of its blocks relies on the buffer. */
  tenants = 0;
  /** Resolves once `failure` is final. */
  checked = settled;
  /** Why the allocation failed, once WebGPU has said so. */
  failure: GPUError | null = null;
  /** The last submission to list this as used. */
  listedIn = 0;
  #mayBeMapped: boolean;

  private constructor(
    readonly device: GPUDevice,
    readonly raw: GPUBuffer,
    readonly size: number,
    readonly usage: number,
    readonly madeHere: boolean,
  ) {
    this.#mayBeMapped = !madeHere || this.mappable;
  }

  /** Allocates a buffer, and watches for the failure that WebGPU reports later. */
  static create(
    device: GPUDevice,
    size: number,
    usage: number,
    label: string,
    mappedAtCreation = false,
  ): DeviceBuffer {
    let raw!: GPUBuffer;
    const error = captureError(device, 'out-of-memory', () => {
      try {
        raw = makingOwnBuffers(() => device.createBuffer({ size, usage, label, mappedAtCreation }));
      } catch (cause) {
        throw (cause as Error).name === 'RangeError' ? outOfMemory(label, size, cause) : cause;
      }
    });
    const buffer = new DeviceBuffer(device, raw, size, usage, true);
    buffer.#awaitFailure(error, label);
    return buffer;
  }

  /** The record of a buffer from anywhere. WebGPU does not say whose a buffer is until it is used. */
  static of(device: GPUDevice, raw: GPUBuffer): DeviceBuffer {
    const known = records.get(raw);
    if (known?.device === device) return known;
    if (known && (known.madeHere || known.owned)) {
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
    const write = (): void => device.queue.writeBuffer(raw, 0, new ArrayBuffer(0));
    this.#awaitFailure(captureError(device, 'validation', write), label);
  }

  /** The raw buffer, for code that may bring it back to `of`. Filing every buffer would cost. */
  publish(): GPUBuffer {
    records.set(this.raw, this);
    return this.raw;
  }

  allows(usage: number): boolean {
    return (this.usage & usage) !== 0;
  }

  get bindable(): boolean {
    return this.allows(BufferUsage.STORAGE);
  }

  get mappable(): boolean {
    return this.allows(MAPPABLE);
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
