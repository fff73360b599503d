import fc from 'fast-check';
import { ArenaResource, attach, Batch, copy, DevicePtr, dispatch, fill } from 'gpu-ptr';
import { makeTexture, makeUnique, openStream, PoolResource, scratchStats } from 'gpu-ptr';
import { synchronize, texels } from 'gpu-ptr';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { assertSameBytes, bytesOf, INTEGER_TYPES, repeated } from '../support/bytes.js';
import { device, strictDevice, valuesOf, words } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { doubling } from '../support/kernels.js';
import { inChunks } from '../support/sources.js';
import { KiB, MiB, shrink, spyOn, TINY_LIMITS, wrap } from '../support/wrappers.js';

const counting = (length: number) => Uint8Array.from({ length }, (_, at) => at);
const textureOf = (on: GPUDevice, size: number[], format: GPUTextureFormat = 'r8uint') =>
  makeTexture(on, { size, format, usage: GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST });

test.each([1, 2, 7, 100])('parts are taken in order from chunks of %i bytes', async (size) => {
  using halves = makeUnique(device, Uint16Array, 2);
  using image = textureOf(device, [3, 2]);
  await using stream = openStream(inChunks(counting(20), size));
  const positions = [stream.position];
  const steps = [
    () => stream.read(3),
    () => stream.skip(2),
    () => stream.copyTo(halves),
    () => stream.copyTo(texels(device, image)),
    () => stream.read(1),
  ];
  const results = [];
  for (const step of steps) {
    results.push(await step());
    positions.push(stream.position);
  }
  expect(positions).toEqual([0, 3, 5, 9, 15, 16]);
  expect([...results[0], ...results[4]]).toEqual([0, 1, 2, 15]);
  expect(await valuesOf(halves)).toEqual([0x0605, 0x0807]);
  expect(await valuesOf(texels(device, image))).toEqual([9, 10, 11, 12, 13, 14]);
});

test('parts of no bytes do not wait for the source', async () => {
  using none = makeUnique(device, Float32Array, 0);
  await using stream = openStream(new ReadableStream());
  await stream.skip(0);
  await stream.copyTo(none, { from: 'float16' });
  expect([(await stream.read(0)).length, stream.position]).toEqual([0, 0]);
});

test('a source may reuse its chunk, and progress counts the chunks that were used up', async () => {
  async function* reusing() {
    const chunk = new Uint8Array(3);
    for (const value of [1, 2, 3]) yield chunk.fill(value);
  }
  using bytes = makeUnique(device, Uint8Array, 3);
  const progress = [];
  await using stream = openStream(reusing(), { onProgress: (count) => progress.push(count) });
  const header = await stream.read(2);
  await stream.copyTo(bytes);
  await stream.skip(4);
  expect([[...header], await valuesOf(bytes), progress].join(' ')).toBe('1,1 1,2,2 3,6,9');
});

/** Takes random parts of a random file, and compares each destination with typed arrays. */
async function checkRandomFile(on: GPUDevice, seed: number, partCount: number, most: number) {
  const dice = new Dice(seed, [THRESHOLDS.range, THRESHOLDS.stagedUpload, THRESHOLDS.stagedPart]);
  using _ = dice.oneIn(3) ? attach(on) : undefined;
  using pool = new PoolResource(on);
  using arena = new ArenaResource(on, { slabBytes: 4 * KiB });
  const owners: Disposable[] = [];
  using _owners = { [Symbol.dispose]: () => owners.forEach((each) => each[Symbol.dispose]()) };
  const byteCount = () => dice.nearEdge(most) ?? dice.size(most);

  const toPointer = () => {
    const From = dice.pick<any>([Uint8Array, Int16Array, Uint32Array]);
    const To = dice.oneIn(2) ? From : dice.pick<any>([Int16Array, Float32Array]);
    const length = Math.floor(byteCount() / From.BYTES_PER_ELEMENT);
    const values = new From(dice.bytes(length * From.BYTES_PER_ELEMENT).buffer);
    const [first, step] = [dice.below(5), dice.pick([1, 1, 3])];
    const expected = new To(first + length * step + 2).fill(9);
    const owner = makeUnique(dice.pick([on, pool, arena]), expected);
    owners.push(owner);
    for (let at = 0; at < length; at++) expected[first + at * step] = values[at];
    const view = owner.subarray(first, first + length * step).strided(step);
    return {
      bytes: bytesOf(values),
      take: (stream) => stream.copyTo(view, { from: From }),
      check: async () => assertSameBytes(await owner.read(), expected),
    };
  };
  const toTexels = () => {
    const [width, layers] = [1 + dice.below(300), 1 + dice.below(3)];
    const height = Math.min(Math.ceil((1 + byteCount()) / (2 * width * layers)), 8192);
    const bytes = dice.bytes(2 * width * height * layers);
    const image = textureOf(on, [width, height, layers], 'rg8uint');
    owners.push(image);
    return {
      bytes,
      take: (stream) => stream.copyTo(texels(on, image)),
      check: async () => assertSameBytes(await texels(on, image).read(), bytes),
    };
  };
  const toHost = (bytes = dice.bytes(dice.size(most))) => ({
    bytes,
    take: dice.oneIn(2)
      ? (stream) => stream.skip(bytes.length)
      : async (stream) => assertSameBytes(await stream.read(bytes.length), bytes),
    check() {},
  });

  const parts = Array.from({ length: partCount }, () =>
    dice.pick([toPointer, toPointer, toTexels, toHost])(),
  );
  const file = Buffer.concat([...parts.map(({ bytes }) => bytes), dice.bytes(dice.below(3))]);
  const sizes = [Math.ceil(most / 200) + dice.size(most), dice.below(8), dice.size(most)];
  {
    await using stream = openStream(inChunks(file, ...sizes));
    let position = 0;
    for (const { bytes, take, check } of parts) {
      await take(stream);
      expect(stream.position).toBe((position += bytes.length));
      if (dice.oneIn(5)) await check();
    }
  }
  for (const { check } of parts) await check();
}

