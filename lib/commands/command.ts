import type { PassEncoder } from './pass-encoder.js';
import type { Allocation, Region } from './region.js';

/** Hears what a command touches. Addresses count bytes from the start of the buffer. */
export interface AccessVisitor {
  read(allocation: Allocation, start: number, end: number): void;
  write(allocation: Allocation, start: number, end: number): void;
  /** It uses textures. WebGPU does not say which texture a view is of, so all count as one. */
  textures?(): void;
  /** It may touch anything, as a user's own pass may. */
  anything?(): void;
}

/** GPU work that has been checked and waits to be encoded. */
export interface Command {
  /** Whether it is a call on the command encoder itself, for which the compute pass has to end. */
  readonly outsidePass: boolean;
  /** Says what it reads and writes, which is all that the scheduler needs to know of it. */
  visit(visitor: AccessVisitor): void;
  encode(pass: PassEncoder): void;
}

/** Reports the accesses of a copy, or of a fill, which has no source. Gaps count as touched. */
export function visitCopy(
  visitor: AccessVisitor,
  source: Region | null,
  destination: Region,
): void {
  if (source) visitor.read(source.allocation, source.layout.byteOffset, source.layout.end);
  visitor.write(destination.allocation, destination.layout.byteOffset, destination.layout.end);
}
