import type { Allocation } from './allocation.js';

/** A public function whose caller a stack should start at. */
export type EntryPoint = ((...args: never) => unknown) | (abstract new (...args: never) => unknown);

/** Follows one owner, or one `malloc`, for the leak checks that saw it made. */
export interface Claim {
  holds(allocation: Allocation | null): void;
}

/** What the library tells leak checks. */
export interface TrackingHook {
  /** The current stack, from the caller of `entry` outwards. */
  stackAbove(entry: EntryPoint, depth?: number): string;
  /** Comes before each allocation, and may fail it by throwing. */
  allocating(label: string, byteLength: number): void;
  allocated(allocation: Allocation): void;
  freed(allocation: Allocation): void;
  /** An owner answers for a raw buffer from now on. */
  adopted(buffer: GPUBuffer): void;
  /** The buffer is about to go to its deleter, or `release()` gave it away at `releasedAt`. */
  surrendered(allocation: Allocation, releasedAt?: string): void;
  claim(kind: 'owner' | 'malloc', stack: string): Claim;
  opened(device: GPUDevice): void;
  /** The lines that an error adds to say where memory came from and went. */
  history(allocatedAt: string, verb: string, endedAt: string): string;
}

export const tracking = {
  /** Null while no check runs, which is all that tracking then costs. */
  hook: null as TrackingHook | null,
  /** Set while buffers are made on the library's behalf, which a watched device must not count. */
  ownBuffers: false,
  /** What `openDevice` has opened, for checks that start later. */
  openedDevices: new Set<WeakRef<GPUDevice>>(),
};

/** Each frame of a stack costs, and a compiled `using` puts up to this many before the scope's. */
export const USING_DEPTH = 4;

/** The stack at the call of `entry`, or the empty string while no check runs. */
export function callSite(entry: EntryPoint, depth?: number): string {
  return tracking.hook?.stackAbove(entry, depth) ?? '';
}

export function deviceOpened(device: GPUDevice): void {
  const { openedDevices, hook } = tracking;
  for (const opened of openedDevices) if (!opened.deref()) openedDevices.delete(opened);
  openedDevices.add(new WeakRef(device));
  hook?.opened(device);
}

export function makingOwnBuffers<T>(make: () => T): T {
  const before = tracking.ownBuffers;
  tracking.ownBuffers = true;
  try {
    return make();
  } finally {
    tracking.ownBuffers = before;
  }
}
