import { checkDevice } from '../core/checks.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import { announcedDevices, setTrackingHook, type TrackingHook } from '../lifetime/tracking.js';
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
    if (options.openedDevices) for (const device of announcedDevices()) this.watch(device);
    running.add(this);
    setTrackingHook(hook);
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
    if (running.size === 0) setTrackingHook(null);
  }
}

function checksHere(): Check[] {
  const scope = currentScope();
  return [...running].filter(({ options }) => options.sees?.(scope) ?? true);
}

/** How many calls of users' resources are running. */
let resourceDepth = 0;

/** None for what a resource allocates for itself, which is its cache or is counted as a block. */
function ledgersHere(): Ledger[] {
  return resourceDepth > 0 ? [] : checksHere().map(({ ledger }) => ledger);
}

const memories = new WeakMap<ControlBlock, Memory>();

export function memoryOf(control: ControlBlock): Memory {
  let memory = memories.get(control);
  if (!memory) {
    const { label, byteLength, deleter, resource } = control;
    const within = deleter ? memoryOfRaw(resource as GPUBuffer) : undefined;
    memories.set(control, (memory = new Memory(label, byteLength, within)));
  }
  return memory;
}

const hook: TrackingHook = {
  stackAbove,
  history,
  allocating(label, byteLength) {
    for (const { options } of checksHere()) options.allocating?.(label, byteLength);
  },
  allocated(control) {
    const [memory, ledgers] = [memoryOf(control), ledgersHere()];
    memory.countIn(ledgers);
    // Only an adopted buffer is exposed from the start, and someone else made that.
    if (!control.exposed) memory.madeIn = ledgers;
  },
  freed(control) {
    memories.get(control)?.countIn([]);
  },
  adopted(resource) {
    setRawHeld(resource as GPUBuffer, false);
  },
  handedBack(control, releasedAt) {
    const raw = control.resource as GPUBuffer;
    setRawHeld(raw, true);
    if (releasedAt === undefined) return;
    const { ignored, madeIn } = memoryOf(control);
    memoryOfRaw(raw).ignored ||= ignored;
    follow(raw, watching(control.device.raw, madeIn), releasedAt);
  },
  trackOwner(kind, stack) {
    const holder = new Holder(kind, stack, ledgersHere());
    return { holds: (control) => holder.hold(control && memoryOf(control)) };
  },
  insideResource(call) {
    resourceDepth++;
    try {
      return call();
    } finally {
      resourceDepth--;
    }
  },
  deviceOpened(device) {
    for (const check of running) if (check.options.openedDevices) check.watch(device);
  },
};
