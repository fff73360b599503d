import { LANE } from '../core/alignment.js';
import type { DeviceBuffer } from '../core/device-buffer.js';
import { UINT8 } from '../core/element-types.js';
import { bytesOf } from '../core/host-data.js';
import { limitsOf } from '../core/limits.js';
import type { Recorder } from '../execution/recorder.js';
import { bindGroupsOf } from './bind-groups.js';
import { Field, PARAMETER_WORDS, type Dispatch } from './dispatch.js';
import { pipelinesOf } from './pipelines.js';
import type { SourceBinding } from './wgsl/bindings.wgsl.js';

/** TypeScript's DOM library does not declare immediates. */
interface PassWithImmediates extends GPUComputePassEncoder {
  setImmediates(rangeOffset: number, data: ArrayBuffer): undefined;
}

/** Reused, because a new typed array costs a native call more than the call itself. */
const words = /* @__PURE__ */ new Uint32Array(PARAMETER_WORDS);

/** Encodes one planned dispatch. A fill has no source buffer. */
export function encodeDispatch(
  recorder: Recorder,
  source: DeviceBuffer | null,
  destination: DeviceBuffer,
  dispatch: Dispatch,
): void {
  const { device, inbox } = recorder;
  const { kernel, parameters, table, workgroups } = dispatch;
  const pipelines = pipelinesOf(device);
  const groups = bindGroupsOf(device);
  const binding = bindingOf(source, destination, dispatch);
  const pass = recorder.pass(pipelines.get(kernel, binding));
  recorder.bind(0, groups.forOperands(binding, source, destination, dispatch));
  if (table) {
    const { buffer, layout } = inbox.put(bytesOf(table), UINT8, LANE);
    parameters[Field.table] = layout.byteOffset / LANE;
    recorder.bind(pipelines.immediates ? 1 : 2, groups.forPage('ranges', buffer));
  }
  for (let at = 0; at < PARAMETER_WORDS; at++) words[at] = parameters[at]!;
  if (pipelines.immediates) {
    // Dawn's binding takes an ArrayBuffer in a quarter of the time that it takes a typed array.
    (pass as PassWithImmediates).setImmediates(0, words.buffer);
  } else {
    const { uniformAlignment } = limitsOf(device);
    const { buffer, layout } = inbox.put(bytesOf(words), UINT8, uniformAlignment);
    recorder.bind(1, groups.forPage('parameters', buffer), [layout.byteOffset]);
  }
  pass.dispatchWorkgroups(workgroups[0], workgroups[1]);
}

function bindingOf(
  source: DeviceBuffer | null,
  destination: DeviceBuffer,
  { sourceWindow, destinationWindow }: Dispatch,
): SourceBinding {
  if (!source) return 'pattern';
  if (source !== destination) return 'otherBuffer';
  return sourceWindow === destinationWindow ? 'sameWindow' : 'otherWindow';
}
