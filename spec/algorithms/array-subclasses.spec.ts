// `subarray` and `slice` call the constructor of a subclass, with arguments that it may not expect.

import { convert, copy, copyStream, fill, makeUnique, recordInto, texels } from 'gpu-ptr';
import { uninitializedCopy, uninitializedCopyN, UniqueHandle } from 'gpu-ptr';
import { assertSameBytes, bytesOf, repeated } from '../support/bytes.js';
import { device } from '../support/device.js';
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
