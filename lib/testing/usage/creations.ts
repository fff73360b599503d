// Counts the objects that devices make, by the stack that made them.

import { patch, type Method } from '../../device/patch.js';
import { Tally } from '../sanitizer/tally.js';
import { stackAbove } from '../stacks/capture.js';
import type { WebGpuClasses } from '../tracker/device-methods.js';

/** What each method of a device makes. */
const MADE_BY = {
  createBuffer: 'buffer',
  createTexture: 'texture',
  createQuerySet: 'query set',
  createBindGroup: 'bind group',
  createSampler: 'sampler',
  createRenderBundleEncoder: 'render bundle',
  createShaderModule: 'shader',
  createComputePipeline: 'pipeline',
  createComputePipelineAsync: 'pipeline',
  createRenderPipeline: 'pipeline',
  createRenderPipelineAsync: 'pipeline',
};

export class Creations {
  readonly tally = new Tally();
  /** What lasts for only one frame: a canvas's texture, its views, and the frame of a video. */
  readonly #expiring = new WeakSet<object>();
  readonly #ofOtherDevices = new WeakSet<object>();
  readonly #restore: (() => void)[] = [];

  /** Without a `device`, it counts for all. `onDevice` is called once for each that it finds at work. */
  constructor(
    { GPUDevice, GPUTexture, GPUCanvasContext }: WebGpuClasses,
    device?: GPUDevice,
    onDevice?: (device: GPUDevice) => void,
  ) {
    const found = new WeakSet<object>();
    this.#wrap(GPUDevice, 'createCommandEncoder', (_, maker) => {
      if (!found.has(maker)) onDevice?.(maker as GPUDevice);
      return void found.add(maker);
    });
    for (const [name, resource] of Object.entries(MADE_BY)) {
      this.#wrap(GPUDevice, name, (made, maker, descriptor) => {
        if (device && maker !== device) return void this.#ofOtherDevices.add(made);
        return this.#bindsExpiring(descriptor) ? undefined : resource;
      });
    }
    this.#wrap(GPUTexture, 'createView', (view, texture) => {
      if (this.#expiring.has(texture)) return void this.#expiring.add(view);
      return this.#ofOtherDevices.has(texture) ? undefined : 'view';
    });
    const expires = (made: object): undefined => void this.#expiring.add(made);
    this.#wrap(GPUDevice, 'importExternalTexture', expires);
    this.#wrap(GPUCanvasContext, 'getCurrentTexture', expires);
  }

  end(): void {
    for (const restore of this.#restore.splice(0)) restore();
  }

  #bindsExpiring({ entries }: Partial<GPUBindGroupDescriptor>): boolean {
    return Array.isArray(entries) && entries.some(({ resource }) => this.#expiring.has(resource));
  }

  /** `classify` says what a call has made, or gives undefined if that does not count. */
  #wrap(
    Class: { readonly prototype: object } | undefined,
    name: string,
    classify: (made: object, maker: object, descriptor: object) => string | undefined,
  ): void {
    if (!Class || !(name in Class.prototype)) return;
    const { tally } = this;
    const wrap = (original: Method): Method =>
      function create(...args) {
        const made = original.apply(this, args) as object;
        const descriptor = (args[0] ?? {}) as GPUObjectDescriptorBase;
        const resource = classify(made, this as object, descriptor);
        if (!resource) return made;
        // A view seldom has a name of its own.
        const label = String(
          descriptor.label || (resource === 'view' ? (this as GPUTexture).label : ''),
        );
        tally.add({
          kind: 'churn',
          resource,
          label,
          count: 1,
          stacks: { made: stackAbove(create) },
        });
        return made;
      };
    this.#restore.push(patch(Class.prototype, name, wrap));
  }
}
