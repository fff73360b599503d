// The proof of the planner, which needs no GPU. Each plan is interpreted on the host, at every
// alignment of both sides and every tail, around each size at which the plan could change.
//
// Copies without gaps are checked in runs, at their true sizes. The others cost time for each element,
// so for them the thresholds and the device's limits are scaled down.

import fc from 'fast-check';
import '../../lib/core/disposal.js';
import { roundUp, VEC4 } from '../../lib/core/alignment.js';
import { ELEMENT_TYPES } from '../../lib/core/element-types.js';
import type { Layout } from '../../lib/core/layout.js';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import type { PlanLimits } from '../../lib/kernels/kernel.js';
import { planCopy } from '../../lib/kernels/plan.js';
import { eachCopy, PACKED, RUNS, shape, sizesOf, tailsAround } from './proof/cases.js';
import type { Family, Shape } from './proof/cases.js';
import { endOf, prove, type Circumstances } from './proof/prove.js';
import { smallThresholds, thresholdsReadBy } from './proof/small-thresholds.js';

/** WebGPU's default limits, and those of a device that binds as much as the library ever does. */
const DEFAULT = { windowSize: 2 ** 27, workgroupSize: 256, maxWorkgroups: 65_535 };
const LARGEST = { ...DEFAULT, windowSize: 2 ** 30 };
/** With one invocation in a workgroup, no spare ones make up for a count that is too low. */
const EXACT = { ...DEFAULT, workgroupSize: 1 };
/** A few hundred elements cross windows, fill a grid in both dimensions, and outgrow it. */
const TINY = { windowSize: 256, workgroupSize: 2, maxWorkgroups: 3 };
const NARROW = { ...DEFAULT, workgroupSize: 3, maxWorkgroups: 11 };
/** How many elements apart the scaled-down thresholds are. A few periods of a shuffle fit in that. */
const SMALL = 128;

const SHAPES = {
  packed: PACKED,
  'every other element': shape(2),
  'every third element': shape(3),
  'far-apart elements': shape(40),
  'short rows': shape(1, 3, 4),
  'aligned rows': shape(1, 32, 48),
  'odd rows': shape(1, 37, 41),
  'odd rows from their middle': shape(1, 33, 50, 20),
  'sparse rows': shape(1, 32, 131),
  'strided rows': shape(2, 3, 8, 1),
  'rows of one element': shape(1, 1, 4),
  'a repeated row': shape(1, 48, 0),
} satisfies Record<string, Shape>;
type Name = keyof typeof SHAPES;
const NAMES = Object.keys(SHAPES) as Name[];
const DESTINATIONS = NAMES.filter((name) => name !== 'a repeated row');
const ALL_PAIRS = NAMES.flatMap((from) => DESTINATIONS.map((to): [Name, Name] => [from, to]));

/** RUNS multiplies the number of pairs, until there are no more. */
function scaled(chosen: [Name, Name][], all: [Name, Name][]) {
  const others = all.filter((pair) => !chosen.some((each) => each.join() === pair.join()));
  const count = Math.min(chosen.length * Math.max(RUNS - 1, 0), others.length);
  const spread = Array.from({ length: count }, (_, at) => Math.floor((at * others.length) / count));
  return [...chosen, ...spread.map((at) => others[at])];
}

/** Each shape is on each side at least once. */
const PAIRS = scaled(
  [
    ['packed', 'packed'],
    ['packed', 'short rows'],
    ['packed', 'odd rows from their middle'],
    ['every other element', 'far-apart elements'],
    ['every third element', 'packed'],
    ['far-apart elements', 'every other element'],
    ['short rows', 'every third element'],
    ['aligned rows', 'aligned rows'],
    ['odd rows', 'packed'],
    ['odd rows from their middle', 'odd rows'],
    ['sparse rows', 'sparse rows'],
    ['strided rows', 'rows of one element'],
    ['rows of one element', 'strided rows'],
    ['a repeated row', 'packed'],
  ],
  ALL_PAIRS,
);

const CONVERTED_PAIRS = scaled(
  [
    ['packed', 'packed'],
    ['short rows', 'every other element'],
  ],
  ALL_PAIRS.filter(([from]) => from !== 'a repeated row'),
);

