// The two control blocks of buffer memory. Each makes the allocation that its pointers refer to.

import { Allocation } from '../commands/region.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';
import { Timeline } from '../execution/timeline.js';
import { ControlBlock } from '../lifetime/control-block.js';
import type { Deleter } from '../lifetime/deleters.js';
import type { Block, MemoryResource } from '../memory/memory-resource.js';
import { giveBlock } from '../memory/upstream.js';
import { endMappings } from '../transfer/staging.js';

/** Owns a whole buffer, which goes to a deleter. Its allocation may cover only a part of it. */
export class BufferControlBlock extends ControlBlock<GPUBuffer> {
  readonly allocation: Allocation;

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

  protected override expire(freedAt: string): void {
    super.expire(freedAt);
    if (this.allocation.buffer.mappable) endMappings(this.allocation);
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
    this.allocation.buffer.blockUsers--;
    giveBlock(this.#source, this.resource);
  }
}
