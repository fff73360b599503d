import fc from 'fast-check';
import { CommandLog } from '../../lib/commands/command-log.js';
import { tableBytes } from '../../lib/commands/range-list.js';
import { NO_SOURCE } from '../../lib/commands/range-table.js';
import { CHAIN, Scheduler } from '../../lib/commands/schedule.js';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { BIND, READ, TrackedResource, WRITE } from '../../lib/usage/tracked.js';

// The log and the scheduler are pure, so a buffer here is only an array of bytes. A table is read back
// from the rows that its kernel would get.

const LIMITS = { windowSize: 1 << 20, storageBindings: 8 };
const RUNS = Math.ceil(400 * Math.max(Number(process.env.RUNS ?? 1), 0.2));

function memory(length = 64): any {
  const tracked = new TrackedResource('', length);
  return { buffer: { tracked, bytes: new Uint8Array(length) }, tracked, bornAt: 0 };
}

function move(source, from, destination, to, length) {
  if (source) destination.bytes.set(source.bytes.slice(from, from + length), to);
  else destination.bytes.fill(from, to, to + length);
}

const copy = (source, from, destination, to, length) => ({
  record: (log) => log.addRange(source, from, destination, to, length),
  run: () => move(source?.buffer, from, destination.buffer, to, length),
});
const fill = (destination, to, length, value = 1) => copy(null, value, destination, to, length);

/** A command that adds the first byte of one range to each byte of another. */
function add(source, from, destination, to, length, outsidePass = false) {
  const run = () => {
    const term = source.buffer.bytes[from];
    for (let at = to; at < to + length; at++) destination.buffer.bytes[at] += term + 1;
  };
  const record = (log) => {
    log.access(source, from, from + 1, READ);
    log.access(destination, to, to + length, outsidePass ? WRITE : BIND);
    log.add({ outsidePass, run });
  };
  return { record, run };
}

/** A command that says nothing of what it touches. */
const barrier = (run = () => {}) => ({
  record: (log) => log.addBarrier({ outsidePass: true, run }),
  run,
});

/** The steps of a schedule. Each can be run, and a table runs its ranges backwards if it may. */
function schedule(commands, limits = LIMITS, log = new CommandLog(limits, true)) {
  const steps = [];
  for (const { record } of commands) record(log);
  new Scheduler(limits).run(log, {
    command: (command: any) => void steps.push({ ...command, count: 1 }),
    table(table) {
      const words = new Uint32Array(tableBytes(limits) / 4 + 1);
      const longest = table.writeRows(log.work.ranges.numbers, words, 1);
      const place = (binding, address) => [
        log.bufferAt(table.slots[binding]),
        table.windows[binding] * limits.windowSize + address,
      ];
      const ranges = Array.from({ length: words[1] }, (_, row): any => {
        const [from, to, length, bindings] = words.subarray(5 + 4 * row);
        const [source, destination] = [bindings & 0xff, bindings >> 8];
        expect(Math.max(source % NO_SOURCE, destination)).toBeLessThan(table.bindingCount);
        const origin = source === NO_SOURCE ? [null, from] : place(source, from);
        return [...origin, ...place(destination, to), length];
      });
      expect(table.slots.slice(0, table.bindingCount)).not.toContain(-1);
      expect(table.bindingCount).toBeLessThanOrEqual(limits.storageBindings);
      expect(longest).toBe(Math.max(...ranges.map((range) => range[4])));
      const { isSequential } = table;
      const inOrder = isSequential ? ranges : ranges.toReversed();
      const run = () => inOrder.forEach((range: Parameters<typeof move>) => move(...range));
      steps.push({ count: ranges.length, isSequential, run });
    },
  });
  log.recycle(log.reset());
  return steps;
}

const sizes = (commands, limits = LIMITS) => schedule(commands, limits).map(({ count }) => count);
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at)).flat();

const [a, b] = [memory(), memory()];

