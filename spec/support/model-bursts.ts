import { copy, fill, makeUnique, type DevicePtr, type MemorySource } from 'gpu-ptr';
import type { Dice } from './dice.js';
import type { Lane } from './model-lanes.js';

/** Bytes on the device, beside their oracle. */
export interface Span {
  readonly pointer: DevicePtr<Uint8Array>;
  readonly bytes: Uint8Array;
}

/** What a step has to work with. */
export interface Context {
  readonly device: GPUDevice;
  readonly lane: Lane;
  readonly sources: readonly MemorySource[];
  /** A whole allocation that the lane may use. */
  pick(): Span;
}

export function cut({ pointer, bytes }: Span, begin: number, length: number): Span {
  const end = Math.min(begin + length, bytes.length);
  return { pointer: pointer.subarray(begin, end), bytes: bytes.subarray(begin, end) };
}

/** Most parts lie near the start, so that they overlap and share words. */
function part(span: Span, length: number, dice: Dice): Span {
  const begin = dice.size(Math.max(span.bytes.length - length, 0));
  return cut(span, dice.oneIn(3) ? begin & ~3 : begin, length);
}

/** A burst repeats its length dozens of times, so it aims only at the edges up to this many bytes. */
const LONGEST_IN_BURST = 100_000;

/** Now and then a length near an edge that fits in `span`, and otherwise `usual`. */
function aimed(usual: number, { bytes }: Span, dice: Dice) {
  return (dice.oneIn(4) && dice.nearEdge(Math.min(bytes.length, LONGEST_IN_BURST))) || usual;
}

export function copySpan(lane: Lane, whole: Span, to: Span) {
  const from = cut(whole, 0, to.bytes.length);
  copy(from.pointer, to.pointer, lane.policy);
  lane.apply(() => to.bytes.set(from.bytes));
}

function writeSpan(lane: Lane, to: Span, dice: Dice) {
  const data = dice.bytes(to.bytes.length);
  if (dice.oneIn(2)) copy(data, to.pointer, lane.policy);
  else fill(to.pointer, data.fill(data[0])[0] ?? 0, lane.policy);
  lane.apply(() => to.bytes.set(data));
}

/** Each makes a run of short operations, of the kinds that the scheduler merges, and counts them. */
export const BURSTS: Record<string, (context: Context, dice: Dice) => number> = {
  scatter({ lane, pick }, dice) {
    const spans = Array.from({ length: dice.pick([1, 2, 5, 40]) }, pick);
    const count = 3 + dice.below(60);
    for (let turn = 0; turn < count; turn++) {
      const length = aimed(1 + dice.size(dice.oneIn(8) ? 2000 : 40), spans[0], dice);
      const to = part(dice.pick(spans), length, dice);
      if (dice.oneIn(3)) writeSpan(lane, to, dice);
      else copySpan(lane, part(dice.pick(spans), length, dice), to);
    }
    return count;
  },

  // Each copy reads what the one before it wrote.
  chain({ lane, pick }, dice) {
    const spans = Array.from({ length: dice.pick([1, 2, 2, 20]) }, pick);
    const length = aimed(1 + dice.size(dice.oneIn(4) ? 2000 : 60), spans[0], dice);
    const count = 36 + dice.below(40);
    let from = part(dice.pick(spans), length, dice);
    for (let turn = 0; turn < count; turn++) {
      const to = part(dice.pick(spans), length, dice);
      if (dice.oneIn(6)) writeSpan(lane, part(from, 1 + dice.size(length), dice), dice);
      copySpan(lane, from, to);
      from = to;
    }
    return count;
  },

  // Each is freed while its work is pending, and a resource gives its block to the next.
  temporaries({ lane, pick, sources }, dice) {
    const source = dice.pick(sources);
    const count = 1 + dice.size(40);
    const options = { policy: lane.policy };
    for (let turn = 0; turn < count; turn++) {
      const length = 1 + dice.size(300);
      const zeroed = dice.oneIn(2);
      const bytes = zeroed ? new Uint8Array(length) : dice.bytes(length);
      using pointer = zeroed
        ? makeUnique(source, Uint8Array, length, options)
        : makeUnique(source, bytes, options);
      const temporary = { pointer, bytes };
      if (dice.oneIn(2)) copySpan(lane, part(pick(), 8, dice), part(temporary, 8, dice));
      copySpan(lane, temporary, part(pick(), length, dice));
    }
    return count;
  },
};
