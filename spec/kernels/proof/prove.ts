import { roundUp, VEC4, WORD } from '../../../lib/core/alignment.js';
import type { Layout } from '../../../lib/core/layout.js';
import type { Copy, PlanLimits } from '../../../lib/kernels/kernel.js';
import { planCopy, type Dispatch, type PlanContext } from '../../../lib/kernels/plan.js';
import { addressAt, CopyCheck } from './copy-check.js';
import { interpret } from './interpreter.js';

export interface Circumstances {
  readonly limits: PlanLimits;
  readonly source: PlanContext['source'];
  /** Whether the specialized shaders are compiled. */
  readonly isReady: boolean;
}

/**
 * Throws unless a copy is planned right, between buffers that end with a whole `vec4u` and between
 * ones that may not. The second kind can be the smaller, so a plan that serves both is run only there.
 */
export function prove(copy: Copy, { limits, source, isReady }: Circumstances): Dispatch[] {
  const plan = (hasWholeVectors: boolean) =>
    planCopy(copy, { limits, source, hasWholeVectors, isReady: () => isReady });
  try {
    const [ragged, whole] = [plan(false), plan(true)];
    check(ragged, copy, { limits, source }, WORD);
    if (!isSamePlan(ragged, whole)) check(whole, copy, { limits, source }, VEC4);
    return whole;
  } catch (error) {
    error.message += `, in ${JSON.stringify({ ...copy, limits, source, isReady })}`;
    throw error;
  }
}

/** Runs a plan between the smallest buffers that hold its copy, whose sizes are multiples of `unit`. */
export function check(
  plan: Dispatch[],
  copy: Copy,
  { limits, source }: Omit<Circumstances, 'isReady'>,
  unit: number,
) {
  // A row that repeats is in an upload page, which holds whole vectors.
  const repeats = copy.from.width > 0 && copy.from.rowStride === 0;
  let sourceBytes = roundUp(endOf(copy.from), repeats ? VEC4 : unit);
  let destinationBytes = roundUp(endOf(copy.to), unit);
  if (source === 'sameBuffer') {
    sourceBytes = destinationBytes = Math.max(sourceBytes, destinationBytes);
  }
  const moves = new CopyCheck(copy);
  const setting = { limits, source, sourceBytes, destinationBytes };
  for (const dispatch of plan) interpret(dispatch, setting, moves);
  moves.finish();
}

/** A row that repeats has to be there whole, wherever its last element falls. */
export function endOf(layout: Layout) {
  const { size, length, width, rowStride, column } = layout;
  const count = width > 0 && rowStride === 0 ? Math.min(length, width - column) : length;
  return count === 0 ? layout.byteOffset : addressAt(layout, count * size - 1) + 1;
}

function isSamePlan(a: Dispatch[], b: Dispatch[]) {
  const isSame = (left: Dispatch, right: Dispatch) =>
    left.shader === right.shader &&
    left.binding === right.binding &&
    left.sourceWindow === right.sourceWindow &&
    left.destinationWindow === right.destinationWindow &&
    left.workgroups.every((count, at) => count === right.workgroups[at]) &&
    left.parameters.every((word, at) => word === right.parameters[at]);
  return a.length === b.length && a.every((dispatch, at) => isSame(dispatch, b[at]));
}
