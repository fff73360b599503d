// What differs between Node's main thread, its worker threads, Deno and Bun.

import { isMainThread } from 'node:worker_threads';
import { hostProcess } from './host-process.js';

const { deno, bun } = hostProcess.versions;

export const runtimeName = deno ? 'Deno' : bun ? 'Bun' : 'Node';

/**
 * The runtime's own WebGPU, read before `installGpu` can replace it. Node has none, so a
 * `navigator.gpu` there is some program's stand-in.
 */
export const ownGpu = runtimeName === 'Node' ? undefined : (navigator.gpu as GPU | undefined);

/**
 * What to call this place if it cannot point the Vulkan loader at a driver once it runs. A worker's
 * `process.env` is a copy, and Deno and Bun cannot keep a loader from another folder in memory.
 */
export const fixedEnvironment =
  runtimeName !== 'Node' ? runtimeName : isMainThread ? undefined : 'A worker thread';
