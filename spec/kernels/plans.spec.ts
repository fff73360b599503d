import { Layout } from '../../lib/core/layout.js';
import { planMove } from '../../lib/kernels/plan-move.js';
import { planRanges } from '../../lib/kernels/plan-ranges.js';

const limits = { windowSize: 2 ** 27, workgroupSize: 256, maxWorkgroups: 65_535 };
const bytes = (byteOffset, length) => new Layout(1, byteOffset, length);
const kernels = (plan) => plan.map(({ kernel }) => kernel.name);

test('a long move takes 16 bytes per access, however it is misaligned', () => {
  expect(kernels(planMove(bytes(0, 2 ** 20), bytes(0, 2 ** 20), limits))).toEqual(['lanes']);
  expect(kernels(planMove(bytes(1, 2 ** 20), bytes(6, 2 ** 20), limits))).toEqual([
    'lanes',
    'elements',
  ]);
});

test('aligned rows are one dispatch of the wide kernel', () => {
  const rows = new Layout(4, 0, 1024 * 1000, 4, 1024, 4352);
  expect(kernels(planMove(rows, new Layout(4, 0, rows.length), limits))).toEqual(['lanes']);
});

test('a move past 4 GiB is cut at every window of either side', () => {
  const plan = planMove(bytes(2 ** 32 - 16, 48), bytes(2 ** 33 - 32, 48), limits);
  const windows = plan.map((step) => [step.sourceWindow, step.destinationWindow]);
  expect(windows).toEqual([
    [31, 63],
    [32, 63],
    [32, 64],
  ]);
});

test('a grid grows a second dimension at the workgroup limit', () => {
  const [{ workgroups }] = planMove(bytes(0, 2 ** 30), bytes(0, 2 ** 30), {
    ...limits,
    windowSize: 2 ** 30,
  });
  expect(workgroups).toEqual([52_429, 5]);
});

test.each<[string, 'other' | 'same', number[], number]>([
  ['disjoint ranges', 'other', [0, 0, 4, 0, 4, 4], 1],
  ['ranges that write one word', 'other', [0, 0, 3, 8, 3, 1], 2],
  ['a read of what was just written', 'same', [0, 16, 4, 16, 32, 4], 2],
  ['a write to what was just read', 'same', [0, 16, 4, 32, 0, 4], 2],
  ['the same addresses in two buffers', 'other', [0, 16, 4, 16, 0, 4], 1],
])('%s from the %s buffer, %p, take %i dispatches', (_, source, ranges, count) => {
  const emit = jest.fn();
  planRanges(ranges, source, limits, emit);
  expect(emit).toHaveBeenCalledTimes(count);
});
