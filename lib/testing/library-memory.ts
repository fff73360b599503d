// Follows the memory that is no allocation of the user's: the library's scratch, and what pools and
// arenas keep idle. It is measured whole, so what they held before a tracker started shows too.

import { Caches } from '../device/caches.js';
import { DeviceState } from '../device/device-state.js';
import { ScratchPool } from '../execution/scratch-pool.js';
import { announcedDevices } from '../lifetime/tracking.js';
import { IDLE, SCRATCH, type MemoryProfile } from './memory-profile.js';
import type { TrackOptions } from './options.js';

/** Each profile, with the figures that it was last told of each device. */
const followers = new Map<MemoryProfile, WeakMap<DeviceState, { scratch: number; idle: number }>>();

/** Gives the function that stops it. A device that is not known yet joins when its caches change. */
export function followLibraryMemory(
  profile: MemoryProfile,
  device: TrackOptions['device'],
): () => void {
  followers.set(profile, new WeakMap());
  for (const known of typeof device === 'object' ? [device] : announcedDevices()) {
    const state = DeviceState.find(known);
    if (state) cachesChanged(state);
  }
  return () => void followers.delete(profile);
}

export function cachesChanged(device: DeviceState): void {
  if (followers.size === 0) return;
  const scratch = device.get(ScratchPool).stats.reservedBytes;
  let idle = 0;
  for (const cache of device.get(Caches).all()) idle += cache.idleBytes?.() ?? 0;
  for (const [profile, told] of followers) {
    const before = told.get(device);
    told.set(device, { scratch, idle });
    profile.recordLibrary(SCRATCH, scratch - (before?.scratch ?? 0));
    profile.recordLibrary(IDLE, idle - (before?.idle ?? 0));
  }
}
