import assert from 'node:assert/strict';
import { copy, makeUnique, synchronize } from 'gpu-ptr';
import { MiB } from '../support/wrappers.js';

const MAX_GROWTH = 512 * MiB;

/**
 * Uploads 1 MiB pieces in a loop. A GPU keeps up with one that never yields. Software does not, and
 * WebGPU cannot block, so there the loop waits now and then, as the docs advise.
 */
export async function uploads(device: GPUDevice, pieces: number) {
  const waiting = device.adapterInfo.isFallbackAdapter;
  using target = makeUnique(device, Uint32Array, MiB / 4);
  const data = new Uint32Array(MiB / 4);
  const before = process.memoryUsage.rss();
  let growth = 0;
  for (let piece = 1; piece <= pieces; piece++) {
    copy(data.fill(piece), target);
    if (piece % 64 !== 0 && piece < pieces) continue;
    growth = Math.max(growth, process.memoryUsage.rss() - before);
    assert(growth < MAX_GROWTH, `The process grew by ${growth} bytes in ${piece} uploads`);
    if (waiting) await synchronize(device);
  }
  assert.deepEqual(await target.read(), data);
  const how = waiting ? 'waiting after every 64' : 'without yielding';
  console.log(
    `Uploaded ${pieces} MiB ${how}: the process grew by ${(growth / MiB).toFixed(0)} MiB.`,
  );
}
