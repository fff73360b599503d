import { Layout } from '../../lib/core/layout.js';
import { planCopy } from '../../lib/kernels/plan.js';

const limits = { windowSize: 2 ** 27, workgroupSize: 256, maxWorkgroups: 65_535 };
const bytes = (byteOffset, length) => new Layout(1, byteOffset, length);
const plan = (from, to, limits) =>
  planCopy(
    { from, to, conversion: null },
    { limits, source: 'otherBuffer', hasWholeVectors: true, isReady: () => true },
  );
const kernels = (steps) => steps.map(({ shader }) => shader.name.split(',')[0]);

test('a long move takes 16 bytes per access, however it is misaligned', () => {
  expect(kernels(plan(bytes(0, 2 ** 20), bytes(0, 2 ** 20), limits))).toEqual(['vectors']);
  expect(kernels(plan(bytes(1, 2 ** 20), bytes(6, 2 ** 20), limits))).toEqual([
    'vectors',
    'Uint8Array to Uint8Array',
  ]);
});

test('aligned rows are one dispatch of the wide kernel', () => {
  const rows = new Layout(4, 0, 1024 * 1000, 4, 1024, 4352);
  expect(kernels(plan(rows, new Layout(4, 0, rows.length), limits))).toEqual(['vectors']);
});

test('a move past 4 GiB is cut at every window of either side', () => {
  const steps = plan(bytes(2 ** 32 - 16, 48), bytes(2 ** 33 - 32, 48), limits);
  const windows = steps.map((step) => [step.sourceWindow, step.destinationWindow]);
  expect(windows).toEqual([
    [31, 63],
    [32, 63],
    [32, 64],
  ]);
});

test('a grid grows a second dimension at the workgroup limit', () => {
  const [{ workgroups }] = plan(bytes(0, 2 ** 30), bytes(0, 2 ** 30), {
    ...limits,
    windowSize: 2 ** 30,
  });
  expect(workgroups).toEqual([52_429, 5]);
});
