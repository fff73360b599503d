import { strictDevice } from '../support/device.js';
import { FORMATS, formatsOf } from '../support/texture-formats.js';
import { shrink, TINY_LIMITS } from '../support/wrappers.js';
import { checkTextures } from './textures.js';

// RUNS=100 makes the property tests a hundred times as long.
const scale = Number(process.env.RUNS ?? 1);
jest.setTimeout(120_000 * scale);

const named = (...names: string[]) => FORMATS.filter(({ name }) => names.includes(name));

/** A device with every format of its adapter's. Asking for a feature is the way to learn of it. */
async function deviceWithAllFormats() {
  const requiredFeatures = [];
  for (const feature of new Set(FORMATS.flatMap(({ feature }) => feature ?? []))) {
    using probe = await strictDevice({ requiredFeatures: [feature] }).catch(() => null);
    if (probe) requiredFeatures.push(feature);
  }
  return strictDevice({ requiredFeatures });
}

test('random boxes of every format match the model', async () => {
  using device = await deviceWithAllFormats();
  expect(formatsOf(device).length).toBeGreaterThan(50);
  await checkTextures(device, 3 * scale);
});

test('a view that is larger than a buffer or a binding is copied in parts', async () => {
  using device = shrink(await strictDevice(), { ...TINY_LIMITS, maxBufferSize: 2048 });
  await checkTextures(device, 15 * scale, named('r8uint', 'rgba8unorm', 'rgba32uint'));
});

test('whole layers of depth and stencil are copied in parts too', async () => {
  using device = shrink(await strictDevice(), { ...TINY_LIMITS, maxBufferSize: 8192 });
  await checkTextures(device, 10 * scale, named('depth16unorm', 'stencil8'));
});

test('boxes match the model in compatibility mode', async () => {
  using device = await strictDevice({ featureLevel: 'compatibility' });
  await checkTextures(device, 5 * scale, named('r8unorm', 'rgba16float', 'depth16unorm'));
});
