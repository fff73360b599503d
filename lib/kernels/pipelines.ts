import { GpuPtrError } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError } from '../device/error-scopes.js';
import type { Limits } from '../device/limits.js';

const COMPUTE_STAGE = 0x4;

/** The library binds every uniform with a dynamic offset. */
export type BindingType = 'storage' | 'read-only-storage' | 'uniform';

/** All that is needed to compile one of the library's pipelines. */
export interface Shader {
  /** No two shaders have the same name. */
  readonly name: string;
  describe(limits: Limits): {
    readonly code: string;
    /** The bindings of each bind group. */
    readonly groups: readonly (readonly BindingType[])[];
    readonly immediateSize: number;
  };
}

export interface Compiled {
  readonly pipeline: GPUComputePipeline;
  readonly layouts: readonly GPUBindGroupLayout[];
}

/** A device's pipelines, each compiled on first use. There are only so many, so all are kept. */
export class Pipelines {
  readonly #device: DeviceState;
  readonly #compiled = new Map<string, Compiled>();
  /** Shared between pipelines, so that their bind groups are too. */
  readonly #layouts = new Map<string, GPUBindGroupLayout>();

  constructor(device: DeviceState) {
    this.#device = device;
  }

  get(shader: Shader): Compiled {
    let compiled = this.#compiled.get(shader.name);
    if (compiled) return compiled;
    const { raw } = this.#device;
    void captureError(raw, 'internal', () => {
      const { descriptor, layouts } = this.#describe(shader);
      compiled = { pipeline: raw.createComputePipeline(descriptor), layouts };
    }).then((cause) => cause && errorReports.send(compileError(shader, cause)));
    this.#compiled.set(shader.name, compiled!);
    return compiled!;
  }

  #describe(shader: Shader): {
    descriptor: GPUComputePipelineDescriptor;
    layouts: GPUBindGroupLayout[];
  } {
    const { raw, limits } = this.#device;
    const { code, groups, immediateSize } = shader.describe(limits);
    const label = `gpu-ptr ${shader.name}`;
    const layouts = groups.map((types) => this.#layout(types));
    const layout = raw.createPipelineLayout({
      bindGroupLayouts: layouts,
      ...(immediateSize > 0 && { immediateSize }),
    });
    const module = raw.createShaderModule({ label, code });
    return { descriptor: { label, layout, compute: { module } }, layouts };
  }

  #layout(types: readonly BindingType[]): GPUBindGroupLayout {
    const key = types.join();
    let layout = this.#layouts.get(key);
    if (!layout) {
      const entries = types.map((type, binding) => ({
        binding,
        visibility: COMPUTE_STAGE,
        buffer: { type, hasDynamicOffset: type === 'uniform' },
      }));
      this.#layouts.set(key, (layout = this.#device.raw.createBindGroupLayout({ entries })));
    }
    return layout;
  }
}

function compileError({ name }: Shader, cause: { readonly message: string }): GpuPtrError {
  const message = `The driver could not compile gpu-ptr ${name}. Try another driver. ${cause.message}`;
  return new GpuPtrError('gpu-error', message, { cause });
}
