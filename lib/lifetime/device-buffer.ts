import { BufferUsage, MAPPABLE } from '../core/buffer-usage.js';
import { fail, named } from '../core/errors.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError } from '../device/error-scopes.js';
import { setRecord, trackedBuffer } from '../usage/records.js';
import { TrackedBuffer } from '../usage/tracked-buffer.js';
import { clock } from '../usage/tracked.js';
import {
  GpuResource,
  MADE_BY_LIBRARY,
  outOfMemory,
  SETTLED,
  type ResourceFailure,
} from './gpu-resource.js';

const published = new WeakMap<GPUBuffer, DeviceBuffer>();

/** A read that has yet to fetch some of its source, and so has to save it before that can change. */
export interface DeferredRead {
  saveSource(): void;
}

/** A `GPUBuffer`, with its attributes kept here because its getters are native calls. */
export class DeviceBuffer extends GpuResource {
  /** Whether it holds uploaded bytes, which arrive before any command runs and which none writes. */
  isPage = false;
  /** The command log that has last used it, and its slot there. */
  logSerial = 0;
  logSlot = 0;
  deferredReads: Set<DeferredRead> | null = null;
  /** Whether kernels can bind it. */
  readonly bindable: boolean;
  readonly mappable: boolean;
  /** Whether kernels can read and write any byte of it at any time, as is true of most buffers. */
  readonly unrestricted: boolean;
  #mayBeMapped: boolean;
  #isPublished = false;

  private constructor(
    device: DeviceState,
    readonly raw: GPUBuffer,
    readonly tracked: TrackedBuffer,
    readonly usage: number,
    readonly madeByLibrary: boolean,
  ) {
    super(device, tracked.end, tracked.label);
    tracked.isKnownToLibrary = true;
    this.bindable = this.allows(BufferUsage.STORAGE);
    this.mappable = this.allows(MAPPABLE);
    this.#mayBeMapped = !madeByLibrary || this.mappable;
    this.unrestricted = madeByLibrary && this.bindable;
  }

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
    const buffer = new DeviceBuffer(device, raw, new TrackedBuffer(label, size), usage, true);
    buffer.awaitCreation(error.then((cause) => cause && { code: 'out-of-memory', cause }));
    return buffer;
  }

  /**
   * The record of any buffer. WebGPU does not say which device a buffer belongs to, so the latest
   * claim is believed, unless the library made the buffer or it `hasOwner`.
   */
  static of(device: DeviceState, raw: GPUBuffer, hasOwner = false): DeviceBuffer {
    const known = published.get(raw);
    if (known?.device === device) {
      known.tracked.isKnownToLibrary = true;
      return known;
    }
    if (known && (known.madeByLibrary || hasOwner)) {
      fail('usage', `The buffer ${named(raw.label)} belongs to another device. Pass that device.`);
    }
    const buffer = new DeviceBuffer(device, raw, trackedBuffer(raw), raw.usage, false);
    buffer.escape();
    return buffer;
  }

  /**
   * The raw buffer, for code outside the library, which may then write it unseen. Most buffers never
   * leave the library, and so are spared the cost of being found from the raw one.
   */
  escape(): GPUBuffer {
    const { raw, tracked } = this;
    if (this.#isPublished) return raw;
    this.#isPublished = true;
    published.set(raw, this);
    setRecord(raw, tracked);
    tracked.escapedAt = Math.min(tracked.escapedAt, clock.now);
    this.saveDeferredReads();
    return raw;
  }

  saveDeferredReads(): void {
    const reads = this.deferredReads ?? [];
    this.deferredReads = null;
    for (const read of reads) read.saveSource();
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

  /** Finds out, once, whether a buffer that someone else made can be used. */
  probe(label: string): void {
    if (this.checked === SETTLED && this.#canTest) this.awaitFailure(this.#classify(false), label);
  }

  /** As `probe`, and thorough enough for any implementation, which costs a submit. */
  override async confirm(): Promise<void> {
    await this.checked;
    if (this.madeByLibrary || this.failure || this.tracked.isFreed || !this.#canTest) return;
    this.awaitFailure(this.#classify(true), this.label);
    await this.checked;
  }

  /** Finds out whether it made a submit fail. If that cannot be told, it is no longer reused. */
  async recheck(): Promise<void> {
    if (!this.reusable) return;
    if (!this.#canTest) return void (this.reusable = false);
    const cause = await this.#test(true);
    if (cause) this.markFailed({ code: 'gpu-error', cause });
  }

  get #canTest(): boolean {
    return this.allows(BufferUsage.COPY_DST) && !this.mapped;
  }

  /**
   * Even an empty write fails on a buffer that cannot be used. Firefox and Deno let one through to a
   * destroyed buffer, and object only to a command that is submitted.
   */
  #test(submits: boolean): Promise<GPUError | null> {
    const { device, raw } = this;
    const write = (): void => {
      // The source is not empty, because an empty `ArrayBuffer` crashes Deno.
      device.queue.writeBuffer(raw, 0, new ArrayBuffer(4), 0, 0);
      if (!submits) return;
      const encoder = device.raw.createCommandEncoder();
      encoder.clearBuffer(raw, 0, 0);
      device.queue.submit([encoder.finish()]);
    };
    return device.ownCall(() => captureError(device.raw, 'validation', write));
  }

  /**
   * The error for an unusable buffer is the same whatever the reason, but for its words, and those differ
   * between implementations. So the GPU counts as full only if it refuses another buffer like this one.
   */
  async #classify(submits: boolean): Promise<ResourceFailure | null> {
    const cause = await this.#test(submits);
    if (!cause) return null;
    const { device, size, usage, label } = this;
    const descriptor = { size, usage, label, [MADE_BY_LIBRARY]: true };
    let refusal!: Promise<GPUError | null>;
    void captureError(device.raw, 'validation', () => {
      refusal = captureError(device.raw, 'out-of-memory', () =>
        device.raw.createBuffer(descriptor).destroy(),
      );
    });
    return { code: (await refusal) ? 'out-of-memory' : 'gpu-error', cause };
  }
}
