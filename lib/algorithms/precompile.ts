import { checkDevice, wrongType } from '../core/checks.js';
import { typeOfConstructor, type ElementType } from '../core/element-types.js';
import { checkOptions } from '../core/options.js';
import { DeviceState } from '../device/device-state.js';
import type { Conversion } from '../kernels/kernel.js';
import { Pipelines } from '../kernels/pipelines.js';
import { generalShaders } from '../kernels/plan.js';
import { RANGES_SHADERS } from '../kernels/ranges.js';

/** What {@link precompile} compiles besides copies and fills. */
export interface PrecompileOptions {
  /** The pairs of types that you will `convert` between on the device. */
  readonly conversions?: readonly (readonly [from: ElementType, to: ElementType])[] | undefined;
}

/**
 * Compiles the library's kernels in the background. Otherwise each is compiled by the first call that
 * needs it, which takes tens of milliseconds and stalls that frame.
 *
 * @throws `usage` for a bad option. Rejects with `gpu-error` if the driver cannot compile a kernel.
 * @example
 * ```ts
 * await precompile(device, { conversions: [[Uint8Array, Float32Array]] });
 * ```
 */
export function precompile(device: GPUDevice, options: PrecompileOptions = {}): Promise<void> {
  const state = DeviceState.of(checkDevice(device));
  checkOptions(options, ['conversions']);
  const { conversions = [] } = options;
  if (!Array.isArray(conversions)) wrongType('the conversions', 'an array of pairs', conversions);
  const shaders = generalShaders(Array.from(conversions, checkPair));
  return state.rejectIfLost(state.get(Pipelines).precompile([...RANGES_SHADERS, ...shaders]));
}

function checkPair(pair: unknown): Conversion {
  if (!Array.isArray(pair)) wrongType('each conversion', 'a pair of element types', pair);
  return { from: typeOfConstructor(pair[0]), to: typeOfConstructor(pair[1]) };
}
