// Follows the memory that is no allocation of the user's: the library's scratch, and what pools and
// arenas keep idle. It is measured whole, so what they held before a tracker started shows too.

import { Caches } from '../../device/caches.js';
import { DeviceState } from '../../device/device-state.js';
import { announcedDevices } from '../../lifetime/tracking.js';
import { IDLE, SCRATCH, type LibrarySeries } from './memory-profile.js';
import type { TrackOptions } from './options.js';

type Listener = (series: LibrarySeries, change: number) => void;

/** Each listener, with the figures that it was last told of each device. */
const listeners = new Map<Listener, WeakMap<Caches, { scratch: number; idle: number }>>();

/**
 * Tells `listener` of each change while a check runs, and gives the function that stops it. A device
 * that is not known yet joins when its caches first change.
 */
export function followLibraryMemory(
  listener: Listener,
  device?: TrackOptions['device'],
): () => void {
  listeners.set(listener, new WeakMap());
  for (const known of typeof device === 'object' ? [device] : announcedDevices()) {
    const state = DeviceState.find(known);
    if (state) cachesChanged(state.get(Caches));
  }
  return () => void listeners.delete(listener);
}

/** The caches may be those of another copy of the library, whose classes are not this one's. */
export function cachesChanged(caches: Caches): void {
  if (listeners.size === 0) return;
  const now = { scratch: 0, idle: 0 };
  for (const cache of caches.all()) {
    now.scratch += cache.scratchBytes?.() ?? 0;
    now.idle += cache.idleBytes?.() ?? 0;
  }
  for (const [listener, told] of listeners) {
    const before = told.get(caches) ?? { scratch: 0, idle: 0 };
    told.set(caches, now);
    if (now.scratch !== before.scratch) listener(SCRATCH, now.scratch - before.scratch);
    if (now.idle !== before.idle) listener(IDLE, now.idle - before.idle);
  }
}
