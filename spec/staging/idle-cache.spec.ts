import { IdleCache, IdleLinks, keyOf } from '../../lib/staging/idle-cache.js';
import { Dice } from '../support/dice.js';

const itemOf = (id, size, usage): any => ({
  id,
  size,
  usage,
  key: keyOf(size, usage),
  links: new IdleLinks(),
});

test('it hands out the newest of a kind and discards the oldest of all, as a plain list would', () => {
  const dice = new Dice(12);
  const [maxBytes, maxCount] = [40, 12];
  const [discarded, expected] = [[], []];
  const cache = new IdleCache<any>({ maxBytes, maxCount }, (item) => discarded.push(item));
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
      expect(cache.take(keyOf(size, usage))).toBe(at < 0 ? undefined : list.splice(at, 1)[0]);
    } else {
      list.push(itemOf(id, size, usage));
      cache.put(list.at(-1));
      const bytes = () => list.reduce((sum, item) => sum + item.size, 0);
      while (bytes() > maxBytes || list.length > maxCount) expected.push(list.shift());
    }
  }
  expect(expected.length).toBeGreaterThan(500);
  expect(discarded.map(({ id }) => id)).toEqual(expected.map(({ id }) => id));
});

test('a full cache of half a million items makes room for as many more, oldest first', () => {
  const count = 500_000;
  let next = 0;
  const cache = new IdleCache<any>(
    { maxBytes: count },
    ({ id }) => void (next += Number(id === next)),
  );
  for (let item = 0; item < 2 * count; item++) cache.put(itemOf(item, 1, 0));
  expect(next).toBe(count);
});
