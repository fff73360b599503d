// What checks know. `Memory` is what takes up bytes, and a `Holder` is what has to free it: several
// owners may hold one memory, and one owner may hold several in turn.
//
// No record here refers to an owner, a buffer or a device, so a check keeps nothing alive. The one
// exception is a strict check, which keeps what it has to ask until it ends.

import type { Leak } from '../core/errors.js';
import { MemoryProfile } from './memory-profile.js';
import { isIgnored, type TrackOptions } from './options.js';
import { usersFrames } from './stacks.js';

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

/** `kept` stands for a holder that the check did not see made. */
export type HolderKind = 'owner' | 'malloc' | 'raw' | 'policy' | 'resource' | 'kept';

/** Whatever has the duty to free some memory. */
export class Holder {
  /** How many have been made. */
  static count = 0;
  readonly serial = ++Holder.count;

  constructor(
    readonly kind: HolderKind,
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
export type Holding = readonly [Holder, Memory];

export function leakOf([{ stack }, { kind, label, byteLength, usage }]: Holding): Leak {
  return { kind, label, byteLength, usage, stack: usersFrames(stack).join('\n') };
}

/** Leaves out what was passed to `ignoreLeak`, and what the `ignore` option names. */
export function notIgnored(
  holdings: readonly Holding[],
  ignore: TrackOptions['ignore'],
): Holding[] {
  return holdings.filter((holding) => {
    const [, { ignored, within }] = holding;
    return !ignored && !within?.ignored && !(ignore && isIgnored(leakOf(holding), ignore));
  });
}

/** The bytes of these holdings. Memory that several owners share counts once. */
export function bytesOf(holdings: readonly Holding[]): number {
  const memories = new Set(holdings.map(([, memory]) => memory));
  return [...memories].reduce((sum, { byteLength }) => sum + byteLength, 0);
}

/** What one check has seen. Closing it freezes its figures. */
export class Ledger {
  open = true;
  liveBytes = 0;
  peakBytes = 0;
  /** The memory that makes up `liveBytes`. */
  readonly live = new Set<Memory>();
  readonly held = new Map<Holder, Memory>();
  /** The batches, pools and arenas of a strict check, each with a way to ask what it keeps now. */
  readonly suspects = new Map<Holder, () => Memory | null>();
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
    for (const [holder, memory] of this.#guiltySuspects()) this.held.set(holder, memory);
    this.suspects.clear();
    this.open = false;
  }

  /** What would be a leak if the check ended now. */
  unfreed(): Holding[] {
    return notIgnored([...this.held, ...this.#guiltySuspects()], this.ignore);
  }

  /**
   * The live memory that is no leak by itself, but is growth if there is ever more of it: what an
   * older owner was assigned, and what a deleter was given and did not destroy.
   */
  kept(): Holding[] {
    const held = new Set(this.held.values());
    const rest = [...this.live].filter((memory) => !held.has(memory));
    const holdings = rest.map((memory): Holding => [new Holder('kept', memory.stack, []), memory]);
    return notIgnored(holdings, this.ignore);
  }

  #guiltySuspects(): Holding[] {
    return [...this.suspects].flatMap(([holder, ask]): Holding[] => {
      const memory = ask();
      return memory ? [[holder, memory]] : [];
    });
  }
}
