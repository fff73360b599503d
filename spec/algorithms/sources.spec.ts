import { Batch, convert, copy, makeUnique, PoolResource, uninitializedCopy } from 'gpu-ptr';
import { texels, uninitializedCopyN, UniqueHandle } from 'gpu-ptr';
import { BIGINT_TYPES, NUMBER_TYPES } from '../support/bytes.js';
import { samples } from '../conformance/conversions.js';
import { device, failure, strictDevice, valuesOf, words } from '../support/device.js';
import { wrap } from '../support/wrappers.js';

/** Counts from 0 without end, and says how many values were taken. */
function counter() {
  const source = {
    taken: 0,
    *[Symbol.iterator]() {
      for (;;) yield source.taken++;
    },
  };
  return source;
}

describe('an iterable', () => {
  test('of any kind is a source for the device and the host', async () => {
    using owner = words(0, 0, 0, 9);
    const kinds = [
      () => new Set([1, 2, 3]),
      () => new Map([1, 2, 3].map((n) => [-n, n])).values(),
      () => Float64Array.of(1, 2, 3).values(),
      function* () {
        yield* [1, 2, 3];
      },
    ];
    for (const source of kinds) {
      const [typed, plain] = [new Int8Array(3), [0, 0, 0]];
      copy([0, 0, 0], owner);
      copy(source(), owner);
      await Promise.all([convert(source(), typed), copy(source(), plain)]);
      expect([...(await valuesOf(owner)), ...typed, ...plain]).toEqual([
        1, 2, 3, 9, 1, 2, 3, 1, 2, 3,
      ]);
    }
    expect(uninitializedCopy(new Set(), owner).length).toBe(4);
  });

  test('that is too long is refused after one value too many, and nothing is written', async () => {
    using owner = words(7, 7);
    for (const algorithm of [copy, convert, uninitializedCopy] as any[]) {
      const source = counter();
      expect(() => algorithm(source, owner)).toThrow(failure('range', 'room'));
      expect(source.taken).toBe(3);
    }
    expect(await valuesOf(owner)).toEqual([7, 7]);
  });

  test('gives uninitializedCopyN just the values that it asks for', async () => {
    using owner = words(7, 7, 7);
    const source = counter();
    uninitializedCopyN(source, 0, uninitializedCopyN(source, 2, owner));
    expect([source.taken, await valuesOf(owner)]).toEqual([2, [0, 1, 7]]);
    expect(() => uninitializedCopyN(new Set([1]), 2, owner)).toThrow(failure('range', 'count'));
  });

  test('that throws, or has a wrong value, writes nothing', async () => {
    using owner: any = words(7, 7);
    const throwing = function* () {
      yield 1;
      JSON.parse('');
    };
    expect(() => copy(throwing(), owner)).toThrow('JSON');
    for (const source of [new Set([1, '2']), new Map([[1, 2]]), '12']) {
      expect(() => copy(source as any, owner)).toThrow(failure('usage'));
    }
    expect(await valuesOf(owner)).toEqual([7, 7]);
  });

  test('is not consumed by a call whose policy or destination is refused', async () => {
    using other = await strictDevice();
    using foreign = new Batch(other);
    const ended = new Batch(device);
    ended.dispose();
    using owner = words(7, 7);
    using upload = makeUnique(device, Uint32Array, 2, { staging: 'upload' });
    const source = counter();
    for (const algorithm of [copy, convert, uninitializedCopy] as any[]) {
      expect(() => algorithm(source, owner, {})).toThrow(failure('usage', 'policy'));
      expect(() => algorithm(source, owner, foreign)).toThrow(failure('usage', 'another device'));
      expect(() => algorithm(source, new Uint8Array(2), ended)).toThrow(failure('disposed'));
      expect(() => algorithm(source, upload)).toThrow(failure('usage', 'upload staging'));
    }
    expect(source.taken).toBe(0);
  });

  test('that frees the texture which it is copied to is refused', () => {
    const usage = GPUTextureUsage.COPY_DST;
    const texture = device.createTexture({ size: [1, 1], format: 'r8uint', usage });
    using handle = UniqueHandle.adopt(device, texture);
    const freeing = function* () {
      handle.dispose();
      yield 1;
    };
    expect(() => copy(freeing(), texels(device, handle))).toThrow(failure('disposed'));
  });

  test("that frees the destination does not write to the memory's next owner", async () => {
    using pool = new PoolResource(device);
    for (const algorithm of [copy, convert, uninitializedCopy] as any[]) {
      using owner = makeUnique(pool, Uint32Array, 1);
      const freeing = function* () {
        owner.assign(makeUnique(device, Uint32Array, 1));
        owner.assign(makeUnique(pool, Uint32Array.of(7)));
        yield 1;
      };
      expect(() => algorithm(freeing(), owner)).toThrow(failure('disposed'));
      expect(await valuesOf(owner)).toEqual([7]);
    }
  });
});

