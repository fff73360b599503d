// The two ways in which memory gets a control block: it is allocated here, or it is adopted.

import { Region, type Allocation } from '../commands/region.js';
import { roundDown, roundUp, WORD } from '../core/alignment.js';
import { DEVICE_USAGE, DOWNLOAD_USAGE, UPLOAD_USAGE } from '../core/buffer-usage.js';
import { checkFunction, checkInteger, checkLabel } from '../core/checks.js';
import { wrongType } from '../core/checks.js';
import { typeOfConstructor, UINT8, type ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { Layout } from '../core/layout.js';
import { checkOptions } from '../core/options.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import { DeviceState } from '../device/device-state.js';
import { checkBufferSize } from '../device/limits.js';
import { unmap } from '../device/unmap.js';
import { targetOf, type Policy } from '../execution/policy.js';
import { Timeline } from '../execution/timeline.js';
import { hasOwner } from '../lifetime/control-block.js';
import { defaultDeviceDelete, defaultHostDelete, isDefaultDeleter } from '../lifetime/deleters.js';
import type { Deleter } from '../lifetime/deleters.js';
import type { Owned } from '../lifetime/ownership.js';
import { trackingHook } from '../lifetime/tracking.js';
import type { MemoryResource, MemorySource } from '../memory/memory-resource.js';
import { checkAlignment, checkDeviceUsage } from '../memory/resource.js';
import { deviceOf, givesZeros, takeBlock } from '../memory/upstream.js';
import { foreignRange } from '../pointers/foreign.js';
import { checkSource } from '../transfer/access.js';
import { copyRegion, fillWithValue, uploadRegion } from '../transfer/operations.js';
import { BufferControlBlock, ResourceControlBlock } from './control-blocks.js';
import { ADOPT_OPTIONS, MAKE_OPTIONS, type AdoptOptions, type MakeOptions } from './options.js';

/** Allocates `length` elements, and sets them to `contents` or else, unless told not to, to zero. */
export function allocate(
  source: MemorySource,
  type: ElementInfo,
  length: unknown,
  contents: Uint8Array | Region | null,
  options: MakeOptions,
  stack: string,
): Owned<Region> {
  const device = DeviceState.of(deviceOf(source));
  const resource = source === device.raw ? null : (source as MemoryResource);
  checkOptions(options, MAKE_OPTIONS);
  const { deleter, policy, staging, label = '' } = options;
  const byteLength = checkInteger('length', length, 0, undefined, checkLabel(label)) * type.size;
  const size = roundUp(byteLength, WORD);
  const usage = usageOf(options);
  const alignment = alignmentOf(options, type);
  checkBufferSize(device.limits, size, label);
  const target = targetOf(policy, device);
  if (deleter !== undefined) checkFunction('the deleter', deleter);
  if (resource && (deleter ?? staging)) {
    const option = deleter ? 'A deleter' : 'Staging';
    fail('usage', `${option} for ${named(label)} needs a GPUDevice as the source, not a resource.`);
  }
  if (contents instanceof Region) checkCopyable(contents, device, staging);
  const timeline = device.get(Timeline);
  const needsZeroing = resource !== null && !options.uninitialized && !givesZeros(resource);
  // Upload staging is no destination for the GPU, so its bytes go in through a mapping.
  const mapped = contents instanceof Uint8Array && staging === 'upload';
  if (needsZeroing || (contents && !mapped)) timeline.checkOutsideCallback();
  trackingHook?.allocating(label, byteLength);

  let control: BufferControlBlock | ResourceControlBlock;
  if (resource) {
    // Pending work may still use the block, and work from outside the timeline would overtake it.
    // On an attached device nothing overtakes.
    if (target !== timeline && !timeline.gathering) timeline.submit();
    const block = takeBlock(resource, size, usage, label, alignment);
    control = new ResourceControlBlock(device, resource, block, byteLength, label);
  } else {
    const buffer = DeviceBuffer.create(device, size, usage, label, mapped);
    const chosen = deleter ?? defaultDeleterOf(buffer);
    control = new BufferControlBlock(buffer, 0, byteLength, label, true, chosen);
  }
  const { allocation } = control;
  const owned = { control, token: control.start(stack), target: Region.packed(allocation, type) };
  try {
    if (needsZeroing) zero(allocation, contents ? roundDown(byteLength, WORD) : 0, options);
    if (mapped) writeMapped(allocation.buffer.raw, contents);
    else if (contents instanceof Region) copyInto(contents, owned.target, policy);
    else if (contents) uploadRegion(contents, owned.target, policy);
  } catch (error) {
    control.free(stack);
    throw error;
  }
  return owned;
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
  const { buffer, byteOffset, byteLength, label } = foreignRange(
    device,
    raw,
    type,
    options,
    ADOPT_OPTIONS,
  );
  const { deleter = defaultDeleterOf(buffer) } = options;
  checkFunction('the deleter', deleter);
  if (hasOwner(raw) || (buffer.blockUsers > 0 && isDefaultDeleter(deleter))) {
    fail('usage', `The buffer of ${named(label)} has an owner already. Share that, or borrow().`);
  }
  const control = new BufferControlBlock(buffer, byteOffset, byteLength, label, false, deleter);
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
  // Taking the memory may have caused a submit, and a deleter that ran then may have freed the source.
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

/** Zeroes from byte `first` to the end of the padding, which a binding shows to shaders. */
function zero(allocation: Allocation, first: number, { policy }: MakeOptions): void {
  const { byteOffset, byteLength } = allocation;
  const layout = new Layout(1, byteOffset + first, roundUp(byteLength, WORD) - first);
  if (layout.length > 0) fillWithValue(new Region(allocation, UINT8, layout), 0, policy);
}

function writeMapped(buffer: GPUBuffer, bytes: Uint8Array): void {
  new Uint8Array(buffer.getMappedRange()).set(bytes);
  unmap(buffer);
}
