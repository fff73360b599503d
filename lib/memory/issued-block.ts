import { describeClass } from '../core/classes.js';
import { fail } from '../core/errors.js';
import { Allocation } from '../lifetime/allocation.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import type { Allocator, Placement, RoomEstimate } from './allocator.js';
import { giveBlock, moveIn } from './blocks.js';
import type { Block } from './memory-resource.js';

/** @internal What a resource's own `allocate` gives. It knows who issued it, and whether it has come back. */
export class IssuedBlock implements Block {
  readonly buffer: GPUBuffer;
  readonly byteOffset: number;
  readonly byteLength: number;
  readonly #issuer: Allocator;
  readonly #allocation: Allocation;
  #placement: Placement | null;

  constructor(issuer: Allocator, placement: Placement, byteLength: number, label: string) {
    const buffer = placement.backing as DeviceBuffer;
    this.buffer = buffer.escape();
    this.byteOffset = placement.byteOffset;
    this.byteLength = byteLength;
    this.#issuer = issuer;
    this.#placement = placement;
    this.#allocation = Allocation.ofBlock(buffer, this.byteOffset, byteLength, label);
    moveIn(issuer, placement, this.#allocation);
  }

  static isWhole(block: Block): boolean {
    return #placement in block && block.#placement?.isWhole === true;
  }

  static roomFrom(block: Block, estimate: RoomEstimate): number {
    if (!(#placement in block) || !block.#placement) return 0;
    return block.#issuer.roomFrom(block.#placement, block.byteLength, estimate);
  }

  /** Ends a block's life. Throws unless `allocator` issued it, and has not got it back yet. */
  static giveBack(block: unknown, allocator: Allocator): void {
    if (!(block instanceof IssuedBlock) || block.#issuer !== allocator) {
      fail('usage', 'The block is not from this resource. Pass the object that allocate() gave.');
    }
    const placement = block.#placement ?? fail('disposed', 'The block was already deallocated.');
    const allocation = block.#allocation;
    block.#placement = null;
    allocation.tracked.isFreed = true;
    giveBlock(allocator, placement, block.byteLength, allocation, true);
  }
}

describeClass(IssuedBlock, 'Block', (block) => `${block.byteLength} bytes at ${block.byteOffset}`);
