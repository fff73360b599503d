// The two ways in which memory gets a control block: it is allocated here, or it is adopted.

import { Region } from '../commands/region.js';
import { roundDown, roundUp, WORD } from '../core/alignment.js';
import { DEVICE_USAGE, DOWNLOAD_USAGE, UPLOAD_USAGE } from '../core/buffer-usage.js';
import { checkFunction, checkInteger, checkLabel, wrongType } from '../core/checks.js';
import { typeOfConstructor, UINT8, type ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { DeviceState } from '../device/device-state.js';
import { checkBufferSize } from '../device/limits.js';
import { unmap } from '../device/unmap.js';
import { Allocation } from '../lifetime/allocation.js';
import { hasOwner } from '../lifetime/deleter-control-block.js';
import { defaultDeviceDelete, defaultHostDelete, isDefaultDeleter } from '../lifetime/deleters.js';
import type { Deleter } from '../lifetime/deleters.js';
import { DeviceBuffer } from '../lifetime/device-buffer.js';
import type { Owned } from '../lifetime/ownership.js';
import { POISON, sanitizerHook } from '../lifetime/sanitizing.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { Allocator, Placement } from '../memory/allocator.js';
import { moveIn } from '../memory/blocks.js';
import type { MemorySource } from '../memory/memory-resource.js';
import { checkAlignment, checkDeviceUsage } from '../memory/resource.js';
import { resourceAllocatorOf } from '../memory/sources.js';
import { foreignRange } from '../pointers/foreign.js';
import { claimForEncoder } from '../queue/first-writes.js';
import { executorOf, type Policy } from '../queue/policy.js';
import { Timeline } from '../queue/timeline.js';
import { checkSource } from '../transfer/access.js';
import { copyRegion, fillWithValue, uploadRegion } from '../transfer/operations.js';
import { UsageTracker } from '../usage/tracker.js';
import { BlockControlBlock, canPoison, latestTake, takeFor } from './block-control-block.js';
import { BufferControlBlock } from './buffer-control-block.js';
import { ADOPT_OPTIONS, MAKE_OPTIONS, type AdoptOptions, type MakeOptions } from './options.js';

/**
 * Allocates `length` elements, and sets them to `contents` or else, unless told not to, to zero. A request
 * that `isOptional` makes no cache evict.
 */
export function allocate(
  source: MemorySource,
  type: ElementInfo,
  length: unknown,
  contents: Uint8Array | Region | null,
  options: MakeOptions,
  stack: string,
  isOptional = false,
): Owned<Region> {
  const allocator = resourceAllocatorOf(source);
  const device = allocator?.device ?? DeviceState.of(source as GPUDevice);
  checkOptions(options, MAKE_OPTIONS);
  const { deleter, policy, staging, label = '' } = options;
  const byteLength = checkInteger('length', length, 0, undefined, checkLabel(label)) * type.size;
  const size = roundUp(byteLength, WORD);
  const usage = usageOf(options);
  const alignment = alignmentOf(options, type);
  checkBufferSize(device.limits, size, label);
  const scope = policy === undefined ? null : executorOf(policy, device).scope;
  if (deleter !== undefined) checkFunction('the deleter', deleter);
  if (allocator && (deleter ?? staging)) refuseOption(deleter ? 'A deleter' : 'Staging', label);
  if (contents instanceof Region) checkCopyable(contents, device, staging);
  const needsZeroing = allocator !== null && !options.uninitialized && !allocator.givesZeros;
  // Upload staging is no destination for the GPU, so its bytes go in through a mapping.
  const mapped = contents instanceof Uint8Array && staging === 'upload';
  const isWritten = needsZeroing || (contents !== null && !mapped);
  if (isWritten) device.get(Timeline).checkOutsideCallback();
  trackingHook?.allocating(label, byteLength);

  const { frees } = allocator?.tracker ?? device.get(UsageTracker);
  frees.enter();
  try {
    const allocation = allocator
      ? blockOf(
          allocator,
          takeFor(scope, allocator, size, usage, label, alignment, isOptional),
          byteLength,
          label,
        )
      : bufferOf(DeviceBuffer.create(device, size, usage, label, mapped), byteLength, deleter);
    const isFromEncoder = allocator !== null && latestTake.isFromEncoder;
    const control = allocation.control!;
    const owned = { control, token: control.start(stack), target: Region.packed(allocation, type) };
    try {
      // The encoder's earlier commands still use the block, so a free has to wait for it.
      if (isFromEncoder) scope!.count(allocation.tracked, true);
      if (needsZeroing) fillFrom(allocation, contents ? roundDown(byteLength, WORD) : 0, 0, policy);
      if (sanitizerHook) {
        const isUninitialized = !contents && Boolean(options.uninitialized);
        if (isUninitialized && allocator?.givesZeros === false && canPoison(device))
          fillFrom(allocation, 0, POISON, scope && !isFromEncoder ? undefined : policy);
        sanitizerHook.allocated(control, allocation.byteOffset, isUninitialized);
      }
      if (mapped) writeMapped(allocation.buffer.raw, contents);
      else if (contents instanceof Region) copyInto(contents, owned.target, policy);
      else if (contents) uploadRegion(contents, owned.target, policy);
    } catch (error) {
      control.free(stack);
      throw error;
    }
    if (scope && (isWritten || allocator?.givesZeros === false)) {
      claimForEncoder(device, allocation.tracked, scope, { isFromEncoder, isWritten });
    }
    return owned;
  } finally {
    frees.leave();
  }
}

function refuseOption(option: string, label: string): never {
  return fail(
    'usage',
    `${option} for ${named(label)} needs a GPUDevice as the source, not a resource.`,
  );
}

function blockOf(
  allocator: Allocator,
  placement: Placement,
  byteLength: number,
  label: string,
): Allocation {
  const allocation = Allocation.ofBlock(
    placement.backing as DeviceBuffer,
    placement.byteOffset,
    byteLength,
    label,
  );
  allocation.control = new BlockControlBlock(allocator, placement, allocation);
  moveIn(allocator, placement, allocation);
  return allocation;
}

function bufferOf(
  buffer: DeviceBuffer,
  byteLength: number,
  deleter = defaultDeleterOf(buffer),
): Allocation {
  return new BufferControlBlock(new Allocation(buffer, 0, byteLength, buffer.label, true), deleter)
    .allocation;
}

/** Takes over a buffer from elsewhere. If it throws, the buffer is still the caller's. */
export function adopt(
  device: GPUDevice,
  raw: GPUBuffer,
  Type: unknown,
  options: AdoptOptions,
  stack: string,
): Owned<Region> {
  const type = typeOfConstructor(Type);
  const allocation = foreignRange(device, raw, type, options, ADOPT_OPTIONS);
  const { buffer, label } = allocation;
  const { deleter = defaultDeleterOf(buffer) } = options;
  checkFunction('the deleter', deleter);
  if (hasOwner(raw) || (buffer.tracked.hasBlocks && isDefaultDeleter(deleter))) {
    fail('usage', `The buffer of ${named(label)} has an owner already. Share that, or borrow().`);
  }
  const control = new BufferControlBlock(allocation, deleter);
  buffer.tracked.label = label;
  control.exposed = true;
  trackingHook?.adopted(raw);
  return { control, token: control.start(stack), target: Region.packed(control.allocation, type) };
}

function checkCopyable(source: Region, device: DeviceState, staging: unknown): void {
  const refuse = (why: string): never =>
    fail('usage', `Cannot copy ${named(source.label)}: ${why}.`);
  if (source.device !== device) refuse('it is on another device. Copy it through a host array');
  if (staging === 'upload') refuse('the GPU cannot write upload staging');
  checkSource(source);
}

function copyInto(source: Region, destination: Region, policy: Policy | undefined): void {
  // Taking the memory may have called a resource of the user's, or evicted the source from a cache.
  source.allocation.checkLive();
  copyRegion(source, destination, policy);
}

function defaultDeleterOf(buffer: DeviceBuffer): Deleter {
  return buffer.mappable ? defaultHostDelete : defaultDeviceDelete;
}

/** Kernels need each element aligned to its size too, and the largest has two words. */
function alignmentOf(options: MakeOptions, { size }: ElementInfo): number {
  const alignment = checkAlignment(options.alignment);
  return alignment % size === 0 ? alignment : 2 * alignment;
}

function usageOf({ staging, usage = 0 }: MakeOptions): number {
  if (staging === undefined) return DEVICE_USAGE | checkDeviceUsage(usage, 0);
  const flags = staging === 'upload' ? UPLOAD_USAGE : DOWNLOAD_USAGE;
  if (!['upload', 'download'].includes(staging)) {
    wrongType('staging', "'upload' or 'download'", staging);
  }
  if ((checkInteger('usage', usage) | flags) !== flags) {
    fail(
      'usage',
      `WebGPU allows ${staging} staging no more usage, but got ${usage}. Leave it out.`,
    );
  }
  return flags;
}

/** Sets each byte from `first` to the end of the padding, which a binding shows to shaders. */
function fillFrom(
  allocation: Allocation,
  first: number,
  byte: number,
  policy: Policy | undefined,
): void {
  const { byteOffset, byteLength } = allocation;
  const rest = Region.packed(
    allocation,
    UINT8,
    roundUp(byteLength, WORD) - first,
    byteOffset + first,
  );
  if (rest.length > 0) fillWithValue(rest, byte, policy);
}

function writeMapped(buffer: GPUBuffer, bytes: Uint8Array): void {
  new Uint8Array(buffer.getMappedRange()).set(bytes);
  unmap(buffer);
}
