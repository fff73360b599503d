// What the page holds. How it behaves in a browser is tried in spec/package/memory-report.trial.ts.

import { ArenaResource, makeShared, makeUnique, PoolResource } from 'gpu-ptr';
import { scratchStats, trimScratch } from 'gpu-ptr';
import { trackMemory } from 'gpu-ptr/testing';
import { toHtml } from '../../../lib/testing/report/html/page.js';
import { Ledger, Memory } from '../../../lib/testing/tracker/ledger.js';
import { formatBytes } from '../../../lib/testing/report/summary.js';
import { device } from '../../support/device.js';

const textOf = (html: string) => html.replace(/<[^>]*>/g, '');

function rowsOf(page: string, moment: string, grouping: string): string[][] {
  const [, body] = new RegExp(`class="at-${moment} by-${grouping}">(.*?)</tbody>`, 's').exec(page);
  return body.split('\n').map((row) => row.split('</td>').slice(0, -1).map(textOf));
}

const legendsOf = (page: string) =>
  [...page.matchAll(/<ul class="legend">(.*?)<\/ul>/gs)].map(([, items]) =>
    items.split('</li>').slice(0, -1).map(textOf),
  );

/** Counts an allocation with this stack in a ledger, as a check would. */
function allocate(ledger: Ledger, byteLength: number, frames: string[], label = '') {
  const stack = frames.map((frame) => `    at ${frame}`).join('\n');
  const memory = new Memory({ kind: 'buffer', label, byteLength, usage: 0, stack });
  memory.countIn([ledger]);
  return memory;
}

test('the tables give what was live at the peak and at the end, by site, label and kind', () => {
  using tracker = trackMemory({ device });
  const bytes = (length: number, label: string) =>
    makeUnique(device, Uint8Array, length, { label });
  using kept = bytes(16, 'kept');
  bytes(4, 'gone before').dispose();
  const image = device.createTexture({ label: 'brief', size: [4, 4], format: 'r8unorm', usage: 4 });
  bytes(64, 'brief').dispose();
  image.destroy();
  using late = bytes(8, 'late');

  const page = tracker.toHtml();
  const site = expect.stringMatching(/^report\/html\.spec\.ts:\d+$/);
  const helper = expect.stringMatching(/^report\/html\.spec\.ts:\d+ from report\S+:\d+$/);
  const several = expect.stringContaining(', ');
  expect(rowsOf(page, 'peak', 'site')).toEqual([
    ['64 bytes', '1', helper, 'brief', 'buffer'],
    ['16 bytes', '1', helper, 'kept', 'buffer'],
    ['16 bytes', '1', site, 'brief', 'texture'],
  ]);
  expect(rowsOf(page, 'peak', 'label')).toEqual([
    ['80 bytes', '2', several, 'brief', 'buffer, texture'],
    ['16 bytes', '1', helper, 'kept', 'buffer'],
  ]);
  expect(rowsOf(page, 'end', 'kind')).toEqual([['24 bytes', '2', several, 'kept, late', 'buffer']]);
});

test('a forgotten clone of older memory is in the table of the end', () => {
  using older = makeShared(device, Uint8Array, 4, { label: 'older' });
  using tracker = trackMemory();
  using clone = older.clone();
  expect(rowsOf(tracker.toHtml(), 'end', 'label')).toEqual([
    ['4 bytes', '1', expect.stringContaining('html.spec.ts'), 'older', 'buffer'],
  ]);
});

test('a page of nothing says so', () => {
  const page = toHtml(new Ledger());
  expect(rowsOf(page, 'peak', 'site')).toEqual([['Nothing was live.']]);
  expect(page).not.toMatch(/NaN|Infinity|undefined|id="kept"/);
});

