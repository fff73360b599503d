// `subarray` and `slice` call the constructor of a subclass, with arguments that it may not expect.
// A subclass may also give `length`, or any other member of an array, a meaning of its own.

import { convert, copy, copyStream, fill, makeUnique, recordInto, texels } from 'gpu-ptr';
import { dispatch, uninitializedCopy, uninitializedCopyN, UniqueHandle } from 'gpu-ptr';
import { assertSameBytes, bytesOf, repeated } from '../support/bytes.js';
import { device } from '../support/device.js';
import { kernel } from '../support/kernels.js';
import { MiB } from '../support/wrappers.js';

const SUBCLASSES: [string, (Base) => (length: number) => any][] = [
  [
    'takes only a length',
    (Base) => {
      class Sized extends Base {
        constructor(length) {
          super(length);
        }
      }
      return (length) => new Sized(length);
    },
  ],
  [
    'takes a width and a height',
    (Base) => {
      class Grid extends Base {
        constructor(width, height) {
          super(width * height);
        }
      }
      return (length) => new Grid(length, 1);
    },
  ],
];

describe.each(SUBCLASSES)('an array whose constructor %s', (_, subclassOf) => {
  describe.each<any>([Uint8Array, Uint32Array])('and that extends %p', (Base) => {
    const size = Base.BYTES_PER_ELEMENT;
    const empty = (byteLength: number) => subclassOf(Base)(byteLength / size);
    // The period is prime, so no part of a long copy starts with the same bytes as the first.
    const period = Uint8Array.from({ length: 251 }, (_, at) => at + 1);
    function filled(byteLength: number) {
      const array = empty(byteLength);
      bytesOf(array).set(repeated(period, byteLength));
      return array;
    }
    const long = 5 * MiB;

    test('is copied in parts, both ways', async () => {
      const [source, result] = [filled(long), empty(long)];
      using made = makeUnique(device, source);
      using copied = makeUnique(device, Base, source.length);
      using recorded = makeUnique(device, Base, source.length);
      using streamed = makeUnique(device, Base, source.length);
      copy(source, copied);
      const encoder = device.createCommandEncoder();
      {
        using scope = recordInto(device, encoder);
        copy(source, recorded, scope);
      }
      device.queue.submit([encoder.finish()]);
      await copyStream(
        new ReadableStream({ start: (c) => (c.enqueue(source), c.close()) }),
        streamed,
      );
      for (const owner of [made, copied, recorded, streamed]) {
        bytesOf(result).fill(0);
        await copy(owner, result);
        assertSameBytes(result, source);
      }
    });

    test('is copied in parts to a texture and back', async () => {
      const [source, result] = [filled(3 * long), empty(3 * long)];
      const usage = GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST;
      const descriptor = { size: [1024, (3 * long) / 4096], format: 'rgba8uint', usage } as const;
      using texture = UniqueHandle.adopt(device, device.createTexture(descriptor));
      copy(source, texels(device, texture.get()));
      await copy(texels(device, texture.get()), result);
      assertSameBytes(result, source);
    });

    test('gives uninitializedCopyN its first elements alone', async () => {
      const source = filled(32);
      using owner = makeUnique(device, Base, source.length);
      const onHost = new Base(source.length);
      uninitializedCopyN(source, 2, owner);
      await uninitializedCopyN(source, 2, onHost);
      const expected = Base.from(source, (value, at) => (at < 2 ? value : 0));
      expect([await owner.read(), onHost]).toEqual([expected, expected]);
    });

    test('takes one uninitializedCopy after another', async () => {
      const result = empty(4 * size);
      const rest: any = await uninitializedCopy([1, 2], result);
      await uninitializedCopy([3], rest);
      expect([[...result], rest.constructor]).toEqual([[1, 2, 3, 0], result.constructor]);
    });

    test('is a pattern, and is converted', async () => {
      const pattern = filled(12);
      using owner = makeUnique(device, Uint8Array, 36);
      using floats = makeUnique(device, Float64Array, pattern.length);
      const [onHost, plain] = [empty(36), new Array(pattern.length).fill(0)];
      fill(owner, pattern);
      fill(onHost, pattern);
      convert(pattern, floats);
      await copy(pattern, plain);
      assertSameBytes(await owner.read(), repeated(bytesOf(pattern), 36));
      assertSameBytes(onHost, repeated(bytesOf(pattern), 36));
      expect([[...(await floats.read())], plain]).toEqual([[...pattern], [...pattern]]);
    });
  });
});

