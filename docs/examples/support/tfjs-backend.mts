import { WebGPUBackend } from '@tensorflow/tfjs-backend-webgpu';
import * as tf from '@tensorflow/tfjs-core';

/** Runs tfjs on your own device, so that it and gpu-ptr can share buffers. */
export async function registerTfjs(device: GPUDevice): Promise<void> {
  // The backend refuses to start without a browser's `navigator.gpu`, which it then never uses.
  const navigator = { gpu: {}, userAgent: 'Node' };
  Object.defineProperty(globalThis, 'navigator', { value: navigator, configurable: true });
  tf.registerBackend('webgpu', () => new WebGPUBackend(device, device.adapterInfo));
  tf.env().set('WEBGPU_CPU_FORWARD', false);
  await tf.setBackend('webgpu');
}
