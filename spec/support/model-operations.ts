import { convert, copy, fill, swap, swapRanges, type ExecutionPolicy } from 'gpu-ptr';
import { ALL_TYPES, BIGINT_TYPES, INTEGER_TYPES, NUMBER_TYPES, repeated } from './bytes.js';
import type { Dice } from './dice.js';
import type { Effect } from './model-lanes.js';
import type { ModelView } from './model-view.js';

type Operation = (view: (Type) => ModelView, dice: Dice, policy?: ExecutionPolicy) => Effect;

/** Each does one random thing to the GPU, and gives its effect on the oracle. `view` gives an operand. */
export const OPERATIONS: Record<string, Operation> = {
  copy(view, dice, policy) {
    const Type = dice.pick(ALL_TYPES);
    const [whole, to] = [view(Type), view(Type)];
    const from = whole.slice(0, Math.min(whole.length, to.length));
    copy(from.pointer, to.pointer, policy);
    return () => to.set(from.get());
  },

  // To integers, since a NaN's payload is free to change.
  convert(view, dice, policy) {
    const Type = dice.pick(INTEGER_TYPES);
    const [whole, to] = [view(dice.pick(NUMBER_TYPES)), view(Type)];
    const from = whole.slice(0, Math.min(whole.length, to.length));
    convert(from.pointer, to.pointer, policy);
    return () => to.set(new Type(from.get()));
  },

  upload(view, dice, policy) {
    const Type = dice.pick(ALL_TYPES);
    const to = view(Type);
    const data = new Type(dice.bytes(to.pointer.byteLength).buffer);
    copy(data, to.pointer, policy);
    const captured = new Uint8Array(data.buffer).slice();
    new Uint8Array(data.buffer).fill(0xee);
    return () => to.set(captured);
  },

  fill(view, dice, policy) {
    const Type = dice.pick(ALL_TYPES);
    const to = view(Type);
    const number = dice.below(2 ** 32) - 2 ** 31;
    const value = BIGINT_TYPES.includes(Type) ? BigInt(number) * 0x10001n : number / 8;
    fill(to.pointer, value, policy);
    return () => to.set(new Type(to.length).fill(value));
  },

  pattern(view, dice, policy) {
    const to = view(dice.pick(ALL_TYPES));
    const { byteLength } = to.pointer;
    let period = 1 + dice.size(Math.max(byteLength - 1, 0));
    while (byteLength % period !== 0) period--;
    const pattern = dice.bytes(period);
    fill(to.pointer, pattern, policy);
    return () => to.set(repeated(pattern, byteLength));
  },

  swap(view, dice, policy) {
    const Type = dice.pick(ALL_TYPES);
    const [a, b] = [view(Type), view(Type)];
    if (a.length === 0 || b.length === 0) return () => {};
    const firsts = [a.slice(0, 1), b.slice(0, 1)];
    swap(a.pointer.at(0), b.pointer.at(0), policy);
    return () => {
      const [left, right] = firsts.map((first) => first.get());
      a.set(right);
      b.set(left);
    };
  },

  // Two ranges of one allocation may overlap, which is refused.
  swapRanges(view, dice, policy) {
    const Type = dice.pick(ALL_TYPES);
    const [whole, other] = [view(Type), view(Type)];
    if (whole.bytes === other.bytes) return () => {};
    const [a, b] = [whole, other].map((each) =>
      each.slice(0, Math.min(whole.length, other.length)),
    );
    swapRanges(a.pointer, other.pointer, policy);
    return () => {
      const left = a.get();
      a.set(b.get());
      b.set(left);
    };
  },
};
