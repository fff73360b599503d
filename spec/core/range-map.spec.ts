import fc from 'fast-check';
import { RangeMap } from '../../lib/core/range-map.js';

const SIZE = 48;
const range = fc.tuple(fc.nat(SIZE), fc.nat(SIZE));

test('a range map holds what an array of its addresses would', () => {
  const steps = fc.array(fc.tuple(range, fc.boolean(), range), { maxLength: 60 });
  const property = fc.property(steps, (all) => {
    const map = new RangeMap<number>();
    const model = new Array(SIZE).fill(null);
    all.forEach(([[start, end], sets, [from, to]], value) => {
      if (sets) map.set(start, end, value);
      else map.delete(start, end);
      model.fill(sets ? value : null, start, end);

      const runs = [];
      for (let at = from; at < to; at++) {
        if (at > from && model[at] !== null && model[at] === model[at - 1]) runs.at(-1).end++;
        else if (model[at] !== null) runs.push({ start: at, end: at + 1, value: model[at] });
      }
      expect(map.within(from, to)).toEqual(runs);
      expect(model.map((_, at) => map.at(at)?.value ?? null)).toEqual(model);
      expect(map.isEmpty).toBe(model.every((each) => each === null));
    });
  });
  fc.assert(property, { seed: 2, numRuns: 150 });
});

test('ranges that are added in order do not make it deep', () => {
  const map = new RangeMap<number>();
  for (let at = 0; at < 100_000; at++) map.set(at, at + 1, at);
  expect(map.within(0, Infinity)).toHaveLength(100_000);
});