test.each<[string, number[], any[]]>([
  ['disjoint ranges', [2], [copy(a, 0, b, 0, 4), copy(a, 0, b, 4, 4)]],
  ['ranges that write one word', [1, 1], [copy(a, 0, b, 0, 3), copy(a, 8, b, 3, 1)]],
  ['a read of a word that was written', [1, 1], [fill(a, 3, 1), copy(a, 0, b, 0, 1)]],
  ['a read of what was just written', [1, 1], [copy(a, 0, a, 16, 4), copy(a, 16, a, 32, 4)]],
  ['a write to what was just read', [1, 1], [copy(a, 0, a, 16, 4), copy(a, 32, a, 0, 4)]],
  ['the same addresses in two buffers', [2], [copy(a, 0, b, 16, 4), copy(a, 16, b, 0, 4)]],
  ['a write to what was read before any write', [1, 1], [copy(a, 0, b, 0, 4), fill(a, 0, 4)]],
  [
    'the same, among ranges of other sizes',
    [1, 1, 2],
    [fill(b, 0, 4), copy(a, 32, b, 0, 4), fill(a, 0, 4), fill(a, 16, 20)],
  ],
  ['a command that writes what a range read', [1, 1], [copy(a, 0, a, 8, 4), add(b, 0, a, 0, 4)]],
  ['a read of what a command wrote', [1, 1], [add(b, 0, a, 0, 4), copy(a, 0, a, 8, 4)]],
  ['a fill and a copy', [2], [fill(a, 0, 4), copy(a, 4, b, 0, 4)]],
  ['ranges around a barrier', [1, 1, 1], [fill(a, 0, 4), barrier(), fill(b, 0, 4)]],
  ['ranges around a command', [1, 2], [fill(a, 0, 4), add(a, 8, a, 16, 4), fill(a, 4, 4)]],
  [
    'ranges beside a written one',
    [1, 2],
    [fill(a, 4, 4), copy(a, 4, a, 0, 4), copy(a, 4, a, 8, 4)],
  ],
  [
    'two interleaved pairs of a fill and its copy',
    [2, 2],
    [fill(a, 0, 4), copy(a, 0, b, 0, 4), fill(a, 4, 4), copy(a, 4, b, 4, 4)],
  ],
  [
    'ranges on both sides of one that is written again',
    [3, 3],
    [fill(a, 0, 4), fill(a, 4, 4), fill(a, 8, 4), fill(a, 4, 4), fill(a, 0, 4), fill(a, 8, 4)],
  ],
])('%s become steps of %j ranges', (_, expected, commands) => {
  expect(sizes(commands)).toEqual(expected);
});

test('a range that starts a window does not take the binding of the one before it', () => {
  const limits = { windowSize: 64, storageBindings: 8 };
  const [from, to] = [memory(128), memory(128)];
  const rowsOf = (commands) => {
    const log = new CommandLog(limits, true);
    const words = new Uint32Array(16);
    for (const { record } of commands) record(log);
    new Scheduler(limits).run(log, {
      command() {},
      table: (t) => t.writeRows(log.work.ranges.numbers, words, 0),
    });
    return [...words.subarray(8, 12)];
  };
  const first = copy(from, 0, to, 0, 4);
  expect(rowsOf([first, copy(from, 64, to, 8, 4)])).toEqual([0, 8, 4, 0x102]);
  expect(rowsOf([first, copy(from, 8, to, 64, 4)])).toEqual([8, 0, 4, 0x200]);
});

test('a row has its addresses within their windows, however high those are', () => {
  const limits = { windowSize: 2 ** 30, storageBindings: 8 };
  const log = new CommandLog(limits, true);
  log.addRange(a, 5 * 2 ** 30 + 8, b, 2 ** 32 - 4, 4);
  log.addRange(null, 0xfedcba98, b, 3 * 2 ** 30 + 16, 4);
  const words = new Uint32Array(12);
  let windows;
  new Scheduler(limits).run(log, {
    command() {},
    table(table) {
      table.writeRows(log.work.ranges.numbers, words, 0);
      windows = table.windows.slice(0, table.bindingCount);
    },
  });
  expect(windows).toEqual([5, 3]);
  expect([...words.subarray(4)]).toEqual([8, 2 ** 30 - 4, 4, 0x100, 0xfedcba98, 16, 4, 0x1ff]);
});

test('the native copies of a level come before its dispatches', () => {
  const steps = schedule([add(a, 0, b, 0, 4), add(a, 0, b, 4, 4, true), add(a, 0, b, 8, 4)]);
  expect(steps.map(({ outsidePass }) => outsidePass)).toEqual([true, false, false]);
});

test('a table binds as many buffers as the device allows', () => {
  const uploads = times(15, () => copy(a, 0, memory(), 0, 4));
  expect(sizes(uploads)).toEqual([7, 7, 1]);
  expect(sizes(uploads, { ...LIMITS, storageBindings: 4 })).toEqual([3, 3, 3, 3, 3]);
});

test('a table has as many rows as fit a uniform', () => {
  const long = memory(8192);
  expect(sizes(times(2048, (at) => fill(long, 4 * at, 4)))).toEqual([1023, 1023, 2]);
});

