import { PassThrough } from 'node:stream';
import { makeTexture, makeUnique, openStream, scratchStats } from 'gpu-ptr';
import { synchronize, texels } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice, valuesOf } from '../support/device.js';
import { macrotask } from '../support/gc.js';
import { stalling } from '../support/sources.js';
import { injectOutOfMemory, MiB } from '../support/wrappers.js';

let weights;
beforeEach(() => void (weights = makeUnique(device, Float32Array, 2, { label: 'weights' })));
afterEach(async () => {
  weights.dispose();
  await synchronize(device).catch(() => {});
  await macrotask();
  expect(scratchStats(device).liveCount).toBe(0);
});

const imageOf = (size: number[]) =>
  makeTexture(device, { size, format: 'r8uint', usage: GPUTextureUsage.COPY_DST, label: 'image' });

describe('a source that ends early rejects with range, and gives the position', () => {
  test.each<[string, (stream) => Promise<unknown>, RegExp]>([
    ['read', (stream) => stream.read(4), /byte 5 .*3 of 4/],
    ['skip', (stream) => stream.skip(2 ** 40), /byte 5 .*skipped/],
    ['copyTo', (stream) => stream.copyTo(weights), /byte 5 .*"weights".*3 of 8 bytes\.$/],
    ['a conversion', (stream) => stream.copyTo(weights, { from: 'float16' }), /"weights".*3 of 4/],
  ])('in %s', async (_, call, message) => {
    await using stream = openStream(new Blob(['abcde']));
    await stream.skip(2);
    await expect(call(stream)).rejects.toEqual(failure('range', message));
    await expect(stream.read(0)).rejects.toEqual(failure('range', message));
  });

  test('with a label from the file, whose control characters stay text', async () => {
    using tensor = makeUnique(device, Uint8Array, 1, { label: '\x1b[2J\x9b2J' });
    await using stream = openStream(new Blob([]));
    await expect(stream.copyTo(tensor)).rejects.toEqual(
      failure('range', String.raw`"\u001b[2J\u009b2J"`),
    );
  });

  test('in texels', async () => {
    using image = imageOf([3, 2]);
    await using stream = openStream(new Blob(['abcde']));
    await expect(stream.copyTo(texels(device, image))).rejects.toEqual(
      failure('range', /5 .*"image"/),
    );
  });

  test('inside staging, and what was copied before is whole', async () => {
    using large = makeUnique(device, Uint8Array, MiB);
    await using stream = openStream(new Blob([Float32Array.of(1, 2), 'abc']));
    await stream.copyTo(weights);
    await expect(stream.copyTo(large)).rejects.toEqual(failure('range', 'byte 11'));
    expect(await valuesOf(weights)).toEqual([1, 2]);
  });
});

test("a source that fails gives source-error, with the source's error as its cause", async () => {
  const [source, cause] = [new PassThrough(), new Error('network')];
  await using stream = openStream(source);
  const copying = stream.copyTo(weights).catch((error) => error);
  source.write('abc');
  await macrotask();
  source.destroy(cause);
  expect(await copying).toEqual(failure('source-error', /byte 3 .*"weights".*network/));
  expect((await copying).cause).toBe(cause);
});

test.each(['before the start', 'between two calls', 'while the source is silent'])(
  'an abort %s gives aborted, and cancels the source with its reason',
  async (when) => {
    const { stream: source, reasons } = stalling(new Uint8Array(3));
    const controller = new AbortController();
    const abortIf = (word) => when.startsWith(word) && controller.abort('enough');
    abortIf('before');
    await using stream = openStream(source, { signal: controller.signal });
    if (!controller.signal.aborted) await stream.skip(3);
    abortIf('between');
    const copying = stream.copyTo(weights).catch((error) => error);
    await macrotask();
    abortIf('while');
    const position = when.startsWith('before') ? 0 : 3;
    expect(await copying).toEqual(failure('aborted', new RegExp(`byte ${position} .*"weights"`)));
    expect([(await copying).cause, reasons, source.locked]).toEqual(['enough', ['enough'], false]);
  },
);

test('a destination that is freed while the source is silent gives disposed at once', async () => {
  const { stream: source, reasons } = stalling();
  await using stream = openStream(source);
  const copying = stream.copyTo(weights);
  weights.dispose();
  await expect(copying).rejects.toEqual(failure('disposed', '"weights"'));
  expect(reasons).toHaveLength(1);
});

