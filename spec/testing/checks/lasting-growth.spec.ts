import { findGrowth } from '../../../lib/testing/checks/check-growth.js';
import { liveAllocation, Memory, OwnerRecord } from '../../../lib/testing/tracker/ledger.js';

/** Watches an app as the command does. `frame` changes its lists of allocations, by label. */
async function leakingLabels(frame: (at: number, lists, make) => unknown) {
  const lists = { temporary: [], lost: [] };
  const make = (label, byteLength = 4) => {
    const stack = `    at ${label} (app.js:${label.length}:1)`;
    const memory = new Memory({ kind: 'buffer', label, byteLength, usage: 0, stack });
    lists[label].push(liveAllocation(new OwnerRecord('raw', stack, []), memory));
  };
  let at = 0;
  const step = () => Array.from({ length: 26 }, () => frame(at++, lists, make));
  const measure = () => ({ allocations: Object.values(lists).flat(), abandoned: [] });
  const growth = await findGrowth(step, { warmUp: 0, runs: 4, patience: 18 }, measure);
  return [...new Set(growth?.leaks.map(({ label }) => label))];
}

const bursts = (period: number) => (at, lists, make) =>
  at % period === period - 1 ? lists.temporary.splice(0) : make('temporary');
const slowLeak = (at, _, make) => at % 60 === 0 && make('lost');

test.each<[string, any, string[]]>([
  ['temporaries that are freed every 50 frames', bursts(50), []],
  ['temporaries that outlast both rounds', bursts(400), []],
  ['what has stopped loading', (at, _, make) => at < 150 && make('temporary'), []],
  ['a leak in every 60th frame', slowLeak, ['lost']],
  [
    'a leak beside bursts that rise',
    (...all: [0, 0, 0]) => [bursts(50)(...all), slowLeak(...all)],
    ['lost'],
  ],
  [
    'a leak beside bursts that fall',
    (...all: [0, 0, 0]) => [bursts(55)(...all), slowLeak(...all)],
    ['lost'],
  ],
  [
    'a target that swells and shrinks again',
    (at, lists, make) => [lists.temporary.pop(), make('temporary', 1000 - Math.abs(at - 400))],
    [],
  ],
  [
    'a target that only swells',
    (at, lists, make) => [lists.lost.pop(), make('lost', at)],
    ['lost'],
  ],
])('an app that is left to run is judged rightly for %s', async (_, frame, labels) => {
  expect(await leakingLabels(frame)).toEqual(labels);
});