test('ranges that take turns among many buffers find the table that binds theirs', () => {
  const many = times(14, () => memory());
  const turns = (make) => [0, 4, 8].flatMap((at) => many.map((each, nth) => make(each, at, nth)));
  expect(sizes(turns((each, at) => copy(a, 0, each, at, 4)))).toEqual([21, 21]);
  const gathered = memory(256);
  const gather = (each, at, nth) => copy(each, 0, gathered, 16 * nth + at, 4);
  expect(sizes(turns(gather))).toEqual([21, 21]);
});

describe('a chain of levels', () => {
  const long = memory(4 * THRESHOLDS.chainLink);
  const chain = (levels, length = 4, width = 1) =>
    times(levels, () => times(width, (at) => fill(long, at * THRESHOLDS.chainLink, length)));
  const { minLevels, maxRangesPerLevel } = CHAIN;

  test('is one sequential table when it is long and its links are small', () => {
    const steps = schedule(chain(minLevels, THRESHOLDS.chainLink, maxRangesPerLevel));
    expect(steps).toMatchObject([{ isSequential: true, count: minLevels * maxRangesPerLevel }]);
  });

  test.each([
    ['short', chain(minLevels - 1)],
    ['made of long ranges', chain(minLevels, THRESHOLDS.chainLink + 1)],
    ['wide', chain(minLevels, 4, maxRangesPerLevel + 1)],
    ['beside dispatches', times(minLevels, () => [fill(a, 0, 4), add(b, 0, b, 4, 4)])],
    ['beside native copies', times(minLevels, () => [fill(a, 0, 4), add(b, 0, b, 4, 4, true)])],
  ])('stays apart when it is %s', (_, commands) => {
    expect(schedule(commands).some(({ isSequential }) => isSequential)).toBe(false);
  });

  test('goes on in another table when one is full', () => {
    expect(schedule(chain(1030))).toMatchObject([
      { isSequential: true, count: 1023 },
      { isSequential: true, count: 7 },
    ]);
  });
});

test('a schedule gives the result of the order of the calls', () => {
  const step = fc.record({
    kind: fc.constantFrom('copy', 'copy', 'copy', 'fill', 'fill', 'add', 'native', 'barrier'),
    numbers: fc.array(fc.nat(4095), { minLength: 5, maxLength: 5 }),
  });
  const programs = fc.record({
    windowSize: fc.constantFrom(64, 256, 4096),
    windows: fc.integer({ min: 1, max: 3 }),
    storageBindings: fc.integer({ min: 2, max: 8 }),
    buffers: fc.integer({ min: 1, max: 12 }),
    longest: fc.constantFrom(4, 16, 64),
    onlyRanges: fc.boolean(),
    steps: fc.array(step, { maxLength: 300, size: 'max' }),
  });
  // A log is used again and again, for the limits that it was made with.
  const logs = new Map<number, CommandLog>();
  const property = fc.property(programs, ({ windowSize, windows, longest, ...given }) => {
    const all = times(given.buffers, () => memory(windows * windowSize));
    const commands = given.steps.map(({ kind, numbers }) => {
      const length = 1 + (numbers[0] % longest);
      const [source, destination] = [1, 2].map((at) => all[numbers[at] % all.length]);
      // A range lies within one window, and its two sides share no word.
      const [from, to] = [3, 4].map((at) => {
        const window = (numbers[at] >> 8) % windows;
        return window * windowSize + (numbers[at] % (Math.min(windowSize, 256) - length + 1));
      });
      const overlaps = source === destination && Math.abs(from - to) < length + 4;
      if (kind === 'copy' && !overlaps) return copy(source, from, destination, to, length);
      if (kind === 'copy' || kind === 'fill' || given.onlyRanges) {
        return fill(destination, to, length, numbers[1] & 0xff);
      }
      const command = add(source, from, destination, to, length, kind === 'native');
      return kind === 'barrier' ? barrier(command.run) : command;
    });
    const resultOf = (steps) => {
      all.forEach(({ buffer }, nth) => buffer.bytes.set(buffer.bytes.map((_, at) => at * 7 + nth)));
      for (const { run } of steps) run();
      return Buffer.concat(all.map(({ buffer }) => buffer.bytes));
    };
    const limits = { windowSize, storageBindings: given.storageBindings };
    if (!logs.has(windowSize)) logs.set(windowSize, new CommandLog(limits, true));
    const steps = schedule(commands, limits, logs.get(windowSize));
    expect(steps.reduce((sum, { count }) => sum + count, 0)).toBe(commands.length);
    expect(resultOf(steps).equals(resultOf(commands))).toBe(true);
  });
  fc.assert(property, { seed: 3, numRuns: RUNS });
});
