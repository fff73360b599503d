// The usage tracker knows which unsubmitted work uses which memory. It works as those of wgpu and Dawn do.
//
// - Each buffer, texture and query set has a `TrackedResource`. Each block that a pool or an arena has
//   handed out has a `Tracked` of its own, since the same bytes have one owner after another.
// - A bind group, a view or a bundle remembers the `Use`s that it stands for (records.ts).
// - An encoder has a `UsageScope`, to which each command adds its uses. The library's own timeline is one
//   more scope. A `Tracked` counts the open scopes that use it.
// - A free waits until that count is zero (pending-frees.ts), and a use of freed memory throws.
//
// No record here refers to a WebGPU object, so whatever the tracker remembers keeps nothing alive.

import type { RangeMap } from '../core/range-map.js';
import type { LostRange } from './lost-writes.js';
import type { Hold } from './scope-queue.js';
import type { UsageScope } from './usage-scope.js';

/** Orders the events that the tracker has to compare. Only those events advance it. */
export const clock = { now: 0 };

/** `escapedAt` of a texture whose views the library cannot recognize. */
export const HAS_UNKNOWN_VIEWS = -1;
/** `escapedAt` of a resource that someone else made, at a time that is not known. */
export const BEFORE_ALL = 0;
/** Past the last address of any buffer or texture. */
export const WHOLE = 2 ** 50;

let lastId = 0;

/** A number that names an object in the keys of cached bind groups. */
export function newId(): number {
  return ++lastId;
}

/** How a command uses memory. `WRITE` sets every byte. With `BIND` it may read or write any of them. */
export const READ = 0;
export const WRITE = 1;
export const BIND = 2;
export type Mode = typeof READ | typeof WRITE | typeof BIND;

/** Some addresses of a resource that have no contents until a user's encoder is submitted. */
export interface FirstWrite {
  readonly scope: UsageScope;
  readonly start: number;
  end: number;
  /** Whether that encoder also uses them for something earlier, so that no other work may use them. */
  readonly isExclusive: boolean;
  /** Whether it is only expected to write them, so that other work may do so first. */
  readonly isProvisional: boolean;
}

/** Memory with one lifetime: a whole resource, or one block of it. */
export class Tracked {
  /** The resource that it is, or is a part of. */
  readonly resource: TrackedResource;
  /** How many times open scopes have counted it, and how many of those may write it. */
  users = 0;
  writers = 0;
  /** The serials of the scopes that counted it last, which spare a scope from counting it again. */
  lastUser = 0;
  lastWriter = 0;
  /** Whether more than one scope has counted it since `users` was 0. */
  hasSeveralUsers = false;
  /** The frees that wait for `users` to reach 0. */
  holds: Hold[] | null = null;
  isFreed = false;
  /** What an error about its use should add, once it is freed. */
  freedNote = '';
  firstWrites: FirstWrite[] | null = null;
  #wholeRead: readonly Use[] | null = null;

  constructor(
    resource: TrackedResource | null,
    public label: string,
    readonly start: number,
    readonly end: number,
    /** The time at which it was allocated. Work that was lost before then does not concern it. */
    readonly bornAt: number,
  ) {
    this.resource = resource ?? (this as unknown as TrackedResource);
  }

  /** A read of all of it. It is kept, because a draw makes one for each of its vertex buffers. */
  get wholeRead(): readonly Use[] {
    return (this.#wholeRead ??= [new Use(this, this.start, this.end, READ)]);
  }
}

/** The owner of a block. It makes its `Tracked` on demand, since most temporaries never need one. */
export interface Tenant {
  readonly label: string;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly tracked: Tracked;
  /** Its place in the list of a buffer's blocks. */
  indexInBuffer: number;
}

/** A whole buffer, texture or query set. */
export class TrackedResource extends Tracked {
  readonly id = newId();
  /** Its place in the timeline's command log and in the encoders', if that log has it there. */
  timelineSlot = 0;
  encoderSlot = 0;
  /** The time at which users first had the raw object. */
  escapedAt = Infinity;
  /** The owner that a pool has given all of it to. */
  tenant: Tenant | null = null;
  /** Whether one of the library's memory resources made it, and so is the only one to destroy it. */
  belongsToResource = false;
  /** The hull of the freed blocks that users had seen, which an unseen encoder could be using. */
  freedStart = Infinity;
  freedEnd = 0;
  /** Whether it is idle in a pool, so that any use of it is a use of freed memory. */
  isVacant = false;
  /** The time at which its owner last left it to a user's deleter, which may keep it or destroy it. */
  givenUpAt = 0;
  /** Whether a pointer has ever pointed at it. An engine's other buffers are spared some checks. */
  isKnownToLibrary = false;
  /** Whether it is the library's own scratch. */
  isScratch = false;
  /** The addresses that lost work should have written. */
  lostRanges: RangeMap<LostRange> | null = null;

  constructor(label: string, size: number) {
    super(null, label, 0, size, 0);
  }

  /** What a use of the raw object is a use of at this moment. */
  get current(): Tracked {
    if (this.tenant) return this.tenant.tracked;
    if (!this.isVacant) return this;
    const freed = new Tracked(this, this.label, 0, this.end, clock.now);
    freed.isFreed = true;
    return freed;
  }

  /** Whether a memory resource, or the owner of one of its blocks, relies on it. */
  get hasBlocks(): boolean {
    return this.belongsToResource || this.tenant !== null;
  }

  addBlock(block: Tenant, isWhole: boolean): void {
    this.isVacant = false;
    this.tenant = isWhole ? block : null;
  }

  removeBlock(block: Tenant): void {
    if (this.tenant === block) this.tenant = null;
  }

  /** It is no longer cut into blocks. */
  endSlab(): void {
    // Only a buffer can have been.
  }

  /** It has gone back to a pool. */
  vacate(): void {
    this.tenant = null;
    this.isVacant = true;
  }
}

/** What one command does to some addresses of a resource. */
export class Use {
  constructor(
    readonly tracked: Tracked,
    readonly start: number,
    readonly end: number,
    readonly mode: Mode,
    /** Its number in a bind group, or -1. */
    readonly binding = -1,
    /** Whether it uses every block in its range, in place of belonging to one. */
    readonly spansBlocks = false,
  ) {}
}
