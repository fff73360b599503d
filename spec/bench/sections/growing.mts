// Data that arrives piece by piece: a stream of chunks, and appends to a vector.
import { copyStream, DeviceVector, makeUnique } from 'gpu-ptr';
import { rawBuffer } from '../by-hand.mjs';
import { inBatch, onQueue } from '../frame.mjs';
import { byWord, ensurePattern, mustMatch } from '../harness/device-checks.mjs';
import { ensure, ensureSame, fillNoise, mustHold, noise, split } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { counted, GiB, KiB, sizeName } from '../harness/units.mjs';

/**
 * The source goes round a ring of chunks, since a real one has just written the chunk that it hands
 * over. It costs nothing itself, so the row shows the most that either side can take.
 */
export function stream({ roomy: device, own, cutSize }: Bench): Row[] {
  const size = cutSize(GiB);
  let seed = 0;
  const ring = noise(17 * 64 * KiB, seed);
  const chunks = split(ring, 64 * KiB);
  const pattern = byWord(`return noiseWord(at % ${ring.length / 4});`);
  async function* source() {
    for (let at = 0; at < size / (64 * KiB); at++) yield chunks[at % chunks.length];
  }
  const to = own(makeUnique(device, Uint8Array, size));
  const { buffer } = to;
  const contender = (run: () => Promise<unknown>): Contender => ({
    device,
    bytes: size,
    run,
    spoil() {
      fillNoise(ring, ++seed);
      mustMatch(device, [buffer], pattern).spoil();
    },
    check: () => ensurePattern(device, buffer, pattern, seed),
  });
  return [
    {
      work: `stream ${sizeName(size)} in chunks of 64 KiB`,
      ours: contender(() => copyStream(source(), to)),
      baseline: 'a `writeBuffer` for each chunk',
      theirs: contender(async () => {
        let offset = 0;
        for await (const chunk of source()) {
          device.queue.writeBuffer(buffer, offset, chunk);
          offset += chunk.length;
        }
      }),
    },
  ];
}

/** Each run starts a new vector with no capacity, so its time includes every reallocation. */
export function appends({ device, own, cutCount }: Bench): Row[] {
  const count = cutCount(100_000);
  const data = noise(count * 12);
  const pieces = split(data, 12);
  let vector = new DeviceVector(device, Uint8Array);
  own({ destroy: () => vector.dispose() });
  function renew() {
    vector.dispose();
    vector = new DeviceVector(device, Uint8Array);
  }
  const appendAll = inBatch(device, count, (at, batch) => vector.append(pieces[at], batch));
  const buffer = own(rawBuffer(device, data.length));
  const { queue } = device;
  return [
    {
      work: `${counted(count)} appends of 12 B to a new vector, in a batch`,
      ours: {
        device,
        operations: count,
        run() {
          renew();
          appendAll();
        },
        spoil: renew,
        async check() {
          ensure(vector.length === data.length, `${data.length} bytes`);
          ensureSame(await vector.read(), data);
        },
      },
      baseline: 'a `writeBuffer` each, into a buffer that is large enough',
      theirs: {
        ...mustHold(device, [buffer], data),
        operations: count,
        run: onQueue(device, count, (at) => queue.writeBuffer(buffer, at * 12, pieces[at])),
      },
    },
  ];
}
