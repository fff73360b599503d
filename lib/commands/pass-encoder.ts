import type { DeviceState } from '../device/device-state.js';
import type { Allocation } from '../lifetime/allocation.js';

/** Carries kernels' tables and parameters. What is stored there reaches the GPU before any command runs. */
export interface UniformAllocator {
  /** Reserves `byteLength` bytes of `page`, and gives an offset from which `bindingSize` can be bound. */
  reserve(byteLength: number, bindingSize: number): number;
  /** The page of the latest reservation, and the host's copy of all its words. */
  readonly page: Allocation;
  readonly words: Uint32Array;
}

/** TypeScript's DOM library does not declare immediates. */
interface PassWithImmediates extends GPUComputePassEncoder {
  setImmediates(rangeOffset: number, data: ArrayBuffer): undefined;
}

/** Dawn's binding takes a plain array of offsets 1.5 µs sooner than a part of a typed array. */
const oneOffset = [0];

/** Encodes commands in order. They share one compute pass, and state that is set is not set again. */
export class PassEncoder {
  /** How many bytes of immediates the open pass has. They stay set whatever pipeline comes next. */
  immediateBytes = 0;
  /** One more than the highest index at which the open pass has bound a group. */
  groupCount = 0;
  readonly #finished: GPUCommandBuffer[] = [];
  #encoder: GPUCommandEncoder | null;
  #pass: GPUComputePassEncoder | null = null;
  #pipeline: GPUComputePipeline | null = null;
  /** The group at each index. It is undefined if that was bound with offsets. */
  readonly #groups: (GPUBindGroup | null | undefined)[] = [];

  /** Without an `encoder`, it makes one when the first command needs it. */
  constructor(
    readonly device: DeviceState,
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

  /** Starts a pass that has a descriptor, such as one that is timed. */
  beginPass(descriptor: GPUComputePassDescriptor): void {
    this.#pass = this.encoder().beginComputePass(descriptor);
  }

  /** The open compute pass, with `pipeline` set. */
  compute(pipeline: GPUComputePipeline): GPUComputePassEncoder {
    this.#pass ??= this.encoder().beginComputePass();
    if (pipeline !== this.#pipeline) this.#pass.setPipeline((this.#pipeline = pipeline));
    return this.#pass;
  }

  bind(index: number, group: GPUBindGroup | null): void {
    if (group === (index < this.groupCount ? this.#groups[index] : null)) return;
    this.#pass!.setBindGroup(index, group);
    this.#noteGroup(index, group);
  }

  /** For a group whose layout has dynamic offsets. */
  bindAt(index: number, group: GPUBindGroup, offsets: number | Uint32Array): void {
    if (typeof offsets === 'number') {
      oneOffset[0] = offsets;
      this.#pass!.setBindGroup(index, group, oneOffset);
    } else {
      this.#pass!.setBindGroup(index, group, offsets, 0, offsets.length);
    }
    this.#noteGroup(index, undefined);
  }

  /** Dawn's binding takes an `ArrayBuffer` in a quarter of the time that it takes a typed array. */
  setImmediates(data: ArrayBuffer): void {
    (this.#pass as PassWithImmediates).setImmediates(0, data);
    this.immediateBytes = Math.max(this.immediateBytes, data.byteLength);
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
    this.immediateBytes = this.groupCount = 0;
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

  #noteGroup(index: number, group: GPUBindGroup | null | undefined): void {
    while (this.groupCount <= index) this.#groups[this.groupCount++] = null;
    this.#groups[index] = group;
  }
}
