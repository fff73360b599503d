import type { Deleter } from '../lifetime/deleters.js';
import type { Policy } from '../queue/policy.js';
import { BORROW_OPTIONS, type BorrowOptions } from '../pointers/foreign.js';

/** How manual memory is allocated. */
export interface AllocateOptions {
  /** The allocation's name in errors and leak reports. */
  readonly label?: string | undefined;
  /** Flags to add to `STORAGE | COPY_SRC | COPY_DST`. */
  readonly usage?: number | undefined;
  /**
   * A multiple of 4 that `byteOffset` has to be a multiple of, such as a vertex stride. It takes the
   * place of the default, which is the alignment for binding.
   */
  readonly alignment?: number | undefined;
  /** The policy that the memory is for. Without one, a resource first submits pending work. */
  readonly policy?: Policy | undefined;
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

/** The options for a source of memory. A memory resource gives no staging and takes no deleter. */
export type MakeOptionsFor<Source> = [Extract<Source, GPUDevice>] extends [never]
  ? Omit<MakeOptions, 'deleter' | 'staging'>
  : MakeOptions;

/** @internal */
export const ALLOCATE_OPTIONS = ['label', 'usage', 'alignment', 'policy'];
/** @internal */
export const MAKE_OPTIONS = [...ALLOCATE_OPTIONS, 'uninitialized', 'deleter', 'staging'];
/** @internal */
export const ADOPT_OPTIONS = [...BORROW_OPTIONS, 'deleter'];
