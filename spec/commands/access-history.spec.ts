import fc from 'fast-check';
import { AccessHistory } from '../../lib/commands/access-history.js';

test('an access comes after exactly the levels that its span has gathered', () => {
  const access = fc.tuple(fc.nat(99), fc.nat(200), fc.integer({ min: 1, max: 12 }), fc.boolean());
  const history = new AccessHistory();
  const slots = fc.constantFrom(1, 2, 100);
  const accesses = fc.array(access, { maxLength: 400, size: 'max' });
  // Records of one size stay in the grid, and any others soon move to a tree.
  const evenFirst = fc.nat(400);
  const property = fc.property(slots, accesses, evenFirst, (slotCount, given, evenCount) => {
    const all = given.map(([pick, start, length, writes], at) =>
      at < evenCount
        ? ([pick, start - (start % 3), 3, writes] as const)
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
  });
  fc.assert(property, { seed: 5, numRuns: Math.ceil(400 * Number(process.env.RUNS ?? 1)) });
});

test('addresses past 31 bits conflict with each other, and not with lower ones', () => {
  const history = new AccessHistory();
  history.open(0);
  history.record(history.spanOf(0, 2 ** 35, 2 ** 35 + 1), true, 7);
  expect(history.levelBefore(history.spanOf(0, 0, 1), true)).toBe(0);
  expect(history.levelBefore(history.spanOf(0, 2 ** 35, 2 ** 40), false)).toBe(7);
  expect(history.levelBefore(history.spanOf(0, 20, 2 ** 48), false)).toBe(7);
});
