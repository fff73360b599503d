import type { ElementInfo } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import { deviceSystem, hostSystem, type System } from '../core/systems.js';
import type { DeviceState } from '../device/device-state.js';
import type { Allocation } from '../lifetime/allocation.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import type { Runs } from '../usage/access-list.js';

/**
 * Typed elements in an allocation: all that the layers below the pointers see of a pointer.
 *
 * A frame cuts thousands of these, and most have no gaps. Those are described by their own numbers, and get
 * a `Layout` only if one is asked for.
 */
export class Region {
  readonly buffer: DeviceBuffer;
  // Once a field of only numbers has held a float, V8 gives it a box of its own in every object. One that starts
  // out undefined keeps its integers in place.
  /** The address of the first element. */
  readonly byteOffset: number = undefined!;
  readonly length: number = undefined!;
  /** Whether it is one endless row without gaps, so that each part of it is too. */
  readonly isPlain: boolean;
  // A frame asks these of the same regions thousands of times, so the answers are kept. -1 is none yet.
  /** The most bytes from its start on that one range can copy, with nothing more to check. */
  rangeBytes = -1;
  /** The size with which it is bound. */
  bindingSize = -1;

  private constructor(
    readonly allocation: Allocation,
    readonly type: ElementInfo,
    byteOffset: number,
    length: number,
    private knownLayout: Layout | null,
  ) {
    this.buffer = allocation.buffer;
    this.byteOffset = byteOffset;
    this.length = length;
    this.isPlain = !knownLayout || (knownLayout.width === 0 && knownLayout.step === type.size);
  }

  static of(allocation: Allocation, type: ElementInfo, layout: Layout): Region {
    return new Region(allocation, type, layout.byteOffset, layout.length, layout);
  }

  /** Elements without gaps: by default all that fit, from the start of the allocation. */
  static packed(
    allocation: Allocation,
    type: ElementInfo,
    length = allocation.byteLength / type.size,
    byteOffset = allocation.byteOffset,
  ): Region {
    return new Region(allocation, type, byteOffset, length, null);
  }

  get layout(): Layout {
    return (this.knownLayout ??= new Layout(this.type.size, this.byteOffset, this.length));
  }

  /** The bytes of the elements, without the gaps. */
  get byteLength(): number {
    return this.length * this.type.size;
  }

  /** The address just past the last element. */
  get end(): number {
    return this.isPlain ? this.byteOffset + this.byteLength : this.layout.end;
  }

  get isPacked(): boolean {
    return this.isPlain || this.layout.packed;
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

  with(layout: Layout): Region {
    return Region.of(this.allocation, this.type, layout);
  }

  slice(first: number, length: number): Region {
    if (first === 0 && length === this.length) return this;
    return this.with(this.layout.slice(first, length));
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