const SIZES = [1, 2, 4, 8];
/** A plan depends only on the sizes of two types. */
const CONVERSIONS = SIZES.flatMap((from) =>
  SIZES.map((to) => ({
    from: ELEMENT_TYPES.find(({ size }) => size === from),
    to: ELEMENT_TYPES.findLast(({ size }) => size === to),
  })),
);

const TRUE_SIZES = new Set(Object.values(THRESHOLDS));
/** The thresholds that planning looks up. The rest cannot change a plan. */
const PLANNERS_THRESHOLDS = thresholdsReadBy(() => {
  const context = { limits: LARGEST, hasWholeVectors: true, isReady: () => false };
  for (const length of TRUE_SIZES) {
    for (const [from, to] of ALL_PAIRS) {
      const copy = { from: SHAPES[from](1, 0, length), to: SHAPES[to](1, 1, length) };
      planCopy({ ...copy, conversion: null }, { ...context, source: 'otherBuffer' });
    }
  }
});

function proveAll(lengths: number[], family: Family, limits: PlanLimits, more = {}) {
  const source = family.isFill ? 'pattern' : 'otherBuffer';
  const circumstances: Circumstances = { limits, source, isReady: true, ...more };
  eachCopy(lengths, family, (copy) => prove(copy, circumstances));
}

const scaledDown = ({ type }: Family) =>
  smallThresholds(PLANNERS_THRESHOLDS, SMALL * Math.max(...sizesOf(type)));
/** A length that is past every scaled-down threshold, even after a few elements are cut off. */
const LONG = PLANNERS_THRESHOLDS.length * SMALL + 2 * VEC4;
/** A long copy's tails are proved around the thresholds, so elsewhere one of them is the default. */
const longLengths = (family: Family) => (RUNS >= 100 ? tailsAround(LONG, family) : [LONG + 1]);
/** A row that repeats is in an upload page, which is one window of a buffer of its own. */
const hasFreeSource = ({ isFill, from }: Family) => !isFill && from !== SHAPES['a repeated row'];

const EDGES: Record<string, (family: Family) => void> = {
  'when it is short, and around each threshold'(family) {
    using _ = scaledDown(family);
    for (let rank = 0; rank <= PLANNERS_THRESHOLDS.length; rank++) {
      proveAll(tailsAround(rank * SMALL, family), family, EXACT);
    }
  },

  'where either side crosses into another window'(family) {
    using _ = scaledDown(family);
    const [fromSize, toSize] = sizesOf(family.type);
    const limits = { ...EXACT, windowSize: 2 ** 20 };
    const cross = (start: string, side: Layout) => {
      const before = (bytes: number) => ({ ...family, [start]: limits.windowSize - bytes });
      proveAll([...tailsAround(1, family), ...longLengths(family)], before(VEC4), limits);
      proveAll(longLengths(family), before(roundUp(endOf(side), VEC4)), limits);
    };
    cross('destinationStart', family.to(toSize, 0, LONG));
    if (hasFreeSource(family)) cross('sourceStart', family.from(fromSize, 0, LONG));
  },

  'at the limits of a dispatch'(family) {
    using _ = scaledDown(family);
    proveAll(longLengths(family), family, NARROW);
    const { workgroupSize, maxWorkgroups } = TINY;
    const most = workgroupSize * maxWorkgroups ** 2;
    proveAll([most - 1, most, most + 1], family, { ...TINY, windowSize: DEFAULT.windowSize });
  },
};

function testEdges(families: Family[]) {
  test.each(Object.entries(EDGES))('%s', (_, proveEdge) => families.forEach(proveEdge));
}

describe('at its true size, a copy or fill without gaps is right', () => {
  function provePacked(byteLength: number, limits: PlanLimits, starts = {}) {
    for (const type of SIZES) {
      for (const isFill of [false, true]) {
        const family = { from: PACKED, to: PACKED, type, isFill, ...starts };
        proveAll(tailsAround(Math.floor(byteLength / type), family), family, limits);
      }
    }
  }

  test.each(Object.entries(THRESHOLDS))('around the threshold %s', (_, byteLength) =>
    provePacked(byteLength, DEFAULT),
  );

  test('around the size of a window', () => provePacked(DEFAULT.windowSize, DEFAULT));

  test('around the most that one row of workgroups takes', () =>
    provePacked(LARGEST.workgroupSize * LARGEST.maxWorkgroups * VEC4, LARGEST));

  test('past 4 GiB', () => {
    const starts = { sourceStart: 2 ** 32 - VEC4, destinationStart: 2 ** 33 - LARGEST.windowSize };
    provePacked(LARGEST.windowSize, LARGEST, starts);
  });
});

