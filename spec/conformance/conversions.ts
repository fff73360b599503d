import { convert, makeUnique } from 'gpu-ptr';
import { BIGINT_TYPES, bytesOf, NUMBER_TYPES } from '../support/bytes.js';
import { Dice } from '../support/dice.js';

/** NaN, infinities, zeros, and what lies around each power of two and each tie. */
function edges(): number[] {
  const values = [NaN, Infinity, 0, Number.MAX_VALUE, Number.MIN_VALUE, 65504, 65520, 65519.99];
  for (let half = 0.5; half < 260; half++) values.push(half);
  for (let exponent = -152; exponent <= 129; exponent++) {
    for (const bits of [0, 1, 10, 11, 12, 23, 24, 25, 31, 32, 52]) {
      for (const steps of [-1, 1, 3]) {
        const value = 2 ** exponent * (1 + steps * 2 ** -bits);
        values.push(value, value * (1 + 2 ** -52), value * (1 - 2 ** -52));
      }
    }
  }
  return values.flatMap((value) => [value, -value]);
}

/** Every value of a small type. Of a large one, random bits and the edges. */
export function samples(Type) {
  if (Type.BYTES_PER_ELEMENT <= 2) {
    return new Type(Uint16Array.from({ length: 65536 }, (_, bits) => bits).buffer);
  }
  const chosen = BIGINT_TYPES.includes(Type) ? [0n, -1n, 2n ** 63n, 2n ** 63n - 1n] : edges();
  const known = bytesOf(Type.from(chosen));
  const bytes = new Dice(3).bytes(known.length + 20_000 * Type.BYTES_PER_ELEMENT);
  bytes.set(known);
  return new Type(bytes.buffer);
}

/** Holds the conversions from one type to each other against `TypedArray.set`. */
export async function checkConversions(device: GPUDevice, From) {
  const values = samples(From);
  using source = makeUnique(device, values);
  for (const To of BIGINT_TYPES.includes(From) ? BIGINT_TYPES : NUMBER_TYPES) {
    using destination = makeUnique(device, To, values.length);
    convert(source, destination as any);
    const actual: any = await destination.read();
    const expected = new To(values.length);
    expected.set(values);
    const wrong = expected.findIndex((value, at) => !Object.is(value, actual[at]));
    if (wrong < 0) continue;
    const result = `${actual[wrong]}, not ${expected[wrong]}`;
    throw new Error(`${From.name} ${values[wrong]} became ${To.name} ${result}`);
  }
}
