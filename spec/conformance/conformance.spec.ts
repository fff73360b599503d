import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { ALL_TYPES } from '../support/bytes.js';
import { Census } from '../support/census.js';
import { device, lateErrors, strictDevice } from '../support/device.js';
import { edgeSizes, THRESHOLD_EDGES } from '../support/edges.js';
import { MiB, NO_IMMEDIATES, shrink, TINY_LIMITS, wrap } from '../support/wrappers.js';
import { checkAttach } from './attach.js';
import { checkConversions } from './conversions.js';
import { checkDestroyedBuffers, checkDestroyedDevice, checkUsersBadBuffers } from './failures.js';
import { checkLayouts } from './layouts.js';
import { checkOwnership } from './ownership.js';
import { checkFrames, checkPrograms, checkProgramsNear, MODES } from './programs.js';

// RUNS=100 makes the property tests a hundred times as long.
const scale = Number(process.env.RUNS ?? 1);
jest.setTimeout(120_000 * scale);

function testFrames(deviceOf: () => GPUDevice) {
  test.each(Object.entries(MODES))(
    'random frames over many buffers match the model %s',
    (_, mode) => checkFrames(deviceOf(), mode, 2 * scale, edgeSizes(deviceOf())),
  );
}

describe.each([
  ['default limits', {}, 150],
  // Tiny limits cut each operation into dozens of dispatches.
  ['tiny limits', TINY_LIMITS, 50],
  ['no immediates', NO_IMMEDIATES, 100],
])('on a device with %s', (_, limits, layoutRuns) => {
  let limited;
  beforeAll(async () => (limited = shrink(await strictDevice(), limits)));
  afterAll(() => limited.dispose());

  test('copies, conversions and fills of any layout match typed arrays', () =>
    checkLayouts(limited, layoutRuns * scale, 4000, edgeSizes(limited)));

  test('random programs over every policy and resource match the model', () =>
    checkPrograms(limited, 20 * scale, edgeSizes(limited)));

  testFrames(() => limited);
});

describe('on a compatibility-mode device with four storage buffers for each stage', () => {
  let limited;
  beforeAll(async () => {
    const opened = await strictDevice({ featureLevel: 'compatibility' });
    limited = shrink(opened, { maxStorageBuffersPerShaderStage: 4 });
    wrap(limited, 'createBindGroupLayout', (create, descriptor) => {
      if (descriptor.entries.filter(({ buffer }) => buffer.type !== 'uniform').length > 4)
        throw new Error('Too many storage buffers');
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

test("a destroyed or illegal buffer from a user's resource is a gpu-error", async () => {
  await checkUsersBadBuffers(device);
  expect(new Set(lateErrors.splice(0).map(({ code }) => code))).toEqual(new Set(['gpu-error']));
});

test('reads reject when their device is destroyed, and disposal does not throw', async () => {
  await checkDestroyedDevice(await strictDevice());
  expect(lateErrors.splice(0).filter(({ code }) => code !== 'device-lost')).toEqual([]);
});

/** An edge gets as many runs as fit in a budget of bytes, so the largest wait for a higher RUNS. */
const runsAt = (bytes: number) => Math.min(Math.floor((MiB * scale) / bytes), 5 * scale);

describe.each(THRESHOLD_EDGES.filter(({ bytes }) => runsAt(bytes) > 0))(
  'around $bytes bytes ($name)',
  ({ bytes }) => {
    test('copies, conversions and fills of any layout match typed arrays', () =>
      checkLayouts(device, runsAt(bytes), 2 * bytes, edgeSizes(device)));

    test('random programs match the model', () =>
      checkProgramsNear(device, bytes, edgeSizes(device), { seed: 3, numRuns: runsAt(bytes) }));
  },
);

test('random layouts near the threshold of long copies reach every general kernel', async () => {
  using census = new Census(device, []);
  await checkLayouts(device, 20, 3 * THRESHOLDS.longCopy, edgeSizes(device));
  const general = ['vectors', 'rows', 'elements', 'elements, converting'];
  expect(Object.keys(census.kernels)).toEqual(expect.arrayContaining(general));
});

test.each(ALL_TYPES.map((Type) => [Type.name, Type]))(
  '%s converts as TypedArray.set does',
  (_, Type) => checkConversions(device, Type),
);
