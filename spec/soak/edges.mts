import { checkLayouts } from '../conformance/layouts.js';
import { checkProgramsNear, STEPS_NEAR_EDGE } from '../conformance/programs.js';
import { edgeSizes, type Edge } from '../support/edges.js';
import { KiB, MiB } from '../support/wrappers.js';

/** A step near a larger edge than this costs in proportion, so that edge gets fewer. */
const CHEAP_BYTES = 64 * KiB;

/** Short programs whose sizes and offsets lie near each edge in turn, with up to `steps` for each. */
export async function nearEdges(device: GPUDevice, edges: Edge[], steps: number, seed: number) {
  for (const { name, bytes } of edges) {
    const numRuns = Math.ceil((steps * Math.min(1, CHEAP_BYTES / bytes)) / STEPS_NEAR_EDGE);
    await checkProgramsNear(device, bytes, edgeSizes(device), { seed: seed + bytes, numRuns });
    // These have buffers that no kernel can bind and, where that is cheap, room for wide gaps.
    const byteLength = (bytes < MiB ? 8 : 2) * bytes + 256;
    await checkLayouts(device, numRuns, byteLength, edgeSizes(device), seed + bytes);
    console.log(`${2 * numRuns} programs around ${bytes} bytes (${name}): no wrong byte.`);
  }
}
