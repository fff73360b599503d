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

/** Says what a call has made, or gives undefined if that does not count. */
type Classify = (made: object, maker: object, descriptor: object) => string | undefined;

export class Creations {
  readonly tally = new Tally();
  /** Is called once for each device that it finds at work. */
  onDevice: ((device: GPUDevice) => void) | null = null;
  readonly #device: GPUDevice | undefined;
  readonly #found = new WeakSet<object>();
  /** What lasts for only one frame: a canvas's texture, its views, and the frame of a video. */
  readonly #expiring = new WeakSet<object>();
  readonly #ofOtherDevices = new WeakSet<object>();
  readonly #restore: (() => void)[] = [];
  /** A call may pass through the wrappers of both a device and its class. The outer one counts it. */
  readonly #calls = { depth: 0 };

  /** Without a `device`, it counts for all. */
  constructor({ GPUDevice, GPUTexture, GPUCanvasContext }: WebGpuClasses, device?: GPUDevice) {
    const { prototype } = GPUDevice;
    const expires = (made: object): undefined => void this.#expiring.add(made);
    this.#device = device;
    this.#wrapCreators(prototype);
    this.#wrap(
      prototype,
      'createCommandEncoder',
      (_, maker) => void this.addDevice(maker as GPUDevice),
    );
    this.#wrap(prototype, 'importExternalTexture', expires);
    if (GPUCanvasContext) this.#wrap(GPUCanvasContext.prototype, 'getCurrentTexture', expires);
    this.#wrap(GPUTexture.prototype, 'createView', (view, texture) => {
      if (this.#expiring.has(texture)) return expires(view);
      return this.#ofOtherDevices.has(texture) ? undefined : 'view';
    });
  }

  /** A wrapper that someone has put on a device itself may never call the present method of its class. */
  addDevice(device: GPUDevice): void {
    if (this.#found.has(device)) return;
    this.#found.add(device);
    this.onDevice?.(device);
    this.#wrapCreators(device);
  }

  end(): void {
    for (const restore of this.#restore.splice(0)) restore();
  }

  #wrapCreators(target: object): void {
    for (const [name, resource] of Object.entries(MADE_BY)) {
      this.#wrap(target, name, (made, maker, descriptor) => {
        if (this.#device && maker !== this.#device) return void this.#ofOtherDevices.add(made);
        return this.#bindsExpiring(descriptor) ? undefined : resource;
      });
    }
  }

  #bindsExpiring({ entries }: Partial<GPUBindGroupDescriptor>): boolean {
    return Array.isArray(entries) && entries.some(({ resource }) => this.#expiring.has(resource));
  }

  #wrap(target: object, name: string, classify: Classify): void {
    if (!Object.hasOwn(target, name)) return;
    const [tally, calls, restores] = [this.tally, this.#calls, this.#restore];
    const wrap = (original: Method): Method =>
      function create(...args) {
        let made: object;
        calls.depth++;
        try {
          made = original.apply(this, args) as object;
        } finally {
          calls.depth--;
        }
        const descriptor = (args[0] ?? {}) as GPUObjectDescriptorBase;
        const isWanted = calls.depth === 0 && restores.length > 0;
        const resource = isWanted && classify(made, this as object, descriptor);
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
    restores.push(patch(target, name, wrap));
  }
}
