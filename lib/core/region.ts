import type { Allocation } from './allocation.js';
import type { DeviceBuffer } from './device-buffer.js';
import type { ElementInfo } from './element-types.js';
import { Layout } from './layout.js';

/** Typed elements in an allocation: all that the layers below the pointers see of one. */
export class Region {
  constructor(
    readonly allocation: Allocation,
    readonly type: ElementInfo,
    readonly layout: Layout,
  ) {}

  /** The first `length` elements of an allocation, or all that fit. */
  static packed(
    allocation: Allocation,
    type: ElementInfo,
    length = allocation.byteLength / type.size,
  ): Region {
    return new Region(allocation, type, new Layout(type.size, allocation.byteOffset, length));
  }

  get buffer(): DeviceBuffer {
    return this.allocation.buffer;
  }

  get device(): GPUDevice {
    return this.allocation.buffer.device;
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
    return this.with(this.layout.slice(first, length));
  }
}
