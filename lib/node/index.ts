/**
 * WebGPU outside a browser: Dawn's in Node and Bun, and Deno's own.
 * @module gpu-ptr/node
 */

/// <reference lib="dom" preserve="true" />

export { installGpu, type InstalledGpu } from './install-gpu.js';
export { openDevice, type DisposableDevice, type OpenDeviceOptions } from './open-device.js';