describe('random parts of a file in random chunks match typed arrays', () => {
  const forSeeds = (numRuns: number, check: (seed: number) => Promise<void>) =>
    fc.assert(fc.asyncProperty(fc.noShrink(fc.nat()), check), { seed: 1, numRuns });

  test('when they are small', () => forSeeds(25, (seed) => checkRandomFile(device, seed, 8, 3000)));

  test('when they end near the sizes at which a route changes', () =>
    forSeeds(3, (seed) => checkRandomFile(device, seed, 3, THRESHOLDS.stagedPart + 64)));

  test('when they span many pages and windows', async () => {
    using small = shrink(await strictDevice(), TINY_LIMITS);
    await forSeeds(6, (seed) => checkRandomFile(small, seed, 6, 5000));
  });
});

test.each(INTEGER_TYPES.map((Type) => [Type.name, Type]))(
  'elements from a %s are converted as a Float32Array converts them',
  async (_, From: any) => {
    const values = From.of(0, 1, -1, 100, 2 ** 31 - 1);
    using floats = makeUnique(device, Float32Array, values.length);
    await using stream = openStream(new Blob([values]));
    await stream.copyTo(floats, { from: From });
    expect(await valuesOf(floats)).toEqual([...Float32Array.from(values)]);
  },
);

describe('small copies', () => {
  test.each([undefined, 'bfloat16'] as const)(
    'to 400 tensors share one submit, from %s',
    async (from) => {
      const LENGTH = 256;
      const expected = Float32Array.from({ length: 400 * LENGTH }, (_, at) => at % 251);
      const file = from ? new Uint16Array(expected.buffer).filter((_, at) => at % 2) : expected;
      using all = makeUnique(device, Float32Array, expected.length);
      using spy = spyOn(device);
      {
        await using stream = openStream(inChunks(bytesOf(file), 65_521));
        for (let at = 0; at < all.length; at += LENGTH)
          await stream.copyTo(all.subarray(at, at + LENGTH), { from });
      }
      expect([spy.count('submit'), spy.count('writeBuffer') < 10]).toEqual([1, true]);
      assertSameBytes(await all.read(), expected);
    },
  );

  test.each(['the device', 'a pool', 'an arena'])(
    'share submits when each destination is made on the way, from %s',
    async (name) => {
      using pool = new PoolResource(device);
      using arena = new ArenaResource(device);
      const source = { 'a pool': pool, 'an arena': arena }[name] ?? device;
      const bytes = new Dice(1).bytes(40 * 100);
      const tensors = [];
      using spy = spyOn(device);
      {
        await using stream = openStream(inChunks(bytes, 333));
        while (stream.position < bytes.length) {
          tensors.push(makeUnique(source, Uint8Array, 100, { uninitialized: true }));
          await stream.copyTo(tensors.at(-1));
        }
      }
      expect(spy.count('submit')).toBe(1);
      const loaded = await Promise.all(tensors.map((tensor) => tensor.read()));
      tensors.forEach((tensor) => tensor.dispose());
      assertSameBytes(Buffer.concat(loaded), bytes);
    },
  );

  test("keep their place among the library's operations", async () => {
    using a = words(0);
    using b = words(0);
    using batch = new Batch(device);
    await using stream = openStream(new Blob([Uint32Array.of(3, 5)]));
    fill(a, 1, batch);
    await stream.copyTo(a);
    dispatch(device, doubling(device), [a], 1);
    copy(a, b, batch);
    await stream.copyTo(a);
    expect([await valuesOf(a), await valuesOf(b)]).toEqual([[5], [6]]);
  });

  test("go ahead of the user's own queue calls, even from an older encoder", async () => {
    using a = words(0, 0);
    using b = words(0, 0);
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(a.buffer, 0, b.buffer, 0, 8);
    await using stream = openStream(new Blob([Uint32Array.of(1, 2, 3, 4)]));
    await stream.copyTo(a);
    device.queue.submit([encoder.finish()]);
    await stream.copyTo(a);
    device.queue.writeBuffer(a.buffer, 0, Uint32Array.of(9));
    expect([await valuesOf(a), await valuesOf(b)].flat()).toEqual([9, 4, 1, 2]);
  });

  test('to a borrowed buffer do not wait, since its owner may destroy it', async () => {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST;
    const buffer = device.createBuffer({ size: 4, usage });
    using after = words(0);
    await using stream = openStream(new Blob([Uint32Array.of(1, 2)]));
    await stream.copyTo(DevicePtr.borrow(device, buffer, Uint32Array));
    buffer.destroy();
    await stream.copyTo(after);
    expect(await valuesOf(after)).toEqual([2]);
  });

  test('are not lost when an earlier destination is freed', async () => {
    using kept = words(0);
    await using stream = openStream(new Blob([Uint32Array.of(1, 2)]));
    {
      using freed = words(0);
      await stream.copyTo(freed);
    }
    await stream.copyTo(kept);
    expect(await valuesOf(kept)).toEqual([2]);
  });
});

