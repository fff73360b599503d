// Runs a dispatch on the host, and says which bytes it moves where. It sees only what the GPU would:
// the shader, its parameters as 32-bit words, the two bound windows and the counts of workgroups.

import type { PlanLimits } from '../../../lib/kernels/kernel.js';
import type { Dispatch, PlanContext } from '../../../lib/kernels/plan.js';
import type { Moves } from './copy-check.js';
import { modelOf, type Binding, type Rows } from './shader-models.js';

/** The device and the buffers that a dispatch runs on. */
export interface Setting {
  readonly limits: PlanLimits;
  readonly source: PlanContext['source'];
  /** The sizes of the buffers. */
  readonly sourceBytes: number;
  readonly destinationBytes: number;
}

/** A pattern has no binding, and gives its bytes at every address. */
const ENDLESS = 2 ** 32;

/** Throws if WebGPU would refuse the dispatch, or if it loads or stores outside a binding. */
export function interpret(dispatch: Dispatch, setting: Setting, moves: Moves) {
  const { shader, binding, workgroups, sourceWindow, destinationWindow } = dispatch;
  const { windowSize, workgroupSize, maxWorkgroups } = setting.limits;
  if (!workgroups.every((count) => count === (count | 0) && count > 0 && count <= maxWorkgroups)) {
    throw new Error(`${shader.name} has a grid of ${workgroups.join(' by ')}`);
  }
  // Two writable bindings may not overlap, and a shader with one binding sees only one window.
  const shared = sourceWindow === destinationWindow ? 'sameWindow' : 'otherWindow';
  const needed = setting.source === 'sameBuffer' ? shared : setting.source;
  if (binding !== needed || !shader.name.endsWith(needed)) {
    throw new Error(`${shader.name} is bound as ${binding}, but needs ${needed}`);
  }

  const bound = (window: number, byteLength: number): Binding => ({
    offset: window * windowSize,
    size: Math.min(windowSize, byteLength - window * windowSize),
  });
  const source = bound(sourceWindow, setting.sourceBytes);
  const word = (index: number) => dispatch.parameters[index] >>> 0;
  const rows = (first: number, column: number): Rows => ({
    start: word(first),
    step: word(first + 1),
    width: word(first + 2),
    stride: word(first + 3),
    column: word(column),
  });
  modelOf(shader)({
    from: rows(0, 8),
    to: rows(4, 9),
    count: word(10),
    invocations: workgroups[0] * workgroups[1] * workgroupSize,
    source: binding === 'pattern' ? { offset: source.offset, size: ENDLESS } : source,
    destination: bound(destinationWindow, setting.destinationBytes),
    moves,
  });
}
