// Follows the buffers, textures and query sets that any code makes on a watched device. One device
// is watched by wrapping its own methods, and all devices by wrapping those of their class.

import { fail } from '../../core/errors.js';
import { textureBytes } from '../../core/texture-formats.js';
import { MADE_BY_LIBRARY } from '../../device/device-buffer.js';
import { patch, type Method } from '../../device/patch.js';
import { OwnerRecord, Memory, type Ledger } from './ledger.js';
import { stackAbove } from '../stacks/frames.js';

export type Raw = GPUBuffer | GPUTexture | GPUQuerySet;

const CREATORS = ['createBuffer', 'createTexture', 'createQuerySet'];
/** The size of a query's result. */
const QUERY_BYTES = 8;

interface Followed {
  readonly owner: OwnerRecord;
  readonly stop: () => void;
}

const memories = new WeakMap<Raw, Memory>();
/** Filed weakly, since each function refers to its buffer. */
const followed = new WeakMap<object, Followed>();
const followedRefs = new Set<WeakRef<Raw>>();
/** It outlasts the buffers that are collected, which still count until their device is destroyed. */
const memoriesByDevice = new WeakMap<GPUDevice, Set<Memory>>();
/** The devices and the prototypes whose methods are wrapped. */
const watches = new WeakMap<GPUDevice, { ledgers: Set<Ledger>; restore: (() => void)[] }>();
const watchingAll = new WeakSet<Ledger>();

export function memoryOfRaw(raw: Raw): Memory {
  let memory = memories.get(raw);
  if (!memory) {
    const [kind, byteLength, usage] =
      'getMappedRange' in raw
        ? (['buffer', raw.size, raw.usage] as const)
        : 'createView' in raw
          ? (['texture', textureBytes(raw), raw.usage] as const)
          : (['query-set', raw.count * QUERY_BYTES, 0] as const);
    memory = new Memory({ kind, label: raw.label, byteLength, usage, stack: '' });
    memories.set(raw, memory);
  }
  return memory;
}

/** What every device of this realm inherits its methods from. */
export function devicePrototype(): GPUDevice {
  return (
    (globalThis as { GPUDevice?: { prototype: GPUDevice } }).GPUDevice?.prototype ??
    fail(
      'usage',
      'Cannot watch all devices: there is no WebGPU here. In Node, first await installGpu() or ' +
        'openDevice() from gpu-ptr/node. In a browser, use a secure context.',
    )
  );
}

/** Counts what a device creates in `ledger`, whenever that is among those that `seeing` gives. */
export function watch(device: GPUDevice, ledger: Ledger, seeing: () => Ledger[]): void {
  wrapMethods(device, ledger, seeing, () => device);
}

/** As `watch`, for every device that inherits from `prototype`. */
export function watchAll(prototype: GPUDevice, ledger: Ledger, seeing: () => Ledger[]): void {
  watchingAll.add(ledger);
  wrapMethods(prototype, ledger, seeing, (receiver) => receiver as GPUDevice);
}

function wrapMethods(
  target: GPUDevice,
  ledger: Ledger,
  seeing: () => Ledger[],
  deviceOf: (receiver: unknown) => GPUDevice,
): void {
  const wrapCreator = (original: Method): Method =>
    function create(...args) {
      const raw = original.apply(this, args) as Raw;
      if (MADE_BY_LIBRARY in (args[0] as unknown as object)) return raw;
      const device = deviceOf(this);
      const ledgers = watching(device, seeing());
      if (ledgers.length > 0) follow(raw, device, ledgers, stackAbove(create));
      return raw;
    };
  const wrapDestroy = (original: Method): Method =>
    function (...args) {
      deviceDestroyed(deviceOf(this));
      return original.apply(this, args);
    };
  const state = watches.get(target) ?? {
    ledgers: new Set(),
    restore: [
      ...CREATORS.map((name) => patch(target, name, wrapCreator)),
      patch(target, 'destroy', wrapDestroy),
    ],
  };
  watches.set(target, state);
  state.ledgers.add(ledger);
}

export function unwatch(target: GPUDevice, ledger: Ledger): void {
  const state = watches.get(target);
  if (!state?.ledgers.delete(ledger) || state.ledgers.size > 0) return;
  for (const restore of state.restore) restore();
  watches.delete(target);
}

export function watching(device: GPUDevice, ledgers: readonly Ledger[]): Ledger[] {
  const own = watches.get(device)?.ledgers;
  return ledgers.filter((ledger) => own?.has(ledger) || watchingAll.has(ledger));
}

/** Holds a raw resource against these ledgers until it is destroyed. */
export function follow(raw: Raw, device: GPUDevice, ledgers: Ledger[], stack: string): void {
  if (ledgers.length === 0) return;
  followed.get(raw)?.stop();
  const ref = new WeakRef(raw);
  const memory = memoryOfRaw(raw);
  const ofDevice = memoriesByDevice.get(device) ?? new Set();
  const restore = patch(raw, 'destroy', (original) => () => {
    followed.get(raw)?.stop();
    return original.call(raw);
  });
  const stop = (): void => {
    setRawState(raw, 'uncounted');
    followed.delete(raw);
    followedRefs.delete(ref);
    ofDevice.delete(memory);
    restore();
  };
  followed.set(raw, { owner: new OwnerRecord('raw', stack, ledgers), stop });
  followedRefs.add(ref);
  memoriesByDevice.set(device, ofDevice.add(memory));
  memory.stack = stack;
  setRawState(raw, 'held');
}

/**
 * Says how a followed resource counts, and does nothing for any other object. It is `held` while its
 * creator has to destroy it, and `uncounted` while an owner answers for it. It is `kept` once a
 * deleter has had it: that may have returned it to a pool, so it takes up memory but is no leak.
 */
export function setRawState(resource: object, state: 'held' | 'kept' | 'uncounted'): void {
  const owner = followed.get(resource)?.owner;
  if (!owner) return;
  const memory = memoryOfRaw(resource as Raw);
  owner.hold(state === 'held' ? memory : null);
  memory.countIn(state === 'uncounted' || memory.deviceDestroyed ? [] : owner.ledgers);
}

function deviceDestroyed(device: GPUDevice): void {
  for (const memory of memoriesByDevice.get(device) ?? []) {
    memory.deviceDestroyed = true;
    memory.countIn([]);
  }
}

/** Restores what only closed ledgers were following. */
export function dropClosed(): void {
  for (const ref of followedRefs) {
    const raw = ref.deref();
    const record = raw && followed.get(raw);
    if (!record) followedRefs.delete(ref);
    else if (!record.owner.ledgers.some(({ open }) => open)) record.stop();
  }
}
