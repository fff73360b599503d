// What checks know. `Memory` is what takes up bytes, and an `OwnerRecord` is what has to free it: several
// owners may hold one memory, and one owner may hold several in turn.
//
// No record here refers to an owner, a buffer or a device, so a check keeps nothing alive. The one
// exception is a strict check, which keeps what it has to ask until it ends.

import type { Leak } from '../../core/errors.js';
import { MemoryProfile } from './memory-profile.js';
import { isIgnored, type TrackOptions } from './options.js';
import { usersFrames } from '../stacks/frames.js';

/** Some GPU memory, as checks know it. A policy is memory of no bytes. */
export class Memory implements Leak {
  readonly kind: Leak['kind'];
  readonly label: string;
  readonly byteLength: number;
  readonly usage: number;
  /** Where it was allocated, with every frame that was captured. */
  stack: string;
  ignored = false;
  /** Whether it went with its device. It was still never freed, but it takes up nothing. */
  deviceDestroyed = false;
  /** The ledgers that saw the library allocate it. */
  madeIn: readonly Ledger[] = [];
  /** The ledgers whose live bytes include it. */
  #countedIn: readonly Ledger[] = [];

  constructor(
    { kind, label, byteLength, usage, stack }: Leak,
    /** The raw resource that it has to itself, by which it can be ignored too. */
    readonly within?: Memory,
  ) {
    this.kind = kind;
    this.label = label;
    this.byteLength = byteLength;
    this.usage = usage;
    this.stack = stack;
  }

  /** Counts it in just these ledgers from now on. */
  countIn(ledgers: readonly Ledger[]): void {
    for (const ledger of this.#countedIn) if (ledger.open) ledger.remove(this);
    for (const ledger of (this.#countedIn = ledgers)) if (ledger.open) ledger.add(this);
  }
}

/** `kept` stands for an owner that the check did not see made. */
export type OwnerKind = 'owner' | 'malloc' | 'raw' | 'policy' | 'resource' | 'kept';

/** Whatever has the duty to free some memory. */
export class OwnerRecord {
  /** How many have been made. */
  static count = 0;
  readonly serial = ++OwnerRecord.count;

  constructor(
    readonly kind: OwnerKind,
    readonly stack: string,
    /** The ledgers that saw it made. */
    readonly ledgers: readonly Ledger[],
  ) {}

  hold(memory: Memory | null): void {
    for (const { held, open } of this.ledgers) {
      if (open && memory) held.set(this, memory);
      else if (open) held.delete(this);
    }
  }
}

/** Memory that is not freed, and what should free it. It is what a report calls one leak. */
export type LiveAllocation = readonly [OwnerRecord, Memory];

export function leakOf([{ stack }, { kind, label, byteLength, usage }]: LiveAllocation): Leak {
  return { kind, label, byteLength, usage, stack: usersFrames(stack).join('\n') };
}

/** Leaves out what was passed to `ignoreLeak`, and what the `ignore` option names. */
export function notIgnored(
  allocations: readonly LiveAllocation[],
  ignore: TrackOptions['ignore'],
): LiveAllocation[] {
  return allocations.filter((allocation) => {
    const [, { ignored, within }] = allocation;
    return !ignored && !within?.ignored && !(ignore && isIgnored(leakOf(allocation), ignore));
  });
}

/** The bytes of these allocations. Memory that several owners share counts once. */
export function bytesOf(allocations: readonly LiveAllocation[]): number {
  const memories = new Set(allocations.map(([, memory]) => memory));
  return [...memories].reduce((sum, { byteLength }) => sum + byteLength, 0);
}

/** What one check has seen. Closing it freezes its figures. */
export class Ledger {
  open = true;
  liveBytes = 0;
  peakBytes = 0;
  /** The memory that makes up `liveBytes`. */
  readonly live = new Set<Memory>();
  readonly held = new Map<OwnerRecord, Memory>();
  /** The batches, pools and arenas of a strict check, each with a way to ask what it keeps now. */
  readonly strictScopes = new Map<OwnerRecord, () => Memory | null>();
  readonly profile: MemoryProfile;

  /** `now` is the clock of the history, for a ledger that hears of events after they happened. */
  constructor(
    readonly ignore?: TrackOptions['ignore'],
    now?: () => number,
  ) {
    this.profile = new MemoryProfile(now);
  }

  add(memory: Memory): void {
    this.live.add(memory);
    this.count(memory.byteLength, this.profile.add(memory));
  }

  remove(memory: Memory): void {
    this.live.delete(memory);
    this.count(-memory.byteLength, this.profile.remove(memory));
  }

  count(bytes: number, site = 0): void {
    if (!this.open) return;
    this.liveBytes += bytes;
    this.peakBytes = Math.max(this.peakBytes, this.liveBytes);
    this.profile.record(site, bytes);
  }

  close(): void {
    this.count(0);
    for (const [owner, memory] of this.#strictLeaks()) this.held.set(owner, memory);
    this.strictScopes.clear();
    this.open = false;
  }

  /** What would be a leak if the check ended now. */
  unfreed(): LiveAllocation[] {
    return notIgnored([...this.held, ...this.#strictLeaks()], this.ignore);
  }

  /**
   * The live memory that is no leak by itself, but is growth if there is ever more of it: what an
   * older owner was assigned, and what a deleter was given and did not destroy.
   */
  kept(): LiveAllocation[] {
    const held = new Set(this.held.values());
    const rest = [...this.live].filter((memory) => !held.has(memory));
    const allocations = rest.map((memory): LiveAllocation => [
      new OwnerRecord('kept', memory.stack, []),
      memory,
    ]);
    return notIgnored(allocations, this.ignore);
  }

  #strictLeaks(): LiveAllocation[] {
    return [...this.strictScopes].flatMap(([owner, ask]): LiveAllocation[] => {
      const memory = ask();
      return memory ? [[owner, memory]] : [];
    });
  }
}