class Pairs extends Uint32Array {
  get length() {
    return this.byteLength / 8;
  }
}

class Vector extends Uint32Array {}
Object.defineProperties(Vector.prototype, {
  length: { value: () => 'its magnitude' },
  fill: { value: () => {} },
  set: { value: () => {} },
});

function redefining(key: PropertyKey, value: unknown) {
  class Subclass extends Uint32Array {}
  Object.defineProperty(Subclass.prototype, key, { value });
  return [String(key), Subclass];
}

describe.each<any>([
  ['length', Pairs],
  ['length and methods', Vector],
  redefining(Symbol.toStringTag, 'Vec'),
  redefining(Symbol.toStringTag, 'Float16Array'),
  redefining('byteLength', 8),
  redefining('byteOffset', 4),
  redefining('buffer', new ArrayBuffer(0)),
  redefining('BYTES_PER_ELEMENT', 16),
  redefining('constructor', Uint8Array),
  redefining('constructor', Float64Array),
])('an array with its own %s', (_, Class) => {
  const values = [1, 2, 3, 4, 5, 6];
  const valuesIn = (array) => [...new Uint32Array(array)];

  test('is uploaded in parts', async () => {
    const source = new Uint32Array(2 * MiB).map((_, at) => at);
    using owner = makeUnique(device, Uint32Array, source.length);
    copy(new Class(source), owner);
    assertSameBytes(await owner.read(), source);
  });

  test('is uploaded and converted whole', async () => {
    using made = makeUnique(device, new Class(values));
    using copied = makeUnique(device, Uint32Array, 6);
    using wide = makeUnique(device, BigInt64Array, 6);
    copy(new Class(values), copied);
    convert(new Class(values), wide);
    for (const owner of [made, copied, wide] as any[])
      expect([...(await owner.read())].map(Number)).toEqual(values);
  });

  test('is a uniform', async () => {
    const pipeline = kernel(
      device,
      `@group(0) @binding(0) var<storage, read_write> sixth: u32;
      @group(0) @binding(1) var<uniform> rows: array<vec4u, 2>;
      @compute @workgroup_size(1) fn main() { sixth = rows[1].y; }`,
    );
    using owner = makeUnique(device, Uint32Array, 1);
    dispatch(device, pipeline, [owner, new Class([...values, 7, 8])], 1);
    expect([...(await owner.read())]).toEqual([6]);
  });

  test('is written whole', async () => {
    const [read, converted, filled, appended] = Array.from({ length: 4 }, () => new Class(6));
    using owner = makeUnique(device, Uint32Array.from(values));
    using floats = makeUnique(device, Float32Array.from(values));
    await copy(owner, read);
    await convert(floats, converted);
    fill(filled, 7);
    const rest: any = await uninitializedCopy([1, 2], appended);
    await uninitializedCopy([3, 4, 5, 6], rest);
    expect([read, converted, appended].map(valuesIn)).toEqual([values, values, values]);
    expect(valuesIn(filled)).toEqual(values.map(() => 7));
  });
});

test('a DataView with its own byteOffset and byteLength is the bytes that it was made over', async () => {
  class Cursor extends DataView<ArrayBuffer> {}
  Object.defineProperties(Cursor.prototype, { byteOffset: { value: 0 }, byteLength: { value: 1 } });
  using owner = makeUnique(device, Uint8Array, 2);
  copy(new Cursor(Uint8Array.of(1, 2, 3, 4).buffer, 1, 2), owner);
  expect([...(await owner.read())]).toEqual([2, 3]);
});
