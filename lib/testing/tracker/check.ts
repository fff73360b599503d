// A check keeps a ledger for a time. While any check runs, the library's tracking hook is set, and
// it enters what the library does in the ledgers of the checks whose business that is.

import type { ControlBlock } from '../../lifetime/control-block.js';
import { announcedDevices, usageOf, type TrackingHook } from '../../lifetime/tracking.js';
import { currentScope, type Scope } from './async-scope.js';
import { installHook, removeHook } from './copies.js';
import { OwnerRecord, Ledger, Memory } from './ledger.js';
import { cachesChanged } from './library-memory.js';
import { checkTrackOptions, type TrackOptions } from './options.js';
import { devicePrototype, dropClosed, follow, memoryOfRaw } from './raw-allocations.js';
import { setRawState, unwatch, watch, watchAll, watching, type Raw } from './raw-allocations.js';
import { history, stackAbove } from '../stacks/frames.js';

export interface CheckOptions extends TrackOptions {
  /** Whether the raw allocations of every device from `openDevice` count. */
  readonly openedDevices?: boolean;
  /** Whether what is made in `scope` is this check's business. All is, by default. */
  readonly sees?: (scope: Scope) => boolean;
  /** Comes before each allocation that it sees, and may fail it by throwing. */
  readonly allocating?: (label: string, byteLength: number) => void;
}

const running = new Set<Check>();

/** Keeps a ledger from now until `end`. */
export class Check {
  /** The devices, and the prototype of all devices, that it has had wrapped. */
  readonly #watched: WeakRef<GPUDevice>[] = [];

  /** Throws `usage` for a wrong option, or for `device: 'all'` where there is no WebGPU. */
  constructor(
    readonly options: CheckOptions,
    readonly ledger = new Ledger(options.ignore),
  ) {
    const { device } = checkTrackOptions(options);
    if (device === 'all') {
      const prototype = devicePrototype();
      watchAll(prototype, ledger, ledgersHere);
      this.#watched.push(new WeakRef(prototype));
    } else if (device) {
      this.watch(device);
    }
    for (const opened of announcedDevices()) this.offer(opened);
    running.add(this);
    installHook(hook, device === 'all');
  }

  watch(device: GPUDevice): void {
    watch(device, this.ledger, ledgersHere);
    this.#watched.push(new WeakRef(device));
  }

  /** Watches a device from `openDevice`, if its options say so. */
  offer(device: GPUDevice): void {
    const { device: wanted, openedDevices } = this.options;
    // The realm's class does not cover a device of another WebGPU, as Dawn's is in Deno, nor one
    // whose method someone has wrapped already.
    const isCovered = (): boolean =>
      device.createBuffer === this.#watched[0]?.deref()?.createBuffer;
    if (wanted === 'all' ? !isCovered() : openedDevices) this.watch(device);
  }

  end(): void {
    if (!running.delete(this)) return;
    this.ledger.close();
    for (const watched of this.#watched) {
      const target = watched.deref();
      if (target) unwatch(target, this.ledger);
    }
    dropClosed();
    if (running.size === 0) removeHook(hook);
  }
}

function checksHere(): Check[] {
  const scope = currentScope();
  return [...running].filter(({ options }) => options.sees?.(scope) ?? true);
}

/** How many calls of users' resources are running. */
let resourceDepth = 0;

/** None for what a resource allocates for itself, which is its cache or is counted as a block. */
function ledgersHere(onlyStrict = false): Ledger[] {
  if (resourceDepth > 0) return [];
  const checks = checksHere().filter(({ options }) => options.strict || !onlyStrict);
  return checks.map(({ ledger }) => ledger);
}

const memories = new WeakMap<ControlBlock, Memory>();
const scopes = new WeakMap<object, [OwnerRecord, Memory]>();

export function memoryOf(control: ControlBlock): Memory {
  let memory = memories.get(control);
  if (!memory) {
    const { kind, label, byteLength, allocatedAt: stack, deleter, resource } = control;
    const within = deleter && kind !== 'handle' ? memoryOfRaw(resource as Raw) : undefined;
    const usage = within?.usage ?? usageOf(control);
    memories.set(control, (memory = new Memory({ kind, label, byteLength, usage, stack }, within)));
  }
  return memory;
}

/** The record of a policy, a pool or an arena, if a check saw it made. */
export function memoryOfScope(scope: object): Memory | undefined {
  return scopes.get(scope)?.[1];
}

const hook: TrackingHook = {
  stackAbove,
  history,
  cachesChanged,
  allocating(label, byteLength) {
    for (const { options } of checksHere()) options.allocating?.(label, byteLength);
  },
  allocated(control) {
    const [memory, ledgers] = [memoryOf(control), ledgersHere()];
    // A vector that is older than every check has no stack to give the blocks that it grows into.
    memory.stack ||= stackAbove(hook.allocated);
    memory.countIn(ledgers);
    // Only an adopted resource is exposed from the start, and someone else made that.
    if (!control.exposed) memory.madeIn = ledgers;
  },
  freed(control) {
    memories.get(control)?.countIn([]);
  },
  replaced(control, successor) {
    memoryOf(successor).ignored = memoryOf(control).ignored;
  },
  adopted(resource) {
    setRawState(resource, 'uncounted');
  },
  handedBack(control, releasedAt) {
    setRawState(control.resource, releasedAt === undefined ? 'kept' : 'held');
    if (releasedAt === undefined) return;
    const { ignored, madeIn, within } = memoryOf(control);
    if (!within) return;
    within.ignored ||= ignored;
    const device = control.device.raw;
    follow(control.resource as Raw, device, watching(device, madeIn), releasedAt);
  },
  trackOwner(kind, stack) {
    const owner = new OwnerRecord(kind, stack, ledgersHere());
    return { holds: (control) => owner.hold(control && memoryOf(control)) };
  },
  scopeOpened(scope, label, entry, keptBytes) {
    const ledgers = ledgersHere(keptBytes !== undefined);
    if (ledgers.length === 0) return;
    const kind = label === 'recordInto' || label === 'Batch' ? 'policy' : 'resource';
    const owner = new OwnerRecord(kind, stackAbove(entry), ledgers);
    const memory = new Memory({ kind, label, byteLength: 0, usage: 0, stack: owner.stack });
    scopes.set(scope, [owner, memory]);
    if (!keptBytes) return owner.hold(memory);
    const ask = (): Memory | null => {
      const byteLength = keptBytes();
      return byteLength === null ? null : new Memory({ ...memory, byteLength }, memory);
    };
    for (const { strictScopes } of ledgers) strictScopes.set(owner, ask);
  },
  scopeEnded(scope) {
    const [owner] = scopes.get(scope) ?? [];
    if (!owner) return;
    owner.hold(null);
    for (const { strictScopes } of owner.ledgers) strictScopes.delete(owner);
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
    for (const check of running) check.offer(device);
  },
};
