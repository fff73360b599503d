import fc from 'fast-check';
import { AccessHistory } from '../../lib/commands/access-history.js';

test('an access comes after exactly the levels that its span has gathered', () => {
  const access = fc.tuple(fc.nat(99), fc.nat(200), fc.integer({ min: 1, max: 12 }), fc.boolean());
  const history = new AccessHistory();
  const slots = fc.constantFrom(1, 2, 100);
  const accesses = fc.array(access, { maxLength: 400, size: 'max' });
  // Records of one size stay in the grid, and any others soon move to a tree.
  const evenFirst = fc.nat(400);
  // Their size and spacing say whether they fill cells, cross into the next, or overlap.
  const records = fc.tuple(fc.integer({ min: 1, max: 8 }), fc.integer({ min: 1, max: 11 }));
  const property = fc.property(
    slots,
    accesses,
    evenFirst,
    records,
    (slotCount, given, evenCount, [size, step]) => {
      const all = given.map(([pick, start, length, writes], at) =>
        at < evenCount
          ? ([pick, start - (start % step), size, writes] as const)
          : ([pick, start, length, writes] as const),
      );
      history.clear();
      const model = Array.from({ length: slotCount }, (_, slot) => {
        history.open(slot);
        return { written: new Array(212).fill(0), used: new Array(212).fill(0) };
      });
      return all.every(([pick, start, length, writes]) => {
        const slot = pick % slotCount;
        const end = start + length;
        // A span keeps the highest level of all that it has covered.
        const [written, used] = Object.values(model[slot]).map((words) => {
          const highest = Math.max(...words.slice(start, end));
          words.fill(highest, start, end);
          return highest;
        });
        const span = history.spanOf(slot, 4 * start + (pick % 4), 4 * end);
        const before = history.levelBefore(span, writes);
        history.record(span, writes, before + 1);
        if (writes) model[slot].written.fill(before + 1, start, end);
        model[slot].used.fill(Math.max(used, before + 1), start, end);
        return before === (writes ? used : written);
      });
    },
  );
  fc.assert(property, {
    seed: 5,
    numRuns: Math.ceil(400 * Math.max(Number(process.env.RUNS ?? 1), 0.2)),
  });
});

test('addresses past 31 bits conflict with each other, and not with lower ones', () => {
  const history = new AccessHistory();
  history.open(0);
  history.record(history.spanOf(0, 2 ** 35, 2 ** 35 + 1), true, 7);
  expect(history.levelBefore(history.spanOf(0, 0, 1), true)).toBe(0);
  expect(history.levelBefore(history.spanOf(0, 2 ** 35, 2 ** 40), false)).toBe(7);
  expect(history.levelBefore(history.spanOf(0, 20, 2 ** 48), false)).toBe(7);
});

test('a full grid finds each of its spans again', () => {
  const history = new AccessHistory();
  const places = Array.from({ length: 24_000 }, (_, at) => [at % 5, 16 * Math.floor(at / 5)]);
  for (let slot = 0; slot < 5; slot++) history.open(slot);
  const spanAt = ([slot, start]) => history.spanOf(slot, start, start + 16);
  places.forEach((place: any, at) => history.record(spanAt(place), true, at + 1));
  const levels = places.map((place: any) => history.levelBefore(spanAt(place), false));
  expect(levels.every((level, at) => level === at + 1)).toBe(true);
});

test('a later read at a lower level does not let a write come sooner', () => {
  const history = new AccessHistory();
  for (const slot of [0, 1, 2]) history.open(slot);
  const [read, other] = [history.spanOf(0, 0, 4), history.spanOf(0, 4, 8)];
  history.record(read, false, 5);
  history.record(read, false, 2);
  expect(history.addCopy(read, other, 0)).toBe(1);
  expect(history.levelBefore(read, true)).toBe(5);
  history.addEarlyRead(1, 7);
  history.addEarlyRead(1, 3);
  expect([1, 2].map((slot) => history.levelBefore(history.spanOf(slot, 0, 4), true))).toEqual([
    7, 0,
  ]);
});

test('high addresses are as exact as low ones, up to 8 GiB', () => {
  const history = new AccessHistory();
  const high = 2 ** 32;
  history.open(0);
  history.record(history.spanOf(0, high, high + 4), true, 7);
  const levelAt = (start) => history.levelBefore(history.spanOf(0, start, start + 4), false);
  expect([high - 4, high + 4, high].map(levelAt)).toEqual([0, 0, 7]);
});

/** Writes each range at a level of its own, and gives the levels that reads of them then come after. */
function levelsAfterWriting(ranges: number[][], asked = ranges) {
  const history = new AccessHistory();
  for (const slot of new Set(ranges.map(([slot]) => slot))) history.open(slot);
  const spanOf = ([slot, start, end]: number[]) => history.spanOf(slot, start, end);
  ranges.forEach((range, at) => history.record(spanOf(range), true, at + 1));
  return asked.map((range) => history.levelBefore(spanOf(range), false));
}

const counting = (length: number) => Array.from({ length }, (_, at) => at + 1);

test.each([1, 65, 5000, 40_000])('the same addresses of %i resources stay apart', (slots) => {
  const ranges = counting(3 * slots).map((nth) => {
    const start = 16 * [0, 32_768, 4095][(nth - 1) % 3];
    return [Math.floor((nth - 1) / 3), start, start + 16];
  });
  expect(levelsAfterWriting(ranges)).toEqual(counting(3 * slots));
});

test('a first span is found from its next cell, even if the grid had no room for it', () => {
  const slots = counting(16_000).map((nth) => nth - 1);
  const ranges = slots.flatMap((slot) => [
    [slot, 8, 24],
    [slot, 16 * 70_001, 16 * 70_002],
  ]);
  const tails = slots.map((slot) => [slot, 16, 20]);
  expect(levelsAfterWriting(ranges, tails)).toEqual(slots.map((slot) => 2 * slot + 1));
});

test('an access that ends with a shorter span is not taken for it', () => {
  const ranges = [
    [0, 64, 80],
    [0, 8, 16],
    [0, 96, 112],
    [0, 0, 16],
  ];
  expect(levelsAfterWriting(ranges, [[0, 0, 4]])).toEqual([4]);
});

test('an empty access counts as one word', () => {
  expect(levelsAfterWriting([[0, 8, 8]], [[0, 8, 12]])).toEqual([1]);
});

test.each([0, 1])('spans are split at the moment that their store grows (%i more)', (more) => {
  const others = counting(more).map(() => [1, 0, 4]);
  const cuts = counting(100).map((nth) => [0, 8 * nth, 8 * nth + 4]);
  const levels = levelsAfterWriting([[0, 0, 1024], ...others, ...cuts], cuts);
  expect(levels).toEqual(counting(100).map((nth) => nth + 1 + more));
});
