// Every small layout is held against the plain list of its elements' addresses.

import { Layout, overlapInPart } from '../../lib/core/layout.js';

type Fields = ConstructorParameters<typeof Layout>;

const upTo = (count: number) => [...Array(count).keys()];

/** Walks from one element to the next, so that it shares no formula with the code under test. */
function addressesOf(
  { byteOffset, length, step, width, rowStride, column }: Layout,
  count = length,
) {
  let address = byteOffset;
  return upTo(count).map(() => {
    const here = address;
    address += step;
    if (++column === width) [address, column] = [address - width * step + rowStride, 0];
    return here;
  });
}

const bytesOf = (layout: Layout) =>
  addressesOf(layout).flatMap((address) => upTo(layout.size).map((byte) => address + byte));

const repeats = (layout: Layout) =>
  addressesOf(layout).some((address, at, all) => address <= all[at - 1]);

function layouts(size: number, offsets: number[], lengths: number[]) {
  const all: Layout[] = [];
  for (const byteOffset of offsets) {
    for (const length of lengths) {
      for (const step of [size, 2 * size, 3 * size]) {
        all.push(new Layout(size, byteOffset, length, step));
        for (const width of [1, 2, 3, 4]) {
          const row = (width - 1) * step + size;
          for (const rowStride of [0, row, row + size, row + 4 * size]) {
            for (const column of upTo(width)) {
              all.push(new Layout(size, byteOffset, length, step, width, rowStride, column));
            }
          }
        }
      }
    }
  }
  return all;
}

const ALL = [1, 4].flatMap((size) => layouts(size, [64, 64 + size, 72], upTo(10)));
const ASCENDING = ALL.filter((layout) => !repeats(layout));

/** Compares as JSON, since `expect` is too slow to call for each of so many cases. */
function agree<T>(cases: T[], actual: (each: T) => unknown, expected: (each: T) => unknown) {
  const wrong = cases.find(
    (each) => JSON.stringify(actual(each)) !== JSON.stringify(expected(each)),
  );
  expect(wrong && [wrong, actual(wrong)]).toEqual(wrong && [wrong, expected(wrong)]);
  expect(cases.length).toBeGreaterThan(0);
}

const refusal = expect.objectContaining({
  code: 'range',
  message: expect.stringMatching(/cannot \w+ the layout/),
});

test('a layout knows the addresses of its elements, their bytes and their end', () =>
  agree(
    ALL,
    (each) => [upTo(each.length).map((at) => each.addressOf(at)), each.byteLength, each.end],
    (each) => [
      addressesOf(each),
      bytesOf(each).length,
      bytesOf(each).at(-1) + 1 || each.byteOffset,
    ],
  ));

test('a layout is packed if its elements are adjacent and in one row', () =>
  agree(
    ALL,
    (each) => each.packed,
    ({ length, size, step, width, column }) =>
      length < 2 || (step === size && (width === 0 || length <= width - column)),
  ));

test('a slice has those elements, and a moved layout has all of them elsewhere', () => {
  const firsts = (each: Layout) => upTo(each.length + 1);
  agree(
    ALL,
    (each) => firsts(each).map((at) => addressesOf(each.slice(at))),
    (each) => firsts(each).map((at) => addressesOf(each).slice(at)),
  );
  agree(
    ALL,
    (each) => addressesOf(each.slice(0, each.length >> 1).movedTo(each.byteOffset + 8)),
    (each) => addressesOf(each, each.length >> 1).map((address) => address + 8),
  );
});

test('an address leads to the first element that starts there or later', () => {
  const probes = (each: Layout) =>
    upTo(each.end - each.byteOffset).map((at) => each.byteOffset + at);
  const before = (each: Layout) => {
    const all = addressesOf(each);
    return probes(each).map((probe) => all.filter((address) => address < probe).length);
  };
  agree(ASCENDING, (each) => probes(each).map((probe) => each.indexFrom(probe)), before);
  agree(
    ASCENDING,
    (each) => [...probes(each), each.end, 999].map((probe) => each.countBefore(probe)),
    (each) => [...before(each), each.length, each.length],
  );
});