describe.each(PAIRS)('a copy from %s to %s is right', (from, to) =>
  testEdges(SIZES.map((type) => ({ from: SHAPES[from], to: SHAPES[to], type }))),
);

describe.each(DESTINATIONS)('a fill of %s is right', (to) =>
  testEdges(SIZES.map((type) => ({ from: PACKED, to: SHAPES[to], type, isFill: true }))),
);

describe.each(CONVERTED_PAIRS)('a conversion from %s to %s is right', (from, to) =>
  testEdges(CONVERSIONS.map((type) => ({ from: SHAPES[from], to: SHAPES[to], type }))),
);

test('any copy within one buffer, over many small windows, is right', () => {
  const side = fc.record({ name: fc.constantFrom(...DESTINATIONS), offset: fc.nat(300) });
  const cases = fc.record({
    sides: fc.tuple(side, side),
    type: fc.constantFrom<Family['type']>(...SIZES, ...SIZES, ...CONVERSIONS),
    length: fc.nat(2 * LONG),
    windowSize: fc.constantFrom(256, 1024, 4096, 2 ** 16),
    backwards: fc.boolean(),
    isReady: fc.boolean(),
  });
  const property = fc.property(cases, ({ sides, type, length, windowSize, backwards, isReady }) => {
    using _ = scaledDown({ from: PACKED, to: PACKED, type });
    const layouts: Layout[] = [];
    let start = 0;
    for (const at of backwards ? [1, 0] : [0, 1]) {
      const size = sizesOf(type)[at];
      layouts[at] = SHAPES[sides[at].name](size, start + sides[at].offset * size, length);
      start = roundUp(endOf(layouts[at]), 8);
    }
    const conversion = typeof type === 'number' ? null : type;
    const limits = { ...DEFAULT, workgroupSize: 4, windowSize };
    prove(
      { from: layouts[0], to: layouts[1], conversion },
      { limits, source: 'sameBuffer', isReady },
    );
  });
  fc.assert(property, { seed: 1, numRuns: Math.ceil(3000 * RUNS) });
});

test('rows that are wider than 32 bits can count are right', () => {
  const width = 2 ** 32 + 7;
  for (const column of [0, width - 1000]) {
    const wide = shape(1, width, width + 9, column);
    const starts = { sourceStart: 2 ** 33, destinationStart: 2 ** 33 };
    proveAll([2000], { from: wide, to: PACKED, type: 1, ...starts }, LARGEST);
    proveAll([2000], { from: PACKED, to: wide, type: 1, ...starts }, LARGEST);
  }
});

test.each(PLANNERS_THRESHOLDS)('copies with gaps are right at the true size of %s', (name) => {
  for (const [from, to] of PAIRS) {
    const copy = {
      from: SHAPES[from](4, 4, THRESHOLDS[name] / 4 + 1),
      to: SHAPES[to](4, 8, THRESHOLDS[name] / 4 + 1),
      conversion: null,
    };
    prove(copy, { limits: DEFAULT, source: 'otherBuffer', isReady: true });
  }
});

test('the scaled-down thresholds bring in the same kernels as the true ones', () => {
  const kernelsAt = (length: number) =>
    PAIRS.map(([from, to]) => {
      const copy = { from: SHAPES[from](1, 1, length), to: SHAPES[to](1, 2, length) };
      const context = { limits: LARGEST, hasWholeVectors: true, isReady: () => true };
      const [first] = planCopy(
        { ...copy, conversion: null },
        { ...context, source: 'otherBuffer' },
      );
      return first.shader.name.split(/[ ,]/)[0];
    });
  const expected = kernelsAt(Math.max(...TRUE_SIZES));
  using _ = scaledDown({ from: PACKED, to: PACKED, type: 1 });
  expect(kernelsAt(LONG)).toEqual(expected);
  expect(expected).toEqual(expect.arrayContaining(['vectors', 'shuffle', 'rows', 'Uint8Array']));
});
