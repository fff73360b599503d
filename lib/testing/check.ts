import type { Allocation } from '../core/allocation.js';
import { checkDevice } from '../core/checks.js';
import { tracking, type TrackingHook } from '../core/tracking.js';
import { DedicatedMemory } from '../owners/owned-memory.js';
import { currentScope, type Scope } from './async-scope.js';
import { Holder, Ledger, Memory } from './ledger.js';
import { dropClosed, follow, memoryOfRaw, setRawHeld } from './raw-allocations.js';
import { unwatch, watch, watching } from './raw-allocations.js';
import { history, stackAbove } from './stacks.js';

export interface CheckOptions {
  /** A device whose raw allocations count. */
  readonly device?: GPUDevice | undefined;
  /** Whether those of every device from `openDevice` do. */
  readonly openedDevices?: boolean;
  /** Whether what is made in `scope` is this check's business. All is, by default. */
  readonly sees?: (scope: Scope) => boolean;
  /** Comes before each allocation that it sees, and may fail it by throwing. */
  readonly allocating?: (label: string, byteLength: number) => void;
}

const running = new Set<Check>();

/** Keeps a ledger from now until `end`. The library's tracking hook is set while any check runs. */
export class Check {
  readonly ledger = new Ledger();
  readonly #devices: WeakRef<GPUDevice>[] = [];

  constructor(readonly options: CheckOptions) {
    if (options.device !== undefined) this.watch(checkDevice(options.device));
    for (const opened of options.openedDevices ? tracking.openedDevices : []) {
      const device = opened.deref();
      if (device) this.watch(device);
    }
    running.add(this);
    tracking.hook = hook;
  }

  watch(device: GPUDevice): void {
    watch(device, this.ledger, ledgersHere);
    this.#devices.push(new WeakRef(device));
  }

  end(): void {
    const { ledger } = this;
    if (!running.delete(this)) return;
    ledger.count(0);
    ledger.open = false;
    for (const watched of this.#devices) {
      const device = watched.deref();
      if (device) unwatch(device, ledger);
    }
    dropClosed();
    if (running.size === 0) tracking.hook = null;
  }
}

function checksHere(): Check[] {
  const scope = currentScope();
  return [...running].filter(({ options }) => options.sees?.(scope) ?? true);
}

/** None for what a resource allocates for itself, which is its cache or is counted as a block. */
function ledgersHere(): Ledger[] {
  return tracking.ownBuffers ? [] : checksHere().map(({ ledger }) => ledger);
}

const memories = new WeakMap<Allocation, Memory>();

export function memoryOf(allocation: Allocation): Memory {
  let memory = memories.get(allocation);
  if (!memory) {
    const { label, byteLength, buffer } = allocation;
    const within = allocation instanceof DedicatedMemory ? memoryOfRaw(buffer.raw) : undefined;
    memories.set(allocation, (memory = new Memory(label, byteLength, within)));
  }
  return memory;
}

const hook: TrackingHook = {
  stackAbove,
  history,
  allocating(label, byteLength) {
    for (const { options } of checksHere()) options.allocating?.(label, byteLength);
  },
  allocated(allocation) {
    const [memory, ledgers] = [memoryOf(allocation), ledgersHere()];
    memory.countIn(ledgers);
    // Only an adopted buffer is exposed from the start, and someone else made that.
    if (!allocation.exposed) memory.madeIn = ledgers;
  },
  freed(allocation) {
    memories.get(allocation)?.countIn([]);
  },
  adopted(buffer) {
    setRawHeld(buffer, false);
  },
  surrendered(allocation, releasedAt) {
    const { raw, device } = allocation.buffer;
    setRawHeld(raw, true);
    if (releasedAt === undefined) return;
    const { ignored, madeIn } = memoryOf(allocation);
    memoryOfRaw(raw).ignored ||= ignored;
    follow(raw, watching(device, madeIn), releasedAt);
  },
  claim(kind, stack) {
    const holder = new Holder(kind, stack, ledgersHere());
    return { holds: (allocation) => holder.hold(allocation && memoryOf(allocation)) };
  },
  opened(device) {
    for (const check of running) if (check.options.openedDevices) check.watch(device);
  },
};
