import { fail } from '../core/errors.js';
import { findDawnAdapter, shared } from './dawn.js';
import { hostProcess } from './host-process.js';
import { refused } from './options.js';
import { whyNoAdapter } from './remedies.js';
import { ownGpu } from './runtime.js';

/** An adapter, with the `GPU` that it came from and the classes and constants that go with it. */
export interface Found {
  readonly adapter: GPUAdapter;
  readonly gpu: GPU;
  readonly globals: Record<string, unknown>;
}

/** The best adapter of the runtime's own WebGPU, or of Dawn where it has none. */
export async function findAdapter(options: GPURequestAdapterOptions): Promise<Found | null> {
  options = { powerPreference: 'high-performance', ...options };
  if (!ownGpu) return findDawnAdapter(options);
  const adapter = await ownGpu.requestAdapter(options);
  return adapter && { adapter, gpu: ownGpu, globals: {} };
}

/** Finds an adapter for the public function `caller`, and says once on stderr that it is software. */
export async function requireAdapter(
  caller: string,
  options: GPURequestAdapterOptions,
): Promise<Found> {
  const found = await findAdapter(options).catch((cause: unknown) => refused(caller, cause));
  const { forceFallbackAdapter, ...unforced } = options;
  if (!found) {
    const other = forceFallbackAdapter ? await findAdapter(unforced) : null;
    fail('no-adapter', whyNoAdapter(other ? describeAdapter(other.adapter) : undefined));
  }
  const { adapter } = found;
  if (adapter.info.isFallbackAdapter && !forceFallbackAdapter && !shared.saidSoftware) {
    shared.saidSoftware = true;
    hostProcess.stderr.write(`gpu-ptr: found no GPU, so using ${describeAdapter(adapter)}.\n`);
  }
  return found;
}

export function describeAdapter({ info }: GPUAdapter): string {
  const { device, description, isFallbackAdapter } = info;
  // Dawn names the device and describes the driver. Deno numbers the device and describes it.
  const name = ownGpu ? description : device.replace(/-$/, '');
  const details = ownGpu ? [] : [description];
  if (isFallbackAdapter) details.push('software');
  return details.length > 0 ? `${name} (${details.join(', ')})` : name;
}
