// Plans a copy as dispatches. It is pure: it needs two layouts and some limits, and no device.

import { roundDown, VEC4 } from '../core/alignment.js';
import type { Layout } from '../core/layout.js';
import { layoutParameters, type CopyShader, type SourceBinding } from './copy-shader.js';
import { elements, elementsShader, plainShader } from './elements.js';
import type { Conversion, Copy, Kernel, PlanLimits, Planner } from './kernel.js';
import type { Shader } from './pipelines.js';
import { rows, ROWS_SHADER } from './rows.js';
import { shuffle } from './shuffle.js';
import { vectors, VECTORS_SHADER } from './vectors.js';

/** The first that applies is used. The last applies to everything. */
const KERNELS: readonly Kernel[] = [vectors, shuffle, rows, elements];

/**
 * One dispatch of a kernel, which binds one window of each buffer. Two windows are either the same
 * or disjoint, so any pair can be bound together, and few enough exist to cache their bind groups.
 */
export interface Dispatch {
  readonly shader: Shader;
  readonly binding: SourceBinding;
  readonly sourceWindow: number;
  readonly destinationWindow: number;
  readonly workgroups: readonly [x: number, y: number];
  readonly parameters: readonly number[];
}

/** What planning needs to know of the device and the two buffers. */
export interface PlanContext {
  readonly limits: PlanLimits;
  readonly source: 'otherBuffer' | 'sameBuffer' | 'pattern';
  readonly hasWholeVectors: boolean;
  isReady(specialized: Shader, byteLength: number): boolean;
}

/** Every shader that a copy, a fill or one of these conversions can need, apart from the ranges'. */
export function generalShaders(conversions: readonly Conversion[]): Shader[] {
  const plain = [1, 2, 4, 8].map(plainShader);
  const variants = (shader: CopyShader): Shader[] =>
    (['otherBuffer', 'otherWindow', 'sameWindow'] as const).map((each) => shader.variant(each));
  return [
    ...[VECTORS_SHADER, ROWS_SHADER, ...plain].map((shader) => shader.variant('pattern')),
    ...[VECTORS_SHADER, ROWS_SHADER, ...plain, ...conversions.map(elementsShader)].flatMap(
      variants,
    ),
  ];
}

export function planCopy(copy: Copy, context: PlanContext): Dispatch[] {
  const plan = new Plan(context);
  const { from, to, conversion } = copy;
  const { windowSize, workgroupSize, maxWorkgroups } = context.limits;
  const fitting = (layout: Layout): number => {
    const count = layout.countBefore(roundDown(layout.byteOffset, windowSize) + windowSize);
    // A kernel divides by the width, so that has to fit in 32 bits.
    return layout.width > windowSize ? Math.min(count, layout.width - layout.column) : count;
  };
  // Each piece lies in one window on each side, and is short enough for one dispatch. An invocation
  // takes at least one element, or one `vec4u` of the destination with its gaps.
  const most = workgroupSize * maxWorkgroups * maxWorkgroups;
  for (let done = 0, count; done < to.length; done += count) {
    const rest = to.slice(done);
    const reached = rest.countBefore(roundDown(rest.byteOffset, VEC4) + most * VEC4);
    count = Math.min(fitting(from.slice(done)), fitting(rest), most, reached);
    plan.plan({ from: from.slice(done, count), to: to.slice(done, count), conversion });
  }
  return plan.dispatches;
}

class Plan implements Planner {
  readonly dispatches: Dispatch[] = [];

  readonly limits: PlanLimits;
  readonly hasWholeVectors: boolean;

  constructor(readonly context: PlanContext) {
    this.limits = context.limits;
    this.hasWholeVectors = context.hasWholeVectors;
  }

  isReady(shader: CopyShader, { from, to }: Copy): boolean {
    const byteLength = Math.max(from.byteLength, to.byteLength);
    return this.context.isReady(shader.variant(this.#bindingOf(from, to)), byteLength);
  }

  plan({ from, to, conversion }: Copy): void {
    if (to.length === 0) return;
    const copy = { from: from.simplified(), to: to.simplified(), conversion };
    KERNELS.find((kernel) => kernel.applies(copy, this))!.plan(copy, this);
  }

  dispatch(shader: CopyShader, from: Layout, to: Layout, invocations: number): void {
    const { windowSize, workgroupSize, maxWorkgroups } = this.limits;
    const workgroups = Math.ceil(invocations / workgroupSize);
    const y = Math.ceil(workgroups / maxWorkgroups);
    const binding = this.#bindingOf(from, to);
    this.dispatches.push({
      shader: shader.variant(binding),
      binding,
      sourceWindow: this.#windowOf(from),
      destinationWindow: this.#windowOf(to),
      workgroups: [Math.ceil(workgroups / y), y],
      parameters: layoutParameters(from, to, windowSize),
    });
  }

  #bindingOf(from: Layout, to: Layout): SourceBinding {
    const { source } = this.context;
    if (source !== 'sameBuffer') return source;
    return this.#windowOf(from) === this.#windowOf(to) ? 'sameWindow' : 'otherWindow';
  }

  #windowOf({ byteOffset }: Layout): number {
    return Math.floor(byteOffset / this.limits.windowSize);
  }
}
