// Follows raw buffers, textures and query sets until they are destroyed. It wraps `destroy` and the
// setter of `label` once for each class, which costs a new resource nothing.

import { textureBytes } from '../../core/texture-formats.js';
import { patch, type Method } from '../../device/patch.js';
import type { DeviceRecord } from './devices.js';
import { Memory, OwnerRecord, type Ledger } from './ledger.js';

export type Raw = GPUBuffer | GPUTexture | GPUQuerySet;

/** The size of a query's result. */
const QUERY_BYTES = 8;

const memories = new WeakMap<Raw, Memory>();
let followed = new WeakMap<object, { owner: OwnerRecord; device: DeviceRecord }>();
/** The prototypes whose members are wrapped, each with the functions that put them back. */
const classes = new Map<object, (() => void)[]>();

export function memoryOfRaw(raw: Raw): Memory {
  let memory = memories.get(raw);
  if (!memory) {
    const [kind, byteLength, usage] =
      'getMappedRange' in raw
        ? (['buffer', raw.size, raw.usage] as const)
        : 'createView' in raw
          ? (['texture', textureBytes(raw), raw.usage] as const)
          : (['query-set', raw.count * QUERY_BYTES, 0] as const);
    const shape = 'createView' in raw ? shapeOf(raw) : '';
    memory = new Memory({ kind, label: raw.label, byteLength, usage, shape, stack: '' });
    memories.set(raw, memory);
  }
  return memory;
}

function shapeOf(texture: GPUTexture): string {
  const { width, height, depthOrArrayLayers, format } = texture;
  return `${width}x${height}${depthOrArrayLayers > 1 ? `x${depthOrArrayLayers}` : ''} ${format}`;
}

/** Holds a raw resource against these ledgers until it is destroyed. */
export function follow(raw: Raw, device: DeviceRecord, ledgers: Ledger[], stack: string): void {
  if (ledgers.length === 0) return;
  unfollow(raw);
  wrapClassOf(raw);
  const memory = memoryOfRaw(raw);
  followed.set(raw, { owner: new OwnerRecord('raw', stack, ledgers), device });
  device.memories.add(memory);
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

/** Call it when the last check has ended. */
export function unfollowAll(): void {
  followed = new WeakMap();
  for (const restore of [...classes.values()].flat()) restore();
  classes.clear();
}

function unfollow(raw: Raw): void {
  const record = followed.get(raw);
  if (!record) return;
  setRawState(raw, 'uncounted');
  followed.delete(raw);
  record.device.memories.delete(memoryOfRaw(raw));
}

function wrapClassOf(raw: Raw): void {
  // A resource that has a `destroy` of its own may never call that of its class.
  if (Object.hasOwn(raw, 'destroy')) return void patch(raw, 'destroy', wrapDestroy);
  const prototype = Object.getPrototypeOf(raw) as object;
  if (classes.has(prototype)) return;
  classes.set(prototype, [patch(prototype, 'destroy', wrapDestroy), wrapLabel(prototype)]);
}

function wrapDestroy(original: Method): Method {
  return function (...args) {
    unfollow(this as Raw);
    return original.apply(this, args);
  };
}

/** A report cannot read the label itself, since a resource that leaked may have been collected. */
function wrapLabel(prototype: object): () => void {
  const before = Object.getOwnPropertyDescriptor(prototype, 'label');
  function set(this: Raw, label: unknown): void {
    before!.set!.call(this, label);
    const memory = memories.get(this);
    if (memory) memory.label = this.label;
  }
  if (before?.set) Object.defineProperty(prototype, 'label', { ...before, set });
  return () => {
    const isOurs = Object.getOwnPropertyDescriptor(prototype, 'label')?.set === set;
    if (isOurs) Object.defineProperty(prototype, 'label', before!);
  };
}
