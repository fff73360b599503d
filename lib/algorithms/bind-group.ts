import { checkDevice, checkInteger, checkLabel } from '../core/checks.js';
import { hasMethod, wrongType } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { DeviceState } from '../device/device-state.js';
import { blameBinding, BufferBinding, cachedGroup, checkBinding } from './bindings.js';
import type { Binding, BindingResource } from './bindings.js';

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
 * @throws `disposed` for freed memory, `range` for a range that cannot be bound, and `usage` for
 * anything else that cannot. The message names the binding.
 * @example
 * ```ts
 * pass.setBindGroup(0, bindGroup(device, pipeline, [a, b]));
 * ```
 */
export function bindGroup(
  device: GPUDevice,
  layoutOrPipeline: GPUBindGroupLayout | GPUComputePipeline | GPURenderPipeline,
  resources: readonly BindingResource[],
  options: BindGroupOptions = {},
): GPUBindGroup {
  const state = DeviceState.of(checkDevice(device));
  const isLayout = (layoutOrPipeline as object | null)?.constructor?.name === 'GPUBindGroupLayout';
  if (!isLayout && !hasMethod(layoutOrPipeline, 'getBindGroupLayout')) {
    wrongType('the layout', 'a GPUBindGroupLayout or a pipeline', layoutOrPipeline);
  }
  if (!Array.isArray(resources)) wrongType('the resources', 'an array', resources);
  checkOptions(options, BIND_GROUP_OPTIONS);
  const group = checkInteger('group', options.group ?? 0, 0, state.limits.maxBindGroups - 1);
  const label = checkLabel(options.label ?? '');

  const bindings: Binding[] = [];
  try {
    for (const resource of resources) bindings.push(checkBinding(state, resource));
  } catch (error) {
    throw blameBinding(error, group, bindings.length);
  }
  for (const binding of bindings) {
    if (binding instanceof BufferBinding) binding.allocation!.expose();
  }
  return cachedGroup(state, layoutOrPipeline, group, bindings, label);
}
