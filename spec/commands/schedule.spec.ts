import fc from 'fast-check';
import { RangeCopy, RangeTable } from '../../lib/commands/ranges.js';
import { schedule } from '../../lib/commands/schedule.js';
import { Dice } from '../support/dice.js';

// The scheduler is pure, so a buffer here is only an array of bytes.

const limits = { windowSize: 1 << 20, storageBindings: 8 };
const memory = (length = 64): any => ({ buffer: new Uint8Array(length) });
const copy = (source, from, destination, to, length) =>
  new RangeCopy(null, source, from, destination, to, length);
const fill = (destination, to, length, value = 1) => copy(null, value, destination, to, length);
const barrier = { outsidePass: true, visit: (visitor) => visitor.anything(), encode() {} };
const sizes = (commands, given = limits) =>
  schedule(commands, given).map((step) => (step instanceof RangeTable ? step.ranges.length : 1));

const [a, b] = [memory(), memory()];

test.each<[string, number[], any[]]>([
  ['disjoint ranges', [2], [copy(a, 0, b, 0, 4), copy(a, 0, b, 4, 4)]],
  ['ranges that write one word', [1, 1], [copy(a, 0, b, 0, 3), copy(a, 8, b, 3, 1)]],
  ['a read of what was just written', [1, 1], [copy(a, 0, a, 16, 4), copy(a, 16, a, 32, 4)]],
  ['a write to what was just read', [1, 1], [copy(a, 0, a, 16, 4), copy(a, 32, a, 0, 4)]],
  ['the same addresses in two buffers', [2], [copy(a, 0, b, 16, 4), copy(a, 16, b, 0, 4)]],
  ['a fill and a copy', [2], [fill(a, 0, 4), copy(a, 4, b, 0, 4)]],
  ['ranges around a barrier', [1, 1, 1], [fill(a, 0, 4), barrier, fill(b, 0, 4)]],
  [
    'two interleaved pairs of a fill and its copy',
    [2, 2],
    [fill(a, 0, 4), copy(a, 0, b, 0, 4), fill(a, 4, 4), copy(a, 4, b, 4, 4)],
  ],
])('%s become dispatches of %j ranges', (_, expected, commands) => {
  expect(sizes(commands)).toEqual(expected);
});

test('a table binds as many buffers as the device allows', () => {
  const uploads = Array.from({ length: 15 }, () => copy(a, 0, memory(), 0, 4));
  expect(sizes(uploads)).toEqual([7, 7, 1]);
  expect(sizes(uploads, { ...limits, storageBindings: 4 })).toEqual([3, 3, 3, 3, 3]);
});

test('ranges that take turns among many buffers find the table that binds theirs', () => {
  const targets = Array.from({ length: 14 }, () => memory());
  const turns = [0, 4, 8].flatMap((at) => targets.map((target) => copy(a, 0, target, at, 4)));
  expect(sizes(turns)).toEqual([21, 21]);
});

test('a long chain of small ranges is one sequential table', () => {
  const chain = Array.from({ length: 20 }, () => [fill(a, 0, 4), copy(a, 0, b, 0, 4)]).flat();
  expect(schedule(chain, limits)).toMatchObject([{ sequential: true, ranges: { length: 40 } }]);
});

test('any order within a table gives the result of the order of the calls', () => {
  const run = ({ source, from, destination, to, byteLength }: any) => {
    if (source) destination.buffer.set(source.buffer.slice(from, from + byteLength), to);
    else destination.buffer.fill(from, to, to + byteLength);
  };
  const property = fc.property(fc.nat(), (seed) => {
    const dice = new Dice(seed);
    const length = dice.pick([16, 200, 3000]);
    const all = Array.from({ length: 1 + dice.size(12) }, () => memory(length));
    const commands = Array.from({ length: dice.size(300) }, () => {
      const bytes = 1 + dice.size(length - 1);
      const place = () => dice.below(length - bytes + 1);
      if (dice.oneIn(3)) return fill(dice.pick(all), place(), bytes, dice.below(256));
      return copy(dice.pick(all), place(), dice.pick(all), place(), bytes);
    });
    const resultOf = (ranges) => {
      all.forEach(({ buffer }, at) => buffer.set(new Dice(at).bytes(length)));
      ranges.forEach(run);
      return Buffer.concat(all.map(({ buffer }) => buffer));
    };
    const reordered = schedule(commands, { ...limits, storageBindings: 2 + dice.below(7) }).flatMap(
      (step) => {
        if (!(step instanceof RangeTable)) return step;
        return step.sequential ? step.ranges : step.ranges.toReversed();
      },
    );
    return reordered.length === commands.length && resultOf(reordered).equals(resultOf(commands));
  });
  fc.assert(property, { seed: 3, numRuns: 300 });
});
