import type { DeviceBuffer } from '../device/device-buffer.js';
import type { AccessVisitor, Command } from './command.js';
import type { PassEncoder } from './pass-encoder.js';
import { RangeCopy } from './ranges.js';
import type { Allocation } from './region.js';
import { schedule } from './schedule.js';

/** Commands in the order they were called. Every policy, and a call with none, records into one. */
export class CommandList {
  readonly commands: Command[] = [];
  /** How many of them are too large or too irregular to be merged with others. */
  unmergedCount = 0;
  /** The bytes that those write, which is a measure of how long they keep the GPU busy. */
  workBytes = 0;

  add(command: Command, workBytes = 0): void {
    this.commands.push(command);
    if (!(command instanceof RangeCopy)) this.unmergedCount++;
    this.workBytes += workBytes;
  }

  /** Encodes them all, with the result that they would have one after another. */
  encode(pass: PassEncoder): void {
    for (const step of schedule(this.commands, pass.device.limits)) step.encode(pass);
  }

  footprint(): Footprint {
    const footprint = new Footprint();
    for (const command of this.commands) command.visit(footprint);
    return footprint;
  }
}

/**
 * What a list touches, which is all that is kept of it until WebGPU says whether its submit failed.
 * Entries may repeat: a set would cost more in every submit than it saved in one that fails.
 */
export class Footprint implements AccessVisitor {
  readonly sources: DeviceBuffer[] = [];
  readonly written: Allocation[] = [];
  #lastSource: DeviceBuffer | null = null;
  #lastWritten: Allocation | null = null;

  read({ buffer }: Allocation): void {
    if (buffer !== this.#lastSource) this.sources.push((this.#lastSource = buffer));
  }

  write(allocation: Allocation): void {
    if (allocation !== this.#lastWritten) this.written.push((this.#lastWritten = allocation));
  }

  /** Every buffer that is read or written. */
  buffers(): Set<DeviceBuffer> {
    return new Set([...this.sources, ...this.written.map(({ buffer }) => buffer)]);
  }
}
