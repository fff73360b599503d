import { CacheEntry, GroupCache } from '../commands/group-cache.js';
import { roundDown, WORD } from '../core/alignment.js';
import type { DeviceState } from '../device/device-state.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import { objectRecord } from '../usage/records.js';

class KernelGroup extends CacheEntry {
  constructor(readonly group: GPUBindGroup) {
    super();
  }
}

/** Finds the bind groups of the library's kernels: `start`, a call for each binding, and `finish`. */
export class KernelGroups {
  readonly #device: DeviceState;
  readonly #cache: GroupCache;
  readonly #buffers: (DeviceBuffer | null)[] = [];
  /** An offset and a size for each binding. */
  readonly #ranges: number[] = [];
  #layout!: GPUBindGroupLayout;
  #count = 0;

  constructor(device: DeviceState) {
    this.#device = device;
    this.#cache = device.get(GroupCache);
  }

  start(layout: GPUBindGroupLayout): void {
    this.#layout = layout;
    this.#count = 0;
    this.#cache.startKey(objectRecord(layout).id);
  }

  addWindow(buffer: DeviceBuffer, window: number): void {
    const { windowSize } = this.#device.limits;
    this.add(buffer, window * windowSize, windowSize);
  }

  /** It binds `size` bytes, or all the words that are left. Within one layout, a binding's buffer and offset have to settle its size. */
  add(buffer: DeviceBuffer, offset: number, size: number): void {
    const binding = this.#count++;
    this.#buffers[binding] = buffer;
    this.#ranges[2 * binding] = offset;
    this.#ranges[2 * binding + 1] = size;
    this.#cache.push(buffer.tracked.id);
    if (offset > 0) this.#cache.push(-offset);
  }

  finish(): GPUBindGroup {
    const { group } = (this.#cache.find() as KernelGroup | null) ?? this.#create();
    for (let binding = 0; binding < this.#count; binding++) this.#buffers[binding] = null;
    return group;
  }

  #create(): KernelGroup {
    const buffers = this.#buffers.slice(0, this.#count) as DeviceBuffer[];
    const entries = buffers.map((buffer, binding) => {
      const offset = this.#ranges[2 * binding]!;
      const size = Math.min(this.#ranges[2 * binding + 1]!, roundDown(buffer.size, WORD) - offset);
      return { binding, resource: { buffer: buffer.raw, offset, size } };
    });
    const group = this.#device.raw.createBindGroup({ layout: this.#layout, entries });
    return this.#cache.insert(
      new KernelGroup(group),
      buffers.map(({ tracked, raw }) => ({ id: tracked.id, anchor: raw })),
    );
  }
}
