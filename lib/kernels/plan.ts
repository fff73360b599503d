// Plans a copy as dispatches. It is pure: it needs two layouts and some limits, and no device.

import { roundDown } from '../core/alignment.js';
import type { Layout } from '../core/layout.js';
import { layoutParameters, type CopyShader } from './copy-shader.js';
import { elements } from './elements.js';
import type { Copy, Kernel, PlanLimits, Planner } from './kernel.js';
import { vectors } from './vectors.js';

/** The first that applies is used. The last applies to everything. */
const KERNELS: readonly Kernel[] = [vectors, elements];

/**
 * One dispatch of a kernel, which binds one window of each buffer. Two windows are either the same
 * or disjoint, so any pair can be bound together, and few enough exist to cache their bind groups.
 */
export interface Dispatch {
  readonly shader: CopyShader;
  readonly sourceWindow: number;
  readonly destinationWindow: number;
  readonly workgroups: readonly [x: number, y: number];
  readonly parameters: readonly number[];
}

export function planCopy(copy: Copy, limits: PlanLimits): Dispatch[] {
  const plan = new Plan(limits);
  const { from, to, conversion } = copy;
  const { windowSize, workgroupSize, maxWorkgroups } = limits;
  const fitting = (layout: Layout): number => {
    const count = layout.countBefore(roundDown(layout.byteOffset, windowSize) + windowSize);
    // A kernel divides by the width, so that has to fit in 32 bits.
    return layout.width > windowSize ? Math.min(count, layout.width - layout.column) : count;
  };
  // Each piece lies in one window on each side, and is short enough for one dispatch.
  const most = workgroupSize * maxWorkgroups * maxWorkgroups;
  for (let done = 0, count; done < to.length; done += count) {
    count = Math.min(fitting(from.slice(done)), fitting(to.slice(done)), most);
    plan.plan({ from: from.slice(done, count), to: to.slice(done, count), conversion });
  }
  return plan.dispatches;
}

class Plan implements Planner {
  readonly dispatches: Dispatch[] = [];

  constructor(readonly limits: PlanLimits) {}

  plan({ from, to, conversion }: Copy): void {
    if (to.length === 0) return;
    const copy = { from: from.simplified(), to: to.simplified(), conversion };
    KERNELS.find((kernel) => kernel.applies(copy, this))!.plan(copy, this);
  }

  dispatch(shader: CopyShader, from: Layout, to: Layout, invocations: number): void {
    const { windowSize, workgroupSize, maxWorkgroups } = this.limits;
    const workgroups = Math.ceil(invocations / workgroupSize);
    const y = Math.ceil(workgroups / maxWorkgroups);
    this.dispatches.push({
      shader,
      sourceWindow: Math.floor(from.byteOffset / windowSize),
      destinationWindow: Math.floor(to.byteOffset / windowSize),
      workgroups: [Math.ceil(workgroups / y), y],
      parameters: layoutParameters(from, to, windowSize),
    });
  }
}
