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
  readonly parameters: Uint32Array;
  /** For the ranges kernel: `RANGE_WORDS` words for each range. */
  readonly table?: Uint32Array;
}

export const PARAMETER_WORDS = 16;

/** The index of each field of `Parameters`. */
export const Field = { pattern: 0, source: 4, destination: 8, columns: 12, count: 14, table: 15 };

export const RANGE_WORDS = 4;
export const RANGE_WORKGROUP_SIZE = 64;

/** How many lanes, elements or words one invocation takes on. */
export const TASKS_PER_INVOCATION = {
  lanes: Number(process.env.LANES ?? 1),
  elements: Number(process.env.ELEMENTS ?? 4),
};

/** Addresses wrap at 2^32 here as they do in the kernel, so a row may start before its window. */
export function parametersOf(source: Layout, destination: Layout, windowSize: number): Uint32Array {
  const words = new Uint32Array(PARAMETER_WORDS);
  const write = (at: number, layout: Layout): void => {
    words[at] = (layout.byteOffset % windowSize) - layout.column * layout.step;
    words[at + 1] = layout.step;
    words[at + 2] = layout.width;
    words[at + 3] = layout.rowStride;
  };
  write(Field.source, source);
  write(Field.destination, destination);
  words[Field.columns] = source.column;
  words[Field.columns + 1] = destination.column;
  words[Field.count] = destination.length;
  return words;
}
