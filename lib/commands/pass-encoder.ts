import type { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';

/** Room in a uniform buffer. What is stored in `words` reaches the GPU before any command runs. */
export interface UniformSlot {
  readonly buffer: DeviceBuffer;
  readonly byteOffset: number;
  /** The host's copy of the whole buffer. */
  readonly words: Uint32Array;
}

export interface UniformAllocator {
  /** Reserves `byteLength` bytes, at an offset from which `bindingSize` bytes can be bound. */
  reserve(byteLength: number, bindingSize: number): UniformSlot;
  /** Reserves bytes that lie within one of the buffer's consecutive parts of `partSize` bytes. */
  reserveInPart(byteLength: number, partSize: number): UniformSlot;
}

/** TypeScript's DOM library does not declare immediates. */
interface PassWithImmediates extends GPUComputePassEncoder {
  setImmediates(rangeOffset: number, data: ArrayBuffer): undefined;
}

/** Encodes commands in order. They share one compute pass, and state that is set is not set again. */
export class PassEncoder {
  readonly #finished: GPUCommandBuffer[] = [];
  #encoder: GPUCommandEncoder | null;
  #pass: GPUComputePassEncoder | null = null;
  #pipeline: GPUComputePipeline | null = null;
  #groups: (GPUBindGroup | null)[] = [];
  #offsets: (number | undefined)[] = [];

  /** Without an `encoder`, it makes one when the first command needs it. */
  constructor(
    readonly device: DeviceState,
    /** Carries kernels' tables and parameters. */
    readonly uniforms: UniformAllocator,
    encoder: GPUCommandEncoder | null = null,
  ) {
    this.#encoder = encoder;
  }

  /** The command encoder, with no pass open. */
  encoder(): GPUCommandEncoder {
    this.endPass();
    return (this.#encoder ??= this.device.raw.createCommandEncoder());
  }

  /** The open compute pass, with `pipeline` set. */
  compute(pipeline: GPUComputePipeline): GPUComputePassEncoder {
    this.#pass ??= this.encoder().beginComputePass();
    if (pipeline !== this.#pipeline) this.#pass.setPipeline((this.#pipeline = pipeline));
    return this.#pass;
  }

  /** One more than the highest index at which this pass has bound a group. */
  get groupCount(): number {
    return this.#groups.length;
  }

  /** Give a `dynamicOffset` if the group's layout has one. */
  bind(index: number, group: GPUBindGroup | null, dynamicOffset?: number): void {
    if (group === (this.#groups[index] ?? null) && dynamicOffset === this.#offsets[index]) return;
    if (dynamicOffset === undefined) this.#pass!.setBindGroup(index, group);
    else this.#pass!.setBindGroup(index, group, [dynamicOffset]);
    this.#groups[index] = group;
    this.#offsets[index] = dynamicOffset;
  }

  /** Dawn's binding takes an `ArrayBuffer` in a quarter of the time that it takes a typed array. */
  setImmediates(data: ArrayBuffer): void {
    (this.#pass as PassWithImmediates).setImmediates(0, data);
  }

  dispatch(x: number, y = 1, z = 1): void {
    // Each argument adds to the cost of the call into Dawn.
    if (y === 1 && z === 1) this.#pass!.dispatchWorkgroups(x);
    else this.#pass!.dispatchWorkgroups(x, y, z);
  }

  endPass(): void {
    if (!this.#pass) return;
    this.#pass.end();
    this.#pass = this.#pipeline = null;
    this.#groups = [];
    this.#offsets = [];
  }

  /** Puts a user's command buffer after what has been encoded so far. */
  append(commands: GPUCommandBuffer): void {
    this.finish().push(commands);
  }

  finish(): GPUCommandBuffer[] {
    if (this.#encoder) this.#finished.push(this.encoder().finish());
    this.#encoder = null;
    return this.#finished;
  }
}
