// Says which part of a bound vertex buffer a draw reads. A pipeline's layout gives that exactly, unless
// indices or indirect arguments pick the vertices. Those are on the GPU, so they stand in for their choice.

import type { VertexStep } from '../../usage/records.js';
import type { RangeUse, Selection } from './events.js';

export interface Draw {
  /** Of vertices, or of indices. Both counts are NaN for an indirect draw. */
  readonly first: number;
  readonly count: number;
  readonly firstInstance: number;
  readonly instanceCount: number;
  readonly baseVertex: number;
  /** The indices or the arguments that pick its vertices, if any do. */
  readonly picker: RangeUse | null;
}

/** So many elements of a binding, from the one at `first` on. */
export function elementsOf(
  bound: RangeUse,
  stride: number,
  first: number,
  count: number,
): RangeUse {
  const start = bound.start + first * stride;
  return { ...bound, start, end: Math.min(start + count * stride, bound.end) };
}

/** `step` is null for a slot that the pipeline does not read, and undefined if that is not known. */
export function verticesOf(
  bound: RangeUse,
  step: VertexStep | null | undefined,
  { first, count, firstInstance, instanceCount, baseVertex, picker }: Draw,
): RangeUse | null {
  if (step === null || count === 0 || instanceCount === 0) return null;
  // With no stride, every vertex reads the first element.
  if (step?.stride === 0) return bound;
  if (step?.isPerInstance && !Number.isNaN(instanceCount))
    return elementsOf(bound, step.stride, firstInstance, instanceCount);
  if (step && !picker) return elementsOf(bound, step.stride, first, count);
  const selection: Selection = {
    source: picker?.resource ?? null,
    start: picker?.start ?? first,
    end: picker?.end ?? first + count,
    base: `${bound.start} ${baseVertex} ${step ? 0 : firstInstance}`,
  };
  return { ...bound, selection };
}
