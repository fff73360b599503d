// The contract of a kernel. To add one, write a file that exports a `Kernel`, and list it in plan.ts.

import { VEC4 } from '../core/alignment.js';
import type { ElementInfo } from '../core/element-types.js';
import type { Layout } from '../core/layout.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { Limits } from '../device/limits.js';
import type { CopyShader } from './copy-shader.js';

/** The limits that shape a plan. */
export type PlanLimits = Pick<Limits, 'windowSize' | 'workgroupSize' | 'maxWorkgroups'>;

export interface Conversion {
  readonly from: ElementInfo;
  readonly to: ElementInfo;
}

/** What a kernel is asked to do: copy the elements of one layout to another of the same length. */
export interface Copy {
  readonly from: Layout;
  readonly to: Layout;
  /** Null if the bits stay as they are. */
  readonly conversion: Conversion | null;
}

/** Collects the dispatches of one copy. */
export interface Planner {
  readonly limits: PlanLimits;
  /** Whether both buffers are a whole number of `vec4u`s, so that one reaches every byte. */
  readonly hasWholeVectors: boolean;
  /** Whether a specialized shader is compiled, or this copy is long enough to repay compiling it. */
  isReady(shader: CopyShader, copy: Copy): boolean;
  /** Adds a dispatch. The shader finds the two layouts in its parameters. */
  dispatch(shader: CopyShader, from: Layout, to: Layout, invocations: number): void;
  /** Has the best kernel plan a part that the calling one leaves over. */
  plan(part: Copy): void;
}

export interface Kernel {
  /** Whether it can do this copy, and is the fastest at it. Each side lies in one window. */
  applies(copy: Copy, planner: Planner): boolean;
  plan(copy: Copy, planner: Planner): void;
}

/** The widest unit, up to a `vec4u`, in which both sides can be copied. */
export function commonUnit({ from, to }: Copy): number {
  return Math.min(from.runAlignment(VEC4), to.runAlignment(VEC4));
}

/** Whether a fast kernel for the body, with more dispatches for the edges, beats one slow kernel. */
export function isLong({ to }: Copy, { windowSize }: PlanLimits): boolean {
  return to.byteLength >= Math.min(THRESHOLDS.longCopy, windowSize / 2);
}
