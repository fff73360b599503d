import { GpuPtrError } from '../core/errors.js';
import { GUARDS, readingFirst } from '../device/getter-guards.js';
import { patch } from '../device/patch.js';
import type { Found } from './adapter.js';
import { hostProcess, withEnvironment } from './host-process.js';
import { UPLOAD_GUARDS } from './shared-uploads.js';
import { whyNoDawn } from './remedies.js';
import { driverEnvironments } from './vulkan.js';

interface Dawn {
  create(flags: string[]): GPU;
  readonly globals: Record<string, unknown>;
}

/**
 * State that must exist once per process. A test runner loads this module afresh for each test
 * file, so the state is kept on Node's `process` object and not in a variable of the module.
 */
interface Shared {
  /**
   * Every Dawn instance made so far, keyed by the environment variables that it was made with. They
   * are kept for good, because Dawn crashes if one is garbage-collected while any adapter, device
   * or buffer that came from it is still alive.
   */
  readonly instances: Map<string, GPU>;
  /** Whether the notice about using a software adapter has been printed. */
  saidSoftware: boolean;
  guarded?: boolean;
}

const SHARED = Symbol.for('gpu-ptr.dawn');

export const shared = ((hostProcess as { [SHARED]?: Shared })[SHARED] ??= {
  instances: new Map(),
  saidSoftware: false,
});

function loadDawn(): Dawn {
  try {
    return hostProcess.getBuiltinModule('module').createRequire(__filename)('webgpu') as Dawn;
  } catch (cause) {
    throw new GpuPtrError('no-adapter', whyNoDawn(cause as Error), { cause });
  }
}

/** Keeps a pointer's getters and shared memory from aborting the process, on every device of Dawn's. */
function guardClasses({ globals }: Dawn): void {
  const sized = readingFirst(0, 'size');
  const GPUDevice = { ...GUARDS.GPUDevice, createBuffer: sized, createTexture: sized };
  for (const [className, guards] of Object.entries({ ...GUARDS, GPUDevice })) {
    const { prototype } = globals[className] as { prototype: object };
    for (const [name, guard] of Object.entries(guards)) patch(prototype, name, guard);
  }
  const { prototype } = globals.GPUQueue as { prototype: object };
  for (const [name, guard] of Object.entries(UPLOAD_GUARDS)) patch(prototype, name, guard);
}

/** The best adapter that Dawn has, or null. */
export async function findDawnAdapter(options: GPURequestAdapterOptions): Promise<Found | null> {
  const dawn = loadDawn();
  if (!shared.guarded) guardClasses(dawn);
  shared.guarded = true;
  for (const environment of driverEnvironments()) {
    // A Dawn instance searches for drivers only once, so each set of variables needs a new one.
    const key = JSON.stringify(environment);
    const adapter = await withEnvironment(environment, () => {
      if (!shared.instances.has(key)) shared.instances.set(key, dawn.create([]));
      const gpu = shared.instances.get(key)!;
      return gpu.requestAdapter(options);
    });
    if (adapter) return { adapter, gpu: shared.instances.get(key)!, globals: dawn.globals };
  }
  return null;
}
