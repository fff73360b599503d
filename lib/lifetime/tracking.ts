// How the library tells leak checks what happens. `gpu-ptr/testing` installs the hook while a check
// runs. At all other times it is null, and testing that is all that tracking costs.

import type { Caches } from '../device/caches.js';
import { DeviceState } from '../device/device-state.js';
import type { ControlBlock } from './control-block.js';
import { setSanitizerHook, type SanitizerHook } from './sanitizing.js';

/** A public function. A captured stack starts at its caller. */
export type EntryPoint = ((...args: never) => unknown) | (abstract new (...args: never) => unknown);

/** Follows one owner, or one `malloc`, for the leak checks that saw it made. */
export interface OwnerTracker {
  holds(control: ControlBlock | null): void;
}

/** What has to be disposed although it owns no allocation. */
export type ScopeName = 'recordInto' | 'Batch' | 'PoolResource' | 'ArenaResource';

export interface TrackingHook {
  /** The current stack, from the caller of `entry` outwards. */
  stackAbove(entry: EntryPoint, depth?: number): string;
  /** Comes before each allocation, and may fail it by throwing. */
  allocating(label: string, byteLength: number): void;
  allocated(control: ControlBlock): void;
  freed(control: ControlBlock): void;
  /** An owner has moved its contents to other memory, as a vector does when it grows. */
  replaced(control: ControlBlock, successor: ControlBlock): void;
  /** A vector's length has changed, and its elements now fill `usedBytes` of this block. */
  resized(control: ControlBlock, usedBytes: number): void;
  /** An owner has taken over a raw resource, so whoever created it no longer has to destroy it. */
  adopted(resource: object): void;
  /** The resource is about to go to its deleter, or `release()` gave it away at `releasedAt`. */
  handedBack(control: ControlBlock, releasedAt?: string): void;
  trackOwner(kind: 'owner' | 'malloc', stack: string): OwnerTracker;
  /**
   * `entry` has made a policy or a resource. Without `keptBytes` it is a leak until it ends. With
   * that, it is one only to a strict check, and only while `keptBytes` gives a number.
   */
  scopeOpened(
    scope: object,
    name: ScopeName,
    entry: EntryPoint,
    keptBytes?: () => number | null,
  ): void;
  scopeEnded(scope: object): void;
  /** Runs a user's memory resource. What that allocates for itself is its cache, and no leak. */
  insideResource<T>(call: () => T): T;
  deviceOpened(device: GPUDevice): void;
  /** A device's scratch, or the idle memory of its pools and arenas, may have changed. */
  cachesChanged(caches: Caches): void;
  /** The lines that an error adds to say where memory was allocated, and where it went. */
  history(allocatedAt: string, verb: string, endedAt: string): string;
}

export let trackingHook: TrackingHook | null = null;

/** One loaded copy of the library, as the leak checks of any copy know it. */
export interface LibraryCopy {
  /** The hooks that want its events: one from each copy that is checking it. */
  readonly hooks: Set<TrackingHook>;
  setHook(hook: TrackingHook | null): void;
  readonly sanitizers: Set<SanitizerHook>;
  setSanitizer(hook: SanitizerHook | null): void;
  /** Whether the call to WebGPU that is under way is one of this copy's own. */
  isInOwnCall(device: GPUDevice): boolean;
}

/** The copies in a realm, and who wants to hear of those that load later. */
interface Copies {
  readonly loaded: LibraryCopy[];
  readonly listeners: Set<(copy: LibraryCopy) => void>;
}

export const thisCopy: LibraryCopy = {
  hooks: new Set(),
  setHook: (hook) => (trackingHook = hook),
  sanitizers: new Set(),
  setSanitizer: setSanitizerHook,
  isInOwnCall: (device) => DeviceState.find(device)?.inOwnCall ?? false,
};

/**
 * An app's bundle and a checker that is injected into its page share nothing but the global object,
 * so they meet there. The number has to change when a hook or what it is given does.
 */
const COPIES = Symbol.for('gpu-ptr.copies.2');

export const copies = (Reflect.get(globalThis, COPIES) ?? {
  loaded: [],
  listeners: new Set(),
}) as Copies;

Reflect.defineProperty(globalThis, COPIES, { value: copies, configurable: true });
copies.loaded.push(thisCopy);
for (const listener of copies.listeners) listener(thisCopy);

/** A compiled `using` puts up to this many frames between its scope and `Symbol.dispose`. */
export const USING_DEPTH = 4;

/** The stack at the call of `entry`, or the empty string while no check runs. */
export function callSite(entry: EntryPoint, depth?: number): string {
  return trackingHook?.stackAbove(entry, depth) ?? '';
}

/** The usage flags of a control block's buffer or texture, or 0. */
export function usageOf({ kind, resource }: ControlBlock): number {
  return kind === 'buffer' || kind === 'texture' ? (resource as GPUBuffer).usage : 0;
}

const opened = new Set<WeakRef<GPUDevice>>();

/** Offers a device from `openDevice` to the checks that run now, and to those that start later. */
export function announceDevice(device: GPUDevice): void {
  for (const reference of opened) if (!reference.deref()) opened.delete(reference);
  opened.add(new WeakRef(device));
  trackingHook?.deviceOpened(device);
}

export function announcedDevices(): GPUDevice[] {
  return [...opened].flatMap((reference) => reference.deref() ?? []);
}
