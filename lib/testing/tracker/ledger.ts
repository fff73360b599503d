// What checks know. `Memory` is what takes up bytes, and an `OwnerRecord` is what has to free it.
// Several owners may hold one memory, and one owner may hold several in turn.
//
// No record here refers to an owner, a buffer or a device, so a check keeps nothing alive. The one
// exception is a strict check, which keeps what it has to ask until it ends.

import type { Leak } from '../../core/errors.js';
import { usersFrames } from '../stacks/frames.js';
import { MemoryProfile } from './memory-profile.js';
import { isIgnored, type TrackOptions } from './options.js';

/** Some GPU memory, as checks know it. A policy or a device is memory of no bytes. */
export class Memory implements Leak {
  readonly kind: Leak['kind'];
  label: string;
  readonly byteLength: number;
  readonly usage: number;
  /** A texture's size and format, or the empty string. */
  readonly shape: string;
  /** Where it was allocated, with every frame that was captured. */
  stack: string;
  /** How much of a vector's block its elements fill. */
  usedBytes: number | undefined;
  ignored = false;
  /** Whether it went with its device. It was still never freed, but it takes up nothing. */
  deviceDestroyed = false;
  /** The ledgers that saw the library allocate it. */
  madeIn: readonly Ledger[] = [];
  /** The ledgers whose live bytes include it. */
  #countedIn: readonly Ledger[] = [];

  constructor(
    { kind, label, byteLength, usage, shape = '', stack }: Leak & { readonly shape?: string },
    /** The raw resource that it has to itself, by which it can be ignored too. */
    readonly within?: Memory,
  ) {
    this.kind = kind;
    this.label = label;
    this.byteLength = byteLength;
    this.usage = usage;
    this.shape = shape;
    this.stack = stack;
  }

  /** Counts it in just these ledgers from now on. */
  countIn(ledgers: readonly Ledger[]): void {
    for (const ledger of this.#countedIn) if (ledger.open) ledger.remove(this);
    for (const ledger of (this.#countedIn = ledgers)) if (ledger.open) ledger.add(this);
  }
}

/** The last three stand in where memory is no leak by itself, and only ever more of it is. */
export type OwnerKind =
  'owner' | 'malloc' | 'raw' | 'policy' | 'resource' | 'kept' | 'vector' | 'device';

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

  get isStandIn(): boolean {
    return this.kind === 'kept' || this.kind === 'vector' || this.kind === 'device';
  }

  hold(memory: Memory | null): void {
    for (const { held, open } of this.ledgers) {
      if (open && memory) held.set(this, memory);
      else if (open) held.delete(this);
    }
  }
}

/** Memory that is not freed, and what should free it. It is what a report calls one leak. */
export interface LiveAllocation {
  readonly owner: OwnerRecord;
  readonly memory: Memory;
  /** The bytes of a vector's elements at the time, or else all the bytes of the memory. */
  readonly usedBytes: number;
}

export function liveAllocation(owner: OwnerRecord, memory: Memory): LiveAllocation {
  return { owner, memory, usedBytes: memory.usedBytes ?? memory.byteLength };
}

export function leakOf({ owner, memory }: LiveAllocation): Leak {
  const { kind, label, byteLength, usage } = memory;
  return { kind, label, byteLength, usage, stack: usersFrames(owner.stack).join('\n') };
}

/** Leaves out what was passed to `ignoreLeak`, and what the options rule out. */
export function notIgnored(
  allocations: readonly LiveAllocation[],
  { ignore, raw = true }: Pick<TrackOptions, 'ignore' | 'raw'>,
): LiveAllocation[] {
  return allocations.filter((allocation) => {
    const { owner, memory } = allocation;
    if (memory.ignored || memory.within?.ignored) return false;
    if (!raw && (owner.kind === 'raw' || owner.kind === 'device')) return false;
    return !ignore || !isIgnored(leakOf(allocation), owner.stack, ignore);
  });
}

/** The bytes of these allocations. Memory that several owners share counts once. */
export function bytesOf(
  allocations: readonly LiveAllocation[],
  sizeOf = ({ memory }: LiveAllocation): number => memory.byteLength,
): number {
  const sizes = new Map(allocations.map((each) => [each.memory, sizeOf(each)]));
  return [...sizes.values()].reduce((sum, size) => sum + size, 0);
}

/** What one check has seen. Closing it freezes its figures. */
export class Ledger {
  open = true;
  liveBytes = 0;
  peakBytes = 0;
  /** The memory that makes up `liveBytes`. */
  readonly live = new Set<Memory>();
  readonly held = new Map<OwnerRecord, Memory>();
  /** The blocks of the vectors whose length it saw change. They may be older than it is. */
  readonly vectors = new Set<Memory>();
  /** The devices that it saw made. */
  readonly devices = new Set<Memory>();
  /** The batches, pools and arenas of a strict check, each with a way to ask what it keeps now. */
  readonly strictScopes = new Map<OwnerRecord, () => Memory | null>();
  readonly profile: MemoryProfile;

  /** `now` is the clock of the history, for a ledger that is told of events after they happened. */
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

  addDevice(device: Memory): void {
    this.devices.add(device);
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
    const all = [...this.held, ...this.#strictLeaks()];
    return notIgnored(
      all.map(([owner, memory]) => liveAllocation(owner, memory)),
      this,
    );
  }

  /**
   * What is no leak by itself, but is growth if there is ever more of it: what an older owner was
   * assigned, what a deleter was given and did not destroy, an older vector's elements, and devices.
   */
  kept(): LiveAllocation[] {
    const rest = new Set([...this.live, ...this.vectors, ...this.devices]);
    for (const memory of this.held.values()) rest.delete(memory);
    const allocations = [...rest].map((memory) => {
      const isVector = memory.usedBytes !== undefined;
      const kind = this.devices.has(memory) ? 'device' : isVector ? 'vector' : 'kept';
      return liveAllocation(new OwnerRecord(kind, memory.stack, []), memory);
    });
    return notIgnored(allocations, this);
  }

  #strictLeaks(): [OwnerRecord, Memory][] {
    return [...this.strictScopes].flatMap(([owner, ask]): [OwnerRecord, Memory][] => {
      const memory = ask();
      return memory ? [[owner, memory]] : [];
    });
  }
}
