// The entry point of a page. spec/package bundles it and calls `conformance` in Chromium.
import { ALL_TYPES } from '../support/bytes.js';
import { formatFeatures } from '../support/texture-formats.js';
import { NO_IMMEDIATES, shrink } from '../support/wrappers.js';
import { checkAttach } from './attach.js';
import { checkConversions } from './conversions.js';
import { checkDestroyedBuffers, checkDestroyedDevice, checkUsersBadBuffers } from './failures.js';
import { checkLayouts } from './layouts.js';
import { checkOwnership } from './ownership.js';
import { checkFrames, checkPrograms, MODES } from './programs.js';
import { checkTextures } from './textures.js';

async function conformance(immediates: boolean) {
  const adapter = await navigator.gpu.requestAdapter();
  const device = await adapter.requestDevice({ requiredFeatures: formatFeatures(adapter) });
  const errors: string[] = [];
  device.onuncapturederror = ({ error }) => void errors.push(error.message);
  if (!immediates) shrink(device, NO_IMMEDIATES);
  await checkOwnership(device);
  await checkAttach(device);
  await checkLayouts(device, 50);
  await checkPrograms(device, 10);
  for (const mode of Object.values(MODES)) await checkFrames(device, mode, 2);
  await checkTextures(device, 1);
  for (const Type of ALL_TYPES) await checkConversions(device, Type);
  await checkDestroyedBuffers(device);
  await checkUsersBadBuffers(device);
  await checkErrorsAreHeard(device, errors);
  await checkDestroyedDevice(device);
  return { errors, types: ALL_TYPES.map(({ name }) => name) };
}

/** An empty list of errors means something only if an error would have reached it. */
async function checkErrorsAreHeard(device: GPUDevice, errors: string[]) {
  await new Promise<void>((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error('An uncaptured error went unheard')), 60_000);
    device.onuncapturederror = ({ error }) => {
      if (error.message.includes('12345')) resolve(clearTimeout(timer));
      else errors.push(error.message);
    };
    device.createTexture({ size: [12345], format: 'r8unorm', usage: GPUTextureUsage.COPY_DST });
    device.queue.submit([]);
  });
}

Object.assign(globalThis, { conformance });
