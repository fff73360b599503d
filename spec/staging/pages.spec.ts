// Small uploads share pages, and the large pages of a long frame are written into mapped staging.

import { Batch, copy, makeUnique, scratchStats, synchronize, type DevicePtr } from 'gpu-ptr';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { MAX_STAGING_IN_FLIGHT } from '../../lib/staging/scratch-pool.js';
import { assertSameBytes, repeated } from '../support/bytes.js';
import { failure, lateErrors, strictDevice } from '../support/device.js';
import { macrotask } from '../support/gc.js';
import { injectOutOfMemory, KiB, MiB, wrap } from '../support/wrappers.js';

/** It is odd, so pieces share words and pages end in the middle of one. */
const PIECE = 8 * KiB - 3;

const isStaging = ({ usage }) => (usage & GPUBufferUsage.MAP_WRITE) !== 0;

function noise(byteLength: number, seed: number) {
  const period = Uint8Array.from({ length: 251 }, (_, at) => at + seed);
  return repeated(period, byteLength);
}

function uploadInPieces(data: Uint8Array, to: DevicePtr<Uint8Array>, batch: Batch) {
  for (let at = 0; at < data.length; at += PIECE)
    copy(data.subarray(at, at + PIECE), to.add(at), batch);
}

function frame(data: Uint8Array, to: DevicePtr<Uint8Array>) {
  using batch = new Batch(to.device);
  uploadInPieces(data, to, batch);
}

test.each([
  400 * KiB,
  THRESHOLDS.writtenPart,
  THRESHOLDS.writtenPart + PIECE,
  MAX_STAGING_IN_FLIGHT + 5 * MiB,
])('frames of %i bytes in small pieces arrive whole', async (byteLength) => {
  using device = await strictDevice();
  using owner = makeUnique(device, Uint8Array, byteLength);
  for (const seed of [1, 2]) {
    frame(noise(byteLength, seed), owner);
    assertSameBytes(await owner.read(), noise(byteLength, seed));
  }
  await synchronize(device);
  await macrotask();
  expect(scratchStats(device).liveBytes).toBe(0);
});

test('a long frame sends little by writeBuffer, and a short one after it maps nothing', async () => {
  using device = await strictDevice();
  using owner = makeUnique(device, Uint8Array, 5 * MiB);
  let [written, mapped] = [0, 0];
  using writes = wrap(device.queue, 'writeBuffer', (write, ...args) => {
    written += args[4];
    write(...args);
  });
  using maps = wrap(device, 'createBuffer', (create, descriptor) => {
    if (isStaging(descriptor)) mapped += descriptor.size;
    return create(descriptor);
  });
  frame(noise(5 * MiB, 1), owner);
  expect(written).toBeLessThan(THRESHOLDS.stagedUpload);
  mapped = 0;
  frame(noise(256 * KiB, 2), owner);
  expect(mapped).toBe(0);
});

test('with no room for staging, the pages go by writeBuffer', async () => {
  using device = await strictDevice();
  using owner = makeUnique(device, Uint8Array, 3 * MiB);
  using fault = injectOutOfMemory(device, isStaging);
  frame(noise(3 * MiB, 1), owner);
  assertSameBytes(await owner.read(), noise(3 * MiB, 1));
});

test('staging that fails late loses the frame, and the read says why', async () => {
  using device = await strictDevice();
  using owner = makeUnique(device, Uint8Array, MiB);
  {
    // A failed buffer can still be written through the mapping that it was made with.
    using fault = injectOutOfMemory(device, isStaging, { canMap: true });
    frame(noise(MiB, 1), owner);
    await expect(owner.read()).rejects.toEqual(failure('out-of-memory'));
  }
  frame(noise(MiB, 2), owner);
  assertSameBytes(await owner.read(), noise(MiB, 2));
  expect(new Set(lateErrors.splice(0).map(({ code }) => code))).toEqual(new Set(['out-of-memory']));
});

test('a device that is destroyed under a mapped page takes more uploads, and then rejects a read', async () => {
  using device = await strictDevice();
  using owner = makeUnique(device, Uint8Array, 512 * KiB);
  {
    using batch = new Batch(device);
    uploadInPieces(noise(512 * KiB, 1), owner, batch);
    device.destroy();
    uploadInPieces(noise(512 * KiB, 2), owner, batch);
  }
  await expect(owner.read()).rejects.toEqual(failure('device-lost'));
});
