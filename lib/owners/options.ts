import type { Deleter } from '../lifetime/deleters.js';
import type { ExecutionPolicy } from '../execution/policy.js';
import type { BorrowOptions } from '../pointers/foreign.js';

/** How manual memory is allocated. */
export interface AllocateOptions {
  /** The allocation's name in errors and leak reports. */
  readonly label?: string | undefined;
  /** Flags to add to `STORAGE | COPY_SRC | COPY_DST`. */
  readonly usage?: number | undefined;
  /** The policy that the memory is for. Without one, a resource first submits pending work. */
  readonly policy?: ExecutionPolicy | undefined;
}

/** How `makeUnique` and `makeShared` allocate. */
export interface MakeOptions extends AllocateOptions {
  /** Frees the buffer in place of the default. Not for a resource's memory. */
  readonly deleter?: Deleter | undefined;
  /** Makes pinned host memory: a source of copies (`'upload'`) or a destination (`'download'`). */
  readonly staging?: 'upload' | 'download' | undefined;
  /** Skips zeroing memory that a resource reuses. */
  readonly uninitialized?: boolean | undefined;
}

/** How an owner takes over your buffer. */
export interface AdoptOptions extends BorrowOptions {
  /** Frees the buffer in place of the default, which destroys it. */
  readonly deleter?: Deleter | undefined;
}
