import { fail } from '../core/errors.js';
import { describeAdapter, findAdapter, shared, type Found } from './dawn.js';
import { hostProcess } from './host-process.js';
import { refused } from './options.js';

/** Finds an adapter for the public function `caller`, and says once on stderr that it is software. */
export async function requireAdapter(
  caller: string,
  options: GPURequestAdapterOptions,
): Promise<Found> {
  const found =
    (await findAdapter(options).catch((cause: unknown) => refused(caller, cause))) ??
    fail('no-adapter', 'Found no WebGPU adapter. Run `npx gpu-ptr setup` to get a software one.');
  const { adapter } = found;
  if (adapter.info.isFallbackAdapter && !options.forceFallbackAdapter && !shared.saidSoftware) {
    shared.saidSoftware = true;
    hostProcess.stderr.write(`gpu-ptr: found no GPU, so using ${describeAdapter(adapter)}.\n`);
  }
  return found;
}
