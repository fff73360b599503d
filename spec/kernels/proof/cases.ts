// The cases of the proof: two shapes, at every pair of alignments, with every length around an edge.

import { VEC4 } from '../../../lib/core/alignment.js';
import { Layout } from '../../../lib/core/layout.js';
import type { Conversion, Copy } from '../../../lib/kernels/kernel.js';
import { Dice } from '../../support/dice.js';

/** Above 1, more pairs of shapes are proved. Below 1, that share of the cases, for mutation testing. */
export const RUNS = Number(process.env.RUNS ?? 1);

export type Shape = (size: number, byteOffset: number, length: number) => Layout;

/** All of these count elements. */
export const shape =
  (step: number, width = 0, rowStride = 0, column = 0): Shape =>
  (size, byteOffset, length) =>
    new Layout(size, byteOffset, length, step * size, width, rowStride * size, column);

export const PACKED = shape(1);

/** Where the two sides of a copy lie, before their alignments are added. */
export interface Family {
  readonly from: Shape;
  readonly to: Shape;
  /** The size of an element, or a conversion. */
  readonly type: number | Conversion;
  readonly sourceStart?: number;
  readonly destinationStart?: number;
  /** A fill reads its pattern at the destination's own address. */
  readonly isFill?: boolean;
}

export const sizesOf = (type: Family['type']) =>
  typeof type === 'number' ? [type, type] : [type.from.size, type.to.size];

const dice = new Dice(1);

/** From one element below `length` to a whole `vec4u` above it, which gives every tail. */
export function tailsAround(length: number, { type }: Family) {
  const count = 2 + VEC4 / Math.min(...sizesOf(type));
  return Array.from({ length: count }, (_, at) => length - 1 + at).filter((each) => each >= 0);
}

/** Visits the copies of a family with these lengths, at every alignment of each side in a `vec4u`. */
export function eachCopy(lengths: number[], family: Family, visit: (copy: Copy) => void) {
  const { type, isFill, sourceStart = 0, destinationStart = 0 } = family;
  const [fromSize, toSize] = sizesOf(type);
  const conversion = typeof type === 'number' ? null : type;
  for (let to = destinationStart; to < destinationStart + VEC4; to += toSize) {
    for (let shift = 0; shift < (isFill ? 1 : VEC4); shift += fromSize) {
      for (const length of lengths) {
        const isAligned = shift === 0 && to === destinationStart;
        if (RUNS < 1 && !isAligned && !dice.oneIn(1 / RUNS)) continue;
        const from = family.from(fromSize, isFill ? to : sourceStart + shift, length);
        visit({ from, to: family.to(toSize, to, length), conversion });
      }
    }
  }
}
