// How the library takes blocks from a resource and gives them back, whether the taker is an owner or
// another resource. A user's resource gets extra care: its blocks are checked before kernels trust
// them, and its `deallocate` is called late enough that it may destroy.

import { hasMethod, isBuffer, isDevice, wrongType } from '../core/checks.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { onRejection, runReporting } from '../core/reports.js';
import { Caches } from '../device/caches.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import { DeviceState } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';
import { Timeline } from '../execution/timeline.js';
import { PendingFrees } from '../lifetime/pending-frees.js';
import { trackingHook } from '../lifetime/tracking.js';
import { DeviceResource } from './device-resource.js';
import type { Block, MemoryResource, MemorySource } from './memory-resource.js';
import { ALLOCATOR, IN_TIMELINE_ORDER, IssuedBlock, Resource } from './resource.js';

/** The largest element is 8 bytes, and kernels need each one aligned to its size. */
const BLOCK_ALIGNMENT = 8;

/** The device of a source of memory. Throws for anything that is no such source. */
export function deviceOf(source: MemorySource): GPUDevice {
  if (source instanceof Resource) return source.device;
  if (isDevice(source)) return source;
  if (hasMethod(source, 'allocate') && hasMethod(source, 'deallocate') && isDevice(source.device)) {
    return source.device;
  }
  return wrongType('the source of memory', 'a GPUDevice or a MemoryResource', source);
}

export function givesZeros(resource: MemoryResource): boolean {
  return resource instanceof Resource && resource[ALLOCATOR].zeroed;
}

/** Takes a block that will be used only in the timeline's order. */
export function takeBlock(
  resource: MemoryResource,
  byteLength: number,
  usage: number,
  label: string,
  alignment: number,
): Block {
  const options = alignment
    ? { usage, label, alignment, [IN_TIMELINE_ORDER]: true }
    : { usage, label, [IN_TIMELINE_ORDER]: true };
  if (resource instanceof Resource) return resource.allocate(byteLength, options);

  const allocate = (): Block => resource.allocate(byteLength, options);
  const block = trackingHook ? trackingHook.insideResource(allocate) : allocate();
  if (!isBuffer((block as Partial<Block> | undefined)?.buffer)) {
    onRejection(block);
    wrongType("the result of the resource's allocate()", 'a Block', block);
  }
  try {
    const buffer = DeviceBuffer.of(DeviceState.of(resource.device), block.buffer);
    const { byteOffset } = block;
    buffer.expose();
    buffer.probe(label);
    const fits = block.byteLength >= byteLength && byteOffset + byteLength <= buffer.size;
    const multiple = alignment || BLOCK_ALIGNMENT;
    const aligned = byteOffset >= 0 && byteOffset % multiple === 0;
    if (fits && aligned && (buffer.usage & usage) === usage) return block;
    return fail(
      'usage',
      `${named(label)} needs ${byteLength} bytes with usage ${usage} at a multiple of ` +
        `${multiple}, but the resource gave ${block.byteLength} with usage ${buffer.usage} ` +
        `at ${byteOffset} in a buffer of ${buffer.size}. Mend its allocate().`,
    );
  } catch (error) {
    giveBlock(resource, block);
    throw error;
  }
}

/**
 * Gives a block back. The library's resources get it at once, since they destroy nothing under
 * pending work. A user's resource might, so it waits as a deleter does.
 */
export function giveBlock(resource: MemoryResource, block: Block): void {
  if (resource instanceof Resource) return onRejection(resource.deallocate(block));
  const frees = DeviceState.of(resource.device).get(PendingFrees);
  frees.afterPendingWork(block.byteLength, () => deallocateWithoutWaiting(resource, block));
}

function deallocateWithoutWaiting(resource: MemoryResource, block: Block): void {
  IssuedBlock.markClearOfEncoders(block, true);
  try {
    onRejection(resource.deallocate(block));
  } finally {
    // A user's resource may have kept the block, to hand it out again.
    IssuedBlock.markClearOfEncoders(block, false);
  }
}

/** What a pool, an arena or a budget takes its memory from. */
export class Upstream {
  readonly resource: MemoryResource;
  readonly device: DeviceState;

  /** `trimTaker` has the resource that takes from this give back its idle memory. */
  constructor(
    source: MemorySource,
    readonly trimTaker: () => void = ignore,
  ) {
    const device = deviceOf(source);
    this.resource = source === device ? new DeviceResource(device) : (source as MemoryResource);
    this.device = DeviceState.of(device);
  }

  take(byteLength: number, usage: number, label: string, alignment: number): Block {
    return takeBlock(this.resource, byteLength, usage, label, alignment);
  }

  /**
   * As `take`, for a resource that keeps idle memory and rounds sizes up. If it is refused, it gives
   * that memory back and asks for only the `exact` size. The result says which size it got.
   */
  takeOrTrim(
    rounded: number,
    exact: number,
    usage: number,
    label: string,
    alignment = 0,
  ): [Block, number] {
    try {
      return [this.take(rounded, usage, label, alignment), rounded];
    } catch (error) {
      if (error instanceof GpuPtrError && error.code !== 'out-of-memory') throw error;
      this.trimTaker();
      // A user's resource gets its blocks back only after the pending work has been submitted.
      if (this.leadsToUsersResource) this.device.get(Timeline).submitIfPossible();
      return [this.take(exact, usage, label, alignment), exact];
    }
  }

  bufferOf(block: Block): DeviceBuffer {
    return DeviceBuffer.of(this.device, block.buffer);
  }

  /** Gives back a block that the taker has itself got back, and so that no user's encoder uses. */
  give(block: Block): void {
    const { resource } = this;
    const deallocate = (): void => deallocateWithoutWaiting(resource, block);
    if (resource instanceof Resource) deallocate();
    else this.device.get(PendingFrees).afterTimeline(block.byteLength, deallocate);
  }

  /** As `give`, for idle memory. Its last user is long gone, so an error goes to `onError`. */
  giveIdle(block: Block): void {
    runReporting(() => this.give(block));
    trackingHook?.cachesChanged(this.device.get(Caches));
  }

  /** Its resource, that one's upstream, and so on as far as the library can see. */
  *chain(): Generator<MemoryResource> {
    for (let at: MemoryResource | undefined = this.resource; at;) {
      yield at;
      at = at instanceof Resource ? at[ALLOCATOR].upstream?.resource : undefined;
    }
  }

  get leadsToUsersResource(): boolean {
    return [...this.chain()].some((resource) => !(resource instanceof Resource));
  }
}
