import { ALL_TYPES } from '../support/bytes.js';
import { device, strictDevice } from '../support/device.js';
import { NO_IMMEDIATES, shrink, TINY_LIMITS } from '../support/wrappers.js';
import { checkConversions } from './conversions.js';
import { checkLayouts } from './layouts.js';
import { checkOwnership } from './ownership.js';
import { checkPrograms } from './programs.js';

// RUNS=100 makes the property tests a hundred times as long.
const scale = Number(process.env.RUNS ?? 1);
jest.setTimeout(120_000 * scale);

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
});

test('scopes free their owners in order', () => checkOwnership(device));

test('ranges that are long enough for the wide kernel match typed arrays', () =>
  checkLayouts(device, 15 * scale, 200_000));

test.each(ALL_TYPES.map((Type) => [Type.name, Type]))(
  '%s converts as TypedArray.set does',
  (_, Type) => checkConversions(device, Type),
);
