import { WORD } from '../core/alignment.js';
import { captureError } from '../core/error-scopes.js';
import { GpuPtrError } from '../core/errors.js';
import { limitsOf } from '../core/limits.js';
import { perDevice } from '../core/per-device.js';
import { errorReports } from '../core/reports.js';
import { PARAMETER_WORDS, type Kernel } from './dispatch.js';
import type { ShaderOptions, SourceBinding } from './wgsl/bindings.wgsl.js';
import { elementsShader } from './wgsl/elements.wgsl.js';
import { lanesShader } from './wgsl/lanes.wgsl.js';
import { rangesShader } from './wgsl/ranges.wgsl.js';

const COMPUTE_STAGE = 0x4;
export const PARAMETER_BYTES = PARAMETER_WORDS * WORD;

/** What a bind group holds: a destination with its source, or a page of parameters or of ranges. */
export type GroupKind = SourceBinding | 'parameters' | 'ranges';

const BINDINGS: Record<GroupKind, GPUBufferBindingLayout[]> = {
  otherBuffer: [{ type: 'storage' }, { type: 'read-only-storage' }],
  otherWindow: [{ type: 'storage' }, { type: 'storage' }],
  sameWindow: [{ type: 'storage' }],
  pattern: [{ type: 'storage' }],
  parameters: [{ type: 'uniform', hasDynamicOffset: true }],
  ranges: [{ type: 'read-only-storage' }],
};

/** A device's kernels, each compiled on first use. There are only so many, so all are kept. */
class Pipelines {
  /** Whether parameters go straight into the pass. Otherwise they are read from a uniform buffer. */
  readonly immediates: boolean;
  readonly #device: GPUDevice;
  readonly #layouts: Partial<Record<GroupKind, GPUBindGroupLayout>> = {};
  readonly #compiled = new Map<string, Partial<Record<SourceBinding, GPUComputePipeline>>>();

  constructor(device: GPUDevice) {
    this.#device = device;
    this.immediates = limitsOf(device).maxImmediateSize >= PARAMETER_BYTES;
  }

  layout(kind: GroupKind): GPUBindGroupLayout {
    return (this.#layouts[kind] ??= this.#device.createBindGroupLayout({
      entries: BINDINGS[kind].map((buffer, binding) => ({
        binding,
        visibility: COMPUTE_STAGE,
        buffer,
      })),
    }));
  }

  get(kernel: Kernel, source: SourceBinding): GPUComputePipeline {
    const name =
      kernel.name === 'elements' ? `${kernel.from.name} to ${kernel.to.name}` : kernel.name;
    let variants = this.#compiled.get(name);
    if (!variants) this.#compiled.set(name, (variants = {}));
    return (variants[source] ??= this.#compile(`gpu-ptr ${name}`, kernel, source));
  }

  #compile(label: string, kernel: Kernel, source: SourceBinding): GPUComputePipeline {
    const device = this.#device;
    const { immediates } = this;
    const kinds: GroupKind[] = [source];
    if (!immediates) kinds.push('parameters');
    if (kernel.name === 'ranges') kinds.push('ranges');
    const layout = device.createPipelineLayout({
      bindGroupLayouts: kinds.map((kind) => this.layout(kind)),
      ...(immediates && { immediateSize: PARAMETER_BYTES }),
    });
    const { workgroupSize } = limitsOf(device);
    const code = shaderOf(kernel, { source, immediates, workgroupSize });
    let pipeline!: GPUComputePipeline;
    void captureError(device, 'internal', () => {
      const module = device.createShaderModule({ label, code });
      pipeline = device.createComputePipeline({ label, layout, compute: { module } });
    }).then((cause) => {
      if (!cause) return;
      const message = `The driver could not compile ${label}. Try another driver. ${cause.message}`;
      errorReports.send(new GpuPtrError('gpu-error', message, { cause }));
    });
    return pipeline;
  }
}

function shaderOf(kernel: Kernel, options: ShaderOptions): string {
  if (kernel.name === 'elements') return elementsShader(kernel.from, kernel.to, options);
  return kernel.name === 'lanes' ? lanesShader(options) : rangesShader(options);
}

export const pipelinesOf = perDevice((device) => new Pipelines(device));
