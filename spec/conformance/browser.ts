// The entry point of a page. spec/package bundles it and calls `conformance` in Chromium.
import { ALL_TYPES } from '../support/bytes.js';
import { formatFeatures } from '../support/texture-formats.js';
import { NO_IMMEDIATES, shrink } from '../support/wrappers.js';
import { checkConversions } from './conversions.js';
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
  await checkLayouts(device, 50);
  await checkPrograms(device, 10);
  for (const mode of Object.values(MODES)) await checkFrames(device, mode, 2);
  await checkTextures(device, 1);
  for (const Type of ALL_TYPES) await checkConversions(device, Type);
  return { errors, types: ALL_TYPES.map(({ name }) => name) };
}

Object.assign(globalThis, { conformance });
