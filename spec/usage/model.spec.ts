import { device, expectLateErrors } from '../support/device.js';
import { checkUsagePrograms } from './model/programs.js';

expectLateErrors();

// RUNS=100 makes it a hundred times as long.
const scale = Number(process.env.RUNS ?? 1);

test(
  'random programs of raw and managed work match the model',
  async () => {
    const seed = Number(process.env.SEED ?? 1);
    expect(await checkUsagePrograms(device, { seed, numRuns: 150 * scale })).toBeGreaterThan(1000);
  },
  120_000 * scale,
);
