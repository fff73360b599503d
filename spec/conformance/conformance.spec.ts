import { ALL_TYPES } from '../support/bytes.js';
import { device, lateErrors, strictDevice } from '../support/device.js';
import { NO_IMMEDIATES, shrink, TINY_LIMITS, wrap } from '../support/wrappers.js';
import { checkAttach } from './attach.js';
import { checkConversions } from './conversions.js';
import { checkDestroyedBuffers, checkDestroyedDevice } from './failures.js';
import { checkLayouts } from './layouts.js';
import { checkOwnership } from './ownership.js';
import { checkFrames, checkPrograms, MODES } from './programs.js';

// RUNS=100 makes the property tests a hundred times as long.
const scale = Number(process.env.RUNS ?? 1);
jest.setTimeout(120_000 * scale);

function testFrames(deviceOf: () => GPUDevice) {
  test.each(Object.entries(MODES))(
    'random frames over many buffers match the model %s',
    (_, mode) => checkFrames(deviceOf(), mode, 2 * scale),
  );
}

describe.each([
  ['default limits', {}],
  ['tiny limits', TINY_LIMITS],
  ['no immediates', NO_IMMEDIATES],
])('on a device with %s', (_, limits) => {
  let limited;
  beforeAll(async () => (limited = shrink(await strictDevice(), limits)));
  afterAll(() => limited.dispose());

  test('copies, conversions and fills of any layout match typed arrays', () =>
    checkLayouts(limited, 150 * scale));

  test('random programs over every policy and resource match the model', () =>
    checkPrograms(limited, 30 * scale));

  testFrames(() => limited);
});

describe('on a compatibility-mode device with four storage buffers for each stage', () => {
  let limited;
  beforeAll(async () => {
    const opened = await strictDevice({ featureLevel: 'compatibility' });
    limited = shrink(opened, { maxStorageBuffersPerShaderStage: 4 });
    wrap(limited, 'createBindGroupLayout', (create, descriptor) => {
      if (descriptor.entries.length > 4) throw new Error('Too many storage buffers');
      return create(descriptor);
    });
  });
  afterAll(() => limited.dispose());

  testFrames(() => limited);
});

test('scopes free their owners in order', () => checkOwnership(device));

test("attach holds frees for the user's encoders, and keeps the order of calls", () =>
  checkAttach(device));

test('a pool and an arena go on after their buffer is destroyed', async () => {
  await checkDestroyedBuffers(device);
  expect(new Set(lateErrors.splice(0).map(({ code }) => code))).toEqual(new Set(['gpu-error']));
});

test('reads reject when their device is destroyed, and disposal does not throw', async () => {
  await checkDestroyedDevice(await strictDevice());
  expect(lateErrors.splice(0).filter(({ code }) => code !== 'device-lost')).toEqual([]);
});

test('ranges that are long enough for the wide kernel match typed arrays', () =>
  checkLayouts(device, 15 * scale, 200_000));

test.each(ALL_TYPES.map((Type) => [Type.name, Type]))(
  '%s converts as TypedArray.set does',
  (_, Type) => checkConversions(device, Type),
);
