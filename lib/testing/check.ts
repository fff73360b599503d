import type { Allocation } from '../core/allocation.js';
import { checkDevice } from '../core/checks.js';
import { tracking, type TrackingHook } from '../core/tracking.js';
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

function ledgersHere(): Ledger[] {
  return checksHere().map(({ ledger }) => ledger);
}

const memories = new WeakMap<Allocation, Memory>();

export function memoryOf(allocation: Allocation): Memory {
  let memory = memories.get(allocation);
  if (!memory) {
    const { label, byteLength, buffer } = allocation;
    memories.set(allocation, (memory = new Memory(label, byteLength, memoryOfRaw(buffer.raw))));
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
    memoryOf(allocation).countIn(ledgersHere());
  },
  freed(allocation) {
    memories.get(allocation)?.countIn([]);
  },
  adopted(buffer) {
    setRawHeld(buffer, false);
  },
  surrendered({ buffer: { raw, device } }, releasedAt) {
    setRawHeld(raw, true);
    if (releasedAt !== undefined) follow(raw, watching(device, ledgersHere()), releasedAt);
  },
  claim(kind, stack) {
    const holder = new Holder(kind, stack, ledgersHere());
    return { holds: (allocation) => holder.hold(allocation && memoryOf(allocation)) };
  },
  opened(device) {
    for (const check of running) if (check.options.openedDevices) check.watch(device);
  },
};