describe("the library's memory", () => {
  beforeEach(() => trimScratch(device));
  const idleIn = (page: string) => legendsOf(page)[1][1].replace('Idle in pools and arenas: ', '');

  test("scratch is shown apart from the user's memory", async () => {
    using tracker = trackMemory({ device });
    using owner = makeUnique(device, Uint8Array, 1 << 20);
    await owner.read();
    const most = formatBytes(scratchStats(device).reservedBytes);
    trimScratch(device);
    const page = tracker.toHtml();
    expect(most).toMatch(/MiB/);
    expect(legendsOf(page)[1][0]).toBe(`Scratch: 0 bytes at the end, ${most} at most`);
    expect(page).toContain('1 MiB live, after a peak of 1 MiB.');
  });

  test('idle memory is followed from before the tracker started until it is disposed', () => {
    using pool = new PoolResource(device);
    makeUnique(pool, Uint8Array, 4096).dispose();
    using tracker = trackMemory({ device });
    expect(idleIn(tracker.toHtml())).toBe('4 KiB at the end, 4 KiB at most');
    makeUnique(pool, Uint8Array, 8192).dispose();
    using reused = makeUnique(pool, Uint8Array, 4096);
    expect(idleIn(tracker.toHtml())).toBe('8 KiB at the end, 12 KiB at most');
    pool.trim();
    tracker.dispose();
    reused.dispose();
    expect(idleIn(tracker.toHtml())).toBe('0 bytes at the end, 12 KiB at most');
  });

  test('a pool on an arena counts each idle byte once', () => {
    using tracker = trackMemory();
    using arena = new ArenaResource(device, { slabBytes: 64 << 10 });
    using pool = new PoolResource(arena);
    arena.reserve(1024);
    expect(idleIn(tracker.toHtml())).toBe('64 KiB at the end, 64 KiB at most');
    using owner = makeUnique(pool, Uint8Array, 4096);
    makeUnique(pool, Uint8Array, 8192).dispose();
    expect(idleIn(tracker.toHtml())).toBe('60 KiB at the end, 64 KiB at most');
  });
});

test('the eight largest sites get a band, with those that free the least at the bottom', () => {
  const ledger = new Ledger();
  const brief = allocate(ledger, 100, ['/src/app.js:100:1']);
  for (let line = 1; line <= 10; line++) allocate(ledger, line, [`/src/app.js:${line}:1`]);
  brief.countIn([]);
  const names = [4, 5, 6, 7, 8, 9, 10, 100].map((line) => `src/app.js:${line} `);
  expect(legendsOf(toHtml(ledger))).toEqual([[...names, 'other lines']]);
});

test("a stack keeps the user's frames below any depth of engine", () => {
  const ledger = new Ledger();
  const engine = Array.from({ length: 200 }, (_, at) => `f (/node_modules/engine/e.js:${at}:1)`);
  allocate(ledger, 4, [...engine, 'load (/src/app.js:7:3)']);
  expect(toHtml(ledger)).toMatch(/e\.js:0:1.*188 frames.*class="own">load \(\/src\/app\.js:7:3/);
});

test('thousands of sites with long labels and deep stacks make a page of under a megabyte', () => {
  let now = 0;
  const ledger = new Ledger(undefined, () => now++);
  // This is more than the page shows of a label or a frame.
  const long = 'x'.repeat(220);
  const allocateMany = (from: number) =>
    Array.from({ length: 2000 }, (_, at) => {
      const frames = Array.from({ length: 30 }, () => `${long} (/src/${long}.js:${from + at}:1)`);
      return allocate(ledger, 1024, frames, `${at % 100}${long}${from}`);
    });
  const first = allocateMany(0);
  for (const memory of first) memory.countIn([]);
  allocateMany(2000);
  const page = toHtml(ledger);
  expect(page.length).toBeLessThan(1_000_000);
  expect(rowsOf(page, 'end', 'site').at(-1)).toEqual([
    '1.9 MiB',
    '1,940',
    'in 1,940 more groups, none of them larger',
  ]);
});
