import { checkInteger, checkLabel, hasMethod, wrongType } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { DeviceState } from '../device/device-state.js';
import { objectRecord, ObjectRecord, recordOf } from '../usage/records.js';
import { bindings, type BindingResource } from './bindings.js';
import { UserGroups } from './user-groups.js';

/** Which bind group {@link bindGroup} gives. */
export interface BindGroupOptions {
  /** Which of a pipeline's groups it is for. 0 by default. */
  readonly group?: number | undefined;
  /** Its name in WebGPU's errors. */
  readonly label?: string | undefined;
}

const BIND_GROUP_OPTIONS = ['group', 'label'];

/**
 * A bind group for your own passes, from an array of resources by binding number. It is cached, so
 * call it in every frame and keep no group: then a group never outlives the memory that it binds.
 *
 * Host bytes are captured at the call and get a place of their own, so two draws never share a value.
 * Such a group is good until the work that uses it is submitted, and a render bundle refuses it.
 *
 * @throws `disposed` for freed memory, `range` for a range that cannot be bound, and `usage` for
 * anything else that cannot. The message names the binding.
 * @example
 * ```ts
 * pass.setBindGroup(0, bindGroup(device, pipeline, [a, b, Uint32Array.of(a.length)]));
 * ```
 */
export function bindGroup(
  device: GPUDevice,
  layoutOrPipeline: GPUBindGroupLayout | GPUComputePipeline | GPURenderPipeline,
  resources: readonly BindingResource[],
  options?: BindGroupOptions,
): GPUBindGroup {
  const state = DeviceState.checked(device);
  const record = layoutOrPipelineRecord(layoutOrPipeline);
  if (!Array.isArray(resources)) wrongType('the resources', 'an array', resources);
  if (options !== undefined) checkOptions(options, BIND_GROUP_OPTIONS);
  const index = checkInteger('group', options?.group ?? 0, 0, state.limits.maxBindGroups - 1);
  const label = checkLabel(options?.label ?? '');
  try {
    bindings.addGroup(state, resources, index);
    for (let at = 0; at < bindings.count; at++) {
      const { allocation, control } = bindings.items[at]!;
      allocation?.escape();
      if (control) control.exposed = true;
    }
    const layout = record.role === 'layout' ? record : record.group(index);
    return state.get(UserGroups).forUser(layoutOrPipeline, layout, index, bindings, label);
  } finally {
    bindings.clear();
  }
}

/** @internal The record of a layout or a pipeline, with its `role` set. Throws for any other value. */
export function layoutOrPipelineRecord(
  value: unknown,
  expected = 'a GPUBindGroupLayout or a pipeline',
  name = 'the layout',
): ObjectRecord {
  const known = recordOf(value);
  if (known instanceof ObjectRecord && known.role) return known;
  const className = (value as object | null)?.constructor?.name;
  const isLayout = className === 'GPUBindGroupLayout';
  if (!isLayout && !hasMethod(value, 'getBindGroupLayout')) wrongType(name, expected, value);
  const record = objectRecord(value as object);
  record.role = isLayout ? 'layout' : className === 'GPURenderPipeline' ? 'render' : 'compute';
  return record;
}