test('one stream fills memory of two devices', async () => {
  using other = await strictDevice();
  using here = words(0);
  using there = makeUnique(other, Uint32Array, 1);
  {
    await using stream = openStream(new Blob([Uint32Array.of(1, 2)]));
    await stream.copyTo(there);
    await stream.copyTo(here);
  }
  expect([await valuesOf(there), await valuesOf(here)]).toEqual([[1], [2]]);
});

test('closing waits for the GPU, puts the methods back, and cancels the rest', async () => {
  using own = await strictDevice();
  using a = makeUnique(own, Uint8Array, 2);
  const events = [];
  using _submits = wrap(own.queue, 'submit', (submit, all) => (events.push('submit'), submit(all)));
  using _waits = wrap(own.queue, 'onSubmittedWorkDone', (wait) =>
    wait().then(() => void events.push('done')),
  );
  const chunks = inChunks(counting(10), 3);
  {
    await using stream = openStream(chunks);
    await stream.copyTo(a);
  }
  expect(events).toEqual(['submit', 'done']);
  expect(Object.hasOwn(own, 'createCommandEncoder')).toBe(false);
  expect(await chunks.next()).toEqual({ done: true });
});

test.each([
  ['small', 64 * KiB],
  ['large', 3 * MiB],
])('96 MiB of %s tensors are never more than 40 MiB ahead of the GPU', async (_, tensorBytes) => {
  using own = await strictDevice();
  using tensor = makeUnique(own, Uint8Array, tensorBytes);
  const chunk = repeated(counting(251), MiB);
  let [pulled, finished, ahead, scratch] = [0, 0, 0, 0];
  using _waits = wrap(own.queue, 'onSubmittedWorkDone', (wait) => {
    const upTo = pulled;
    return wait().then(() => void (finished = Math.max(finished, upTo)));
  });
  // It never lets the event loop turn by itself, which is the worst case.
  async function* endless() {
    for (;;) {
      ahead = Math.max(ahead, (pulled += MiB) - finished);
      scratch = Math.max(scratch, scratchStats(own).reservedBytes);
      yield chunk;
    }
  }
  {
    await using stream = openStream(endless());
    while (stream.position < 96 * MiB) await stream.copyTo(tensor);
  }
  await synchronize(own);
  expect(pulled).toBe(96 * MiB);
  expect(Math.max(ahead, scratch)).toBeLessThanOrEqual(40 * MiB);
  assertSameBytes((await tensor.read()).subarray(-KiB), chunk.subarray(-KiB));
});

test('progress reaches the position at a close in the middle of a chunk', async () => {
  const onProgress = jest.fn();
  const stream = openStream(inChunks(counting(9), 4), { onProgress });
  await stream.skip(6);
  await Promise.all([stream.close(), stream.close()]);
  expect(onProgress.mock.calls).toEqual([[4], [6]]);
});

test('staged parts share submits, and their staging stays within its limit', async () => {
  using own = await strictDevice();
  using whole = makeUnique(own, Uint8Array, MiB);
  await whole.ready();
  using spy = spyOn(own);
  const stream = openStream(inChunks(new Uint8Array(48 * 600 * KiB).fill(3), MiB));
  for (let count = 0; count < 48; count++) await stream.copyTo(whole.subarray(0, 600 * KiB));
  await stream.close();
  expect(spy.count('submit')).toBeLessThanOrEqual(16);
  expect(scratchStats(own).reservedBytes).toBeLessThanOrEqual(32 * MiB);
  expect(await whole.at(600 * KiB - 1).get()).toBe(3);
});
