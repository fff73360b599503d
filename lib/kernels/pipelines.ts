import { MiB } from '../core/alignment.js';
import { GpuPtrError } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError, ignore } from '../device/error-scopes.js';
import type { Limits } from '../device/limits.js';

const COMPUTE_STAGE = 0x4;

/** The library binds every uniform with a dynamic offset. */
export type BindingType = 'storage' | 'read-only-storage' | 'uniform';

/** All that is needed to compile one of the library's pipelines. */
export interface Shader {
  /** No two shaders have the same name. */
  readonly name: string;
  /** Whether it is written for one shape of copy. A general shader can always take its place. */
  readonly specialized?: boolean;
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

/** How many specialized pipelines are kept. The least recently used goes first. */
const MAX_SPECIALIZED = 64;

/**
 * A compile takes tens of milliseconds, and the general kernel loses about as much on a copy of this
 * size on a small GPU. A shorter copy does not wait for its specialized shader.
 */
const WORTH_WAITING_BYTES = 32 * MiB;

/** A device's pipelines, each compiled on first use. */
export class Pipelines {
  readonly #device: DeviceState;
  readonly #compiled = new Map<string, Compiled>();
  /** The names of the specialized ones, from the least recently used on. */
  readonly #specialized = new Set<string>();
  #compilingInBackground = false;
  #mayWait = true;
  /** Shared between pipelines, so that their bind groups are too. */
  readonly #layouts = new Map<string, GPUBindGroupLayout>();

  constructor(device: DeviceState) {
    this.#device = device;
  }

  get(shader: Shader): Compiled {
    const known = this.#compiled.get(shader.name);
    return known && !shader.specialized
      ? known
      : this.#keep(shader, known ?? this.#compile(shader));
  }

  /** Whether to use a specialized shader now. If not, it is compiled in the background for next time. */
  isReady(shader: Shader, byteLength: number): boolean {
    if (this.#compiled.has(shader.name)) return true;
    if (this.#mayWait && byteLength >= WORTH_WAITING_BYTES) return true;
    // One at a time, so that a stream of ever new shapes cannot queue up work without end.
    if (!this.#compilingInBackground) {
      this.#compilingInBackground = true;
      // After a failure this stays set, and the general kernels serve from then on.
      this.#compileAsync(shader).then(() => (this.#compilingInBackground = false), ignore);
    }
    return false;
  }

  /** Compiles these in the background. From now on no call waits for a specialized shader. */
  async precompile(shaders: readonly Shader[]): Promise<void> {
    this.#mayWait = false;
    const missing = [...new Set(shaders)].filter(({ name }) => !this.#compiled.has(name));
    await Promise.all(missing.map((shader) => this.#compileAsync(shader)));
  }

  #compile(shader: Shader): Compiled {
    const { raw } = this.#device;
    let compiled!: Compiled;
    void captureError(raw, 'internal', () => {
      const { descriptor, layouts } = this.#describe(shader);
      compiled = { pipeline: raw.createComputePipeline(descriptor), layouts };
    }).then((cause) => cause && errorReports.send(compileError(shader, cause)));
    return compiled;
  }

  async #compileAsync(shader: Shader): Promise<void> {
    const { descriptor, layouts } = this.#describe(shader);
    const pipeline = await this.#device.raw
      .createComputePipelineAsync(descriptor)
      .catch((cause: Error) => Promise.reject(compileError(shader, cause)));
    if (!this.#compiled.has(shader.name)) this.#keep(shader, { pipeline, layouts });
  }

  #keep({ name, specialized }: Shader, compiled: Compiled): Compiled {
    this.#compiled.set(name, compiled);
    if (!specialized) return compiled;
    this.#specialized.delete(name);
    this.#specialized.add(name);
    if (this.#specialized.size > MAX_SPECIALIZED) {
      const [oldest] = this.#specialized;
      this.#specialized.delete(oldest!);
      this.#compiled.delete(oldest!);
    }
    return compiled;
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
