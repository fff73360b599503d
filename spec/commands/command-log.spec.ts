// The log is the timeline's usage scope too: frees and lost work go by what it says was accessed.

import fc from 'fast-check';
import { CommandLog } from '../../lib/commands/command-log.js';
import { Region } from '../../lib/commands/region.js';
import { UINT32 } from '../../lib/core/element-types.js';
import { Layout } from '../../lib/core/layout.js';
import { BIND, clock, READ, TrackedResource, WRITE } from '../../lib/usage/tracked.js';
import { SEES_ALL } from '../../lib/usage/usage-scope.js';

function memory(label: string, { bornAt = 0, isPage = false } = {}): any {
  const tracked = Object.assign(new TrackedResource(label, 1024), { bornAt });
  return { buffer: { tracked, isPage }, tracked, bornAt };
}

const command = { outsidePass: false, encode() {} };

/** A log whose scope notes each use as `label` or, for a write, `label!`. */
function open(isTimeline = true) {
  const log = new CommandLog({ windowSize: 256, storageBindings: 8 }, isTimeline);
  const counted = [];
  const count = ({ label }, writes) => counted.push(writes ? `${label}!` : label);
  log.scope = { count, addUnknown: (until) => counted.push(until) } as any;
  return { log, counted };
}

const commandsIn = (log: CommandLog) =>
  [...log.work.commands()].map(({ accesses, time, blindUntil }) => [
    time - clock.now,
    blindUntil,
    ...accesses.map(({ resource, start, end, mode, bornAt, runs }) =>
      [resource.label, start, end, mode, bornAt, runs?.count ?? 1].join(),
    ),
  ]);

beforeEach(() => void (clock.now += 10));

test('a range is a read and a write, and a page or a fill has no read', () => {
  const { log, counted } = open();
  const [a, b] = [memory('a', { bornAt: 3 }), memory('b', { bornAt: 4 })];
  log.addRange(a, 8, b, 16, 5);
  log.addRange(memory('page', { isPage: true }), 0, a, 32, 4);
  log.addRange(null, 7, b, 40, 4);
  expect(commandsIn(log)).toEqual([
    [0, null, `a,8,13,${READ},3,1`, `b,16,21,${WRITE},0,1`],
    [0, null, `a,32,36,${WRITE},0,1`],
    [0, null, `b,40,44,${WRITE},0,1`],
  ]);
  expect(counted).toEqual(['a', 'b!', 'a!', 'b!']);
});

test.each([true, false])('any other command has all that it accessed (scope: %p)', (hasScope) => {
  const { log, counted } = open();
  if (!hasScope) log.scope = null;
  const [a, texture, page] = [memory('a'), memory('t'), memory('page', { isPage: true })];
  const region = (allocation, layout) => Region.of(allocation, UINT32, layout);
  log.accessRegion(region(a, new Layout(4, 0, 4)), READ);
  log.accessRegion(region(page, new Layout(4, 0, 2, 8)), READ);
  log.accessRegion(region(a, new Layout(4, 64, 3, 8)), WRITE);
  log.add(command, 12);
  log.accessTracked(texture.tracked, null, 0, 9, READ);
  log.accessTracked(texture.tracked, null, 9, 20, BIND, { count: 2, forEach() {} });
  log.accessUnknown(5);
  log.addBarrier(command);
  expect(commandsIn(log)).toEqual([
    [0, null, `a,0,16,${READ},0,1`, `a,64,84,${WRITE},0,3`],
    [0, 5, `t,0,9,${READ},0,1`, `t,9,20,${BIND},0,2`],
  ]);
  expect([log.workBytes, log.objectCount, log.blindUntil]).toEqual([12, 2, 5]);
  expect(counted).toEqual(hasScope ? ['a', 'a!', 't', 't!', 5] : []);
});

test('ranges and other commands are spelled out in the order of the calls, each with its time', () => {
  const [a, b] = [memory('a'), memory('b')];
  // Two blocks of one buffer, of which the second is the younger.
  const sources = [null, a, { ...a, bornAt: 2 }];
  const step = fc.record({
    kind: fc.constantFrom('range', 'range', 'range', 'range', 'range', 'object', 'tick'),
    source: fc.oneof({ weight: 8, arbitrary: fc.constant(1) }, fc.nat(2)),
    to: fc.oneof({ weight: 8, arbitrary: fc.nat(60) }, fc.nat(250)),
  });
  const { log } = open();
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    log.recycle(log.reset());
    const expected = steps.flatMap(({ kind, source: pick, to: word }, at) => {
      if (kind === 'tick') return (clock.now++, []);
      const [source, from, to] = [sources[pick], 12 * at, 4 * word];
      if (kind === 'range') {
        log.addRange(source, from, b, to, 3);
      } else {
        if (source) log.access(source, from, from + 3, READ);
        log.access(b, to, to + 3, WRITE);
        log.add(command);
      }
      const read = source ? [`a,${from},${from + 3},${READ},${source.bornAt},1`] : [];
      return [{ time: clock.now, accesses: [...read, `b,${to},${to + 3},${WRITE},0,1`] }];
    });
    expect(commandsIn(log)).toEqual(
      expected.map(({ time, accesses }) => [time - clock.now, null, ...accesses]),
    );
  });
  fc.assert(property, { seed: 7, numRuns: 300 });
});

test('each log knows its own resources, until it is reset', () => {
  const logs = [open(true).log, open(false).log];
  const [a, b, c] = ['a', 'b', 'c'].map((label) => memory(label));
  const known = () => logs.map((log) => [a, b, c].map(({ tracked }) => +log.has(tracked)).join(''));
  logs[0].addRange(a, 0, b, 0, 4);
  logs[1].addRange(b, 0, c, 0, 4);
  expect(known()).toEqual(['110', '011']);
  logs[0].accessUnknown(5);
  logs[0].recycle(logs[0].reset());
  logs[0].recycle(logs[0].reset());
  logs[0].addRange(null, 0, c, 0, 4);
  expect([known(), commandsIn(logs[0]).length]).toEqual([['001', '011'], 1]);
  expect(logs[0].blindUntil).toBe(SEES_ALL);
});

test('work that is kept for a later submit keeps no resource alive', () => {
  const { log } = open();
  log.addRange(memory('a'), 0, memory('b'), 0, 4);
  const work = log.reset();
  log.recycle(work);
  expect([...work.resources, ...work.backings].filter(Boolean)).toEqual([]);
});

test('a buffer that a pass brought in keeps its slot, and gets its backing later', () => {
  const { log } = open();
  const a = memory('a');
  const slot = log.slotOf(a.tracked, null);
  expect([log.slotOfBuffer(a.buffer), log.slotOf(a.tracked, null)]).toEqual([slot, slot]);
  expect(log.bufferAt(slot)).toBe(a.buffer);
});
