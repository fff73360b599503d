import { floorLog2, powerOfTwo, roundUp } from '../core/alignment.js';

/** Each doubling of size is cut into 2^2 classes, so rounding up wastes under a fifth. */
const CLASS_BITS = 2;

/** The least class size that is at least `size`, which is at least 1. */
export function roundUpToClass(size: number): number {
  return roundUp(size, powerOfTwo(Math.max(floorLog2(size) - CLASS_BITS, 0)));
}

/** The rank, from 1 up, of the greatest class size that is at most `size`. */
export function classOf(size: number): number {
  const shift = Math.max(floorLog2(size) - CLASS_BITS, 0);
  return (shift << CLASS_BITS) + Math.floor(size / powerOfTwo(shift));
}
