import { isBuffer, wrongType } from '../core/checks.js';
import { DeviceBuffer } from '../core/device-buffer.js';
import { fail, named } from '../core/errors.js';
import { makingOwnBuffers } from '../core/tracking.js';
import { holdsOf } from '../execution/holds.js';
import type { Block, BlockOptions, MemoryResource } from './memory-resource.js';
import { Resource, vouched } from './resource.js';

/** The largest element is 8 bytes, and kernels need each one aligned to its size. */
const BLOCK_ALIGNMENT = 8;

/** Takes a block from any resource. A user's is held to the contract before kernels trust it. */
export function takeBlock(
  resource: MemoryResource,
  byteLength: number,
  usage: number,
  label: string,
): Block {
  if (resource instanceof Resource) return allocateInOrder(resource, byteLength, { usage, label });
  const block = makingOwnBuffers(() => allocateInOrder(resource, byteLength, { usage, label }));
  if (!isBuffer((block as Partial<Block> | undefined)?.buffer)) {
    wrongType("the result of the resource's allocate()", 'a Block', block);
  }
  try {
    const buffer = DeviceBuffer.of(resource.device, block.buffer);
    const { byteOffset } = block;
    buffer.probe(label);
    const fits = block.byteLength >= byteLength && byteOffset + byteLength <= buffer.size;
    const aligned = byteOffset >= 0 && byteOffset % BLOCK_ALIGNMENT === 0;
    if (fits && aligned && (buffer.usage & usage) === usage) return block;
    return fail(
      'usage',
      `${named(label)} needs ${byteLength} bytes with usage ${usage} at a multiple of ` +
        `${BLOCK_ALIGNMENT}, but the resource gave ${block.byteLength} with usage ${buffer.usage} ` +
        `at ${byteOffset} in a buffer of ${buffer.size}. Mend its allocate().`,
    );
  } catch (error) {
    giveBlock(resource, block);
    throw error;
  }
}

function allocateInOrder(resource: MemoryResource, bytes: number, options: BlockOptions): Block {
  const before = vouched.ordered;
  vouched.ordered = true;
  try {
    return resource.allocate(bytes, options);
  } finally {
    vouched.ordered = before;
  }
}

/**
 * Gives a block back. The library's resources need no submit first, since they destroy nothing under
 * pending work. A user's might, so it waits as a deleter does.
 */
export function giveBlock(resource: MemoryResource, block: Block): void {
  if (resource instanceof Resource) {
    resource.deallocate(block);
    return;
  }
  const holds = holdsOf(resource.device);
  if (holds.batch) holds.batch.holdsBlocks = true;
  holds.afterRecordedWork(block.byteLength, () => deallocateUnused(resource, block));
}

/** Gives back a block that a resource has itself got back, and so that no open scope uses. */
export function passBlockUp(resource: MemoryResource, block: Block): void {
  (resource instanceof Resource ? deallocateUnused : giveBlock)(resource, block);
}

function deallocateUnused(resource: MemoryResource, block: Block): void {
  vouched.unused = block;
  try {
    resource.deallocate(block);
  } finally {
    vouched.unused = null;
  }
}
