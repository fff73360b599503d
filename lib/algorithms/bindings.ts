// Checks what users give to `dispatch` and `bindGroup`, and finds the cached bind group for it.

import type { WrittenTexture } from '../commands/command.js';
import { Allocation } from '../commands/region.js';
import { WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { checkInteger, isBuffer, wrongType } from '../core/checks.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';
import { BindGroups } from '../kernels/bind-groups.js';
import { hasOwner } from '../lifetime/control-block.js';
import { ownedByHandle } from '../lifetime/ownership.js';
import type { HandleOwner } from '../owners/handle-owner.js';
import { bindingSize, checkBindingRange } from '../pointers/binding.js';
import { isPointer, liveRegion } from '../pointers/device-ptr.js';
import type { ReadonlyDevicePtr } from '../pointers/readonly-device-ptr.js';
import { checkUnmapped } from '../transfer/staging.js';

/**
 * What can be bound: a pointer, a vector, whatever `createBindGroup` takes, or a handle of that.
 * `undefined` skips a binding.
 */
export type BindingResource =
  | ReadonlyDevicePtr
  | GPUBindingResource
  | Pick<HandleOwner<GPUBindingResource>, 'value' | 'get'>
  | undefined;

/** The texture usages TEXTURE_BINDING and STORAGE_BINDING. */
const BINDABLE_TEXTURE = 0x4 | 0x8;

/** @internal A checked range of a buffer. */
export class BufferBinding {
  constructor(
    readonly buffer: DeviceBuffer,
    readonly offset: number,
    readonly size: number,
    /** Null for host bytes in a page of the library's, which no command writes. */
    readonly allocation: Allocation | null,
  ) {}
}

/** @internal A checked sampler, texture, texture view or external texture. */
export class ObjectBinding {
  constructor(
    readonly resource: GPUBindingResource,
    /** The texture that a shader could write through it. */
    readonly texture: WrittenTexture,
    /** Whether the user could destroy that texture without the library knowing. */
    readonly canChangeUnseen: boolean,
  ) {}
}

/** @internal */
export type Binding = BufferBinding | ObjectBinding | undefined;

/** @internal Gives the same error, with a message that starts with the binding that caused it. */
export function blameBinding(error: unknown, group: number, binding: number): unknown {
  if (!(error instanceof GpuPtrError)) return error;
  return new GpuPtrError(error.code, `Binding ${binding} of group ${group}: ${error.message}`);
}

/** @internal */
export function checkBinding(device: DeviceState, value: unknown): Binding {
  if (value === undefined) return undefined;
  if (isPointer(value)) {
    const region = liveRegion(value);
    const { allocation, buffer, layout, label } = region;
    if (buffer.device !== device) {
      fail('usage', `${named(label)} is on another device. Copy it through a host array.`);
    }
    const size = bindingSize(region);
    checkUnmapped(region);
    return new BufferBinding(buffer, layout.byteOffset, size, allocation);
  }
  const owned = ownedByHandle(value);
  if (owned && owned.control.device !== device) {
    fail('usage', `${named(owned.control.label)} is on another device.`);
  }
  return checkRawBinding(device, owned ? owned.target : value, owned !== undefined);
}

function checkRawBinding(device: DeviceState, value: unknown, isOwned: boolean): Binding {
  if (isBuffer(value)) return checkRawRange(device, { buffer: value });
  if (isBuffer((value as GPUBufferBinding | null)?.buffer)) {
    return checkRawRange(device, value as GPUBufferBinding);
  }
  const kind = /^GPU(Sampler|Texture|TextureView|ExternalTexture)$/.exec(
    (value as object | null)?.constructor?.name ?? '',
  )?.[1];
  if (!kind) wrongType('the resource', 'a pointer, or something that WebGPU can bind', value);
  const resource = value as GPUBindingResource;
  if (kind === 'Sampler') return new ObjectBinding(resource, null, false);
  if (kind !== 'Texture') return new ObjectBinding(resource, 'unknown', true);
  const texture = value as GPUTexture;
  if (!(texture.usage & BINDABLE_TEXTURE)) {
    const why = 'it has neither TEXTURE_BINDING nor STORAGE_BINDING usage';
    fail('usage', `Cannot bind ${named(texture.label)}: ${why}.`);
  }
  return new ObjectBinding(resource, texture, !isOwned);
}

function checkRawRange(device: DeviceState, range: GPUBufferBinding): BufferBinding {
  const { buffer: raw } = range;
  const { label } = raw;
  const buffer = DeviceBuffer.of(device, raw, hasOwner(raw));
  const offset = checkInteger('offset', range.offset ?? 0, 0, buffer.size, label);
  const rest = buffer.size - offset;
  const size = checkInteger('size', range.size ?? rest, 1, rest, label);
  checkBindingRange(buffer, offset, size, label);
  if (buffer.mapped) fail('usage', `The buffer ${named(label)} is mapped. Unmap it first.`);
  if (size % WORD !== 0 && !buffer.allows(BufferUsage.UNIFORM)) {
    fail('range', `Cannot bind ${size} bytes of ${named(label)}. Bind a multiple of ${WORD}.`);
  }
  return new BufferBinding(
    buffer,
    offset,
    size,
    new Allocation(buffer, offset, size, label, false),
  );
}

/** @internal The bind group for a layout, or for the layout of one group of a pipeline. */
export function cachedGroup(
  device: DeviceState,
  layoutOrPipeline: GPUBindGroupLayout | GPUPipelineBase,
  group: number,
  bindings: readonly Binding[],
  label = '',
): GPUBindGroup {
  const groups = device.get(BindGroups);
  let node = groups.root.object(layoutOrPipeline).value(label ? `${group} ${label}` : group);
  for (const binding of bindings) {
    if (binding instanceof BufferBinding) {
      node = node.object(binding.buffer);
      if (binding.size < binding.buffer.size) node = node.value(binding.size).value(binding.offset);
    } else {
      node = binding ? node.object(binding.resource) : node.value('skipped');
    }
  }
  if (node.group) return node.group;

  const entries = bindings.flatMap((each, binding) =>
    each ? { binding, resource: resourceOf(each) } : [],
  );
  const layout =
    'getBindGroupLayout' in layoutOrPipeline
      ? layoutOrPipeline.getBindGroupLayout(group)
      : layoutOrPipeline;
  return groups.create(node, { label, layout, entries });
}

function resourceOf(binding: BufferBinding | ObjectBinding): GPUBindingResource {
  if (binding instanceof ObjectBinding) return binding.resource;
  return { buffer: binding.buffer.raw, offset: binding.offset, size: binding.size };
}
