// What the agent in a page tells Node. Records refer to each other by number, and a message lists
// each distinct stack once.

import type { Leak } from '../core/errors.js';
import type { Sighting } from '../testing/sanitizer/tally.js';
import type { DeviceHealth } from '../testing/tracker/devices.js';
import type { OwnerKind } from '../testing/tracker/ledger.js';
import type { LibrarySeries } from '../testing/tracker/memory-profile.js';
import type { AbandonedBuffer } from '../testing/usage/buffers-in-use.js';

/** The name of the function, in the page, that passes a `Message` to Node and gets the `Modes` back. */
export const BINDING = '__gpuPtrReport';
/** The name of the `Agent` in the page. */
export const AGENT = '__gpuPtrAgent';

export interface Agent {
  /** Resolves once Node has every event so far, and a snapshot. That may end a round of `checkGrowth`. */
  sendSnapshot(endsRound: boolean): Promise<void>;
  setModes(modes: Modes): Promise<void>;
}

export const MODES = ['sanitize', 'churn', 'growth'] as const;
export type Mode = (typeof MODES)[number];

/** What the checks that are running want of each document. A later version replaces an earlier one. */
export interface Modes {
  readonly version: number;
  readonly wanted: readonly Mode[];
}

export interface MemoryRecord extends Omit<Leak, 'stack'> {
  readonly id: number;
  readonly stack: number;
  readonly shape: string;
  readonly usedBytes: number | undefined;
  readonly deviceDestroyed: boolean;
}

export interface AllocationRecord {
  readonly serial: number;
  readonly kind: OwnerKind;
  readonly stack: number;
  readonly memory: MemoryRecord;
}

/** Some memory came to count, or ceased to, with the label that it had by then. Times are since the epoch. */
export type MemoryEvent =
  | readonly [time: number, added: MemoryRecord]
  | readonly [time: number, removedId: number, label: string];

/** The scratch of the app's gpu-ptr, or the idle memory of its pools, changed by so many bytes. */
export type LibraryEvent = readonly [time: number, series: LibrarySeries, change: number];

export interface Snapshot {
  /** The serial of the latest owner. */
  readonly lastSerial: number;
  readonly allocations: readonly AllocationRecord[];
  readonly abandoned: readonly AbandonedBuffer[];
}

export interface Message {
  /** The first message of a document says that its frame's earlier document has gone. */
  readonly isFirst: boolean;
  readonly hasWebGpu: boolean;
  readonly hasDevice: boolean;
  /** The submits since the last message, under the lifetime checks. */
  readonly submitCount: number;
  readonly health: DeviceHealth;
  /** Whether it has started a shared worker, or is controlled by a service worker. */
  readonly hasOutsideWorker: boolean;
  readonly stacks: readonly string[];
  readonly events: readonly MemoryEvent[];
  readonly libraryEvents: readonly LibraryEvent[];
  readonly sightings: readonly Sighting[];
  readonly snapshot: Snapshot | null;
}
