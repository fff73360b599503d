import { scoped, type Scoped } from '../core/disposal.js';
import { announceDevice } from '../lifetime/tracking.js';
import { requireAdapter } from './adapter.js';
import { defineMissingForGood } from './globals.js';
import { ADAPTER_OPTIONS, checkedOptions, DEVICE_OPTIONS, refused } from './options.js';

/** The options of `requestAdapter` and of `requestDevice`, in one object. */
export interface OpenDeviceOptions extends GPURequestAdapterOptions, GPUDeviceDescriptor {}

/** A real `GPUDevice`. Disposing it destroys it. */
export interface DisposableDevice extends GPUDevice, Scoped {}

/**
 * Opens a device, and defines WebGPU's globals where they are missing. It prefers hardware, and says
 * once on stderr when it took software. It downloads nothing.
 *
 * @throws `no-adapter` if there is none, with what to do about it.
 * @throws `usage` if WebGPU refuses the options.
 * @example
 * ```ts
 * import { openDevice } from 'gpu-ptr/node';
 *
 * using device = await openDevice({ requiredLimits: { maxBufferSize: 2 ** 30 } });
 * ```
 */
export async function openDevice(options: OpenDeviceOptions = {}): Promise<DisposableDevice> {
  options = checkedOptions('openDevice', options, [...ADAPTER_OPTIONS, ...DEVICE_OPTIONS]);
  const { adapter, globals } = await requireAdapter('openDevice', options);
  defineMissingForGood(globals);
  let device: GPUDevice;
  try {
    device = await adapter.requestDevice(options);
  } catch (cause) {
    refused('openDevice', cause);
  }
  announceDevice(device);
  return Object.assign(
    device,
    scoped(() => device.destroy()),
  );
}
