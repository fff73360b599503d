import { MiB, roundUp, WORD } from '../core/alignment.js';
import type { Allocation } from '../core/allocation.js';
import { BufferUsage, UPLOAD_USAGE } from '../core/buffer-usage.js';
import { captureError } from '../core/error-scopes.js';
import { isShared } from '../core/host-data.js';
import { perDevice } from '../core/per-device.js';
import type { Recorder } from './recorder.js';
import { sparesOf, type Spares } from './spares.js';

/** UNIFORM also keeps pages apart from scratch, which `writeBuffer` must never run ahead into. */
const PAGE_USAGE = BufferUsage.STORAGE | BufferUsage.UNIFORM | BufferUsage.COPY_DST;
const MAX_STAGING_IN_FLIGHT = 32 * MiB;

const stagingInFlight = perDevice(() => ({ byteLength: 0 }));
const mirrors = new WeakMap<Allocation, Uint8Array>();

/** A device buffer that will hold some host bytes by the time the commands run. */
export abstract class Page {
  used = 0;
  readonly target: Allocation;

  protected readonly spares: Spares;
  protected readonly generation: number;

  constructor(device: GPUDevice, byteLength: number) {
    this.spares = sparesOf(device);
    this.generation = this.spares.generation;
    this.target = this.spares.take(byteLength, PAGE_USAGE);
  }

  /** Captures `bytes`, which go at `offset`. */
  abstract write(bytes: Uint8Array, offset: number): void;

  /** Sends the bytes on their way, ahead of the commands that read them. */
  abstract send(recorder: Recorder): void;

  /** Gives the page up, once those commands have been submitted. */
  recycle(): void {
    this.spares.put(this.target, this.generation);
  }
}

/** A page that travels by `writeBuffer`: always available, and the cheaper way for a few bytes. */
export class WrittenPage extends Page {
  #mirror = mirrors.get(this.target);
  #sent = 0;

  write(bytes: Uint8Array, offset: number): void {
    const { device, raw, size } = this.target.buffer;
    // A whole page needs no gathering. Dawn crashes on shared memory, so that is still copied.
    if (bytes.length === size && !isShared(bytes)) {
      // A page that the GPU had no room for fails its submit, which is reported then.
      void captureError(device, 'validation', () => device.queue.writeBuffer(raw, 0, bytes));
      this.#sent = size;
      return;
    }
    if (!this.#mirror) mirrors.set(this.target, (this.#mirror = new Uint8Array(size)));
    this.#mirror.set(bytes, offset);
  }

  send({ device }: Recorder): void {
    const [start, end] = [this.#sent, roundUp(this.used, WORD)];
    const { raw } = this.target.buffer;
    if (end > start) device.queue.writeBuffer(raw, start, this.#mirror!.buffer, start, end - start);
    this.#sent = end;
  }
}

/** A page written straight into mapped staging, which is several times faster in bulk. */
export class StagedPage extends Page {
  readonly #bytes: Uint8Array;
  readonly #staging: Allocation;

  private constructor(device: GPUDevice, staging: Allocation, range: ArrayBuffer) {
    super(device, staging.byteLength);
    this.#staging = staging;
    this.#bytes = new Uint8Array(range);
    stagingInFlight(device).byteLength += staging.byteLength;
  }

  /**
   * Null when no staging is to be had. Staging comes back only after a turn of the event loop, so a
   * synchronous loop of uploads would otherwise pin memory without end.
   */
  static open(device: GPUDevice, byteLength: number): StagedPage | null {
    if (stagingInFlight(device).byteLength + byteLength > MAX_STAGING_IN_FLIGHT) return null;
    let staging: Allocation | undefined;
    try {
      staging = sparesOf(device).take(byteLength, UPLOAD_USAGE, true);
      return new StagedPage(device, staging, staging.buffer.raw.getMappedRange());
    } catch {
      // The host has no memory to pin, or the device was destroyed, which unmaps idle staging.
      staging?.buffer.raw.destroy();
      return null;
    }
  }

  write(bytes: Uint8Array, offset: number): void {
    // Destroying the device unmaps its staging, and nothing will read this page then.
    if (this.#bytes.length > 0) this.#bytes.set(bytes, offset);
  }

  send(recorder: Recorder): void {
    const { raw } = this.#staging.buffer;
    raw.unmap();
    const size = roundUp(this.used, WORD);
    recorder.encoder().copyBufferToBuffer(raw, 0, this.target.buffer.raw, 0, size);
  }

  override recycle(): void {
    super.recycle();
    const staging = this.#staging;
    const { raw, device, size } = staging.buffer;
    const arrive = (mapped: boolean): void => {
      stagingInFlight(device).byteLength -= size;
      if (mapped) this.spares.put(staging, this.generation);
      else raw.destroy();
    };
    // A mapping mode has the value of its usage flag.
    raw.mapAsync(BufferUsage.MAP_WRITE).then(arrive.bind(null, true), arrive.bind(null, false));
  }
}
