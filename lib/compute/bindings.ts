// Checks what users give to `dispatch` and `bindGroup`. A frame makes thousands of these calls, so the
// results go into one list that is used again for each.

import { roundUp, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { checkInteger, isBuffer, wrongType } from '../core/checks.js';
import { isNative, typeOfArray, UINT8 } from '../core/element-types.js';
import type { AnyArray, TypedArray } from '../core/element-types.js';
import { fail, GpuPtrError, named } from '../core/errors.js';
import { bytesOf, isBinary, type RawBytes } from '../core/host-data.js';
import type { DeviceState } from '../device/device-state.js';
import { Allocation } from '../lifetime/allocation.js';
import type { ControlBlock } from '../lifetime/control-block.js';
import { hasOwner } from '../lifetime/deleter-control-block.js';
import { DeviceBuffer } from '../lifetime/device-buffer.js';
import { DeviceTexture, textureHazards } from '../lifetime/device-texture.js';
import { UNGUARDED, type GpuResource } from '../lifetime/gpu-resource.js';
import { ownedByHandle } from '../lifetime/ownership.js';
import type { HandleOwner } from '../owners/handle-owner.js';
import { bindingSize, checkBindingRange } from '../pointers/binding.js';
import { isPointer, liveRegion, type DevicePtr } from '../pointers/device-ptr.js';
import type { ReadonlyDevicePtr } from '../pointers/readonly-device-ptr.js';
import { checkUnmapped } from '../transfer/staging.js';
import { objectRecord, recordOf, trackedTexture, ViewRecord } from '../usage/records.js';
import { BIND, type Mode, type Tracked } from '../usage/tracked.js';
import { checkNotFreed } from '../usage/usage-scope.js';

/**
 * What can be bound: a pointer, a vector, host bytes, whatever `createBindGroup` takes, or a handle of
 * that. Host bytes are captured at the call. `undefined` skips a binding.
 */
export type BindingResource =
  | ReadonlyDevicePtr
  | GPUBindingResource
  | Pick<HandleOwner<GPUBindingResource>, 'value' | 'get'>
  | TypedArray
  | RawBytes
  | undefined;

/** The texture usages TEXTURE_BINDING and STORAGE_BINDING. */
const BINDABLE_TEXTURE = 0x4 | 0x8;

/** @internal One checked resource. An `object` is a sampler, a texture, a view or an external texture. */
export class Binding {
  kind: 'skipped' | 'buffer' | 'object' | 'host' = 'skipped';
  /** For a buffer, its range. For host bytes, only `size`. */
  allocation: Allocation | null = null;
  offset = 0;
  size = 0;
  /** How much further a dynamic offset may move it. */
  reach = 0;
  /** How a dispatch uses it. It is `READ` only if the layout is known to say so. */
  mode: Mode = BIND;
  data: AnyArray | null = null;
  type = UINT8;
  object: object | null = null;
  /** For an object, what names it in the key of a group, and what that group depends on. */
  id = 0;
  memberId = 0;
  anchor: object | null = null;
  /** For an object, the texture that it reaches. It is null for none, and for one that is not known. */
  texture: Tracked | null = null;
  isUnknown = false;
  control: ControlBlock | null = null;
  backing: GpuResource | null = null;
  hazards = 0;
}

/** @internal */
export class BindingList {
  readonly items: Binding[] = [];
  count = 0;

  /** Checks the resources of one group, and adds them. */
  addGroup(device: DeviceState, resources: readonly unknown[], group: number): void {
    let at = 0;
    try {
      for (; at < resources.length; at++)
        check(device, resources[at], (this.items[this.count++] ??= new Binding()));
    } catch (error) {
      if (!(error instanceof GpuPtrError)) throw error;
      throw new GpuPtrError(error.code, `Binding ${at} of group ${group}: ${error.message}`);
    }
  }

  /** Call it when the call ends, so that the list keeps nothing alive. */
  clear(): void {
    while (this.count > 0) {
      const item = this.items[--this.count]!;
      item.allocation = item.data = null;
      item.reach = 0;
      if (item.object)
        item.object = item.anchor = item.texture = item.control = item.backing = null;
    }
  }
}

/** @internal */
export const bindings = /* @__PURE__ */ new BindingList();

function check(device: DeviceState, value: unknown, binding: Binding): void {
  if (isPointer(value)) return checkPointer(device, value, binding);
  if (value === undefined) return void (binding.kind = 'skipped');
  if (ArrayBuffer.isView(value) || (!recordOf(value) && isBinary(value))) {
    return checkHostBytes(device, value as TypedArray, binding);
  }
  const owned = ownedByHandle(value);
  if (owned && owned.control.device !== device)
    fail('usage', `${named(owned.control.label)} is on another device.`);
  const raw = owned ? owned.target : value;
  if (isBuffer(raw)) return checkRawRange(device, { buffer: raw }, binding);
  if (isBuffer((raw as GPUBufferBinding | null)?.buffer))
    return checkRawRange(device, raw as GPUBufferBinding, binding);
  checkObject(raw, owned?.control ?? null, binding);
}

function checkPointer(device: DeviceState, pointer: DevicePtr, binding: Binding): void {
  const region = liveRegion(pointer);
  const { allocation, buffer } = region;
  if (buffer.device !== device)
    fail('usage', `${named(region.label)} is on another device. Copy it through a host array.`);
  binding.size = bindingSize(region);
  if (!buffer.unrestricted) checkUnmapped(region);
  binding.kind = 'buffer';
  binding.allocation = allocation;
  binding.offset = region.byteOffset;
}

/** Like a whole owner, they count the padding of their last word. WebGPU refuses them if that is too short. */
function checkHostBytes(
  { limits }: DeviceState,
  value: TypedArray | RawBytes,
  binding: Binding,
): void {
  const type = typeOfArray(value);
  // An array that lost its memory looks empty, and `bytesOf` refuses it.
  const isUsable =
    type !== undefined && isNative(value as AnyArray) && (value as AnyArray).length > 0;
  const data = (binding.data = isUsable ? (value as AnyArray) : bytesOf(value));
  binding.kind = 'host';
  binding.type = isUsable ? type : UINT8;
  const byteLength = data.length * binding.type.size;
  binding.size = roundUp(
    checkInteger('byte length of a uniform', byteLength, 1, limits.maxUniformBinding),
    WORD,
  );
}

function checkRawRange(device: DeviceState, range: GPUBufferBinding, binding: Binding): void {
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
  const { tracked, spansBlocks } = buffer.tracked.use(offset, offset + size, BIND);
  checkNotFreed(tracked);
  // It reaches to the end of the buffer, as far as dynamic offsets can take the binding.
  const allocation = new Allocation(buffer, offset, rest, label, false);
  if (!spansBlocks) {
    allocation.trackedIfAny = tracked;
    allocation.bornAt = tracked.bornAt;
  }
  binding.kind = 'buffer';
  binding.allocation = allocation;
  binding.offset = offset;
  binding.size = size;
}

function checkObject(value: unknown, control: ControlBlock | null, binding: Binding): void {
  const view = recordOf(value);
  const className =
    view instanceof ViewRecord ? 'GPUTextureView' : (value as object | null)?.constructor?.name;
  binding.kind = 'object';
  binding.object = value as object;
  binding.control = control;
  if (view instanceof ViewRecord) return bindTexture(view.texture, view.tracked, view.id, binding);
  if (className === 'GPUTexture') {
    const texture = value as GPUTexture;
    const tracked = trackedTexture(texture);
    if (!(texture.usage & BINDABLE_TEXTURE)) {
      fail(
        'usage',
        `Cannot bind ${named(texture.label)}: it has neither TEXTURE_BINDING nor STORAGE_BINDING usage.`,
      );
    }
    return bindTexture(texture, tracked.current, tracked.id, binding);
  }
  if (
    className !== 'GPUSampler' &&
    className !== 'GPUTextureView' &&
    className !== 'GPUExternalTexture'
  ) {
    wrongType('the resource', 'a pointer, or something that WebGPU can bind', value);
  }
  binding.anchor = value as object;
  binding.id = binding.memberId = objectRecord(value as object).id;
  binding.isUnknown = className !== 'GPUSampler';
  binding.hazards = binding.isUnknown ? UNGUARDED : 0;
}

function bindTexture(texture: GPUTexture, lifetime: Tracked, id: number, binding: Binding): void {
  const tracked = trackedTexture(texture);
  checkNotFreed(lifetime);
  tracked.isKnownToLibrary = true;
  binding.id = id;
  binding.memberId = tracked.id;
  binding.anchor = texture;
  binding.texture = lifetime;
  binding.isUnknown = false;
  binding.backing = DeviceTexture.find(texture) ?? null;
  binding.hazards = textureHazards(texture);
}
