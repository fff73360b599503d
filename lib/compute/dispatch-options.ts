// Checks and captures the options of `dispatch`.

import { WORD } from '../core/alignment.js';
import { checkInteger, hasMethod, wrongType } from '../core/checks.js';
import type { TypedArray } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { bytesOf, isBinary, type RawBytes } from '../core/host-data.js';
import { checkOptions } from '../core/options.js';
import type { Limits } from '../device/limits.js';
import { ownedByHandle } from '../lifetime/ownership.js';
import type { Policy } from '../queue/policy.js';
import type { ObjectRecord } from '../usage/records.js';
import type { Binding } from './bindings.js';

/** The dynamic offsets of one group, in the order of its binding numbers. */
export type DynamicOffsets = readonly number[] | Uint32Array;

/** Where the times at which a dispatch starts and ends are written. */
export interface DispatchTimestamps extends Omit<GPUComputePassTimestampWrites, 'querySet'> {
  /** A query set, or a handle of one. */
  readonly querySet: GPUQuerySet | { readonly value: GPUQuerySet; get(): GPUQuerySet | null };
}

export interface DispatchOptions {
  readonly policy?: Policy | undefined;
  /** Its name in the error of a submit that fails. The pipeline's label by default. */
  readonly label?: string | undefined;
  /** The bytes of the shader's `var<immediate>`, captured at the call. */
  readonly immediates?: TypedArray | RawBytes | undefined;
  /**
   * One list for the first group, or a list for each group. An offset moves a pointer's binding within
   * its allocation. They are zeros by default, if the layouts and the pipeline were made while the library
   * observed the device, as it does under {@link attach}.
   */
  readonly dynamicOffsets?: DynamicOffsets | readonly (DynamicOffsets | undefined)[] | undefined;
  /** Gives the dispatch a pass of its own, which is timed. */
  readonly timestampWrites?: DispatchTimestamps | undefined;
}

/** @internal */
export const DISPATCH_OPTIONS = [
  'policy',
  'label',
  'immediates',
  'dynamicOffsets',
  'timestampWrites',
];

/** @internal */
export function checkImmediates(value: unknown, { maxImmediateSize }: Limits): ArrayBuffer {
  if (!isBinary(value)) wrongType('the immediates', 'a typed array or raw bytes', value);
  const bytes = bytesOf(value);
  if (maxImmediateSize === 0)
    fail('usage', 'This device has no immediates. Bind the bytes as a uniform.');
  checkInteger('byte length of the immediates', bytes.length, WORD, maxImmediateSize);
  if (bytes.length % WORD !== 0)
    fail('range', `The immediates have ${bytes.length} bytes. Give a multiple of ${WORD}.`);
  return new Uint8Array(bytes).buffer;
}

/** @internal */
export function checkTimestamps(value: DispatchTimestamps): GPUComputePassTimestampWrites {
  const INDICES = ['beginningOfPassWriteIndex', 'endOfPassWriteIndex'] as const;
  checkOptions(value, ['querySet', ...INDICES]);
  const querySet = (ownedByHandle(value.querySet)?.target ?? value.querySet) as GPUQuerySet;
  if (!hasMethod(querySet, 'destroy') || querySet.type !== 'timestamp') {
    wrongType('the querySet', "a GPUQuerySet of the type 'timestamp'", querySet);
  }
  const checked: GPUComputePassTimestampWrites = { querySet };
  for (const name of INDICES) {
    if (value[name] !== undefined)
      checked[name] = checkInteger(name, value[name], 0, querySet.count - 1, querySet.label);
  }
  if (checked.beginningOfPassWriteIndex === checked.endOfPassWriteIndex) {
    fail(
      'range',
      `Give timestampWrites one index of ${named(querySet.label)}, or two different ones.`,
    );
  }
  return checked;
}

/** @internal The list of offsets for each group, as it was given. */
export function offsetsByGroup(value: unknown): readonly unknown[] {
  if (value === undefined) return [];
  const isList = (each: unknown): boolean => Array.isArray(each) || ArrayBuffer.isView(each);
  if (!isList(value)) wrongType('the dynamicOffsets', 'an array', value);
  const lists = Array.isArray(value) && value.some(isList) ? (value as unknown[]) : [value];
  for (const list of lists)
    if (list !== undefined && !isList(list)) wrongType("each group's offsets", 'an array', list);
  return lists;
}

/**
 * @internal Checks one group's dynamic offsets, and sets the `reach` of its bindings. Only for a layout
 * that the library saw made does it know which bindings are dynamic.
 */
export function checkDynamicOffsets(
  given: unknown,
  group: number,
  { entries }: ObjectRecord,
  items: readonly Binding[],
  limits: Limits,
): Uint32Array | undefined {
  const buffers = items.filter(({ kind }) => kind === 'buffer' || kind === 'host');
  const known = entries && items.filter((_, binding) => entries.get(binding)?.isDynamic);
  const offsets = Array.from(
    (given as ArrayLike<unknown> | undefined) ?? known?.map(() => 0) ?? [],
  );
  if (offsets.length === 0 && !known?.length) return undefined;
  checkInteger(
    `number of dynamic offsets of group ${group}`,
    offsets.length,
    known?.length ?? 0,
    (known ?? buffers).length,
  );
  const alignment = Math.min(limits.uniformAlignment, limits.storageAlignment);
  return Uint32Array.from(offsets, (value, at) => {
    // Offsets go in the order of the bindings, which leaves each only some that it could belong to.
    const candidates = known
      ? [known[at]!]
      : buffers.slice(at, at + 1 + buffers.length - offsets.length);
    const name = `dynamic offset ${at} of group ${group}`;
    const room = Math.max(...candidates.map(roomAfter));
    const label = candidates.length === 1 ? candidates[0]!.allocation?.label : undefined;
    const offset = checkInteger(name, value, 0, room, label);
    if (offset % alignment !== 0)
      fail('range', `The ${name} is ${offset}: give a multiple of ${alignment}.`);
    for (const binding of candidates) {
      if (offset <= roomAfter(binding)) binding.reach = Math.max(binding.reach, offset);
      else if (couldReachNeighbour(binding, offset)) refuseUnknownLayout(offset, binding);
    }
    return offset;
  });
}

/** How far a binding can move without leaving its allocation, or a vector's elements. */
function roomAfter({ allocation, offset, size }: Binding): number {
  if (!allocation) return 0;
  return Math.max((allocation.usedEnd ?? allocation.paddedEnd(allocation.end)) - offset - size, 0);
}

/** Whether WebGPU would accept an offset that takes a binding into bytes that are not its own. */
function couldReachNeighbour({ allocation, offset, size }: Binding, by: number): boolean {
  if (!allocation) return true;
  const sharesBuffer =
    allocation.indexInBuffer >= 0 || !allocation.control || allocation.usedEnd !== null;
  return sharesBuffer && offset + by + size <= allocation.buffer.size;
}

function refuseUnknownLayout(offset: number, { allocation }: Binding): never {
  return fail(
    'usage',
    `Cannot tell which binding the dynamic offset ${offset} is for, and it would take ` +
      `${allocation ? named(allocation.label) : 'the host bytes'} into other memory. Make the layouts and ` +
      'the pipeline after attach(), or give the dynamic bindings a group of their own.',
  );
}
