import { roundDown, WORD } from '../core/alignment.js';
import type { DeviceBuffer } from '../core/device-buffer.js';
import { limitsOf } from '../core/limits.js';
import { perDevice } from '../core/per-device.js';
import type { Dispatch } from './dispatch.js';
import { PARAMETER_BYTES, pipelinesOf, type GroupKind } from './pipelines.js';
import { windowPair } from './plan-ranges.js';
import type { SourceBinding } from './wgsl/bindings.wgsl.js';

const MAX_GROUPS = 4096;

type Groups = Map<number | GroupKind, GPUBindGroup>;

/**
 * A bind group keeps its buffers' memory alive, so each is filed weakly under both of its buffers.
 * When the cache has taken its fill, it starts again from empty.
 */
class BindGroups {
  readonly #device: GPUDevice;
  #cache = new WeakMap<DeviceBuffer, WeakMap<DeviceBuffer, Groups>>();
  #count = 0;

  constructor(device: GPUDevice) {
    this.#device = device;
  }

  forOperands(
    kind: SourceBinding,
    source: DeviceBuffer | null,
    destination: DeviceBuffer,
    { sourceWindow, destinationWindow }: Dispatch,
  ): GPUBindGroup {
    const groups = this.#groupsOf(destination, source ?? destination);
    const key = windowPair(source ? sourceWindow : -1, destinationWindow);
    const cached = groups.get(key);
    if (cached) return cached;
    const resources = [this.#window(destination, destinationWindow)];
    if (source && kind !== 'sameWindow') resources.push(this.#window(source, sourceWindow));
    return this.#create(groups, key, kind, resources);
  }

  forPage(kind: 'parameters' | 'ranges', page: DeviceBuffer): GPUBindGroup {
    const groups = this.#groupsOf(page, page);
    const cached = groups.get(kind);
    if (cached) return cached;
    const parameters = { buffer: page.raw, size: PARAMETER_BYTES };
    return this.#create(groups, kind, kind, [
      kind === 'ranges' ? this.#window(page, 0) : parameters,
    ]);
  }

  #window({ raw, size }: DeviceBuffer, index: number): GPUBufferBinding {
    const { windowSize } = limitsOf(this.#device);
    const offset = index * windowSize;
    return { buffer: raw, offset, size: Math.min(windowSize, roundDown(size, WORD) - offset) };
  }

  #groupsOf(first: DeviceBuffer, second: DeviceBuffer): Groups {
    let partners = this.#cache.get(first);
    if (!partners) this.#cache.set(first, (partners = new WeakMap()));
    let groups = partners.get(second);
    if (!groups) partners.set(second, (groups = new Map() as Groups));
    return groups;
  }

  #create(
    groups: Groups,
    key: number | GroupKind,
    kind: GroupKind,
    resources: GPUBufferBinding[],
  ): GPUBindGroup {
    const group = this.#device.createBindGroup({
      layout: pipelinesOf(this.#device).layout(kind),
      entries: resources.map((resource, binding) => ({ binding, resource })),
    });
    groups.set(key, group);
    if (++this.#count % MAX_GROUPS === 0) this.#cache = new WeakMap();
    return group;
  }
}

export const bindGroupsOf = perDevice((device) => new BindGroups(device));
