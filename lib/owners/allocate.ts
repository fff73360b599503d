import { roundDown, roundUp, WORD } from '../core/alignment.js';
import type { Lease } from '../core/allocation.js';
import { DEVICE_USAGE, DOWNLOAD_USAGE, UPLOAD_USAGE } from '../core/buffer-usage.js';
import {
  checkFunction,
  checkInteger,
  checkLabel,
  checkOptions,
  wrongType,
} from '../core/checks.js';
import { DeviceBuffer } from '../core/device-buffer.js';
import { typeOfConstructor, UINT8, type ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { Layout } from '../core/layout.js';
import { checkBufferSize } from '../core/limits.js';
import { Region } from '../core/region.js';
import { tracking } from '../core/tracking.js';
import { checkPolicy } from '../execution/policy.js';
import { timelineOf } from '../execution/timeline.js';
import type { MemoryResource, MemorySource } from '../memory/memory-resource.js';
import { checkDeviceUsage } from '../memory/resource.js';
import { takeBlock } from '../memory/blocks.js';
import { deviceOf, givesZeros } from '../memory/sources.js';
import { foreignRange } from '../pointers/foreign.js';
import { fillWithValue, uploadRegion } from '../transfer/operations.js';
import type { AdoptOptions, MakeOptions } from './options.js';
import { DedicatedMemory, defaultDeleterOf, isDefault, ResourceMemory } from './owned-memory.js';
import type { OwnedMemory } from './owned-memory.js';

/** Memory as an owner holds it. The region's allocation is an `OwnedMemory`. */
export interface Holding {
  readonly region: Region;
  readonly lease: Lease;
}

/** Allocates `length` elements, and sets them to `bytes` or else, unless told not to, to zero. */
export function allocate(
  source: MemorySource,
  type: ElementInfo,
  length: unknown,
  bytes: Uint8Array | null,
  options: MakeOptions,
  stack: string,
): Holding {
  const device = deviceOf(source);
  const resource = source === device ? null : (source as MemoryResource);
  checkOptions(options);
  const { deleter, policy, staging, label = '' } = options;
  const byteLength = checkInteger('length', length, 0, undefined, checkLabel(label)) * type.size;
  const size = roundUp(byteLength, WORD);
  const usage = usageOf(options);
  checkBufferSize(device, size, label);
  checkPolicy(policy, device);
  if (deleter !== undefined) checkFunction('the deleter', deleter);
  if (resource && (deleter ?? staging)) {
    const option = deleter ? 'A deleter' : 'Staging';
    fail('usage', `${option} for ${named(label)} needs a GPUDevice as the source, not a resource.`);
  }
  const stale = resource !== null && !options.uninitialized && !givesZeros(resource);
  const direct = bytes !== null && staging === 'upload';
  if (stale || (bytes && !direct)) timelineOf(device).checkOutsideCallback();
  tracking.hook?.allocating(label, byteLength);

  let memory: OwnedMemory;
  if (resource) {
    // Pending work may still use the block, and whatever is not on the timeline would overtake it.
    if (!policy?.onTimeline) timelineOf(device).submit();
    memory = new ResourceMemory(
      resource,
      takeBlock(resource, size, usage, label),
      byteLength,
      label,
    );
  } else {
    const buffer = DeviceBuffer.create(device, size, usage, label, direct);
    memory = new DedicatedMemory(
      buffer,
      0,
      byteLength,
      label,
      true,
      deleter ?? defaultDeleterOf(buffer),
    );
  }
  const holding = { region: Region.packed(memory, type), lease: memory.lease(stack) };
  try {
    if (stale) zero(memory, bytes ? roundDown(byteLength, WORD) : 0, options);
    if (direct) writeMapped(memory.buffer.raw, bytes);
    else if (bytes) uploadRegion(bytes, holding.region, policy);
  } catch (error) {
    memory.free(stack);
    throw error;
  }
  return holding;
}

/** Takes over a buffer from elsewhere. If it throws, the buffer is still the caller's. */
export function adopt(
  device: GPUDevice,
  raw: GPUBuffer,
  Type: unknown,
  options: AdoptOptions,
  stack: string,
): Holding {
  const type = typeOfConstructor(Type);
  const { buffer, byteOffset, byteLength, label } = foreignRange(device, raw, type, options);
  const { deleter = defaultDeleterOf(buffer) } = options;
  checkFunction('the deleter', deleter);
  if (buffer.owned || (buffer.tenants > 0 && isDefault(deleter))) {
    fail('usage', `The buffer of ${named(label)} has an owner already. Share that, or borrow().`);
  }
  const memory = new DedicatedMemory(buffer, byteOffset, byteLength, label, false, deleter);
  memory.exposed = true;
  tracking.hook?.adopted(raw);
  return { region: Region.packed(memory, type), lease: memory.lease(stack) };
}

function usageOf({ staging, usage = 0 }: MakeOptions): number {
  if (staging === undefined) return DEVICE_USAGE | checkDeviceUsage(usage, 0);
  const flags = staging === 'upload' ? UPLOAD_USAGE : DOWNLOAD_USAGE;
  if (!['upload', 'download'].includes(staging))
    wrongType('staging', "'upload' or 'download'", staging);
  if ((checkInteger('usage', usage) | flags) !== flags) {
    fail(
      'usage',
      `WebGPU allows ${staging} staging no more usage, but got ${usage}. Leave it out.`,
    );
  }
  return flags;
}

/** Zeroes from byte `first` to the end of the padding, which a binding shows to shaders. */
function zero(memory: OwnedMemory, first: number, { policy }: MakeOptions): void {
  const layout = new Layout(1, memory.byteOffset + first, roundUp(memory.byteLength, WORD) - first);
  if (layout.length > 0) fillWithValue(new Region(memory, UINT8, layout), 0, policy);
}

function writeMapped(buffer: GPUBuffer, bytes: Uint8Array): void {
  new Uint8Array(buffer.getMappedRange()).set(bytes);
  buffer.unmap();
}
