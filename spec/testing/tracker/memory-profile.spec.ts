import fc from 'fast-check';
import { Ledger, Memory } from '../../../lib/testing/tracker/ledger.js';
import { siteOf } from '../../../lib/testing/tracker/memory-profile.js';

const memoryAt = (line: number, byteLength: number) =>
  new Memory({
    kind: 'buffer',
    label: '',
    usage: 0,
    byteLength,
    stack: `    at /app.js:${line}:1`,
  });

const event = fc.record({
  waitMs: fc.constantFrom(0, 0, 0, 0.001, 0.3, 40),
  frees: fc.option(fc.nat(), { freq: 2 }),
  line: fc.integer({ min: 1, max: 4 }),
  byteLength: fc.nat(9),
});

test('the history and what was live at the peak agree with a list of every moment', () => {
  const property = fc.property(fc.array(event, { maxLength: 80, size: 'max' }), (events) => {
    let now = 0;
    const ledger = new Ledger(undefined, () => now);
    const live: Memory[] = [];
    const moments = events.map(({ waitMs, frees, line, byteLength }) => {
      now += waitMs;
      if (frees !== null && live.length > 0) live.splice(frees % live.length, 1)[0].countIn([]);
      else live[live.push(memoryAt(line, byteLength)) - 1].countIn([ledger]);
      return { now, live: [...live], total: live.reduce((sum, each) => sum + each.byteLength, 0) };
    });
    const highest = (some: typeof moments) => some.reduce((a, b) => (b.total > a.total ? b : a));

    const { users, sites } = ledger.profile;
    const recorded = (bytes: readonly number[]) =>
      [...sites.values()].map(({ series }) => bytes[series] ?? 0);
    const bySite = ({ live }: (typeof moments)[number]) =>
      [...sites.keys()].map((site) =>
        live.reduce((sum, each) => sum + (siteOf(each.stack) === site ? each.byteLength : 0), 0),
      );
    for (const at of new Set(moments.map(({ now }) => Math.floor(now / users.columnMs)))) {
      const within = moments.filter(({ now }) => Math.floor(now / users.columnMs) === at);
      const { peak, atPeak, last } = users.columns[at];
      expect([peak, recorded(atPeak), recorded(last)]).toEqual([
        highest(within).total,
        bySite(highest(within)),
        bySite(within.at(-1)),
      ]);
    }
    const atPeak = highest([{ now: 0, live: [], total: 0 }, ...moments]).live;
    const found = ledger.profile.liveAtPeak();
    expect([found.length, atPeak.every((each) => found.includes(each))]).toEqual([
      atPeak.length,
      true,
    ]);
  });
  fc.assert(property, { seed: 1, numRuns: 150 });
});

test('a site is a line and its caller, whatever the columns and the engine beneath it', () => {
  const engine = '    at make (/app/node_modules/engine/buffers.js:9:1)';
  expect([
    siteOf('    at load (/app/scene.ts:7:3)\n    at /app/main.ts:1:1\n    at /app/start.ts:1:1'),
    siteOf(`${engine}\n    at async /app/scene.ts:7:40`),
    siteOf(engine),
    siteOf(''),
  ]).toEqual([
    '/app/scene.ts:7\n/app/main.ts:1',
    '/app/scene.ts:7',
    '/app/node_modules/engine/buffers.js:9',
    'an unknown place',
  ]);
});
