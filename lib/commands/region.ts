import type { ElementInfo } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import { deviceSystem, hostSystem, type System } from '../core/systems.js';
import type { DeviceState } from '../device/device-state.js';
import type { Allocation } from '../lifetime/allocation.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import type { Runs } from '../usage/access-list.js';

/** Typed elements in an allocation: all that the layers below the pointers see of a pointer. */
export class Region {
  readonly buffer: DeviceBuffer;
  // A frame asks these of the same regions thousands of times, so the answers are kept. -1 is none yet.
  /** The most bytes from its start on that one range can copy, with nothing more to check. */
  rangeBytes = -1;
  /** The size with which it is bound. */
  bindingSize = -1;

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

/** Visits each run of elements that has no gap, as the index of its first and their number. */
export function eachRun(layout: Layout, visit: (first: number, count: number) => void): void {
  const { length, width, column, step, size } = layout;
  for (let done = 0, count; done < length; done += count) {
    const restOfRow = width === 0 ? length : width - ((column + done) % width);
    count = step === size ? Math.min(restOfRow, length - done) : 1;
    visit(done, count);
  }
}

/** The bytes of a layout for the tracker, or null if they have no gaps. */
export function runsOf(layout: Layout): Runs | null {
  if (layout.packed) return null;
  const { length, width, column, step, size } = layout;
  return {
    count: step === size ? Math.ceil((column + length) / width) : length,
    forEach: (visit) =>
      eachRun(layout, (first, count) =>
        visit(layout.addressOf(first), layout.addressOf(first) + count * size),
      ),
  };
}
