// A page is a scratch buffer that will hold some host bytes by the time that a list's commands run.
// There are two ways to get the bytes there, and a class for each.

import type { PassEncoder } from '../commands/pass-encoder.js';
import type { Allocation } from '../commands/region.js';
import { roundUp, WORD } from '../core/alignment.js';
import { BufferUsage, UPLOAD_USAGE } from '../core/buffer-usage.js';
import { constructorOf, UINT8, type AnyArray, type ElementInfo } from '../core/element-types.js';
import { bytesOf, isShared } from '../core/host-data.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError } from '../device/error-scopes.js';
import { unmap } from '../device/unmap.js';
import { MAX_STAGING_IN_FLIGHT, ScratchPool } from './scratch-pool.js';

/** Host memory with a kept view of each type. A new view would cost more than a small upload. */
class HostMemory {
  readonly #views = new Map<ElementInfo, AnyArray>();

  constructor(readonly buffer: ArrayBuffer) {}

  as(type: ElementInfo): AnyArray {
    let view = this.#views.get(type);
    if (!view) {
      const length = Math.floor(this.buffer.byteLength / type.size);
      this.#views.set(type, (view = new (constructorOf(type))(this.buffer, 0, length)));
    }
    return view;
  }

  /** `data` is an array of `type`, or else of bytes. */
  write(data: AnyArray, type: ElementInfo, byteOffset: number): void {
    if (data.BYTES_PER_ELEMENT === 1) this.as(UINT8).set(data, byteOffset);
    else if (ArrayBuffer.isView(data)) this.as(type).set(data, byteOffset / type.size);
    // A ponyfill's array would be copied by its values, which is slow and may change a NaN.
    else this.as(UINT8).set(bytesOf(data), byteOffset);
  }
}

export abstract class Page {
  /** The bytes from the start that have been handed out. */
  used = 0;
  readonly target: Allocation;
  protected readonly scratch: ScratchPool;
  protected readonly generation: number;

  constructor(device: DeviceState, byteLength: number, usage: number) {
    this.scratch = device.get(ScratchPool);
    this.generation = this.scratch.generation;
    this.target = this.scratch.take(byteLength, usage);
    this.target.isUploadPage = true;
  }

  /** Captures `data`, which is an array of `type` or else of bytes. */
  abstract write(data: AnyArray, type: ElementInfo, byteOffset: number): void;

  /** Starts the bytes on their way, ahead of the commands that read them. */
  abstract send(pass: PassEncoder): void;

  /** Gives the page up, once those commands have been submitted. */
  recycle(reusable: boolean): void {
    if (reusable) this.scratch.put(this.target, this.generation);
    else this.scratch.discard(this.target);
  }

  /** Gives up a page that was never sent. */
  abandon(): void {
    this.scratch.put(this.target, this.generation);
  }
}

/** The host's copy of each written page, which is kept for as long as the buffer is. */
const hostCopies = new WeakMap<Allocation, HostMemory>();

/** A page that travels by `writeBuffer`: always available, and the cheaper way for a few bytes. */
export class WrittenPage extends Page {
  #host = hostCopies.get(this.target);
  #sent = 0;

  get host(): HostMemory {
    const { target } = this;
    if (!this.#host) {
      hostCopies.set(target, (this.#host = new HostMemory(new ArrayBuffer(target.byteLength))));
    }
    return this.#host;
  }

  write(data: AnyArray, type: ElementInfo, byteOffset: number): void {
    const { device, raw, size } = this.target.buffer;
    // A whole page goes out with no host copy, except from shared memory, which crashes Dawn.
    if (data.byteLength !== size || isShared(data)) return this.host.write(data, type, byteOffset);
    // If the GPU had no room for the page, its submit fails too, and the error is reported there.
    const write = (): void => device.queue.writeBuffer(raw, 0, bytesOf(data));
    void device.ownCall(() => captureError(device.raw, 'validation', write));
    this.#sent = size;
  }

  send({ device }: PassEncoder): void {
    const [start, end] = [this.#sent, roundUp(this.used, WORD)];
    const { raw } = this.target.buffer;
    if (end > start) device.queue.writeBuffer(raw, start, this.host.buffer, start, end - start);
    this.#sent = end;
  }
}

/** A page that is written straight into mapped staging, which is several times faster in bulk. */
export class StagedPage extends Page {
  readonly #staging: Allocation;
  readonly #mapped: HostMemory;

  private constructor(staging: Allocation, usage: number, range: ArrayBuffer) {
    super(staging.buffer.device, staging.byteLength, usage);
    this.#staging = staging;
    this.#mapped = new HostMemory(range);
    this.scratch.stagingInFlight += staging.byteLength;
  }

  /**
   * Used staging can be mapped again only after a turn of the event loop, so without a limit a
   * synchronous loop of uploads would pin more and more memory.
   */
  static isAvailable(device: DeviceState, byteLength: number): boolean {
    return device.get(ScratchPool).stagingInFlight + byteLength <= MAX_STAGING_IN_FLIGHT;
  }

  /** Null if no staging is to be had. */
  static open(device: DeviceState, byteLength: number, usage: number): StagedPage | null {
    if (!StagedPage.isAvailable(device, byteLength)) return null;
    const scratch = device.get(ScratchPool);
    let staging: Allocation | undefined;
    try {
      staging = scratch.take(byteLength, UPLOAD_USAGE, true);
      return new StagedPage(staging, usage, staging.buffer.raw.getMappedRange());
    } catch {
      // The host has no memory to pin, or the device was destroyed, which unmaps idle staging.
      if (staging) scratch.discard(staging);
      return null;
    }
  }

  write(data: AnyArray, type: ElementInfo, byteOffset: number): void {
    // Destroying the device unmaps its staging, and then nothing will read this page.
    if (this.#mapped.buffer.byteLength > 0) this.#mapped.write(data, type, byteOffset);
  }

  send(pass: PassEncoder): void {
    const { raw } = this.#staging.buffer;
    unmap(raw);
    pass.encoder().copyBufferToBuffer(raw, 0, this.target.buffer.raw, 0, roundUp(this.used, WORD));
  }

  override abandon(): void {
    super.abandon();
    this.scratch.stagingInFlight -= this.#staging.byteLength;
    // It is still mapped, as idle staging has to be.
    this.scratch.put(this.#staging, this.generation);
  }

  override recycle(reusable: boolean): void {
    super.recycle(reusable);
    const staging = this.#staging;
    const finish = (mapped: boolean): void => {
      this.scratch.stagingInFlight -= staging.byteLength;
      if (mapped) this.scratch.put(staging, this.generation);
      else this.scratch.discard(staging);
    };
    // A mapping mode has the same value as its usage flag.
    staging.buffer.raw.mapAsync(BufferUsage.MAP_WRITE).then(
      () => finish(true),
      () => finish(false),
    );
  }
}
