import { roundUp, WORD } from './alignment.js';
import { outOfMemory, type DeviceBuffer } from './device-buffer.js';
import { fail, named } from './errors.js';
import { tracking } from './tracking.js';

/**
 * What the finalizer watches: one object per allocation, which every owner, view and mapping
 * holds and nothing in the library does.
 */
export type Lease = object;

/** A range of a buffer with one lifetime. Views are cut from it and end with it. */
export class Allocation {
  freed = false;
  /** Whether users have seen the raw buffer, so that a bind group of theirs may hold it. */
  exposed = false;
  /** How many mappings and reads of staging are waiting or active. */
  mappings = 0;
  /** The last of the reads that take turns to map this staging. */
  lastRead: Promise<unknown> | null = null;
  /** The last submission to list this as written. */
  listedIn = 0;
  /** Stacks, taken only while a leak check runs. */
  allocatedAt = '';
  freedAt = '';

  constructor(
    readonly buffer: DeviceBuffer,
    readonly byteOffset: number,
    readonly byteLength: number,
    readonly label: string,
    /** Whether the library added the bytes up to the next word, so that nobody's data is there. */
    readonly padded: boolean,
    /** For reused memory, the time before which what happened here was another's business. */
    readonly since = 0,
  ) {}

  get end(): number {
    return this.byteOffset + this.byteLength;
  }

  /** Where a write that ends at `end` may run on to. */
  paddedEnd(end: number): number {
    return this.padded && end === this.end ? roundUp(end, WORD) : end;
  }

  checkLive(): void {
    if (!this.freed) return;
    fail(
      'disposed',
      `The memory of ${named(this.label)} was freed. Keep its owner alive for as long as it is used.` +
        (tracking.hook?.history(this.allocatedAt, 'freed', this.freedAt) ?? ''),
    );
  }

  /** Throws if the allocation is known to have failed. */
  checkSucceeded(): void {
    const { failure } = this.buffer;
    if (failure) throw outOfMemory(this.label, this.byteLength, failure);
  }
}
