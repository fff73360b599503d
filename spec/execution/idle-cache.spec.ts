import { IdleCache } from '../../lib/execution/idle-cache.js';
import { Dice } from '../support/dice.js';

test('it hands out the newest of a kind and discards the oldest of all, as a plain list would', () => {
  const dice = new Dice(12);
  const [maxBytes, maxCount] = [40, 12];
  const [discarded, expected] = [[], []];
  const cache = new IdleCache(maxBytes, (item) => discarded.push(item), maxCount);
  let list = [];
  for (let id = 0; id < 5000; id++) {
    const [size, usage] = [1 + dice.below(6), dice.below(2)];
    if (dice.oneIn(100)) {
      const unwanted = (item) => item.size === size;
      cache.discard(unwanted);
      expected.push(...list.filter(unwanted));
      list = list.filter((item) => !unwanted(item));
    } else if (dice.oneIn(2)) {
      const at = list.findLastIndex((item) => item.size === size && item.usage === usage);
      expect(cache.take(size, usage)).toBe(at < 0 ? undefined : list.splice(at, 1)[0]);
    } else {
      list.push({ id, size, usage });
      cache.put(size, usage, list.at(-1));
      const bytes = () => list.reduce((sum, item) => sum + item.size, 0);
      while (bytes() > maxBytes || list.length > maxCount) expected.push(list.shift());
    }
  }
  expect(expected.length).toBeGreaterThan(500);
  expect(discarded).toEqual(expected);
});

test('a full cache of half a million items makes room for as many more, oldest first', () => {
  const count = 500_000;
  let next = 0;
  const cache = new IdleCache<number>(count, (item) => void (next += Number(item === next)));
  for (let item = 0; item < 2 * count; item++) cache.put(1, 0, item);
  expect(next).toBe(count);
});
