// Gives each texel an address, so that the tracker can treat a texture as it does a buffer.

import type { Extent } from './access-list.js';

/** More than the texels of any row, the rows of any layer and the layers of any level. */
const ROW = 2 ** 15;
const LAYER = 2 ** 15 * ROW;
const LEVEL = 2 ** 14 * LAYER;

type Triple = readonly [number, number, number];

/** The addresses of a box of texels. */
export function texelExtent(
  format: string,
  mipLevel: number,
  aspect: string | undefined,
  [x, y, z]: Triple,
  [width, height, depth]: Triple,
): Extent {
  const plane = Number(aspect === 'stencil-only' && format.startsWith('depth'));
  const start = (2 * mipLevel + plane) * LEVEL + z * LAYER + y * ROW + x;
  const count = height * depth;
  const rowStart = (row: number): number =>
    start + Math.floor(row / height) * LAYER + (row % height) * ROW;
  const forEach = (visit: (start: number, end: number) => void): void => {
    for (let row = 0; row < count; row++) visit(rowStart(row), rowStart(row) + width);
  };
  return {
    start,
    end: count === 0 ? start : rowStart(count - 1) + width,
    runs: { count, forEach },
  };
}

/** An origin or a size as WebGPU takes it: a sequence, or a dictionary with these keys. */
export function tripleOf(value: unknown, keys: readonly string[], missing: number): Triple {
  const given = (value ?? []) as Record<string, number | undefined>;
  const at = (axis: number): number => given[axis] ?? given[keys[axis]!] ?? missing;
  return [at(0), at(1), at(2)];
}

export const ORIGIN_KEYS = ['x', 'y', 'z'];
export const SIZE_KEYS = ['width', 'height', 'depthOrArrayLayers'];
