import { FLOAT64, UINT8 } from '../../lib/core/element-types.js';
import { Layout } from '../../lib/core/layout.js';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { generalShaders, planCopy } from '../../lib/kernels/plan.js';
import { VECTORS_SHADER } from '../../lib/kernels/vectors.js';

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

test('each shape of a long copy goes to the kernel that is fastest at it', () => {
  const first = (from, to) => plan(from, to, limits)[0].shader.name.split(/[ ,]/)[0];
  const rows = (length, width, rowStride) => new Layout(1, 1, length, 1, width, rowStride);
  const { longCopy, shuffle } = THRESHOLDS;
  const at = (length, to) => [length - 1, length].map((each) => first(bytes(0, each), to(each)));
  expect(at(longCopy, (length) => bytes(1, length))).toEqual(['Uint8Array', 'vectors']);
  expect(at(longCopy, (length) => rows(length, 32, 128))).toEqual(['Uint8Array', 'rows']);
  expect(at(shuffle, (length) => rows(length, 3, 4))).toEqual(['Uint8Array', 'shuffle']);
  expect(first(bytes(0, longCopy), rows(longCopy, 31, 41))).toBe('Uint8Array');
  expect(first(bytes(0, longCopy), rows(longCopy, 32, 129))).toBe('Uint8Array');
});

test('the length and the density of rows are judged in bytes', () => {
  const length = THRESHOLDS.longCopy / 4;
  const steps = plan(new Layout(4, 0, length), new Layout(4, 4, length, 4, 9, 140), limits);
  expect(kernels(steps)).toEqual(['rows']);
});

test('a long copy has an invocation for each vector that it writes, and no more', () => {
  const length = THRESHOLDS.longCopy;
  const invocations = (from, to) => plan(from, to, { ...limits, workgroupSize: 1 })[0].workgroups;
  expect(invocations(bytes(1, length), bytes(17, length))).toEqual([length / 16 - 1, 1]);
  const rows = new Layout(1, 1025, length, 1, length / 2, length / 2 + 1);
  expect(invocations(bytes(0, length), rows)).toEqual([length / 16 + 1, 1]);
});

test('a shuffle shader is used only once it is ready, and is asked for with the longer side', () => {
  const asked = [];
  const [from, to] = [FLOAT64, UINT8];
  const length = THRESHOLDS.shuffle / from.size;
  const isReady = ({ specialized }, byteLength) => (asked.push([specialized, byteLength]), false);
  const steps = planCopy(
    { from: new Layout(from.size, 0, length), to: bytes(0, length), conversion: { from, to } },
    { limits, source: 'otherBuffer', hasWholeVectors: true, isReady },
  );
  expect(kernels(steps)).toEqual(['Float64Array to Uint8Array']);
  expect(asked).toEqual([[true, THRESHOLDS.shuffle]]);
});

test('the general shaders are all that a plan can need', () => {
  const conversion = { from: FLOAT64, to: UINT8 };
  const small = { ...limits, windowSize: 256 };
  const needed = new Set();
  for (const source of ['otherBuffer', 'sameBuffer', 'pattern'] as const) {
    const context = { limits: small, source, hasWholeVectors: true, isReady: () => false };
    const add = (from, to, conversion = null) =>
      planCopy({ from, to, conversion }, context).forEach(({ shader }) => needed.add(shader));
    for (const size of [1, 2, 4, 8, 16]) {
      for (const start of [16, 256]) add(new Layout(size, 0, 1), new Layout(size, start, 1));
    }
    for (const start of [128, 256]) {
      if (source !== 'pattern') add(new Layout(8, 0, 1), bytes(start, 1), conversion);
    }
    for (const start of [0, 256]) add(new Layout(1, 0, 128, 1, 33, 34), bytes(start, 128));
  }
  expect(new Set(generalShaders([conversion]))).toEqual(needed);
  expect(generalShaders([conversion]).filter(({ specialized }) => specialized)).toEqual([]);
});

test.each([
  ['otherBuffer', ['storage', 'read-only-storage']],
  ['otherWindow', ['storage', 'storage']],
  ['sameWindow', ['storage']],
  ['pattern', ['storage']],
] as const)('a shader bound as %s takes immediates only if its parameters fit', (source, group) => {
  const described = (maxImmediateSize) =>
    VECTORS_SHADER.variant(source).describe({ ...limits, maxImmediateSize } as any);
  expect(described(64)).toMatchObject({ groups: [group], immediateSize: 64 });
  expect(described(60)).toMatchObject({ groups: [group, ['uniform']], immediateSize: 0 });
});