test('booleans are copied as 1 and 0', async () => {
  using mask = makeUnique(device, Uint8Array.of(7, 7, 7));
  using longs = makeUnique(device, BigInt64Array, 2);
  const onHost = new Float32Array(2);
  copy([true, false], mask);
  copy(new Set([false, true]), longs);
  await convert([true, false], onHost);
  expect([await valuesOf(mask), await valuesOf(longs), [...onHost]]).toEqual([
    [1, 0, 7],
    [0n, 1n],
    [1, 0],
  ]);
});

test('a host source that is too long is refused before any of it is converted or sliced', () => {
  using floats = makeUnique(device, Float32Array, 4);
  const destinations = [floats, new Float32Array(4)];
  const touched = [];
  const watch = (original, ...args) => (touched.push(args), original(...args));
  const get = (array, key) => (key === '0' && touched.push(key), array[key]);
  const plain = new Proxy(Array(100).fill(1), { get });
  const typed = new Uint8Array(100);
  using subarray = wrap(typed, 'subarray', watch);
  // A conversion on the host makes an array of the destination's type.
  const real = Float32Array;
  const construct = (Type, args) => (touched.push(args), Reflect.construct(Type, args));
  using replaced = { [Symbol.dispose]: () => void (globalThis.Float32Array = real) };
  globalThis.Float32Array = new Proxy(real, { construct });
  for (const source of [plain, typed, new BigInt64Array(100)] as any[]) {
    for (const destination of destinations as any[]) {
      expect(() => convert(source, destination)).toThrow(failure('range'));
      expect(() => uninitializedCopy(source, destination)).toThrow(failure('range'));
      expect(() => uninitializedCopyN(source, 99, destination)).toThrow(failure('range'));
    }
  }
  expect(touched).toEqual([]);
  convert(typed.slice(0, 4), floats);
  expect(touched).not.toEqual([]);
});

describe('between numbers and bigints', () => {
  const toBigInt = (x) => (Number.isFinite(x) ? BigInt(Math.trunc(x)) : 0n);

  /** Adds the integers at and around each tie, where rounding twice differs from rounding once. */
  function withTies(Type) {
    const values = [...samples(Type).subarray(0, 2000)];
    for (let top = 1n; top < 2n ** 64n; top *= 2n) {
      for (const step of [0n, top >> 11n, top >> 24n, top >> 53n]) {
        for (const near of [top + step, top + 3n * step, 2n * top - step]) {
          for (const value of [near - 1n, near, near + 1n]) values.push(value, -value);
        }
      }
    }
    return Type.from(values);
  }

  const pairs = BIGINT_TYPES.flatMap((Big) =>
    NUMBER_TYPES.flatMap((Type) => [
      [Type, Big],
      [Big, Type],
    ]),
  );

  test.each(pairs)('%p converts to %p as JavaScript does, wherever they are', async (From, To) => {
    const fromBig = BIGINT_TYPES.includes(From);
    const values = fromBig ? withTies(From) : samples(From).slice(0, 36_000);
    const expected = To.from(values, fromBig ? Number : toBigInt);
    using source: any = makeUnique(device, values);
    using destination: any = makeUnique(device, To, values.length);
    const results = [];
    for (const from of [source, values, [...values]]) {
      const onHost = new To(values.length);
      copy(onHost, destination);
      convert(from, destination);
      await convert(from, onHost);
      results.push(await destination.read(), onHost);
    }
    const firstWrong = (result) => values[expected.findIndex((x, at) => !Object.is(x, result[at]))];
    expect(results.map((result) => String(firstWrong(result)))).toEqual(Array(6).fill('undefined'));
  });

  test('an element converts on the device, and copy still refuses', async () => {
    using ids: any = makeUnique(device, BigInt64Array, 2);
    using floats: any = makeUnique(device, Float32Array.of(-2.5));
    ids.at(1).set(floats.at(0));
    expect(await valuesOf(ids)).toEqual([0n, -2n]);
    expect(() => copy(floats, ids)).toThrow(failure('usage', 'convert()'));
  });
});
