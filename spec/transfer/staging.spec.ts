import { Batch, copy, defaultHostDelete, fill, hostSystem, makeUnique } from 'gpu-ptr';
import { BufferUsage, PoolResource, scratchStats, synchronize, trimScratch } from 'gpu-ptr';
import { assertSameBytes } from '../support/bytes.js';
import { device, failure, strictDevice, valuesOf } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { collect } from '../support/gc.js';
import { KiB, MiB, shrink, spyOn, wrap } from '../support/wrappers.js';

const upload = { staging: 'upload' } as const;
const download = { staging: 'download' } as const;

test('upload staging is written in place, and is a source', async () => {
  using staging = makeUnique(device, Uint16Array.of(1, 2, 3), upload);
  using target = makeUnique(device, Uint16Array, 3);
  expect([staging.system, staging.deleter]).toEqual([hostSystem, defaultHostDelete]);
  {
    using mapping = await staging.add(1).mapAsync();
    mapping.array[1] = 9;
  }
  copy(staging, target);
  expect(await valuesOf(target)).toEqual([1, 2, 9]);
});

test('download staging is a destination that can be mapped and read', async () => {
  using source = makeUnique(device, Uint8Array.of(1, 2, 3, 4, 5));
  using staging = makeUnique(device, Uint8Array, 5, download);
  using batch = new Batch(device);
  copy(source, staging, batch);
  const mapping = await staging.mapAsync();
  expect([...mapping.array]).toEqual([1, 2, 3, 4, 5]);
  mapping.dispose();
  mapping.dispose();
  expect(mapping.array.length).toBe(0);
  const reads = [valuesOf(staging.strided(2)), valuesOf(staging.add(3)), staging.at(1).get()];
  expect(await Promise.all(reads)).toEqual([[1, 3, 5], [4, 5], 2]);
});

test('whole words of download staging are written one by one, with the rest kept', async () => {
  using staging = makeUnique(device, Uint32Array.of(1, 2, 3, 4, 5), download);
  fill(staging.strided(4), 9);
  fill(staging.add(1).pitched({ width: 1, height: 2, rowStride: 2 }), 8);
  expect(await valuesOf(staging)).toEqual([9, 8, 3, 8, 9]);
});

test('staging is refused the other way round, and while it is mapped', async () => {
  using up = makeUnique(device, Uint32Array, 1, upload);
  using down = makeUnique(device, Uint32Array, 1, download);
  using onDevice = makeUnique(device, Uint32Array, 1);
  using pool = new PoolResource(device);
  expect(() => copy(onDevice, up)).toThrow(failure('usage', 'mapAsync()'));
  expect(() => copy(down, onDevice)).toThrow(failure('usage', 'download staging'));
  expect(() => onDevice.mapAsync()).toThrow(failure('usage', 'device memory'));
  expect(() => makeUnique(pool, Uint32Array, 1, upload)).toThrow(failure('usage', 'Staging'));
  const pending = down.mapAsync();
  expect(() => copy(onDevice, down)).toThrow(failure('usage', 'mapped'));
  expect(() => down.mapAsync()).toThrow(failure('usage', 'mapped'));
  (await pending).dispose();
  copy(up, down);
});

test('disposing an owner ends its mapping, pending or active', async () => {
  const [waiting, active] = [1, 2].map(() => makeUnique(device, Uint32Array, 4, download));
  using mapping = await active.mapAsync();
  const pending = waiting.mapAsync();
  waiting.dispose();
  active.dispose();
  await expect(pending).rejects.toEqual(failure('disposed'));
  expect(mapping.array.length).toBe(0);
});

test('a mapping ends even where the buffer lives on', async () => {
  const kept = [];
  const make = () =>
    makeUnique(device, Uint32Array, 1, { ...download, deleter: (b) => kept.push(b) });
  const [disposed, released] = [make(), make()];
  const mappings = await Promise.all([disposed.mapAsync(), released.mapAsync()]);
  disposed.dispose();
  kept.push(released.release());
  expect(mappings.map(({ array }) => array.length)).toEqual([0, 0]);
  expect(kept.map(({ mapState }) => mapState)).toEqual(['unmapped', 'unmapped']);
  kept.forEach(defaultHostDelete);
});

test('staging takes no usage beyond its own', () => {
  const make = (usage) => makeUnique(device, Uint8Array, 4, { ...upload, usage }).dispose();
  make(BufferUsage.COPY_SRC);
  expect(() => make(BufferUsage.STORAGE)).toThrow(failure('usage', 'no more usage'));
});

test('a read sees its source as it was at the call', async () => {
  using small = shrink(await strictDevice(), { maxStorageBufferBindingSize: 4 * KiB });
  const data = new Dice(1).bytes(100 * KiB + 1);
  const owner = makeUnique(small, data);
  const read = owner.read();
  fill(owner, 0);
  owner.dispose();
  assertSameBytes(await read, data);
});

