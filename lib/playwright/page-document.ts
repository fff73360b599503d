// Node's picture of one document in a watched page. It turns the agent's records back into those
// of a ledger, with mapped stacks, so that a page's reports are made by the same code as any other.

import type { Sighting } from '../testing/sanitizer/tally.js';
import { healthOf, type DeviceHealth } from '../testing/tracker/devices.js';
import {
  liveAllocation,
  Memory,
  OwnerRecord,
  type LiveAllocation,
} from '../testing/tracker/ledger.js';
import { IDLE, SCRATCH } from '../testing/tracker/memory-profile.js';
import type { AbandonedBuffer } from '../testing/usage/buffers-in-use.js';
import type { LibraryEvent, MemoryRecord, Message, Snapshot } from './protocol.js';
import { StackMapper, type Load } from './source-maps.js';

/** Is called when memory comes to count, or ceases to, at a time since the epoch. */
export type OnMemory = (memory: Memory, isLive: boolean, time: number) => void;

export class PageDocument {
  hasWebGpu = false;
  hasDevice = false;
  hasOutsideWorker = false;
  health: DeviceHealth = healthOf([]);
  /** What the latest snapshot held. An owner or a memory is the same object in each snapshot. */
  allocations: readonly LiveAllocation[] = [];
  abandoned: readonly AbandonedBuffer[] = [];
  /** The page's serial of the last owner that was made before the latest snapshot. */
  lastSerial = 0;
  readonly #mapper: StackMapper;
  readonly #onMemory: OnMemory;
  readonly #onLibrary: (event: LibraryEvent) => void;
  readonly #libraryBytes: [scratch: number, idle: number] = [0, 0];
  readonly #live = new Map<number, Memory>();
  /** The records of the latest snapshot, by the page's numbers. */
  #memories = new Map<number, Memory>();
  #owners = new Map<number, OwnerRecord>();

  constructor(load: Load, onMemory: OnMemory, onLibrary: (event: LibraryEvent) => void) {
    this.#mapper = new StackMapper(load);
    this.#onMemory = onMemory;
    this.#onLibrary = onLibrary;
  }

  /** Messages have to be given one at a time, in the order they were sent. It gives their sightings. */
  async receive(message: Message): Promise<Sighting[]> {
    const { hasWebGpu, hasDevice, stacks, events, libraryEvents, snapshot } = message;
    this.hasWebGpu = hasWebGpu;
    this.hasOutsideWorker = message.hasOutsideWorker;
    this.health = message.health;
    // A frame can be handed a device that another frame requested.
    this.hasDevice ||= hasDevice || events.length > 0;
    const mapped = await Promise.all(stacks.map((stack) => this.#mapper.map(stack)));
    for (const [time, record, label] of events) {
      if (typeof record === 'number') {
        this.#remove(record, time, label);
      } else {
        const memory = this.#memoryOf(record, mapped);
        this.#live.set(record.id, memory);
        this.#onMemory(memory, true, time);
      }
    }
    for (const event of libraryEvents) this.#changeLibrary(event);
    if (snapshot) {
      this.#takeSnapshot(snapshot, mapped);
      this.abandoned = await Promise.all(snapshot.abandoned.map((each) => this.#mapBuffer(each)));
    }
    return Promise.all(message.sightings.map((each) => this.#mapSighting(each)));
  }

  /** The allocations whose owners were made after the one with this serial. */
  allocationsAfter(serial: number): LiveAllocation[] {
    const newer = new Set([...this.#owners].flatMap(([at, owner]) => (at > serial ? owner : [])));
    return this.allocations.filter(({ owner }) => newer.has(owner));
  }

  /** The browser frees all that a document had when it goes. */
  end(time: number): void {
    for (const id of this.#live.keys()) this.#remove(id, time);
    for (const series of [SCRATCH, IDLE] as const) {
      const bytes = this.#libraryBytes[series];
      if (bytes > 0) this.#changeLibrary([time, series, -bytes]);
    }
    this.allocations = [];
  }

  async #mapBuffer(buffer: AbandonedBuffer): Promise<AbandonedBuffer> {
    const stacks = [buffer.stack, buffer.firstWrittenAt, buffer.writtenAt];
    const mapped = await Promise.all(stacks.map((each) => this.#mapper.map(each)));
    const [stack = '', firstWrittenAt = '', writtenAt = ''] = mapped;
    return { ...buffer, stack, firstWrittenAt, writtenAt };
  }

  async #mapSighting(sighting: Sighting): Promise<Sighting> {
    const stacks = Object.entries(sighting.stacks).map(
      async ([event, stack]) => [event, await this.#mapper.map(stack)] as const,
    );
    return { ...sighting, stacks: Object.fromEntries(await Promise.all(stacks)) };
  }

  #changeLibrary(event: LibraryEvent): void {
    const [, series, change] = event;
    this.#libraryBytes[series] += change;
    this.#onLibrary(event);
  }

  #remove(id: number, time: number, label?: string): void {
    const memory = this.#live.get(id);
    if (!memory) return;
    this.#live.delete(id);
    memory.label = label ?? memory.label;
    this.#onMemory(memory, false, time);
  }

  #takeSnapshot({ lastSerial, allocations }: Snapshot, stacks: readonly string[]): void {
    const [owners, memories] = [new Map<number, OwnerRecord>(), new Map<number, Memory>()];
    this.allocations = allocations.map(({ serial, kind, stack, memory: record }) => {
      const owner = this.#owners.get(serial) ?? new OwnerRecord(kind, stacks[stack]!, []);
      const memory = memories.get(record.id) ?? this.#memoryOf(record, stacks);
      owners.set(serial, owner);
      memories.set(record.id, memory);
      return liveAllocation(owner, memory);
    });
    [this.#owners, this.#memories, this.lastSerial] = [owners, memories, lastSerial];
  }

  #memoryOf(record: MemoryRecord, stacks: readonly string[]): Memory {
    const memory =
      this.#live.get(record.id) ??
      this.#memories.get(record.id) ??
      new Memory({ ...record, stack: stacks[record.stack]! });
    const { label, usedBytes, deviceDestroyed } = record;
    return Object.assign(memory, { label, usedBytes, deviceDestroyed });
  }
}
