import type { DeviceBuffer } from '../device/device-buffer.js';
import type { AccessVisitor, Command, ReadOrigin, WrittenTexture } from './command.js';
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
  readonly #reads: { origin: ReadOrigin; position: number }[] = [];
  #touched: Touched | null = null;

  add(command: Command, workBytes = 0): void {
    this.commands.push(command);
    if (!(command instanceof RangeCopy)) this.unmergedCount++;
    this.workBytes += workBytes;
  }

  /** Encodes them all, with the result that they would have one after another. */
  encode(pass: PassEncoder): void {
    for (const step of schedule(this.commands, pass.device.limits)) step.encode(pass);
  }

  /** Notes that a read comes at this point, and will fail if the submit does. */
  noteRead(origin: ReadOrigin): void {
    this.#reads.push({ origin, position: this.commands.length });
  }

  footprint(): Footprint {
    const footprint = new Footprint();
    let next = 0;
    const visitUpTo = (end: number): void => {
      while (next < end) this.commands[next++]!.visit(footprint);
    };
    for (const { origin, position } of this.#reads) {
      visitUpTo(position);
      footprint.noteRead(origin);
    }
    visitUpTo(this.commands.length);
    return footprint;
  }

  /** Whether a command may use a buffer, or any texture. Each command is looked at only once. */
  touches(resource: GPUBuffer | 'textures'): boolean {
    const touched = (this.#touched ??= new Touched());
    while (touched.visited < this.commands.length) this.commands[touched.visited++]!.visit(touched);
    return touched.resources.has(resource) || touched.resources.has('anything');
  }
}

class Touched implements AccessVisitor {
  /** How many commands it has seen. */
  visited = 0;
  readonly resources = new Set<GPUBuffer | 'textures' | 'anything'>();

  read({ buffer }: Allocation): void {
    this.resources.add(buffer.raw);
  }

  write({ buffer }: Allocation): void {
    this.resources.add(buffer.raw);
  }

  textures(): void {
    this.resources.add('textures');
  }

  anything(): void {
    this.resources.add('anything');
  }
}

type FootprintEvent =
  Allocation | { readonly written: NonNullable<WrittenTexture> } | { readonly read: ReadOrigin };

/**
 * What a list touches, which is all that is kept of it until WebGPU says whether its submit failed.
 * Entries may repeat: a set would cost more in every submit than it saved in one that fails.
 */
export class Footprint implements AccessVisitor {
  readonly sources: DeviceBuffer[] = [];
  /** What it writes, and the reads that share its submit, in the order they were called. */
  readonly events: FootprintEvent[] = [];
  /** Whether a user's own pass is among the commands, so that more may be written than is known. */
  hasUsersPass = false;
  #lastSource: DeviceBuffer | null = null;
  #lastWritten: Allocation | null = null;

  read({ buffer }: Allocation): void {
    if (buffer !== this.#lastSource) this.sources.push((this.#lastSource = buffer));
  }

  write(allocation: Allocation): void {
    if (allocation !== this.#lastWritten) this.events.push((this.#lastWritten = allocation));
  }

  textures(written: WrittenTexture): void {
    if (written) this.events.push({ written });
  }

  anything(): void {
    this.hasUsersPass = true;
  }

  noteRead(read: ReadOrigin): void {
    this.events.push({ read });
    this.#lastWritten = null;
  }

  /** Every buffer that is read or written. */
  buffers(): Set<DeviceBuffer> {
    const written = this.events.flatMap((event) => ('buffer' in event ? event.buffer : []));
    return new Set([...this.sources, ...written]);
  }
}
