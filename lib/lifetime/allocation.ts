import { roundUp, WORD } from '../core/alignment.js';
import { clock, READ, Tracked, type Tenant } from '../usage/tracked.js';
import type { ControlBlock } from './control-block.js';
import type { DeviceBuffer } from './device-buffer.js';
import { UNGUARDED } from './gpu-resource.js';

/** A range of a buffer with one lifetime. Views are cut from it and end with it. */
export class Allocation implements Tenant {
  /** Null for borrowed memory and the library's scratch, which no owner frees. */
  control: ControlBlock | null = null;
  /** Null for a block that no encoder or group has had to know yet. */
  trackedIfAny: Tracked | null;
  /** The time at which it took its bytes over from an earlier owner, or 0. */
  bornAt = 0;
  indexInBuffer = -1;
  /** For a vector's block, the address past its elements. */
  usedEnd: number | null = null;
  /** The group that `bindGroup` last gave with this as its first resource. */
  latestGroup: object | null = null;

  constructor(
    readonly buffer: DeviceBuffer,
    readonly byteOffset: number,
    readonly byteLength: number,
    readonly label: string,
    /** Whether the library added the bytes up to the next word, so that they hold nobody's data. */
    readonly padded: boolean,
  ) {
    this.trackedIfAny = buffer.tracked;
  }

  /** A block of a memory resource, which has a lifetime of its own within its buffer. */
  static ofBlock(
    buffer: DeviceBuffer,
    byteOffset: number,
    byteLength: number,
    label: string,
  ): Allocation {
    const block = new Allocation(buffer, byteOffset, byteLength, label, true);
    block.trackedIfAny = null;
    block.bornAt = ++clock.now;
    return block;
  }

  get tracked(): Tracked {
    if (this.trackedIfAny) return this.trackedIfAny;
    const { buffer, label, byteOffset, end, bornAt } = this;
    const tracked = new Tracked(buffer.tracked, label, byteOffset, roundUp(end, WORD), bornAt);
    tracked.isFreed = this.control?.freed ?? false;
    return (this.trackedIfAny = tracked);
  }

  /** What the tracker knows some of its bytes as, if anything. Borrowed ones may lie in someone's block. */
  trackedAt(start: number, end: number): Tracked | null {
    if (this.control || !this.buffer.tracked.hasBlocks) return this.trackedIfAny;
    const { tracked, spansBlocks } = this.buffer.tracked.use(start, end, READ);
    return spansBlocks ? this.trackedIfAny : tracked;
  }

  get end(): number {
    return this.byteOffset + this.byteLength;
  }

  /** What it adds to the hazards of an operation. */
  get hazards(): number {
    const { buffer } = this;
    return this.control === null || buffer.mappable ? buffer.hazards | UNGUARDED : buffer.hazards;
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
    this.buffer.checkSucceeded(this.label, this.byteLength);
  }

  /** The raw buffer, for the user or for a bind group of theirs. */
  escape(): GPUBuffer {
    if (this.control) this.control.exposed = true;
    return this.buffer.escape();
  }
}
