// Runs in each document of a watched page, before the app does. It keeps one check of all devices
// for the document's whole life, and sends Node what that sees. The build makes one script of it.

import { patch } from '../device/patch.js';
import { Check } from '../testing/tracker/check.js';
import { healthOf, type DeviceRecord } from '../testing/tracker/devices.js';
import {
  OwnerRecord,
  Ledger,
  type LiveAllocation,
  type Memory,
} from '../testing/tracker/ledger.js';
import { followLibraryMemory } from '../testing/tracker/library-memory.js';
import { AgentChecks } from './agent-checks.js';
import { AGENT, BINDING, type Agent, type AllocationRecord } from './protocol.js';
import type { LibraryEvent, MemoryEvent, MemoryRecord, Message, Modes } from './protocol.js';

/** A ledger that passes its events on, and keeps no history of its own. */
class ReportingLedger extends Ledger implements Agent {
  deviceRecords: Iterable<DeviceRecord> = [];
  hasSharedWorker = false;
  /** Null in a document that has no WebGPU. */
  checks: AgentChecks | null = null;
  readonly libraryEvents: LibraryEvent[] = [];
  readonly #ids = new WeakMap<Memory, number>();
  #lastId = 0;
  #stacks = new Map<string, number>();
  #events: MemoryEvent[] = [];
  #isFirst = true;
  #isScheduled = false;
  #sent: Promise<unknown> = Promise.resolve();

  override add(memory: Memory): void {
    this.live.add(memory);
    this.#record([now(), this.#memoryRecord(memory)]);
  }

  override remove(memory: Memory): void {
    this.live.delete(memory);
    this.#record([now(), this.#ids.get(memory)!, memory.label]);
  }

  override addDevice(device: Memory): void {
    super.addDevice(device);
    this.sendSoon();
  }

  /** Only one message is under way at a time, so a busy app sends few and large ones. */
  sendSoon(): void {
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    // A message fails when the test has closed the page, and that is no error of the app's.
    this.#sent = this.#sent.then(() => this.#send(false, false)).catch(() => {});
  }

  /** For news that an app may answer by removing this frame at once. */
  sendNow(): void {
    this.#send(false, false).catch(() => {});
  }

  /** Settles when the messages so far have been answered. */
  get answered(): Promise<unknown> {
    return this.#sent;
  }

  async setModes(modes: Modes): Promise<void> {
    await this.checks?.setModes(modes);
  }

  async sendSnapshot(endsRound: boolean): Promise<void> {
    await this.checks?.errorsReported();
    const sending = this.#sent.then(() => this.#send(true, endsRound));
    this.#sent = sending.catch(() => {});
    await sending;
  }

  #record(event: MemoryEvent): void {
    this.#events.push(event);
    this.sendSoon();
  }

  async #send(withSnapshot: boolean, endsRound: boolean): Promise<void> {
    const { checks } = this;
    const abandoned = (endsRound && checks?.endRound()) || [];
    const allocations = withSnapshot
      ? [...this.unfreed(), ...this.kept()].map((allocation) => this.#allocationRecord(allocation))
      : null;
    const message: Message = {
      isFirst: this.#isFirst,
      hasWebGpu: hasWebGpu(),
      hasDevice: this.devices.size > 0,
      submitCount: checks?.takeSubmitCount() ?? 0,
      health: healthOf(this.deviceRecords),
      hasOutsideWorker: this.hasSharedWorker || hasServiceWorker(),
      stacks: [...this.#stacks.keys()],
      events: this.#events,
      libraryEvents: this.libraryEvents.splice(0),
      sightings: checks?.drain() ?? [],
      snapshot: allocations && { lastSerial: OwnerRecord.count, allocations, abandoned },
    };
    this.#stacks = new Map();
    this.#events = [];
    this.#isFirst = this.#isScheduled = false;
    // Playwright passes one string much faster than it does many objects.
    const report = Reflect.get(globalThis, BINDING) as (json: string) => Promise<Modes>;
    await this.setModes(await report(JSON.stringify(message)));
  }

  #allocationRecord({ owner, memory }: LiveAllocation): AllocationRecord {
    const { serial, kind, stack } = owner;
    return { serial, kind, stack: this.#stackIndex(stack), memory: this.#memoryRecord(memory) };
  }

  #memoryRecord(memory: Memory): MemoryRecord {
    if (!this.#ids.has(memory)) this.#ids.set(memory, ++this.#lastId);
    const { kind, label, byteLength, usage, shape, usedBytes, deviceDestroyed } = memory;
    const [id, stack] = [this.#ids.get(memory)!, this.#stackIndex(memory.stack)];
    return { id, kind, label, byteLength, usage, shape, usedBytes, stack, deviceDestroyed };
  }

  #stackIndex(stack: string): number {
    if (!this.#stacks.has(stack)) this.#stacks.set(stack, this.#stacks.size);
    return this.#stacks.get(stack)!;
  }
}

function now(): number {
  return performance.timeOrigin + performance.now();
}

function hasServiceWorker(): boolean {
  try {
    return !!navigator.serviceWorker?.controller;
  } catch {
    // A sandboxed frame may not ask.
    return false;
  }
}

function hasWebGpu(): boolean {
  return 'GPUDevice' in globalThis;
}

/**
 * Holds each new device back until Node has answered, so that a check under way misses none of its work,
 * and tells Node at once when one is lost or destroyed.
 */
function watchRequests(ledger: ReportingLedger): void {
  const { answered } = ledger;
  // The runtime holds the callbacks of `lost` strongly, so this is made where it can see no device.
  const onEnd = (): void => ledger.sendNow();
  const arrived = (device: GPUDevice): Promise<GPUDevice> => {
    void device.lost.then(onEnd);
    return answered.then(() => device);
  };
  patch(
    GPUAdapter.prototype,
    'requestDevice',
    (original) =>
      function (...args) {
        return (original.apply(this, args) as Promise<GPUDevice>).then(arrived);
      },
  );
}

export function startAgent(): void {
  if (AGENT in globalThis) return;
  const ledger = new ReportingLedger();
  Object.defineProperty(globalThis, AGENT, { value: ledger });
  ledger.sendSoon();
  if (!hasWebGpu()) return;
  // It is strict because a later check may be. The others leave out what only that would count.
  ledger.deviceRecords = new Check({ device: 'all', strict: true }, ledger).devices;
  ledger.checks = new AgentChecks(() => ledger.sendSoon());
  watchRequests(ledger);
  followLibraryMemory((series, change) => {
    ledger.libraryEvents.push([now(), series, change]);
    ledger.sendSoon();
  });
  if (!('SharedWorker' in globalThis)) return;
  globalThis.SharedWorker = new Proxy(SharedWorker, {
    construct(...args): object {
      ledger.hasSharedWorker = true;
      return Reflect.construct(...args) as object;
    },
  });
}
