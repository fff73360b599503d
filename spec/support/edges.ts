// This reads the library's internals, so nothing that runs on the packed package may import it.

import { VEC4 } from '../../lib/core/alignment.js';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { readLimits } from '../../lib/device/limits.js';

/** A number of bytes at which an operation changes its route or its kernel. */
export interface Edge {
  readonly name: string;
  readonly bytes: number;
}

/** The thresholds from the smallest on. Those of one size are one edge. */
export const THRESHOLD_EDGES: Edge[] = [...new Set(Object.values(THRESHOLDS))]
  .sort((a, b) => a - b)
  .map((bytes) => {
    const names = Object.keys(THRESHOLDS).filter((name) => THRESHOLDS[name] === bytes);
    return { name: names.join(', '), bytes };
  });

/** The edges that a device's own limits make. */
export function limitEdges(device: GPUDevice): Edge[] {
  const { windowSize, workgroupSize, maxWorkgroups } = readLimits(device);
  return [
    { name: 'half a window', bytes: windowSize / 2 },
    { name: 'a window', bytes: windowSize },
    { name: 'a row of workgroups', bytes: workgroupSize * maxWorkgroups * VEC4 },
    { name: 'a dispatch', bytes: workgroupSize * maxWorkgroups ** 2 },
  ];
}

/** The sizes of all of a device's edges, from the smallest on, for dice to aim at. */
export function edgeSizes(device: GPUDevice): number[] {
  const sizes = [...THRESHOLD_EDGES, ...limitEdges(device)].map(({ bytes }) => bytes);
  return [...new Set(sizes)].sort((a, b) => a - b);
}
