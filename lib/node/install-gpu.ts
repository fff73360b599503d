import { availableParallelism } from 'node:os';
import { scoped, type Scoped } from '../core/disposal.js';
import { announceDevice } from '../lifetime/tracking.js';
import { findAdapter, requireAdapter } from './adapter.js';
import { defineMissing, override } from './globals.js';
import { hostProcess } from './host-process.js';
import { ADAPTER_OPTIONS, checkedOptions, DEVICE_OPTIONS, plainOptions } from './options.js';

/** The object that {@link installGpu} made `navigator.gpu`. Disposing it restores the globals. */
export interface InstalledGpu extends GPU, Scoped {}

/**
 * Defines `navigator.gpu` and WebGPU's globals, so that an engine written for browsers finds a GPU.
 * Leak checks watch the devices that come from it, as they do those of {@link openDevice}. Disposing
 * it restores the globals, and leaves the devices to whoever requested them.
 *
 * @param options - Options of `requestAdapter`, which take the place of those that an engine gives.
 * @throws `no-adapter` if there is none, with what to do about it.
 * @throws `usage` if WebGPU refuses the options.
 * @example
 * ```ts
 * import { installGpu } from 'gpu-ptr/node';
 *
 * using gpu = await installGpu();
 * // Some engines look for navigator.gpu while they load, so import them afterwards.
 * await import('@tensorflow/tfjs-backend-webgpu');
 * ```
 */
export async function installGpu(options: GPURequestAdapterOptions = {}): Promise<InstalledGpu> {
  const forced = checkedOptions('installGpu', options, ADAPTER_OPTIONS);
  const { gpu: real, globals } = await requireAdapter('installGpu', forced);
  const gpu = Object.create(Object.getPrototypeOf(real) as object, {
    wgslLanguageFeatures: { value: real.wgslLanguageFeatures, enumerable: true },
  }) as GPU;
  gpu.getPreferredCanvasFormat = () => real.getPreferredCanvasFormat();
  gpu.requestAdapter = async (asked) => {
    const found = await findAdapter({ ...plainOptions(asked ?? {}, ADAPTER_OPTIONS), ...forced });
    return found && announcingDevices(found.adapter);
  };
  const undoGlobals = defineMissing({
    ...globals,
    navigator: globalThis.navigator ?? plainNavigator(),
  });
  const undoGpu = override(navigator, 'gpu', gpu);
  return Object.assign(
    gpu,
    scoped(() => {
      undoGpu();
      undoGlobals();
    }),
  );
}

function announcingDevices(adapter: GPUAdapter): GPUAdapter {
  const requestDevice = adapter.requestDevice.bind(adapter);
  adapter.requestDevice = async (descriptor) => {
    const device = await requestDevice(plainOptions(descriptor ?? {}, DEVICE_OPTIONS));
    announceDevice(device);
    return device;
  };
  return adapter;
}

/** Node 20 has no `navigator`. Engines that find one go on to read these members of it. */
function plainNavigator(): Partial<Navigator> {
  return {
    userAgent: `Node.js/${parseInt(hostProcess.versions.node)}`,
    platform: hostProcess.platform,
    hardwareConcurrency: availableParallelism(),
  };
}
