import type { CommandLog } from '../commands/command-log.js';
import type { Region } from '../commands/region.js';
import { WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { checkInteger, checkLabel, isPlainObject, wrongType } from '../core/checks.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { DeviceState } from '../device/device-state.js';
import { hasOwner } from '../lifetime/deleter-control-block.js';
import { UNGUARDED } from '../lifetime/gpu-resource.js';
import { sanitizerHook } from '../lifetime/sanitizing.js';
import { isPointer, liveRegion } from '../pointers/device-ptr.js';
import type { ReadonlyDevicePtr } from '../pointers/readonly-device-ptr.js';
import type { CommandTarget, Executor } from '../queue/command-target.js';
import { checkAfterFirstWrites } from '../queue/first-writes.js';
import { executorOf, type Policy } from '../queue/policy.js';
import { admit, admitRegion } from '../transfer/admit.js';
import { checkUnmapped } from '../transfer/staging.js';
import { trackedQuerySet, type ObjectRecord } from '../usage/records.js';
import { HAS_UNKNOWN_VIEWS, READ, WHOLE, WRITE } from '../usage/tracked.js';
import { checkNotFreed } from '../usage/usage-scope.js';
import { layoutOrPipelineRecord } from './bind-group.js';
import { bindings, type BindingResource } from './bindings.js';
import { DispatchCommand, type Extras } from './dispatch-command.js';
import {
  checkDynamicOffsets,
  checkImmediates,
  checkTimestamps,
  DISPATCH_OPTIONS,
} from './dispatch-options.js';
import { offsetsByGroup, type DispatchOptions } from './dispatch-options.js';
import { UserGroups } from './user-groups.js';

/** What {@link dispatch} can bind. Host bytes can be a uniform, or storage that is only read. */
export type DispatchResource = BindingResource;

/** A count of workgroups, a count for each dimension, or a pointer to three counts on the device. */
export type Workgroups = number | readonly [x: number, y?: number, z?: number] | ReadonlyDevicePtr;

const INDIRECT_BYTES = 3 * WORD;
const NO_OPTIONS: DispatchOptions = {};
/** In `groupEnds`, this marks a group that was left out. */
const LEFT_OUT = -1;

/** For each group of the call in hand, where its bindings end in the list. */
const groupEnds: number[] = [];

/**
 * Runs your compute pipeline in the library's order and in its passes, as Thrust's `parallel_for`
 * does. `resources` is an array by binding number, or one such array for each bind group. The last
 * argument is a policy, or options. If the submit fails, reads of all that it was given reject.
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
  policyOrOptions?: Policy | DispatchOptions,
): void {
  const state = DeviceState.checked(device);
  const record = layoutOrPipelineRecord(pipeline, 'a GPUComputePipeline', 'the pipeline');
  if (record.role !== 'compute') wrongType('the pipeline', 'a GPUComputePipeline', pipeline);
  const hasOptions = isPlainObject(policyOrOptions);
  const options = hasOptions ? (policyOrOptions as DispatchOptions) : NO_OPTIONS;
  if (hasOptions) checkOptions(options, DISPATCH_OPTIONS);
  const command = DispatchCommand.take();
  let isRecorded = false;
  try {
    command.pipeline = pipeline;
    command.label = checkLabel(options.label ?? '');
    checkGroups(state, resources, command);
    checkWorkgroups(state, workgroups, command);
    if (hasOptions || record.hasDynamicOffsets)
      command.extras = checkExtras(state, record, options, command);
    const executor = executorOf(hasOptions ? options.policy : policyOrOptions, state);
    const isEmpty = !command.indirect && command.x * command.y * command.z === 0;
    if (isEmpty && !command.extras?.timestampWrites) return;
    const target = executor.begin(admitAll(state, executor, command));
    try {
      findGroups(target, record, command);
      addToLog(target.log, command);
      isRecorded = true;
    } finally {
      // A deleter may run as the operation ends, and dispatch in turn.
      bindings.clear();
      executor.end();
    }
  } finally {
    bindings.clear();
    if (!isRecorded) command.recycle();
  }
}

function checkGroups(device: DeviceState, resources: unknown, command: DispatchCommand): void {
  if (!Array.isArray(resources)) wrongType('the resources', 'an array', resources);
  if (!resources.some(Array.isArray)) {
    bindings.addGroup(device, resources, 0);
    groupEnds[0] = bindings.count;
    command.groupCount = Math.min(resources.length, 1);
    return;
  }
  checkInteger('number of groups', resources.length, 0, device.limits.maxBindGroups);
  for (let index = 0; index < resources.length; index++) {
    const group: unknown = resources[index];
    if (group !== undefined && !Array.isArray(group)) {
      const remedy = 'A plain array is a group, so give host values as a typed array';
      wrongType(`group ${index}`, 'an array, as the others are', group, remedy);
    }
    if (group) bindings.addGroup(device, group as unknown[], index);
    groupEnds[index] = group ? bindings.count : LEFT_OUT;
  }
  command.groupCount = resources.length;
}

function checkWorkgroups(device: DeviceState, workgroups: unknown, command: DispatchCommand): void {
  if (isPointer(workgroups))
    return void (command.indirect = checkIndirect(device, liveRegion(workgroups)));
  const isList = Array.isArray(workgroups);
  if (isList) checkInteger('number of dimensions', workgroups.length, 1, 3);
  else if (typeof workgroups !== 'number')
    wrongType('the workgroups', 'a number, an array of numbers or a pointer', workgroups);
  command.x = checkCount(device, isList ? workgroups[0] : workgroups);
  command.y = isList && workgroups[1] !== undefined ? checkCount(device, workgroups[1]) : 1;
  command.z = isList && workgroups[2] !== undefined ? checkCount(device, workgroups[2]) : 1;
}

function checkCount({ limits }: DeviceState, value: unknown): number {
  return checkInteger('count of workgroups', value, 0, limits.maxWorkgroups);
}

function checkIndirect(device: DeviceState, region: Region): Region {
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

function checkExtras(
  { limits }: DeviceState,
  pipeline: ObjectRecord,
  options: DispatchOptions,
  { groupCount }: DispatchCommand,
): Extras | null {
  const { immediates, dynamicOffsets: given, timestampWrites } = options;
  if (
    immediates === undefined &&
    given === undefined &&
    timestampWrites === undefined &&
    !pipeline.hasDynamicOffsets
  )
    return null;
  const lists = offsetsByGroup(given);
  checkInteger('number of groups with dynamic offsets', lists.length, 0, Math.max(groupCount, 1));
  let first = 0;
  const dynamicOffsets = groupEnds.slice(0, groupCount).map((end, index) => {
    const items = end === LEFT_OUT ? [] : bindings.items.slice(first, (first = end));
    return checkDynamicOffsets(lists[index], index, pipeline.group(index), items, limits);
  });
  return {
    immediates: immediates === undefined ? null : checkImmediates(immediates, limits),
    dynamicOffsets,
    timestampWrites: timestampWrites === undefined ? null : checkTimestamps(timestampWrites),
  };
}

/** A read that is under way has to save whatever might be written, so here each counts as that. */
function admitAll(
  device: DeviceState,
  executor: Executor,
  { indirect, extras }: DispatchCommand,
): number {
  let hazards = indirect ? admitRegion(executor, indirect, false) : 0;
  for (let at = 0; at < bindings.count; at++) {
    const binding = bindings.items[at]!;
    const { allocation, offset, texture } = binding;
    if (allocation)
      hazards |= admit(executor, allocation, offset, offset + binding.size + binding.reach, true);
    if (binding.object) hazards |= binding.hazards;
    if (texture?.firstWrites) checkAfterFirstWrites(executor, texture, 0, WHOLE, true);
    if (texture && sanitizerHook) {
      const backing = { device, raw: binding.anchor as GPUTexture, tracked: texture.resource };
      sanitizerHook.accessed(backing, { start: 0, end: WHOLE, runs: null }, true, executor.scope);
    }
  }
  const querySet = extras?.timestampWrites?.querySet;
  if (!querySet) return hazards;
  checkNotFreed(trackedQuerySet(querySet));
  return hasOwner(querySet) ? hazards : hazards | UNGUARDED;
}

function findGroups(target: CommandTarget, pipeline: ObjectRecord, command: DispatchCommand): void {
  const groups = target.device.get(UserGroups);
  for (let index = 0, first = 0; index < command.groupCount; index++) {
    const end = groupEnds[index]!;
    const layout = pipeline.group(index);
    const group =
      end === LEFT_OUT
        ? null
        : groups.forDispatch(command.pipeline!, layout, index, bindings, first, end);
    command.groups[index] = group;
    if (!group) continue;
    for (let at = first; at < end; at++) bindings.items[at]!.mode = layout.modeOf(at - first);
    first = end;
    if (group.slots.length === 0) continue;
    group.retain();
    target.keepUntilSubmit(group);
  }
}

function addToLog(log: CommandLog, command: DispatchCommand): void {
  const { indirect, extras } = command;
  let hasUnknown = false;
  for (let at = 0; at < bindings.count; at++) {
    const binding = bindings.items[at]!;
    const { allocation, offset, texture, mode } = binding;
    if (allocation) log.access(allocation, offset, offset + binding.size + binding.reach, mode);
    else if (texture) log.accessTracked(texture, binding.backing, 0, WHOLE, mode);
    else if (binding.object && binding.isUnknown) hasUnknown = true;
  }
  if (indirect) {
    const { byteOffset } = indirect.layout;
    log.access(indirect.allocation, byteOffset, byteOffset + INDIRECT_BYTES, READ);
  }
  if (extras?.timestampWrites)
    log.accessTracked(trackedQuerySet(extras.timestampWrites.querySet), null, 0, WHOLE, WRITE);
  log.work.dispatches.push(command);
  if (!hasUnknown) return log.add(command);
  log.accessUnknown(HAS_UNKNOWN_VIEWS);
  log.addBarrier(command);
}
