import type { ElementInfo } from '../core/element-types.js';
import type { Layout } from '../core/layout.js';
import type { Limits } from '../core/limits.js';

/** The limits that shape a plan. */
export type PlanLimits = Pick<Limits, 'windowSize' | 'workgroupSize' | 'maxWorkgroups'>;

export type Kernel =
  | { readonly name: 'lanes' }
  | { readonly name: 'ranges' }
  | { readonly name: 'elements'; readonly from: ElementInfo; readonly to: ElementInfo };

/**
 * One dispatch of a kernel. A buffer is bound through windows: its consecutive stretches of
 * `windowSize` bytes. Two windows are the same or disjoint, so any pair can be bound together, and
 * few enough exist that their bind groups are worth caching.
 */
export interface Dispatch {
  readonly kernel: Kernel;
  readonly sourceWindow: number;
  readonly destinationWindow: number;
  readonly workgroups: readonly [x: number, y: number];
  /** The words of `Parameters` in bindings.wgsl.ts. */
  readonly parameters: number[];
  /** For the ranges kernel: `RANGE_WORDS` words for each range. */
  readonly table?: Uint32Array;
}

export const PARAMETER_WORDS = 16;

/** The index of the fields of `Parameters` that are set after planning. */
export const Field = { pattern: 0, table: 15 };

export const RANGE_WORDS = 4;
export const RANGE_WORKGROUP_SIZE = 64;

/** How many elements or words one invocation of the elements kernel takes on. */
export const TASKS_PER_INVOCATION = 4;

/** Addresses wrap at 2^32 in the kernel, so a row may start before its window. */
export function parametersOf(from: Layout, to: Layout, windowSize: number): number[] {
  const start = ({ byteOffset, column, step }: Layout): number =>
    (byteOffset % windowSize) - column * step;
  // prettier-ignore
  return [
    0, 0, 0, 0,
    start(from), from.step, from.width, from.rowStride,
    start(to), to.step, to.width, to.rowStride,
    from.column, to.column, to.length, 0,
  ];
}
