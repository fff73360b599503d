// The memory that commands read and write. A buffer holds one or more allocations, and a region is
// some typed elements of one allocation.

import { roundUp, WORD } from '../core/alignment.js';
import type { ElementInfo } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import { deviceSystem, hostSystem, type System } from '../core/systems.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';
import type { ControlBlock } from '../lifetime/control-block.js';

/** A range of a buffer with one lifetime. Views are cut from it and end with it. */
export class Allocation {
  /** Whether it holds uploaded bytes, which arrive before any command runs and which none writes. */
  isUploadPage = false;

  constructor(
    readonly buffer: DeviceBuffer,
    readonly byteOffset: number,
    readonly byteLength: number,
    readonly label: string,
    /** Whether the library added the bytes up to the next word, so that they hold nobody's data. */
    readonly padded: boolean,
    /** Null for borrowed memory and the library's scratch, which no owner frees. */
    readonly control: ControlBlock | null = null,
    /** For reused memory, the number of the first submit that can hold work of this owner's. */
    readonly firstSubmit = 0,
  ) {}

  get end(): number {
    return this.byteOffset + this.byteLength;
  }

  /** Whether the user could map or destroy it without the library knowing. */
  get canChangeUnseen(): boolean {
    return this.control === null || this.buffer.mappable;
  }

  /** How far a write that ends at `end` may run on without harm. */
  paddedEnd(end: number): number {
    return this.padded && end === this.end ? roundUp(end, WORD) : end;
  }

  /** Throws `disposed` if it was freed. */
  checkLive(): void {
    this.control?.checkLive();
  }

  /** Throws if its buffer is known to be unusable. */
  checkSucceeded(): void {
    if (this.buffer.failure) throw this.buffer.error(this.label, this.byteLength);
  }

  /** Notes that the user has seen the raw buffer, or a bind group that holds it. */
  expose(): void {
    if (this.control) this.control.exposed = true;
    this.buffer.expose();
  }
}

/** Typed elements in an allocation: all that the layers below the pointers see of a pointer. */
export class Region {
  readonly buffer: DeviceBuffer;

  constructor(
    readonly allocation: Allocation,
    readonly type: ElementInfo,
    readonly layout: Layout,
  ) {
    this.buffer = allocation.buffer;
  }

  /** The first `length` elements of an allocation, or all that fit. */
  static packed(
    allocation: Allocation,
    type: ElementInfo,
    length = allocation.byteLength / type.size,
  ): Region {
    return new Region(allocation, type, new Layout(type.size, allocation.byteOffset, length));
  }

  get device(): DeviceState {
    return this.buffer.device;
  }

  /** Staging is pinned host memory, so it counts as the host. */
  get system(): System {
    return this.buffer.mappable ? hostSystem : deviceSystem;
  }

  get label(): string {
    return this.allocation.label;
  }

  get length(): number {
    return this.layout.length;
  }

  with(layout: Layout): Region {
    return new Region(this.allocation, this.type, layout);
  }

  slice(first: number, length: number): Region {
    if (first === 0 && length === this.layout.length) return this;
    return new Region(this.allocation, this.type, this.layout.slice(first, length));
  }
}
