// Each of the 65,536 values of float16 and bfloat16, on each route that a conversion can take.
import { Float16Array, getFloat16 } from '@petamoriken/float16';
import { makeUnique, openStream } from 'gpu-ptr';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { bytesOf, repeated } from '../support/bytes.js';
import { Census } from '../support/census.js';
import { device, failure, strictDevice } from '../support/device.js';
import { inChunks } from '../support/sources.js';
import { NO_IMMEDIATES, shrink } from '../support/wrappers.js';

const EVERY = Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits);

/** The value by IEEE 754's formula, in doubles, which hold each one exactly. */
function valueOf(bits: number, exponentBits: number) {
  const [scale, top] = [2 ** (15 - exponentBits), 2 ** exponentBits - 1];
  const [exponent, fraction] = [Math.floor((bits % 2 ** 15) / scale), (bits % scale) / scale];
  const sign = bits < 2 ** 15 ? 1 : -1;
  if (exponent === top) return fraction === 0 ? sign * Infinity : NaN;
  const bias = (top - 1) / 2;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - bias) : fraction * 2 ** (1 - bias));
}

const VALUES = {
  float16: Array.from(EVERY, (bits) => valueOf(bits, 5)),
  bfloat16: Array.from(EVERY, (bits) => valueOf(bits, 8)),
};

test('the formula agrees with a Float16Array, and with the upper half of a float32', () => {
  const view = new DataView(EVERY.buffer);
  const uppers = new Float32Array(Uint32Array.from(EVERY, (bits) => bits << 16).buffer);
  const isWrong = (bits) =>
    !Object.is(VALUES.float16[bits], getFloat16(view, 2 * bits, true)) ||
    !Object.is(VALUES.bfloat16[bits], uppers[bits]);
  expect([...EVERY].filter(isWrong)).toEqual([]);
});

interface Route {
  Type?: any;
  /** How often the values repeat, and where in their buffer they go. */
  times?: number;
  first?: number;
  step?: number;
}

/** Streams every value from an odd position, and gives the first few that come back wrong. */
async function wrongValues(on: GPUDevice, from: keyof typeof VALUES, route: Route = {}) {
  const { Type = Float32Array, times = 1, first = 0, step = 1 } = route;
  const length = times * EVERY.length;
  const file = Buffer.concat([Uint8Array.of(0), repeated(bytesOf(EVERY), 2 * length)]);
  using owner = makeUnique<any>(on, Type, first + length * step);
  const destination = owner.add(first).strided(step);
  {
    await using stream = openStream(inChunks(file, 65_537));
    await stream.skip(1);
    await stream.copyTo(destination, { from });
  }
  const [actual, expected] = [await destination.read(), Type.from(VALUES[from])];
  const wrong = [];
  for (let at = 0; at < length && wrong.length < 5; at++) {
    if (!Object.is(actual[at], expected[at % EVERY.length])) wrong.push([at, actual[at]]);
  }
  return wrong;
}

describe.each(['float16', 'bfloat16'] as const)('every %s', (from) => {
  test('widens exactly by the general kernel, and then by the specialized one', async () => {
    using own = await strictDevice();
    expect(own.features.has('shader-f16')).toBe(false);
    using census = new Census(own, []);
    expect(await wrongValues(own, from)).toEqual([]);
    expect(census.kernels.shuffle).toBeUndefined();
    expect(await census.compiled()).toBe(true);
    expect(await wrongValues(own, from)).toEqual([]);
    expect(census.kernels.shuffle).toEqual({ otherBuffer: 1 });

    const times = THRESHOLDS.stagedUpload / EVERY.byteLength;
    expect(await wrongValues(own, from, { times })).toEqual([]);
    expect([census.kernels.shuffle.otherBuffer, census.routes['staged upload']]).toEqual([
      2,
      { more: 1 },
    ]);
  });

  test.each<[string, Route]>([
    ['at an odd element', { first: 1 }],
    ['into a strided pointer', { step: 2 }],
    ['into a Float64Array', { Type: Float64Array }],
    ['into a Float16Array', { Type: Float16Array, first: 1, times: 2 }],
    ['into an Int32Array', { Type: Int32Array }],
  ])('is converted as JavaScript does %s, by both kernels', async (_, route) => {
    using census = new Census(device, []);
    do expect(await wrongValues(device, from, route)).toEqual([]);
    while (await census.compiled());
    const isPlainCopy = from === 'float16' && route.Type === Float16Array;
    expect('shuffle' in census.kernels).toBe(!isPlainCopy);
  });

  test('widens exactly on a device with no immediates', async () => {
    using plain = shrink(await strictDevice(), NO_IMMEDIATES);
    expect(await wrongValues(plain, from)).toEqual([]);
  });
});

test('the error for a missing Float16Array names the remedies', () => {
  const native = Object.getOwnPropertyDescriptor(globalThis, 'Float16Array');
  Reflect.deleteProperty(globalThis, 'Float16Array');
  try {
    expect(() => makeUnique(device, globalThis['Float16Array'], 4)).toThrow(
      failure('usage', /no.*Node 24.*@petamoriken\/float16.*from: 'float16'/),
    );
  } finally {
    if (native) Object.defineProperty(globalThis, 'Float16Array', native);
  }
});
