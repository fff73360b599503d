import { UsageHistory } from './usage-history.js';

// No record here refers to an owner, a buffer or a device, so a check keeps nothing alive.

/** Some GPU memory, as checks know it. */
export class Memory {
  ignored = false;
  /** The ledgers that saw the library allocate it. */
  madeIn: readonly Ledger[] = [];
  /** The ledgers whose live bytes include it. */
  #countedIn: readonly Ledger[] = [];

  constructor(
    readonly label: string,
    readonly byteLength: number,
    /** The buffer that it has to itself, by which it can be ignored too. */
    readonly within?: Memory,
  ) {}

  /** Counts it in just these ledgers from now on. */
  countIn(ledgers: readonly Ledger[]): void {
    for (const ledger of this.#countedIn) ledger.count(-this.byteLength);
    for (const ledger of (this.#countedIn = ledgers)) ledger.count(this.byteLength);
  }
}

export type HolderKind = 'owner' | 'malloc' | 'raw';

/** Whatever has the duty to free some memory. */
export class Holder {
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

/** What one check has seen. Closing it freezes its figures. */
export class Ledger {
  open = true;
  liveBytes = 0;
  peakBytes = 0;
  readonly held = new Map<Holder, Memory>();
  readonly history = new UsageHistory();

  count(bytes: number): void {
    if (!this.open) return;
    this.liveBytes += bytes;
    this.peakBytes = Math.max(this.peakBytes, this.liveBytes);
    this.history.record(this.liveBytes);
  }

  /** What would be a leak if the check ended now. */
  unfreed(): [Holder, Memory][] {
    return [...this.held].filter(([, memory]) => !memory.ignored && !memory.within?.ignored);
  }
}
