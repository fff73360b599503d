// A check keeps a ledger for a time. While any check runs, the library's tracking hook is set and the
// methods of devices are wrapped. Each event goes to the ledgers of the checks that can see it.

import { fail } from '../../core/errors.js';
import type { ControlBlock } from '../../lifetime/control-block.js';
import { announcedDevices, usageOf } from '../../lifetime/tracking.js';
import type { EntryPoint, TrackingHook } from '../../lifetime/tracking.js';
import { stackAbove } from '../stacks/capture.js';
import { history, isMadeInPackage } from '../stacks/frames.js';
import { currentScope, type Scope } from './async-scope.js';
import { installHook, removeHook } from './copies.js';
import {
  classesOrFail,
  watchAdapters,
  watchAllDevices,
  watchDevice,
  webGpuClasses,
  type DeviceEvents,
} from './device-methods.js';
import { afterNewsOfLoss, assertNoLoss, DeviceRecord, healthOf } from './devices.js';
import { Ledger, Memory, OwnerRecord } from './ledger.js';
import { cachesChanged } from './library-memory.js';
import { checkTrackOptions, type TrackOptions } from './options.js';
import { follow, memoryOfRaw, setRawState, unfollowAll, type Raw } from './raw-allocations.js';

export interface CheckOptions extends TrackOptions {
  /** Whether the program's own raw resources count on every device, although one `device` is given. */
  readonly anyDevice?: boolean;
  /** Whether it counts what is made in `scope`. It counts all, by default. */
  readonly sees?: (scope: Scope) => boolean;
  /** Comes before each allocation that it sees, and may fail it by throwing. */
  readonly allocating?: (label: string, byteLength: number) => void;
  /** Is called for each device that it is given or told of. */
  readonly onDevice?: (device: GPUDevice) => void;
  /** Is called for each raw resource that any check's wrappers see made. */
  readonly onCreated?: (raw: Raw, device: GPUDevice, stack: () => string) => void;
}

const running = new Set<Check>();

/** Keeps a ledger from now until `end`. */
export class Check {
  readonly #watchesEveryDevice: boolean;
  readonly #unwatch: (() => void)[] = [];
  #hasClasses = false;

  /** Throws `usage` for a wrong option, or for `device: 'all'` where there is no WebGPU. */
  constructor(
    readonly options: CheckOptions,
    readonly ledger = new Ledger(options.ignore),
    /** The devices that it watches and knows of. */
    readonly devices = new Set<DeviceRecord>(),
  ) {
    const { device, raw = true } = checkTrackOptions(options);
    this.#watchesEveryDevice = raw && (typeof device !== 'object' || options.anyDevice === true);
    if (device === 'all') classesOrFail();
    this.#watchClasses();
    if (raw && typeof device === 'object') this.#watch(device);
    for (const opened of announcedDevices()) this.offer(opened);
    running.add(this);
    installHook(hook, device === 'all');
  }

