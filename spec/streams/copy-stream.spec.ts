import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from 'node:fs';
import { createServer, get } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { Batch, copy, copyStream, DeviceVector, fill, makeUnique } from 'gpu-ptr';
import { scratchStats, synchronize } from 'gpu-ptr';
import { assertSameBytes } from '../support/bytes.js';
import { node } from '../support/child.js';
import { device, failure, lateErrors, strictDevice, valuesOf } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { destroyed } from '../support/failure-cases.js';
import { macrotask } from '../support/gc.js';
import { inChunks, stalling } from '../support/sources.js';
import { MiB, shrink, TINY_LIMITS } from '../support/wrappers.js';

async function expectNoScratchInUse(on = device) {
  await synchronize(on);
  await macrotask();
  expect(scratchStats(on).liveCount).toBe(0);
}

test.each([[[1]], [[7]], [[65_537]], [[1, 7, 0, 65_537]]])(
  'chunks of %j bytes fill a Float32Array pointer',
  async (sizes) => {
    const bytes = new Dice(1).bytes(sizes.length === 1 && sizes[0] < 8 ? 20_000 : 200_000);
    using floats = makeUnique(device, Float32Array, bytes.length / 4);
    expect(await copyStream(inChunks(bytes, ...sizes), floats)).toBe(bytes.length);
    assertSameBytes(await floats.read(), bytes);
  },
);

test.each<[string, (bytes) => any]>([
  ['a Response', (bytes) => new Response(bytes)],
  ['a Blob', (bytes) => new Blob([bytes])],
  ['a ReadableStream', (bytes) => new Blob([bytes]).stream()],
  ['a Node stream', (bytes) => Readable.from([Buffer.from(bytes)])],
  [
    'chunks of other types',
    (bytes) => Readable.from([bytes.slice(0, 2).buffer, new DataView(bytes.buffer, 2)]),
  ],
])('%s is a source', async (_, sourceOf) => {
  using bytes = makeUnique(device, Uint8Array.of(9, 9, 9, 9, 9));
  expect(await copyStream(sourceOf(Uint8Array.of(1, 2, 3)), bytes.subarray(1, 4))).toBe(3);
  expect(await valuesOf(bytes)).toEqual([9, 1, 2, 3, 9]);
});

test('a source of many pages goes to a strided pointer, and may end inside an element', async () => {
  using small = shrink(await strictDevice(), TINY_LIMITS);
  const bytes = new Dice(2).bytes(5001);
  const expected = new Uint8Array(12_000).fill(9);
  using owner = makeUnique(small, expected);
  await copyStream(inChunks(bytes, 333), owner.cast(Uint32Array).strided(2), { partial: true });
  bytes.forEach((byte, at) => (expected[(at >> 2) * 8 + (at % 4)] = byte));
  assertSameBytes(await owner.read(), expected);
});

test('a source may reuse its chunk, and progress counts its bytes', async () => {
  async function* reusing() {
    const chunk = new Uint8Array(2);
    for (const value of [1, 2, 3]) yield chunk.fill(value);
  }
  using bytes = makeUnique(device, Uint8Array, 6);
  const progress = [];
  await copyStream(reusing(), bytes, { onProgress: (count) => progress.push(count) });
  expect([progress, await valuesOf(bytes)]).toEqual([
    [2, 4, 6],
    [1, 1, 2, 2, 3, 3],
  ]);
});

test("it lands after a batch's earlier work, and an empty source writes nothing", async () => {
  using bytes = makeUnique(device, Uint8Array, 3);
  using batch = new Batch(device);
  fill(bytes, 7, batch);
  await copyStream(new Blob([Uint8Array.of(1)]), bytes, { partial: true });
  expect(await copyStream(new Response(null), bytes, { partial: true })).toBe(0);
  expect(await valuesOf(bytes)).toEqual([1, 7, 7]);
});

test("it writes over another operation's lost write", async () => {
  using owner = makeUnique(device, Uint32Array, 1);
  copy(destroyed(device), owner);
  await expect(synchronize(device)).rejects.toEqual(failure('gpu-error'));
  expect(await copyStream(new Blob([Uint32Array.of(7)]), owner)).toBe(4);
  expect(await valuesOf(owner)).toEqual([7]);
  expect(lateErrors.splice(0)).toHaveLength(1);
});

