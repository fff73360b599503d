import { checkLayouts } from '../conformance/layouts.js';
import { checkProgramsNear, STEPS_NEAR_EDGE } from '../conformance/programs.js';
import { edgeSizes, type Edge } from '../support/edges.js';
import { KiB } from '../support/wrappers.js';

/** A step near a larger edge than this costs in proportion, so that edge gets fewer. */
const CHEAP_BYTES = 64 * KiB;

/** Short programs whose sizes and offsets lie near each edge in turn, with up to `steps` for each. */
export async function nearEdges(device: GPUDevice, edges: Edge[], steps: number, seed: number) {
  for (const { name, bytes } of edges) {
    const numRuns = Math.ceil((steps * Math.min(1, CHEAP_BYTES / bytes)) / STEPS_NEAR_EDGE);
    await checkProgramsNear(device, bytes, edgeSizes(device), { seed: seed + bytes, numRuns });
    // These have buffers that no kernel can bind, and more operations on views with gaps.
    await checkLayouts(device, numRuns, 2 * bytes + 256, edgeSizes(device), seed + bytes);
    console.log(`${2 * numRuns} programs around ${bytes} bytes (${name}): no wrong byte.`);
  }
}
