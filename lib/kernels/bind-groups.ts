// A device's cache of bind groups. Making one costs more than the dispatch that uses it.
//
// A bind group keeps its resources' memory alive, so the cache must not outlive any of them. It is a
// trie in which each object of a group is one weak step: a group can be reached only while all can.

import { roundDown, WORD } from '../core/alignment.js';
import { Caches } from '../device/caches.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';

/** When this many groups have been made, the cache starts again from empty. */
const MAX_GROUPS = 32768;

/** A place in the trie. The steps from the root to it are the key of its group. */
export class CacheNode {
  group: GPUBindGroup | null = null;
  #byObject: WeakMap<object, CacheNode> | null = null;
  #byValue: Map<number | string, CacheNode> | null = null;

  object(key: object): CacheNode {
    let next = (this.#byObject ??= new WeakMap()).get(key);
    if (!next) this.#byObject.set(key, (next = new CacheNode()));
    return next;
  }

  value(key: number | string): CacheNode {
    let next = (this.#byValue ??= new Map()).get(key) as CacheNode | undefined;
    if (!next) this.#byValue.set(key, (next = new CacheNode()));
    return next;
  }
}

/**
 * A walk through eight weak maps misses the processor's cache at each. So the last buffer of a large
 * group remembers where its walk ended, in a way that holds none of the other buffers.
 */
interface Shortcut {
  readonly layout: GPUBindGroupLayout;
  /** The filler's id, and then each buffer's id and window. */
  readonly key: readonly number[];
  readonly node: WeakRef<CacheNode>;
}

function isSame(
  { layout: known, key }: Shortcut,
  layout: GPUBindGroupLayout,
  buffers: readonly DeviceBuffer[],
  windows: readonly number[],
  filler: DeviceBuffer | undefined,
): boolean {
  if (known !== layout || key.length !== 1 + 2 * buffers.length) return false;
  for (let at = 0; at < buffers.length; at++) {
    if (key[1 + 2 * at] !== buffers[at]!.id || key[2 + 2 * at] !== windows[at]) return false;
  }
  return key[0] === (filler?.id ?? 0);
}

export class BindGroups {
  root = new CacheNode();
  readonly #device: DeviceState;
  #made = 0;
  #shortcuts = new WeakMap<DeviceBuffer, Shortcut>();

  constructor(device: DeviceState) {
    this.#device = device;
    device.get(Caches).add(this);
    device.onLoss(() => this.clear());
  }

  /** WebGPU does not say which group is invalid, so after any failure all are made again. */
  dropFailed(): void {
    this.clear();
  }

  /** Makes the group of a node that has none. */
  create(node: CacheNode, descriptor: GPUBindGroupDescriptor): GPUBindGroup {
    node.group = this.#device.raw.createBindGroup(descriptor);
    if (++this.#made === MAX_GROUPS) this.clear();
    return node.group;
  }

  clear(): void {
    this.root = new CacheNode();
    this.#shortcuts = new WeakMap();
    this.#made = 0;
  }

  /**
   * The group that binds a window of each buffer. A layout with more bindings than that needs
   * `filler`, a buffer whose parts stand in for the other `count`.
   */
  ofWindows(
    layout: GPUBindGroupLayout,
    buffers: readonly DeviceBuffer[],
    windows: readonly number[],
    filler: { readonly buffer: DeviceBuffer; readonly count: number } | null = null,
  ): GPUBindGroup {
    const last = buffers[buffers.length - 1]!;
    const shortcut = buffers.length > 2 ? this.#shortcuts.get(last) : undefined;
    if (shortcut && isSame(shortcut, layout, buffers, windows, filler?.buffer)) {
      const group = shortcut.node.deref()?.group;
      if (group) return group;
    }

    let node = this.root.object(layout);
    for (let binding = 0; binding < buffers.length; binding++) {
      node = node.object(buffers[binding]!);
      if (windows[binding] !== 0) node = node.value(windows[binding]!);
    }
    if (filler) node = node.object(filler.buffer);
    if (node.group) {
      if (buffers.length <= 2) return node.group;
      const key = [filler?.buffer.id ?? 0, ...buffers.flatMap(({ id }, at) => [id, windows[at]!])];
      this.#shortcuts.set(last, { layout, key, node: new WeakRef(node) });
      return node.group;
    }

    const { windowSize, storageAlignment } = this.#device.limits;
    const resources = buffers.map(({ raw, size }, binding) => {
      const offset = windows[binding]! * windowSize;
      return { buffer: raw, offset, size: Math.min(windowSize, roundDown(size, WORD) - offset) };
    });
    // Writable bindings may not overlap, so each stand-in is a word of its own.
    for (let part = 0; filler && part < filler.count; part++) {
      resources.push({ buffer: filler.buffer.raw, offset: part * storageAlignment, size: WORD });
    }
    const entries = resources.map((resource, binding) => ({ binding, resource }));
    return this.create(node, { layout, entries });
  }

  /** The group that binds `size` bytes of a uniform buffer, at a dynamic offset. */
  ofUniform(layout: GPUBindGroupLayout, buffer: DeviceBuffer, size: number): GPUBindGroup {
    const node = this.root.object(layout).object(buffer).value(size);
    if (node.group) return node.group;
    const resource = { buffer: buffer.raw, size };
    return this.create(node, { layout, entries: [{ binding: 0, resource }] });
  }
}
