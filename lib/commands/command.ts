import type { DeviceState } from '../device/device-state.js';
import type { PassEncoder } from './pass-encoder.js';
import type { Allocation, Region } from './region.js';

/** The texture that a command writes. It is null for none, and WebGPU does not say what a view is of. */
export type WrittenTexture = GPUTexture | 'unknown' | null;

export interface NamedTexture {
  readonly device: DeviceState;
  readonly texture: GPUTexture;
  readonly label: string;
}

/** What a read brings to the host, and so has to hear of if a write to it was lost. */
export type ReadOrigin = Allocation | NamedTexture;

/** Hears what a command touches. Addresses count bytes from the start of the buffer. */
export interface AccessVisitor {
  read(allocation: Allocation, start: number, end: number): void;
  write(allocation: Allocation, start: number, end: number): void;
  /** It uses textures. For the order of commands, all textures count as one. */
  textures?(written: WrittenTexture): void;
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