test('1 GiB from a file grows the process by less than 150 MiB', () => {
  const folder = mkdtempSync(join(tmpdir(), 'gpu-ptr-'));
  try {
    // SwiftShader refuses a buffer of exactly 1 GiB.
    const size = 1024 * MiB - 4096;
    // The file is sparse: zeros, and then its last word.
    const path = join(folder, 'weights.bin');
    const file = openSync(path, 'w');
    writeSync(file, Uint8Array.of(42, 0, 0, 0), 0, 4, size - 4);
    closeSync(file);
    const { stdout, output, status } = node(['spec/streams/fixtures/stream-file.mjs', path]);
    expect(status === 0 || output).toBe(true);
    const { written, lastWords, grownBytes } = JSON.parse(stdout);
    expect([written, lastWords]).toEqual([size, [0, 42]]);
    expect(grownBytes).toBeLessThan(150 * MiB);
  } finally {
    rmSync(folder, { recursive: true });
  }
}, 120_000);

describe('on a failure it rejects, cancels the source and keeps nothing', () => {
  let destination;
  beforeEach(() => void (destination = makeUnique(device, Uint8Array, 4, { label: 'weights' })));
  afterEach(async () => {
    destination.dispose();
    await expectNoScratchInUse();
  });

  test('an abort while the source is silent', async () => {
    const { stream, reasons } = stalling(Uint8Array.of(1));
    const controller = new AbortController();
    const copying = copyStream(stream, destination, { signal: controller.signal });
    await macrotask();
    controller.abort('enough');
    await expect(copying).rejects.toBe('enough');
    expect(reasons).toEqual(['enough']);
  });

  test('an abort before the start', async () => {
    const { stream, reasons } = stalling();
    await expect(copyStream(stream, destination, { signal: AbortSignal.abort('no') })).rejects.toBe(
      'no',
    );
    expect(reasons).toEqual(['no']);
  });

  test('an abort of a silent Node stream', async () => {
    const stream = new PassThrough();
    const signal = AbortSignal.timeout(1);
    await expect(copyStream(stream, destination, { signal })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    expect(stream.destroyed).toBe(true);
  });

  test.each([
    [
      'a longer source',
      [new Uint8Array(3), new Uint8Array(2)],
      failure('range', /5 bytes.*"weights".*4/),
    ],
    ['a chunk of text', [new Uint8Array(1), 'text'], failure('usage', 'a chunk')],
  ])('%s', async (_, chunks, error) => {
    const { stream, reasons } = stalling(...chunks);
    await expect(copyStream(stream, destination)).rejects.toEqual(error);
    expect(reasons).toEqual([error]);
  });

  test.each<[string, () => any]>([
    ['a Blob', () => new Blob(['abc'])],
    ['a Response', () => new Response('abc')],
    ['a Node stream', () => Readable.from([Buffer.from('abc')])],
  ])('%s that is too short', async (_, sourceOf) => {
    await expect(copyStream(sourceOf(), destination)).rejects.toEqual(
      failure('range', /byte 3.*"weights".*3 of 4.*partial/),
    );
  });

  test('a Blob that is too long, before any byte is written', async () => {
    await expect(copyStream(new Blob(['abcde']), destination)).rejects.toEqual(failure('range'));
    expect(await valuesOf(destination)).toEqual([0, 0, 0, 0]);
  });

  test('a destination that is freed while the source is silent', async () => {
    const { stream, reasons } = stalling(Uint8Array.of(1));
    const copying = copyStream(stream, destination);
    await macrotask();
    destination.dispose();
    await expect(copying).rejects.toEqual(failure('disposed', '"weights"'));
    expect(reasons).toEqual([failure('disposed')]);
  });

  test('a destination that is freed meanwhile', async () => {
    const { stream, reasons } = stalling(new Uint8Array(1), new Uint8Array(1));
    const onProgress = () => destination.dispose();
    await expect(copyStream(stream, destination, { onProgress })).rejects.toEqual(
      failure('disposed'),
    );
    expect(reasons).toHaveLength(1);
  });

  test('an onProgress that throws, which ends a generator', async () => {
    const chunks = inChunks(new Uint8Array(4), 1);
    const onProgress = () => {
      throw new Error('mine');
    };
    await expect(copyStream(chunks, destination, { onProgress })).rejects.toThrow('mine');
    expect(await chunks.next()).toEqual({ done: true });
  });

  test('a source that fails', async () => {
    async function* failing() {
      yield Uint8Array.of(1);
      throw new Error('network');
    }
    await expect(copyStream(failing(), destination)).rejects.toThrow('network');
  });

  test('a submit that is lost', async () => {
    destination.buffer.destroy();
    await expect(copyStream(new Blob(['abcd']), destination)).rejects.toEqual(failure('gpu-error'));
    await synchronize(device).catch(() => {});
    lateErrors.length = 0;
  });

  test('a device that is lost while the source is silent, or before the start', async () => {
    using own = await strictDevice();
    using owner = makeUnique(own, Uint8Array, 8);
    const [during, after] = [stalling(Uint8Array.of(1)), stalling()];
    const copied = copyStream(during.stream, owner);
    await macrotask();
    own.destroy();
    await expect(copied).rejects.toEqual(failure('device-lost'));
    await expect(copyStream(after.stream, owner)).rejects.toEqual(failure('device-lost'));
    expect([...during.reasons, ...after.reasons]).toEqual(Array(2).fill(failure('device-lost')));
  });

  test('what is no stream', async () => {
    await expect(copyStream(new Uint8Array(4) as any, destination)).rejects.toEqual(
      failure('usage', 'a Response'),
    );
    const { stream } = stalling();
    stream.getReader();
    await expect(copyStream(stream, destination)).rejects.toEqual(failure('usage', 'locked'));
  });
});

test('an abort before the start leaves no uncaught error of a file that is missing', () => {
  expect(node(['spec/streams/fixtures/aborted-missing-file.mjs'])).toMatchObject({
    status: 0,
    stdout: 'AbortError\n',
  });
});

describe('a vector that a stream fills', () => {
  test.each<[string, (vector) => void, number[]]>([
    ['is cleared and filled again', (v) => (v.clear(), v.append([7, 8, 9, 6])), [7, 8, 9, 6]],
    ['is shrunk and grown again', (v) => (v.resize(3), v.append([7])), [0, 0, 0, 7]],
    ['moves to another block', (v) => v.append([7]), [0, 0, 0, 0, 7]],
  ])('ends the stream if it %s', async (_, change, expected) => {
    using vector = new DeviceVector(device, Uint8Array);
    vector.resize(4);
    const source = new PassThrough();
    const copying = copyStream(source, vector);
    source.write(Uint8Array.of(1, 2));
    await macrotask();
    change(vector);
    source.end(Uint8Array.of(3, 4));
    await expect(copying).rejects.toEqual(failure('disposed', 'while a stream filled it'));
    expect(await valuesOf(vector)).toEqual(expected);
  });

  test('may change past the part that is filled', async () => {
    using vector = new DeviceVector(device, Uint8Array);
    vector.resize(4);
    const source = new PassThrough();
    const copying = copyStream(source, vector.subarray(0, 2));
    vector.resize(2);
    vector.append([7]);
    source.end(Uint8Array.of(1, 2));
    await copying;
    expect(await valuesOf(vector)).toEqual([1, 2, 7]);
  });
});

describe('a source that is no data', () => {
  test('a Response that is not ok is refused, and its body can still be read', async () => {
    using bytes = makeUnique(device, Uint8Array, 6);
    const response = new Response('denied', { status: 403 });
    await expect(copyStream(response, bytes)).rejects.toEqual(failure('usage', '403'));
    expect(await response.text()).toBe('denied');
  });

  test('a response of node:http is taken for a 200, and refused for a 403', async () => {
    const server = createServer(({ url }, response) =>
      response.writeHead(Number(url.slice(1))).end('body'),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address() as AddressInfo;
    const ask = async (status) =>
      (await once(get({ host: '127.0.0.1', port, path: `/${status}` }), 'response'))[0];
    try {
      using bytes = makeUnique(device, Uint8Array, 4);
      const denied = await ask(403);
      await expect(copyStream(denied, bytes)).rejects.toEqual(failure('usage', '403'));
      expect([await text(denied), await valuesOf(bytes)]).toEqual(['body', [0, 0, 0, 0]]);
      await copyStream(await ask(200), bytes);
      expect(Buffer.from(await bytes.read()).toString()).toBe('body');
    } finally {
      server.close().closeAllConnections();
    }
  });

  test('one that was read already is refused, even if a part would do', async () => {
    using bytes = makeUnique(device, Uint8Array, 4);
    const [stream, response] = [Readable.from([Buffer.from('body')]), new Response('body')];
    await Promise.all([text(stream), response.text()]);
    for (const source of [stream, response, new PassThrough().destroy()]) {
      await expect(copyStream(source, bytes, { partial: true })).rejects.toEqual(
        failure('usage', 'already'),
      );
    }
  });
});

test.each([4, 3, 5])('a ReadableStream of %i bytes for 4 is unlocked afterwards', async (size) => {
  using bytes = makeUnique(device, Uint8Array, 4);
  const stream = new Blob([new Uint8Array(size)]).stream();
  const outcome = await copyStream(stream, bytes).catch((error) => error.code);
  expect([outcome, stream.locked]).toEqual([size === 4 ? 4 : 'range', false]);
  await stream.cancel();
});
