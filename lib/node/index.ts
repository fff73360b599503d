/**
 * A WebGPU device in Node, on Dawn.
 * @module gpu-ptr/node
 */

/// <reference lib="dom" preserve="true" />

import { scoped, type Scoped } from '../core/disposal.js';
import { fail, GpuPtrError } from '../core/errors.js';
import { announceDevice } from '../lifetime/tracking.js';
import { describeAdapter, requestAdapter, shared } from './dawn.js';
import { hostProcess } from './host-process.js';
import { plainOptions } from './options.js';

/** The options of `requestAdapter` and of `requestDevice`, in one object. */
export interface OpenDeviceOptions extends GPURequestAdapterOptions, GPUDeviceDescriptor {}

/** A real `GPUDevice`. Disposing it destroys it. */
export interface DisposableDevice extends GPUDevice, Scoped {}

/**
 * Opens a device, and defines WebGPU's globals where they are missing. It prefers hardware, and says
 * once on stderr when it took software. It downloads nothing: with no adapter it rejects with
 * `no-adapter`, which `npx gpu-ptr setup` mends.
 */
export async function openDevice(options: OpenDeviceOptions = {}): Promise<DisposableDevice> {
  try {
    options = plainOptions(options);
  } catch (cause) {
    refused(cause);
  }
  const adapter =
    (await requestAdapter(options).catch(refused)) ??
    fail('no-adapter', 'Found no WebGPU adapter. Run `npx gpu-ptr setup` to get a software one.');
  if (adapter.info.isFallbackAdapter && !options.forceFallbackAdapter && !shared.saidSoftware) {
    shared.saidSoftware = true;
    hostProcess.stderr.write(`gpu-ptr: found no GPU, so using ${describeAdapter(adapter)}.\n`);
  }
  let device: GPUDevice;
  try {
    device = await adapter.requestDevice(options);
  } catch (cause) {
    refused(cause);
  }
  announceDevice(device);
  return Object.assign(
    device,
    scoped(() => device.destroy()),
  );
}

function refused(cause: unknown): never {
  if (cause instanceof GpuPtrError) throw cause;
  const message = `WebGPU refused the options of openDevice: ${(cause as Error).message}`;
  throw new GpuPtrError('usage', message, { cause });
}
