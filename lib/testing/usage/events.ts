// What the watched devices do, in the terms that checks want: exact ranges of resources, and the bytes
// of each write. `currentCall` is the call that an event belongs to.

import { copies, thisCopy } from '../../lifetime/tracking.js';
import type { Mode } from '../../usage/tracked.js';
import type { UsageScope } from '../../usage/usage-scope.js';
import type { DeviceRecord } from '../tracker/devices.js';
import type { ResourceRecord } from './resources.js';

/** Stands for a device in events. A queue does not say whose it is, so that may be known only later. */
export class QueueRecord {
  device: DeviceRecord | null = null;
  raw: WeakRef<GPUDevice> | null = null;

  static of(queue: GPUQueue): QueueRecord {
    let record = queues.get(queue);
    if (!record) queues.set(queue, (record = new QueueRecord()));
    return record;
  }

  /** Whether the call under way is one of the library's own, in any copy. */
  get isInOwnCall(): boolean {
    const device = this.raw?.deref();
    return device !== undefined && copies.loaded.some((copy) => copy.isInOwnCall(device));
  }

  /** This copy's tracker lets its own calls by, but takes those of another copy for the user's. */
  get isInOtherCopy(): boolean {
    return copies.loaded.some(isOtherCopy) && this.isInOwnCall;
  }
}

function isOtherCopy(copy: unknown): boolean {
  return copy !== thisCopy;
}

const queues = new WeakMap<GPUQueue, QueueRecord>();

/** Some addresses of a resource. Those of a texture or a query set are all that it has, unless `isRow`. */
export interface RangeUse {
  readonly resource: ResourceRecord;
  readonly start: number;
  readonly end: number;
  readonly mode: Mode;
  /** False if a dynamic offset may have moved it anywhere in this range. */
  readonly isExact: boolean;
  /** Whether it is one row of a texture, at the addresses that a write of that row has. */
  readonly isRow?: boolean;
  /** Set if a draw reads only some vertices of this range, and it is not known which. */
  readonly selection?: Selection;
}

/** What picks the vertices of a draw: a range of indices, of indirect arguments or of vertex numbers. */
export interface Selection {
  /** The buffer that has the range, if one does. */
  readonly source: ResourceRecord | null;
  readonly start: number;
  readonly end: number;
  /** Equal for draws that count their vertices from the same address. */
  readonly base: string;
}

/** Bytes from `first` on, which repeat if they run out, or an image whose texels cannot be seen. */
export type Contents =
  { readonly bytes: Uint8Array; readonly first: number } | { readonly image: object };

export interface UseListener {
  made?(queue: QueueRecord, resource: ResourceRecord): void;
  destroyed?(resource: ResourceRecord): void;
  /** A command has named the range, or a pass has bound it. */
  bound?(queue: QueueRecord, scope: UsageScope, use: RangeUse): void;
  /** A command, a draw or a dispatch uses it. This is left out if no write has come since the last. */
  ran?(queue: QueueRecord, scope: UsageScope, use: RangeUse): void;
  /** The same for a group, a bundle or a view that is older than the watch. */
  ranUnknown?(queue: QueueRecord, scope: UsageScope, isOnlyView: boolean): void;
  /** One run of a write through the queue. Each row of a texture is one, at addresses of its own. */
  wrote?(
    queue: QueueRecord,
    resource: ResourceRecord,
    start: number,
    end: number,
    contents: Contents,
  ): void;
  /** What it adds to `appended` is submitted too. */
  submitting?(
    queue: QueueRecord,
    scopes: readonly (UsageScope | undefined)[],
    appended: GPUCommandBuffer[],
  ): void;
  /** WebGPU has reported a validation error. */
  refused?(queue: QueueRecord, message: string): void;
}

export const useListeners: UseListener[] = [];

/** Goes up with each write that runs ahead of the open encoders. */
export const writeClock = { now: 0 };

/** Gives the function that stops it. */
export function listen(listener: UseListener): () => void {
  useListeners.push(listener);
  return () => void useListeners.splice(useListeners.indexOf(listener), 1);
}
