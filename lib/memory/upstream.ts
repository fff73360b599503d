import { hasMethod, isBuffer, isDevice, wrongType } from '../core/checks.js';
import { DeviceBuffer } from '../core/device-buffer.js';
import { captureError } from '../core/error-scopes.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { runReporting } from '../core/reports.js';
import { makingOwnBuffers } from '../core/tracking.js';
import { holdsOf } from '../execution/holds.js';
import { DeviceResource } from './device-resource.js';
import type { Block, MemoryResource, MemorySource } from './memory-resource.js';
import { Resource } from './resource.js';

/** The largest element is 8 bytes, and kernels need each one aligned to its size. */
const BLOCK_ALIGNMENT = 8;

export function deviceOf(source: MemorySource): GPUDevice {
  if (source instanceof Resource) return source.device;
  if (isDevice(source)) return source;
  if (hasMethod(source, 'allocate') && hasMethod(source, 'deallocate') && isDevice(source.device)) {
    return source.device;
  }
  return wrongType('the source of memory', 'a GPUDevice or a MemoryResource', source);
}

export function resourceOf(source: MemorySource): MemoryResource {
  return deviceOf(source) === source ? new DeviceResource(source) : (source as MemoryResource);
}

export function givesZeros(resource: MemoryResource): boolean {
  return resource instanceof Resource && resource.zeroed;
}

/** Takes a block from any resource. A user's is held to the contract before kernels trust it. */
export function takeBlock(
  resource: MemoryResource,
  byteLength: number,
  usage: number,
  label: string,
): Block {
  if (resource instanceof Resource) return resource.issue(byteLength, usage, label);
  let block!: Block;
  const outcome = captureError(resource.device, 'out-of-memory', () => {
    block = makingOwnBuffers(() => resource.allocate(byteLength, { usage, label }));
  });
  if (!isBuffer((block as Partial<Block> | undefined)?.buffer)) {
    wrongType("the result of the resource's allocate()", 'a Block', block);
  }
  try {
    const buffer = DeviceBuffer.of(resource.device, block.buffer);
    buffer.watchAllocation(outcome, label);
    const { byteOffset } = block;
    const fits = block.byteLength >= byteLength && byteOffset + byteLength <= buffer.size;
    if (fits && byteOffset >= 0 && byteOffset % BLOCK_ALIGNMENT === 0) {
      if ((buffer.usage & usage) === usage) return block;
    }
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

/**
 * Gives a block back. The library's resources need no submit first, since they destroy nothing under
 * pending work. A user's might, so it waits as a deleter does.
 */
export function giveBlock(resource: MemoryResource, block: Block): void {
  if (resource instanceof Resource) {
    resource.deallocate(block);
    return;
  }
  holdsOf(resource.device).afterRecordedWork(block.byteLength, () => {
    resource.deallocate(block);
  });
}

/** Gives back a block that a resource has itself got back, so that no open scope uses it. */
export function passBlockUp(resource: MemoryResource, block: Block): void {
  if (resource instanceof Resource) resource.reclaim(block);
  else giveBlock(resource, block);
}

/** What a resource that keeps idle memory takes its buffers from. */
export class Upstream {
  readonly #resource: MemoryResource;
  readonly #trim: () => void;

  constructor(source: MemorySource, trim: () => void) {
    this.#resource = resourceOf(source);
    this.#trim = trim;
  }

  /** Takes a block, trimming and trying once more if refused. `failed` hears of a late failure. */
  take(byteLength: number, usage: number, label: string, failed: () => void): Block {
    let block: Block;
    try {
      block = takeBlock(this.#resource, byteLength, usage, label);
    } catch (error) {
      if (error instanceof GpuPtrError && error.code !== 'out-of-memory') throw error;
      this.#trim();
      block = takeBlock(this.#resource, byteLength, usage, label);
    }
    const buffer = DeviceBuffer.of(this.#resource.device, block.buffer);
    void buffer.checked.then(() => {
      if (buffer.failure) failed();
    });
    return block;
  }

  /** The block's last user is long gone, so an upstream that throws is nobody's to catch. */
  give(block: Block): void {
    runReporting(() => passBlockUp(this.#resource, block));
  }
}