  /** Tells it of a device, which need not be of the realm's class, and may be the first of any. */
  offer(device: GPUDevice): void {
    if (!this.#watchesEveryDevice) return;
    this.#watchClasses();
    this.#watch(device);
  }

  countsRaw(device: GPUDevice, isInPackage: boolean): boolean {
    const { device: wanted, raw = true } = this.options;
    if (wanted === 'all' || wanted === device) return raw;
    return this.#watchesEveryDevice && !isInPackage;
  }

  /** Runs `body` and then ends. It rejects if it could not see `body` work. */
  async during<T>(body: () => Promise<T>): Promise<T> {
    const known = [...this.devices];
    const before = afterNewsOfLoss(() => healthOf(known));
    const result = await body().finally(() => this.end());
    if (this.#watchesEveryDevice && !this.#hasClasses && webGpuClasses()) fail('usage', TOO_LATE);
    assertNoLoss(await before, healthOf(this.devices));
    return result;
  }

  end(): void {
    if (!running.delete(this)) return;
    this.ledger.close();
    for (const unwatch of this.#unwatch.splice(0)) unwatch();
    if (running.size > 0) return;
    removeHook(hook);
    unfollowAll();
    for (const { memories } of this.devices) memories.clear();
  }

  #watchClasses(): void {
    const classes = this.#watchesEveryDevice && !this.#hasClasses && webGpuClasses();
    if (!classes) return;
    this.#hasClasses = true;
    this.#unwatch.push(watchAllDevices(classes, events));
    if (this.options.device === 'all') this.#unwatch.push(watchAdapters(classes, deviceRequested));
  }

  #watch(device: GPUDevice): void {
    this.#unwatch.push(watchDevice(device, events));
    this.devices.add(DeviceRecord.of(device));
    this.options.onDevice?.(device);
  }
}

const TOO_LATE =
  'WebGPU was loaded during the check, which therefore saw no raw resource. Load it first, or ' +
  'pass `raw: false`.';

/** How many calls of users' resources are running. */
let resourceDepth = 0;

function checksHere(): Check[] {
  const scope = currentScope();
  return [...running].filter(({ options }) => options.sees?.(scope) ?? true);
}

/** None for what a resource allocates for itself, which is its cache or is counted as a block. */
function countingHere(): Check[] {
  return resourceDepth > 0 ? [] : checksHere();
}

function ledgersOf(checks: readonly Check[]): Ledger[] {
  return checks.map(({ ledger }) => ledger);
}

const events: DeviceEvents = { used, created };

function used(device: GPUDevice): void {
  const record = DeviceRecord.of(device);
  record.used();
  for (const check of checksHere()) if (check.countsRaw(device, false)) check.devices.add(record);
}

function created(raw: Raw, device: GPUDevice, entry: EntryPoint): void {
  const checks = countingHere().filter((check) => check.countsRaw(device, false));
  let captured: string | undefined;
  const stack = (): string => (captured ??= stackAbove(entry));
  if (checks.length > 0) followFor(checks, raw, device, stack());
  for (const { options } of running) options.onCreated?.(raw, device, stack);
}

function followFor(checks: Check[], raw: Raw, device: GPUDevice, stack: string): void {
  const record = DeviceRecord.of(device);
  const counting = checks.filter((check) => check.countsRaw(device, isMadeInPackage(stack)));
  follow(raw, record, ledgersOf(counting), stack);
}

/** A device is no leak by itself, since programs open one on first use. Ever more of them are. */
function deviceRequested(stack: string): (device: GPUDevice) => void {
  const checks = checksHere().filter(({ options }) => options.device === 'all');
  return (device) => {
    const record = DeviceRecord.of(device);
    if (record.wasReported) return;
    record.wasReported = true;
    const memory = new Memory({
      kind: 'device',
      label: device.label,
      byteLength: 0,
      usage: 0,
      stack,
    });
    record.memories.add(memory);
    for (const { devices, ledger } of checks) {
      devices.add(record);
      ledger.addDevice(memory);
    }
  };
}

const memories = new WeakMap<ControlBlock, Memory>();
const scopes = new WeakMap<object, [OwnerRecord, Memory]>();

export function memoryOf(control: ControlBlock): Memory {
  let memory = memories.get(control);
  if (!memory) {
    const { kind, label, byteLength, allocatedAt: stack, deleter, resource } = control;
    const within = deleter && kind !== 'handle' ? memoryOfRaw(resource as Raw) : undefined;
    const [usage, shape] = [within?.usage ?? usageOf(control), within?.shape ?? ''];
    memory = new Memory({ kind, label, byteLength, usage, shape, stack }, within);
    memories.set(control, memory);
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
    const [memory, ledgers] = [memoryOf(control), ledgersOf(countingHere())];
    // A vector that is older than every check has no stack to give the blocks that it grows into.
    memory.stack ||= stackAbove(hook.allocated);
    memory.countIn(ledgers);
    // Only an adopted resource is exposed from the start, and someone else made that.
    if (!control.exposed) memory.madeIn = ledgers;
  },
  freed(control) {
    const memory = memories.get(control);
    if (!memory) return;
    memory.countIn([]);
    for (const { ledger } of running) ledger.vectors.delete(memory);
  },
  replaced(control, successor) {
    const [before, after] = [memoryOf(control), memoryOf(successor)];
    after.ignored = before.ignored;
    after.usedBytes ??= before.usedBytes;
  },
  resized(control, usedBytes) {
    const memory = memoryOf(control);
    memory.usedBytes = usedBytes;
    memory.stack ||= stackAbove(hook.resized);
    for (const { ledger } of countingHere()) ledger.vectors.add(memory);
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
    const checks = [...running].filter(({ ledger }) => madeIn.includes(ledger));
    followFor(checks, control.resource as Raw, control.device.raw, releasedAt);
  },
  trackOwner(kind, stack) {
    const owner = new OwnerRecord(kind, stack, ledgersOf(countingHere()));
    return { holds: (control) => owner.hold(control && memoryOf(control)) };
  },
  scopeOpened(scope, label, entry, keptBytes) {
    const ledgers = ledgersOf(countingHere().filter(({ options }) => options.strict || !keptBytes));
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
    deviceRequested(stackAbove(hook.deviceOpened))(device);
  },
};
