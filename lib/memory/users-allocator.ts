// A resource of the user's gets extra care: its blocks are checked before kernels trust them, and its
// `deallocate` is called late enough that it may destroy.

import { isBuffer, wrongType } from '../core/checks.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { onRejection } from '../core/reports.js';
import { DeviceState } from '../device/device-state.js';
import { DeviceBuffer } from '../lifetime/device-buffer.js';
import { newOwners } from '../lifetime/ownership.js';
import { trackingHook } from '../lifetime/tracking.js';
import { Allocator, Refusal, type Kind, type Placement, type RoomEstimate } from './allocator.js';
import { IssuedBlock } from './issued-block.js';
import type { Block, MemoryResource } from './memory-resource.js';

/** The largest element is 8 bytes, and kernels need each one aligned to its size. */
const BLOCK_ALIGNMENT = 8;

interface UsersPlacement extends Placement {
  readonly block: Block;
}

export class UsersAllocator extends Allocator {
  readonly givesZeros = false;
  protected readonly reuses = false;
  readonly #resource: MemoryResource;

  constructor(resource: MemoryResource) {
    super(DeviceState.of(resource.device), null);
    this.#resource = resource;
  }

  override drawsOn(): boolean {
    return true;
  }

  /** If it has passed on a block of the library's, it is taken to pass that back too. */
  override roomFrom(
    { block }: UsersPlacement,
    _byteLength: number,
    estimate: RoomEstimate,
  ): number {
    return IssuedBlock.roomFrom(block, estimate);
  }

  protected take(
    byteLength: number,
    usage: Kind,
    label: string,
    alignment: number,
  ): UsersPlacement | Refusal {
    if (typeof usage !== 'number') refuseTexture(label, 'a resource of your own');
    const allocate = (): Block =>
      this.#resource.allocate(
        byteLength,
        alignment ? { usage, label, alignment } : { usage, label },
      );
    let block: Block;
    // An owner that the resource makes has to last as long as its block, so no `tidy` may take it.
    const { list } = newOwners;
    newOwners.list = null;
    try {
      block = trackingHook ? trackingHook.insideResource(allocate) : allocate();
    } catch (error) {
      if (error instanceof GpuPtrError && error.code !== 'out-of-memory') throw error;
      return new Refusal(null, byteLength, 0, () => error);
    } finally {
      newOwners.list = list;
    }
    if (!isBuffer((block as Partial<Block> | undefined)?.buffer)) {
      onRejection(block);
      wrongType("the result of the resource's allocate()", 'a Block', block);
    }
    try {
      return this.#check(block, byteLength, usage, label, alignment || BLOCK_ALIGNMENT);
    } catch (error) {
      this.#deallocate(block);
      throw error;
    }
  }

  protected give({ block }: UsersPlacement): void {
    this.#deallocate(block);
  }

  #deallocate(block: Block): void {
    this.tracker.frees.runDeallocation(() => onRejection(this.#resource.deallocate(block)));
  }

  #check(
    block: Block,
    byteLength: number,
    usage: number,
    label: string,
    multiple: number,
  ): UsersPlacement {
    const backing = DeviceBuffer.of(this.device, block.buffer);
    const { byteOffset } = block;
    backing.probe(label);
    const fits = block.byteLength >= byteLength && byteOffset + byteLength <= backing.size;
    if (
      !fits ||
      byteOffset < 0 ||
      byteOffset % multiple !== 0 ||
      (backing.usage & usage) !== usage
    ) {
      fail(
        'usage',
        `${named(label)} needs ${byteLength} bytes with usage ${usage} at a multiple of ` +
          `${multiple}, but the resource gave ${block.byteLength} with usage ${backing.usage} ` +
          `at ${byteOffset} in a buffer of ${backing.size}. Fix its allocate().`,
      );
    }
    const isWhole = IssuedBlock.isWhole(block) || block.byteLength >= backing.size;
    // The block may lie inside one that the library has given to that resource.
    if (!isWhole) backing.tracked.indexBlocks();
    return { backing, byteOffset, isWhole, block };
  }
}

export function refuseTexture(label: string, source: string): never {
  return fail(
    'usage',
    `Cannot make the texture ${named(label)} from ${source}. Use the device, a budget, or a pool on one of those.`,
  );
}
