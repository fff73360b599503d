import type { Inbox } from './inbox.js';

/** Encodes commands in order, sharing one compute pass and skipping state that is already set. */
export class Recorder {
  readonly #finished: GPUCommandBuffer[] = [];
  #encoder: GPUCommandEncoder | null;
  #pass: GPUComputePassEncoder | null = null;
  #pipeline: GPUComputePipeline | null = null;
  #groups: GPUBindGroup[] = [];

  constructor(
    readonly device: GPUDevice,
    /** Carries kernels' tables and parameters. */
    readonly inbox: Inbox,
    encoder: GPUCommandEncoder | null = null,
  ) {
    this.#encoder = encoder;
  }

  /** The encoder, with no pass open. */
  encoder(): GPUCommandEncoder {
    this.endPass();
    return (this.#encoder ??= this.device.createCommandEncoder());
  }

  /** The open pass, with `pipeline` set. */
  pass(pipeline: GPUComputePipeline): GPUComputePassEncoder {
    this.#pass ??= this.encoder().beginComputePass();
    if (pipeline !== this.#pipeline) this.#pass.setPipeline((this.#pipeline = pipeline));
    return this.#pass;
  }

  bind(index: number, group: GPUBindGroup, dynamicOffsets?: number[]): void {
    if (dynamicOffsets) this.#pass!.setBindGroup(index, group, dynamicOffsets);
    else if (group !== this.#groups[index]) this.#pass!.setBindGroup(index, group);
    this.#groups[index] = group;
  }

  endPass(): void {
    if (!this.#pass) return;
    this.#pass.end();
    this.#pass = this.#pipeline = null;
    this.#groups = [];
  }

  /** Puts a user's command buffer after what has been encoded. */
  append(commands: GPUCommandBuffer): void {
    this.finish().push(commands);
  }

  finish(): GPUCommandBuffer[] {
    if (this.#encoder) this.#finished.push(this.encoder().finish());
    this.#encoder = null;
    return this.#finished;
  }
}