test('closing rejects the pending call and every later one', async () => {
  const stream = openStream(stalling().stream);
  const reading = stream.read(1).catch((error) => error);
  await stream.close();
  expect(await reading).toEqual(failure('disposed', 'closed'));
  await expect(stream.copyTo(weights)).rejects.toEqual(failure('disposed', 'closed'));
  await stream.close();
});

describe('a refused call throws, and the stream goes on', () => {
  const VALUES = Float32Array.of(1, 2);

  test('a second call while one is pending', async () => {
    const source = new PassThrough();
    await using stream = openStream(source);
    const copying = stream.copyTo(weights);
    for (const call of [() => stream.read(1), () => stream.skip(1), () => stream.copyTo(weights)])
      expect(call).toThrow(failure('usage', 'Await'));
    source.end(new Uint8Array(VALUES.buffer));
    await copying;
    expect(await valuesOf(weights)).toEqual([1, 2]);
  });

  test.each<[string, (stream) => unknown, object]>([
    ['a read past the limit', (s) => s.read(128 * MiB + 1), failure('range', `${128 * MiB}`)],
    ['a read that no array could hold', (s) => s.read(2 ** 52), failure('range', `${128 * MiB}`)],
    ['a count that is a bigint', (s) => s.read(8n), failure('usage', 'a number')],
    ['a skip backwards', (s) => s.skip(-1), failure('range')],
    ['a skip of NaN', (s) => s.skip(NaN), failure('range')],
    ['a host array to fill', (s) => s.copyTo(new Uint8Array(1)), failure('usage', 'destination')],
    ['an unknown type', (s) => s.copyTo(weights, { from: 'f16' }), failure('usage', "'float16'")],
    [
      'a conversion into texels',
      (s) => {
        using image = imageOf([1, 1]);
        s.copyTo(texels(device, image), { from: 'float16' });
      },
      failure('usage', 'Texels'),
    ],
  ])('%s', async (_, call, error) => {
    await using stream = openStream(new Blob([VALUES]));
    expect(() => call(stream)).toThrow(error);
    await stream.copyTo(weights);
    expect(await valuesOf(weights)).toEqual([1, 2]);
  });
});

test('openStream throws for a source that is no data, and leaves it as it was', async () => {
  const response = new Response('denied', { status: 403 });
  expect(() => openStream(response)).toThrow(failure('usage', '403'));
  expect(await response.text()).toBe('denied');
  const { stream } = stalling();
  expect(() => openStream(stream, { signal: {} as any })).toThrow(failure('usage', 'AbortSignal'));
  expect(stream.locked).toBe(false);
});

describe('a copy that does not reach the GPU', () => {
  afterEach(async () => {
    await synchronize(device).catch(() => {});
    expect(lateErrors.splice(0)).not.toEqual([]);
  });

  test('rejects the close', async () => {
    const stream = openStream(new Blob([new Uint8Array(8)]));
    await stream.copyTo(weights);
    weights.buffer.destroy();
    await expect(stream.close()).rejects.toEqual(failure('gpu-error'));
  });

  test('rejects the close after an abort that no call has reported', async () => {
    const controller = new AbortController();
    const stream = openStream(new Blob([new Uint8Array(8)]), { signal: controller.signal });
    await stream.copyTo(weights);
    weights.buffer.destroy();
    controller.abort();
    await expect(stream.close()).rejects.toEqual(failure('gpu-error'));
  });

  test('rejects the next call, and then not the close', async () => {
    await using stream = openStream(new Blob([new Uint8Array(9)]));
    await stream.copyTo(weights);
    weights.buffer.destroy();
    await synchronize(device).catch(() => {});
    await expect(stream.read(1)).rejects.toEqual(failure('gpu-error'));
  });

  test('gives out-of-memory and the label, if the GPU had no room for the destination', async () => {
    using _ = injectOutOfMemory(device, ({ label }) => label === 'huge');
    using huge = makeUnique(device, Uint8Array, 4, { label: 'huge' });
    const stream = openStream(new Blob(['abcd']));
    await stream.copyTo(huge);
    await expect(stream.close()).rejects.toEqual(failure('out-of-memory', '"huge"'));
  });
});

test('a device that is lost after the last copy rejects the close', async () => {
  using own = await strictDevice();
  using bytes = makeUnique(own, Uint8Array, 4);
  const stream = openStream(new Blob(['abcd']));
  await stream.copyTo(bytes);
  own.destroy();
  await own.lost;
  await macrotask();
  await expect(stream.close()).rejects.toEqual(failure('device-lost'));
  expect(lateErrors.splice(0)).toEqual([failure('device-lost')]);
});
