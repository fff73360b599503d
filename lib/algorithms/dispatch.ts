import type { AccessVisitor, Command } from '../commands/command.js';
import type { PassEncoder } from '../commands/pass-encoder.js';
import type { Region } from '../commands/region.js';
import { roundUp, VEC4, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { checkDevice, checkInteger, hasMethod, wrongType } from '../core/checks.js';
import type { TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { isBinary, type RawBytes } from '../core/host-data.js';
import { DeviceState } from '../device/device-state.js';
import type { CommandTarget } from '../execution/command-target.js';
import { perform, targetOf, type Policy } from '../execution/policy.js';
import { isPointer, liveRegion } from '../pointers/device-ptr.js';
import type { ReadonlyDevicePtr } from '../pointers/readonly-device-ptr.js';
import { checkUnmapped } from '../transfer/staging.js';
import { blameBinding, BufferBinding, cachedGroup, checkBinding } from './bindings.js';
import { ObjectBinding, type Binding, type BindingResource } from './bindings.js';
import { binaryOperand, type BinaryOperand } from './operands.js';

/** What {@link dispatch} can bind. Host bytes are captured at the call, and bound as a uniform. */
export type DispatchResource = BindingResource | TypedArray | RawBytes;

/** A count of workgroups, a count for each dimension, or a pointer to three counts on the device. */
export type Workgroups = number | readonly [x: number, y?: number, z?: number] | ReadonlyDevicePtr;

const INDIRECT_BYTES = 3 * WORD;

/**
 * Runs your compute pipeline in the library's order and in its passes, as Thrust's `parallel_for`
 * does. `resources` is an array by binding number, or one such array for each bind group. If the
 * submit fails, the next read of each pointer that it was given rejects.
 *
 * @throws `disposed` for freed memory, `range` for a range that cannot be bound or too many
 * workgroups, and `usage` for any other bad argument. The message names the binding.
 * @example
 * ```ts
 * dispatch(device, pipeline, [a, b, Uint32Array.of(a.length)], Math.ceil(a.length / 64));
 * ```
 */
export function dispatch(
  device: GPUDevice,
  pipeline: GPUComputePipeline,
  resources: readonly DispatchResource[] | readonly (readonly DispatchResource[] | undefined)[],
  workgroups: Workgroups,
  policy?: Policy,
): void {
  const state = DeviceState.of(checkDevice(device));
  const isRender = (pipeline as object | null)?.constructor?.name === 'GPURenderPipeline';
  if (isRender || !hasMethod(pipeline, 'getBindGroupLayout')) {
    wrongType('the pipeline', 'a GPUComputePipeline', pipeline);
  }
  const groups = checkGroups(state, resources);
  const grid = checkWorkgroups(state, workgroups);
  if (Array.isArray(grid) && grid.includes(0)) return void targetOf(policy, state);

  const changesUnseen =
    (!Array.isArray(grid) && grid.allocation.canChangeUnseen) ||
    groups.some((group) => group?.some(canChangeUnseen));
  perform(state, policy, changesUnseen, (target) => {
    for (const group of groups) group?.forEach(beforeChange);
    const bound = groups.map((group) => group?.map((each) => capture(target, each)));
    target.add(new DispatchCommand(pipeline, bound, grid));
  });
}

/** A checked resource. Host bytes become a binding only when the call is sure to go ahead. */
type Argument = Binding | BinaryOperand;
type Grid = [x: number, y: number, z: number] | Region;

function checkGroups(device: DeviceState, resources: unknown): (Argument[] | undefined)[] {
  if (!Array.isArray(resources)) wrongType('the resources', 'an array', resources);
  if (resources.length === 0) return [];
  if (!resources.some(Array.isArray)) return [checkGroup(device, resources, 0)];
  checkInteger('number of groups', resources.length, 0, device.limits.maxBindGroups);
  return Array.from(resources, (group: unknown, index) => {
    if (group === undefined) return undefined;
    if (!Array.isArray(group)) wrongType(`group ${index}`, 'an array, as the others are', group);
    return checkGroup(device, group, index);
  });
}

function checkGroup(device: DeviceState, resources: unknown[], index: number): Argument[] {
  const checked: Argument[] = [];
  try {
    for (const resource of resources) {
      const isHost = !isPointer(resource) && isBinary(resource);
      checked.push(isHost ? checkHostBytes(device, resource) : checkBinding(device, resource));
    }
  } catch (error) {
    throw blameBinding(error, index, checked.length);
  }
  return checked;
}

function checkHostBytes({ limits }: DeviceState, value: TypedArray | RawBytes): BinaryOperand {
  const operand = binaryOperand(value);
  checkInteger('byte length of a uniform', operand.data.byteLength, 1, limits.maxUniformBinding);
  return operand;
}

function checkWorkgroups(device: DeviceState, workgroups: unknown): Grid {
  const count = (value: unknown): number =>
    checkInteger('count of workgroups', value, 0, device.limits.maxWorkgroups);
  if (typeof workgroups === 'number') return [count(workgroups), 1, 1];
  if (Array.isArray(workgroups)) {
    checkInteger('number of dimensions', workgroups.length, 1, 3);
    const [x, y = 1, z = 1] = workgroups as unknown[];
    return [count(x), count(y), count(z)];
  }
  if (!isPointer(workgroups)) {
    wrongType('the workgroups', 'a number, an array of numbers or a pointer', workgroups);
  }
  const region = liveRegion(workgroups);
  const { buffer, layout } = region;
  const refuse = (code: 'range' | 'usage', why: string): never =>
    fail(code, `Cannot take the workgroups from ${named(region.label)}: ${why}.`);
  if (buffer.device !== device) refuse('usage', 'it is on another device');
  if (!buffer.allows(BufferUsage.INDIRECT)) refuse('usage', 'its buffer needs INDIRECT usage');
  if (!layout.packed || layout.byteOffset % WORD !== 0 || layout.byteLength < INDIRECT_BYTES) {
    refuse('range', `it needs ${INDIRECT_BYTES} bytes without gaps, at a multiple of ${WORD}`);
  }
  checkUnmapped(region);
  return region;
}

/** Whether the user could destroy or map it before a gathered submit, with the library unaware. */
function canChangeUnseen(argument: Argument): boolean {
  if (argument instanceof BufferBinding) return argument.allocation!.canChangeUnseen;
  return argument instanceof ObjectBinding && argument.canChangeUnseen;
}

function beforeChange(argument: Argument): void {
  if (argument instanceof BufferBinding) argument.buffer.beforeChange();
}

/** Host bytes are padded with zeros to a whole `vec4`, as WGSL pads most uniform structs. */
function capture({ uniforms, device }: CommandTarget, argument: Argument): Binding {
  if (!argument || argument instanceof BufferBinding || argument instanceof ObjectBinding) {
    return argument;
  }
  const { data, type } = argument;
  const size = Math.min(roundUp(data.byteLength, VEC4), device.limits.maxUniformBinding);
  const { buffer, byteOffset } = uniforms.put(data, type, size);
  return new BufferBinding(buffer, byteOffset, size, null);
}

class DispatchCommand implements Command {
  readonly outsidePass = false;

  constructor(
    readonly pipeline: GPUComputePipeline,
    readonly groups: readonly (readonly Binding[] | undefined)[],
    readonly grid: Grid,
  ) {}

  /** WebGPU does not say how a pipeline uses a binding, so each counts as written. */
  visit(visitor: AccessVisitor): void {
    const { groups, grid } = this;
    for (const group of groups) {
      for (const binding of group ?? []) {
        if (binding instanceof ObjectBinding) {
          if (binding.texture) visitor.textures?.(binding.texture);
        } else if (binding?.allocation) {
          visitor.write(binding.allocation, binding.offset, binding.offset + binding.size);
        }
      }
    }
    if (Array.isArray(grid)) return;
    const { byteOffset } = grid.layout;
    visitor.read(grid.allocation, byteOffset, byteOffset + INDIRECT_BYTES);
  }

  encode(pass: PassEncoder): void {
    const { pipeline, groups, grid } = this;
    const compute = pass.compute(pipeline);
    // A group that was left out must not be filled in by an earlier dispatch's.
    for (let index = 0; index < Math.max(groups.length, pass.groupCount); index++) {
      const group = groups[index];
      pass.bind(index, group ? cachedGroup(pass.device, pipeline, index, group) : null);
    }
    if (!Array.isArray(grid)) {
      compute.dispatchWorkgroupsIndirect(grid.buffer.raw, grid.layout.byteOffset);
    } else {
      pass.dispatch(grid[0], grid[1], grid[2]);
    }
  }
}
