import type { Allocation } from './allocation.js';
import { BufferUsage, MAPPABLE } from './buffer-usage.js';
import { captureError } from './error-scopes.js';
import { fail, GpuPtrError, named } from './errors.js';
import { errorReports } from './reports.js';
import { makingOwnBuffers } from './tracking.js';

/** What a failed submit spoils: a whole buffer, or one block of a resource's buffer. */
export class Contents {
  /** The failure of a submit that should have written here, until a read has reported it. */
  lostWrite: GpuPtrError | null = null;
  /** The last submission to list this as written. */
  listedIn = 0;
}

const records = new WeakMap<GPUBuffer, DeviceBuffer>();
const settled = Promise.resolve();

/** What the library knows of a `GPUBuffer`, kept here because its getters are native calls. */
export class DeviceBuffer {
  readonly contents = new Contents();
  /** Whether an owner answers for the buffer, until its deleter starts. */
  owned = false;
  /** A resource's live blocks here whose buffer users have seen, and so may borrow or adopt. */
  exposedBlocks: Set<Allocation> | null = null;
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
    buffer.watchAllocation(error, label);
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

  /** Takes WebGPU's late word on a call that gave this buffer. Only the first can have made it. */
  watchAllocation(error: Promise<GPUError | null>, label: string): void {
    const first = this.checked === settled;
    const checked = error.then((cause) => {
      if (first) this.failure = cause;
      if (cause) errorReports.send(outOfMemory(label, this.size, cause));
    });
    if (first) this.checked = checked;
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
}

export function outOfMemory(label: string, byteLength: number, cause?: unknown): GpuPtrError {
  return new GpuPtrError(
    'out-of-memory',
    `The GPU had no room for the ${byteLength} bytes of ${named(label)}. ` +
      'Dispose it, free other memory, and allocate again.',
    { cause },
  );
}