test('repeated transfers make no new buffers', async () => {
  const data = new Dice(2).bytes(MiB);
  using owner = makeUnique(device, Uint8Array, MiB);
  const roundTrip = async () => {
    copy(data, owner);
    await copy(owner, data);
    await synchronize(device);
  };
  await roundTrip();
  using spy = spyOn(device);
  for (let turn = 0; turn < 3; turn++) await roundTrip();
  expect([spy.count('createBuffer'), spy.count('writeBuffer')]).toEqual([0, 0]);
});

test('pages are sized to the job: small uploads map nothing, and send little more than themselves', async () => {
  using owner = makeUnique(device, Uint8Array, 257 * 256);
  const data = new Dice(3).bytes(owner.length);
  trimScratch(device);
  using spy = spyOn(device);
  let written = 0;
  using counting = wrap(device.queue, 'writeBuffer', (write, ...args) => {
    written += args[4];
    write(...args);
  });
  {
    using batch = new Batch(device);
    for (let at = 0; at < data.length; at += 256)
      copy(data.subarray(at, at + 256), owner.add(at), batch);
  }
  expect(spy.count('copyBufferToBuffer')).toBe(0);
  expect(written).toBeLessThan(1.1 * data.length);
  expect(spy.liveBytes()).toBeLessThan(400 * KiB);
  assertSameBytes(await owner.read(), data);
});

test.each<[string, (owner) => unknown]>([
  ['', () => {}],
  [', though its source has to be saved', (owner) => owner.buffer],
])('one upload and read of 16 MiB keeps at most 32 MiB%s, and that ages out', async (_, before) => {
  using own = await strictDevice();
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'performance'] });
  using restoring = { [Symbol.dispose]: () => void jest.useRealTimers() };
  using owner = makeUnique(own, new Uint8Array(16 * MiB).fill(1));
  before(owner);
  await owner.read();
  await synchronize(own);
  expect(scratchStats(own).reservedBytes).toBeLessThanOrEqual(32 * MiB);
  jest.advanceTimersByTime(2000);
  expect(scratchStats(own).reservedBytes).toBeGreaterThan(0);
  jest.advanceTimersByTime(2000);
  expect(scratchStats(own).reservedBytes).toBe(0);
});

test('shared memory that fills a whole page is uploaded', async () => {
  const data = new Uint8Array(new SharedArrayBuffer(64 * KiB)).fill(7);
  using owner = makeUnique(device, data);
  assertSameBytes(await owner.read(), data);
});

test('scratch above 16 MiB is made to measure, and is not kept', async () => {
  using owner = makeUnique(device, Uint8Array, 28 * MiB + 1);
  // A read of a buffer that the user has seen needs a snapshot.
  owner.get();
  await synchronize(device);
  trimScratch(device);
  using spy = spyOn(device);
  const read = owner.read();
  expect(spy.liveBytes()).toBe(16 * MiB + 4 + 16 * MiB);
  await read;
  expect(spy.liveBytes()).toBeLessThan(17 * MiB);
});

test('upload staging that cannot be mapped again is destroyed, and the next upload works', async () => {
  using owner = makeUnique(device, Uint8Array, MiB);
  trimScratch(device);
  using spy = spyOn(device);
  {
    using fault = wrap(device, 'createBuffer', (create, descriptor) =>
      Object.assign(create(descriptor), { mapAsync: () => Promise.reject(new Error('Injected')) }),
    );
    copy(new Uint8Array(MiB), owner);
  }
  await synchronize(device);
  expect(spy.count('destroy')).toBe(1);
  copy(new Uint8Array(MiB).fill(1), owner);
  expect(await owner.at(MiB - 1).get()).toBe(1);
});

test('a synchronous loop of uploads pins a bounded amount, and trimScratch drops it', async () => {
  using owner = makeUnique(device, Uint8Array, MiB);
  trimScratch(device);
  using spy = spyOn(device);
  const data = new Uint8Array(MiB);
  for (let turn = 1; turn <= 48; turn++) copy(data.fill(turn), owner);
  expect(spy.liveBytes()).toBe(34 * MiB);
  trimScratch(device);
  assertSameBytes(await owner.read(), data);
  trimScratch(device);
  await collect(1);
  expect(spy.liveBytes()).toBe(0);
});

test('the scratch that is kept stays within its cap', async () => {
  using owner = makeUnique(device, Uint8Array, 9 * MiB);
  trimScratch(device);
  using spy = spyOn(device);
  await Promise.all(Array.from({ length: 12 }, () => owner.read()));
  expect(spy.liveBytes()).toBeGreaterThan(64 * MiB);
  expect(spy.liveBytes()).toBeLessThanOrEqual(96 * MiB);
});