test('a row that repeats lies before an address past its end, and cannot be searched', () => {
  const pattern = new Layout(4, 20, 11, 4, 4, 0, 1);
  expect(pattern.countBefore(32)).toBe(11);
  expect(() => pattern.countBefore(31)).toThrow(refusal);
  expect(() => pattern.indexFrom(28)).toThrow(refusal);
});

test('a simplified layout has the same elements, and rows only if they are not evenly spaced', () => {
  agree(ALL, (each) => bytesOf(each.simplified()), bytesOf);
  agree(
    ASCENDING,
    (each) => each.simplified().width,
    ({ width, column, length }) => (width > 1 && column + length > width ? width : 0),
  );
  agree(
    ALL.filter(({ length }) => length <= 1),
    (each) => each.simplified().step,
    (each) => each.size,
  );
});

test('the alignment of the runs is the largest unit into which a layout can be cut', () => {
  const isCutInto = (layout: Layout, unit: number) =>
    bytesOf(layout).every((address, at, all) =>
      at % unit === 0 ? address % unit === 0 : address === all[at - 1] + 1,
    ) && layout.byteLength % unit === 0;
  const [filled, units] = [ALL.filter(({ length }) => length > 0), [16, 8, 4, 2, 1]];
  agree(filled, (each) => isCutInto(each, each.runAlignment(16)), Boolean);
  agree(
    filled.filter(({ width, step, size }) => width === 0 && step === size),
    (each) => [each.runAlignment(16), each.runAlignment(2)],
    (each) => [16, 2].map((max) => units.find((unit) => unit <= max && isCutInto(each, unit))),
  );
  agree(filled, (each) => bytesOf(each.simplified().regrouped(each.runAlignment(16))), bytesOf);
  expect(new Layout(4, 16, 12, 4, 8, 48, 4).runAlignment(16)).toBe(16);
});

test('two layouts overlap in part if they share an element and are not the same', () => {
  const pairs = [1, 2, 7].flatMap((length) => {
    const [a, b] = [[64], [64, 66, 68, 74, 88]].map((offsets) =>
      layouts(2, offsets, [length])
        .filter((layout) => !repeats(layout) && layout.width < 4)
        .map((layout) => ({ layout, addresses: addressesOf(layout) })),
    );
    return a.flatMap((left) => b.map((right) => [left, right]));
  });
  agree(
    pairs,
    ([a, b]) => [overlapInPart(a.layout, b.layout), overlapInPart(b.layout, a.layout)],
    ([{ addresses: a }, { addresses: b }]) =>
      Array(2).fill(a.some((address) => b.includes(address)) && a.join() !== b.join()),
  );
});

test.each<[string, Fields]>([
  ['a first element past the end of its row', [1, 0, 1, 1, 32, 64, 32]],
  ['a first element before its row', [1, 8, 1, 1, 4, 8, -1]],
  ['a column without rows', [1, 8, 4, 1, 0, 0, 1]],
  ['a row stride without rows', [1, 0, 4, 1, 0, 8]],
  ['rows that overlap', [4, 0, 6, 8, 3, 19]],
  ['rows that run backwards', [1, 64, 6, 1, 3, -4]],
  ['elements that overlap', [4, 0, 2, 3]],
  ['a part of an element', [4, 0, 1.5]],
  ['a part of an element in each row', [4, 0, 3, 4, 1.5, 16]],
  ['a negative length', [4, 0, -1]],
  ['a length that is no number', [4, 0, NaN]],
  ['a negative address', [4, -4, 1]],
])('a layout with %s is refused', (_, fields) => {
  expect(() => new Layout(...fields)).toThrow(refusal);
});

test('a layout is not regrouped across its gaps, or into parts of elements', () => {
  expect(() => new Layout(4, 0, 4, 8).regrouped(1)).toThrow(refusal);
  expect(() => new Layout(1, 0, 6).regrouped(4)).toThrow(refusal);
  expect(() => new Layout(1, 0, 8, 1, 4, 8, 2).regrouped(4)).toThrow(refusal);
});
