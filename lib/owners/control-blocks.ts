// The two control blocks of buffer memory. Each makes the allocation that its pointers refer to.

import { Allocation } from '../commands/region.js';
import { runReporting } from '../core/reports.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';
import { Timeline } from '../execution/timeline.js';
import { ControlBlock } from '../lifetime/control-block.js';
import type { Deleter } from '../lifetime/deleters.js';
import type { Block, MemoryResource } from '../memory/memory-resource.js';
import { giveBlock } from '../memory/upstream.js';
import { endMappings, finishReads } from '../transfer/staging.js';

/** Owns a whole buffer, which goes to a deleter. Its allocation may cover only a part of it. */
export class BufferControlBlock extends ControlBlock<GPUBuffer> {
  readonly allocation: Allocation;
  /** Settles when the reads that were under way when it was freed have finished. */
  #reads: Promise<unknown> | null = null;

  constructor(
    buffer: DeviceBuffer,
    byteOffset: number,
    byteLength: number,
    label: string,
    padded: boolean,
    deleter: Deleter,
  ) {
    super(buffer.device, buffer.raw, label, byteLength, deleter);
    this.allocation = new Allocation(buffer, byteOffset, byteLength, label, padded, this);
  }

  override free(freedAt: string): void {
    if (this.allocation.buffer.mappable) this.#reads = finishReads(this.allocation);
    super.free(freedAt);
  }

  protected override expire(freedAt: string): void {
    super.expire(freedAt);
    const { buffer } = this.allocation;
    buffer.beforeChange();
    if (buffer.mappable && !this.#reads) endMappings(this.allocation);
  }

  protected override giveBack(): void {
    if (this.#reads) void this.#reads.then(() => runReporting(() => super.giveBack()));
    else super.giveBack();
  }

  protected override get heldBytes(): number {
    return this.allocation.buffer.size;
  }
}

/** Owns a block, which goes back to its memory resource. */
export class ResourceControlBlock extends ControlBlock<Block> {
  readonly allocation: Allocation;
  readonly #source: MemoryResource;

  constructor(
    device: DeviceState,
    source: MemoryResource,
    block: Block,
    byteLength: number,
    label: string,
  ) {
    super(device, block, label, byteLength, null);
    const buffer = DeviceBuffer.of(device, block.buffer);
    const { byteOffset } = block;
    const { nextSubmit } = device.get(Timeline).results;
    this.allocation = new Allocation(buffer, byteOffset, byteLength, label, true, this, nextSubmit);
    this.#source = source;
    buffer.blockUsers++;
  }

  protected override giveBack(): void {
    this.allocation.buffer.beforeChange();
    this.allocation.buffer.blockUsers--;
    giveBlock(this.#source, this.resource);
  }
}
