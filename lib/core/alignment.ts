// Sizes pass 2^32, so none of this uses bitwise operators on them.

/** The bytes in a word: the least that WebGPU binds, copies or stores. */
export const WORD = 4;
/** The bytes in a `vec4u`: the most that a shader loads or stores in one access. */
export const VEC4 = 16;
export const KiB = 1024;
export const MiB = 1024 * KiB;

export function roundDown(value: number, multiple: number): number {
  return Math.floor(value / multiple) * multiple;
}

export function roundUp(value: number, multiple: number): number {
  return Math.ceil(value / multiple) * multiple;
}

/** The exponent of the greatest power of two that is at most `value`, which is at least 1. */
export function floorLog2(value: number): number {
  return value < 2 ** 32 ? 31 - Math.clz32(value) : 63 - Math.clz32(value / 2 ** 32);
}

/** Shifts where it can, because `**` is slow enough to show in a pooled allocation. */
export function powerOfTwo(exponent: number): number {
  return exponent < 31 ? 1 << exponent : 2 ** exponent;
}

export function powerOfTwoAtLeast(value: number): number {
  return value <= 1 ? 1 : powerOfTwo(floorLog2(value - 1) + 1);
}
