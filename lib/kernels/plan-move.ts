import { KiB, LANE, roundDown, roundUp, WORD } from '../core/alignment.js';
import { ELEMENT_TYPES, type ElementInfo } from '../core/element-types.js';
import { Layout } from '../core/layout.js';
import { parametersOf, TASKS_PER_INVOCATION } from './dispatch.js';
import type { Dispatch, Kernel, PlanLimits } from './dispatch.js';

/** Below this, one dispatch of the slower kernel beats a fast one and a second for its edges. */
const SHORTEST_SPLIT = 64 * KiB;

const LANES: Kernel = { name: 'lanes' };

/** The kernel that moves units of a size untouched. */
const plainKernels = new Map<number, Kernel>([[LANE, LANES]]);
for (const type of ELEMENT_TYPES) {
  if (!plainKernels.has(type.size)) {
    plainKernels.set(type.size, { name: 'elements', from: type, to: type });
  }
}

/** Plans a bit-exact move between two layouts with the same number and size of elements. */
export function planMove(source: Layout, destination: Layout, limits: PlanLimits): Dispatch[] {
  const plan: Dispatch[] = [];
  eachPiece(source, destination, limits, (from, to) => {
    const unit = Math.min(from.runAlignment(LANE), to.runAlignment(LANE));
    const long = to.byteLength >= Math.min(SHORTEST_SPLIT, limits.windowSize / 2);
    if (unit < LANE && long && from.packed && to.packed) {
      plan.push(...planBodyAndEdges(from, to, limits));
    } else {
      plan.push(
        dispatch(plainKernels.get(unit)!, from.regrouped(unit), to.regrouped(unit), limits),
      );
    }
  });
  return plan;
}

/** Plans a move of bytes that have no gaps and lie in one window on each side. */
export function planBytes(from: number, to: number, count: number, limits: PlanLimits): Dispatch[] {
  // Bitwise operators keep the low 32 bits, and only the lowest matter.
  if (((from | to | count) & (LANE - 1)) === 0 && count / LANE <= mostTasks(limits)) {
    const lanes = new Layout(LANE, to, count / LANE);
    return [dispatch(LANES, lanes.movedTo(from), lanes, limits)];
  }
  return planMove(new Layout(1, from, count), new Layout(1, to, count), limits);
}

function mostTasks({ workgroupSize, maxWorkgroups }: PlanLimits): number {
  return workgroupSize * maxWorkgroups * maxWorkgroups;
}

export function planConversion(
  source: Layout,
  destination: Layout,
  [from, to]: readonly [ElementInfo, ElementInfo],
  limits: PlanLimits,
): Dispatch[] {
  const plan: Dispatch[] = [];
  eachPiece(source, destination, limits, (sourcePiece, destinationPiece) => {
    plan.push(dispatch({ name: 'elements', from, to }, sourcePiece, destinationPiece, limits));
  });
  return plan;
}

/** Cuts a move into pieces that lie in one window on each side and that one dispatch can cover. */
function eachPiece(
  source: Layout,
  destination: Layout,
  limits: PlanLimits,
  visit: (from: Layout, to: Layout) => void,
): void {
  const { windowSize } = limits;
  const fitting = (layout: Layout): number => {
    const count = layout.countBefore(roundDown(layout.byteOffset, windowSize) + windowSize);
    // A kernel divides by the width, so that has to fit in 32 bits.
    return layout.width > windowSize ? Math.min(count, layout.width - layout.column) : count;
  };
  const most = mostTasks(limits);
  for (let done = 0, count; done < destination.length; done += count) {
    count = Math.min(fitting(source.slice(done)), fitting(destination.slice(done)), most);
    visit(source.slice(done, count).simplified(), destination.slice(done, count).simplified());
  }
}

/** Moves the destination's whole lanes with the fast kernel, and both edges in one more dispatch. */
function planBodyAndEdges(source: Layout, destination: Layout, limits: PlanLimits): Dispatch[] {
  // A shifted source is read a lane at a time, so a lane is left over at each end to stay inside it.
  const margin = (source.byteOffset - destination.byteOffset) % LANE === 0 ? 0 : LANE;
  const start = roundUp(destination.byteOffset, LANE) + margin;
  const head = start - destination.byteOffset;
  const body = roundDown(destination.end, LANE) - margin - start;
  const lanes = ({ byteOffset }: Layout): Layout =>
    new Layout(LANE, byteOffset + head, body / LANE);
  // The edges are the end of one row and the start of the next, with the body as the gap.
  const width = 2 * LANE;
  const edges = ({ byteOffset, byteLength }: Layout): Layout =>
    new Layout(1, byteOffset, byteLength - body, 1, width, width + body, width - head);
  const plan = [dispatch(LANES, lanes(source), lanes(destination), limits)];
  if (body < destination.byteLength) {
    plan.push(dispatch(plainKernels.get(1)!, edges(source), edges(destination), limits));
  }
  return plan;
}

function dispatch(kernel: Kernel, from: Layout, to: Layout, limits: PlanLimits): Dispatch {
  const { windowSize, workgroupSize, maxWorkgroups } = limits;
  const byWord = to.size < WORD && to.width === 0 && to.step === to.size;
  const tasks = byWord ? Math.ceil(((to.byteOffset % WORD) + to.byteLength) / WORD) : to.length;
  const perInvocation = kernel === LANES ? 1 : TASKS_PER_INVOCATION;
  const workgroups = Math.ceil(tasks / (perInvocation * workgroupSize));
  const y = Math.ceil(workgroups / maxWorkgroups);
  return {
    kernel,
    sourceWindow: Math.floor(from.byteOffset / windowSize),
    destinationWindow: Math.floor(to.byteOffset / windowSize),
    workgroups: [Math.ceil(workgroups / y), y],
    parameters: parametersOf(from, to, windowSize),
  };
}
