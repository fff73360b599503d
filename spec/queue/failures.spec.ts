import { ArenaResource, Batch, BufferUsage, copy, DevicePtr, fill, makeUnique } from 'gpu-ptr';
import { onError, PoolResource, synchronize, trimScratch, UniqueDevicePtr } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice, valuesOf } from '../support/device.js';
import { macrotask } from '../support/gc.js';
import { injectOutOfMemory, MiB, spyOn, wrap } from '../support/wrappers.js';

const words = (label, ...values) => makeUnique(device, Uint32Array.from(values), { label });
const codes = () => lateErrors.splice(0).map(({ code }) => code);
const hugeFails = () => injectOutOfMemory(device, ({ size }) => size >= 64 * MiB);

/** A view of a destroyed buffer, which fails any submit that uses it. */
function destroyed(label = '') {
  const buffer = device.createBuffer({ size: 4, usage: BufferUsage.STORAGE, label });
  buffer.destroy();
  return DevicePtr.borrow(device, buffer, Uint32Array);
}

describe('an allocation that runs out of memory', () => {
  const outOfMemory = failure('out-of-memory', `${64 * MiB} bytes of "huge"`);
  const huge = (source) =>
    makeUnique(source, Uint8Array, 64 * MiB, { label: 'huge', uninitialized: true });

  test('stays failed, and the next one works', async () => {
    using fault = hugeFails();
    using owner = huge(device);
    await expect(owner.at(0).get()).rejects.toEqual(outOfMemory);
    await expect(owner.ready()).rejects.toMatchObject({
      cause: { message: 'Injected: out of memory' },
    });
    for (const view of [owner.subarray(0, 4), owner.subarray(0, 0)]) {
      await expect(view.read()).rejects.toEqual(outOfMemory);
    }
    using small = words('small', 1);
    expect([await small.ready(), await valuesOf(small)]).toEqual([undefined, [1]]);
    expect(lateErrors.splice(0)).toEqual([outOfMemory, outOfMemory]);
  });

  test('loses all the submits of a long upload, which onError hears of once', async () => {
    using fault = hugeFails();
    using owner = huge(device);
    const data = new Uint8Array(24 * MiB);
    for (const reports of [2, 1]) {
      copy(data, owner);
      await expect(synchronize(device)).rejects.toEqual(outOfMemory);
      await macrotask();
      expect(lateErrors.splice(0)).toEqual(Array(reports).fill(outOfMemory));
    }
  });

  describe.each([PoolResource, ArenaResource])('from %p', (Resource) => {
    test.each(['before', 'after'])(
      'is not kept when it is freed %s that is known',
      async (when) => {
        using resource = new Resource(device);
        {
          using fault = hugeFails();
          using owner = huge(resource);
          const ready = owner.ready();
          if (when === 'before') owner.dispose();
          await expect(ready).rejects.toEqual(outOfMemory);
        }
        expect([resource.stats.reservedBytes, codes()]).toEqual([0, ['out-of-memory']]);
        using next = makeUnique(resource, Uint8Array.of(1));
        expect(await valuesOf(next)).toEqual([1]);
      },
    );
  });

  test("inside a user's resource is seen, and is not kept by a pool over it", async () => {
    using pool = new PoolResource({
      device,
      allocate: (size, { usage }) => ({
        buffer: device.createBuffer({ size, usage }),
        byteOffset: 0,
        byteLength: size,
      }),
      deallocate: ({ buffer }) => buffer.destroy(),
    });
    {
      using fault = hugeFails();
      device.pushErrorScope('out-of-memory');
      using owner = huge(pool);
      expect(await device.popErrorScope()).toEqual({ message: 'Injected: out of memory' });
      await expect(owner.ready()).rejects.toEqual(outOfMemory);
    }
    expect([pool.stats.reservedBytes, codes()]).toEqual([0, ['out-of-memory']]);
  });

  test("is blamed on the right buffer of a user's resource, whenever that was made", async () => {
    using fault = hugeFails();
    const usage = BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.COPY_DST;
    device.pushErrorScope('out-of-memory');
    const slabs = [8, 64 * MiB].map((size) => device.createBuffer({ size, usage }));
    await device.popErrorScope();
    const resource = {
      device,
      allocate: (byteLength) => ({ buffer: slabs.shift(), byteOffset: 0, byteLength }),
      deallocate: ({ buffer }) => buffer.destroy(),
    };
    using good = makeUnique(resource, Uint8Array.of(1));
    using bad = huge(resource);
    await expect(bad.ready()).rejects.toEqual(outOfMemory);
    expect([await valuesOf(good), codes()]).toEqual([[1], ['out-of-memory']]);
  });

  test("takes the rest of an arena's slab out of use, and no other slab", async () => {
    using arena = new ArenaResource(device, { slabBytes: 1024 });
    const take = (length) => makeUnique(arena, Uint8Array, length, { uninitialized: true });
    using good = take(768);
    const fault = injectOutOfMemory(device, () => true);
    const [first, second] = [take(512), take(512)];
    fault[Symbol.dispose]();
    first.dispose();
    await expect(second.ready()).rejects.toEqual(failure('out-of-memory'));
    using beside = take(256);
    using fresh = take(512);
    await fresh.ready();
    second.dispose();
    expect(beside.buffer).toBe(good.buffer);
    expect([arena.stats.reservedBytes, codes()]).toEqual([2048, ['out-of-memory']]);
  });

  test('has a pool give back its idle buffers', async () => {
    using pool = new PoolResource(device);
    makeUnique(pool, Uint8Array, 256).dispose();
    using fault = hugeFails();
    huge(pool).dispose();
    await synchronize(device);
    expect([pool.stats.reservedBytes, codes()]).toEqual([0, ['out-of-memory']]);
  });

  test('spoils the next read of what it was copied to, and nothing else', async () => {
    using fault = hugeFails();
    using target = words('target', 1);
    using unrelated = words('unrelated', 2);
    using owner = huge(device);
    const before = valuesOf(target);
    copy(owner.cast(Uint32Array).subarray(0, 1), target);
    fill(unrelated, 3);
    await expect(target.read()).rejects.toEqual(
      failure('out-of-memory', /"target" was lost.*"huge"/),
    );
    expect([await before, await valuesOf(unrelated)]).toEqual([[1], [3]]);
    await expect(synchronize(device)).rejects.toMatchObject({
      code: 'out-of-memory',
      cause: { message: 'Injected: out of memory' },
    });
    await synchronize(device);
    fill(target, 4);
    expect([await valuesOf(target), codes()]).toEqual([[4], ['out-of-memory', 'out-of-memory']]);
  });

  test('of staging is thrown at the call, or rejects its mapping', async () => {
    using fault = injectOutOfMemory(device, () => true);
    expect(() => makeUnique(device, Uint8Array.of(1), { staging: 'upload' })).toThrow(
      failure('out-of-memory'),
    );
    using staging = makeUnique(device, Uint8Array, 4, { staging: 'download' });
    await expect(staging.mapAsync()).rejects.toEqual(failure('out-of-memory'));
    await expect(staging.read()).rejects.toEqual(failure('out-of-memory'));
    expect(codes()).toEqual(['out-of-memory']);
  });
});

test("whichever of the library's own buffers fails, a read is right or rejects, and the next is right", async () => {
  const data = Uint8Array.from({ length: 100_000 }, (_, at) => at % 251);
  const expected = Buffer.from(data.slice().copyWithin(1, 0));
  const outcomes = [];
  const attempt = async () => {
    using owner = makeUnique(device, data);
    copy(owner.subarray(0, data.length - 1), owner.add(1));
    return expected.equals(await owner.read());
  };
  for (let doomed = 1, made = 1; made >= doomed; doomed++) {
    await synchronize(device).catch(() => {});
    trimScratch(device);
    made = 0;
    using fault = injectOutOfMemory(device, ({ label }) => label !== '' && ++made === doomed);
    outcomes.push(await attempt().catch(({ code }) => code));
    expect(await attempt()).toBe(true);
    if (made === doomed) made++;
  }
  expect(new Set(outcomes)).toEqual(new Set([true, 'out-of-memory']));
  expect(new Set(codes())).toEqual(new Set(['out-of-memory']));
});

test('a borrowed buffer that is destroyed under a batch loses that batch alone', async () => {
  using arena = new ArenaResource(device, { slabBytes: 4096 });
  const [first, second, unrelated] = [1, 2, 3].map((n) => makeUnique(arena, Uint32Array.of(n)));
  using source = words('source', 4);
  const buffer = device.createBuffer({ size: 4, usage: BufferUsage.STORAGE, label: 'gone' });
  using batch = new Batch(device);
  copy(DevicePtr.borrow(device, buffer, Uint32Array), first, batch);
  copy(source, first, batch);
  copy(source, second, batch);
  buffer.destroy();
  expect([await valuesOf(unrelated), await valuesOf(source)]).toEqual([[3], [4]]);
  const lost = failure('gpu-error', /none of its work ran.*gone/s);
  await expect(first.read()).rejects.toEqual(lost);
  await expect(second.read()).rejects.toMatchObject({
    cause: { message: expect.stringContaining('gone') },
  });
  await expect(batch.synchronize()).rejects.toEqual(lost);
  expect(lateErrors.splice(0)).toEqual([lost]);
  [first, second, unrelated].forEach((owner) => owner.dispose());
});

test("a lost write to a resource's memory is reported to its owner and its borrower alike", async () => {
  using arena = new ArenaResource(device, { slabBytes: 4096 });
  const blocks = [1, 2, 3].map((n) => makeUnique(arena, new Uint32Array(64).fill(n)));
  const views = blocks.map(({ byteOffset, length }) =>
    DevicePtr.borrow(device, blocks[0].buffer, Uint32Array, { byteOffset, length }),
  );
  const gone = destroyed();
  for (const [written, read] of [
    [blocks, views],
    [views, blocks],
    [views, views],
  ]) {
    copy(gone, written[1]);
    expect([await read[0].at(0).get(), await read[2].at(0).get()]).toEqual([1, 3]);
    await expect(read[1].read()).rejects.toEqual(failure('gpu-error', 'was lost'));
    copy(new Uint32Array(64).fill(2), read[1]);
    expect(await written[1].at(0).get()).toBe(2);
  }
  expect(codes()).toEqual(Array(3).fill('gpu-error'));
  blocks.forEach((owner) => owner.dispose());
});

test('a lost write is no business of the next owner of pooled memory, but is of a new adopter', async () => {
  using pool = new PoolResource(device);
  const gone = destroyed();
  const [pooled, dedicated] = [pool, device].map((from) => makeUnique(from, Uint32Array, 1));
  for (const owner of [pooled, dedicated]) copy(gone, owner);
  pooled.dispose();
  using next = makeUnique(pool, Uint32Array.of(5));
  using adopter = UniqueDevicePtr.adopt(device, dedicated.release(), Uint32Array);
  await expect(adopter.read()).rejects.toEqual(failure('gpu-error', 'was lost'));
  expect([await valuesOf(next), codes()]).toEqual([[5], ['gpu-error', 'gpu-error']]);
});

test('a failed submit never reads as what reused staging held before', async () => {
  using earlier = words('earlier', 7);
  await earlier.read();
  await expect(destroyed().read()).rejects.toEqual(failure('gpu-error'));
  expect(codes()).toEqual(['gpu-error']);
});

test('of two failed submits, a read reports the last to write it, and synchronize the first', async () => {
  using target = words('target', 1);
  for (const label of ['first', 'second']) copy(destroyed(label), target);
  await expect(target.read()).rejects.toEqual(failure('gpu-error', 'second'));
  await expect(synchronize(device)).rejects.toEqual(failure('gpu-error', 'first'));
  expect(codes()).toEqual(['gpu-error', 'gpu-error']);
});

test('a submit that throws is a failed submit, and held memory is still freed', async () => {
  using target = words('target', 1);
  const deleter = jest.fn((buffer) => buffer.destroy());
  {
    using fault = wrap(device.queue, 'submit', () => JSON.parse(''));
    using batch = new Batch(device);
    fill(target, 2, batch);
    makeUnique(device, Uint8Array, 4, { deleter }).dispose();
  }
  await expect(target.read()).rejects.toEqual(failure('gpu-error', 'JSON'));
  expect([deleter.mock.calls.length, codes()]).toEqual([1, ['gpu-error']]);
});

test('an allocation whose upload throws leaves nothing behind', () => {
  using spy = spyOn(device);
  trimScratch(device);
  using fault = wrap(device, 'createBuffer', (create, d) =>
    d.label === 'mine' ? create(d) : JSON.parse(''),
  );
  expect(() => words('mine', 1)).toThrow('JSON');
  expect(spy.liveBytes()).toBe(0);
});

test('with no handler, a late failure is a warning; a handler that throws harms no other', async () => {
  using warn = jest.spyOn(console, 'warn').mockImplementation();
  await jest.isolateModulesAsync(async () => {
    const fresh = jest.requireActual('gpu-ptr');
    using fault = hugeFails();
    const fail = async () => {
      using owner = fresh.makeUnique(device, Uint8Array, 64 * MiB);
      await owner.ready().catch(() => {});
    };
    await fail();
    expect(warn.mock.calls).toEqual([['gpu-ptr:', failure('out-of-memory')]]);
    const heard = [];
    using throwing = fresh.onError(() => JSON.parse(''));
    using hearing = fresh.onError((error) => heard.push(error));
    await fail();
    expect([heard.length, warn.mock.calls.length]).toEqual([1, 2]);
  });
});

describe('device loss', () => {
  test('rejects every pending promise, runs every deleter once, and spares a new device', async () => {
    const doomed = await strictDevice();
    const deleter = jest.fn();
    const make = (options = {}) =>
      makeUnique(doomed, Uint32Array, MiB / 4, { deleter, ...options });
    const owners = [make(), make({ staging: 'download' }), make({ staging: 'download' }), make()];
    const batch = new Batch(doomed);
    const [a, mapped, read, held] = owners;
    const pending: Promise<unknown>[] = [
      a.read(),
      a.at(0).get(),
      mapped.mapAsync(),
      read.read(),
      read.read(),
    ];
    pending.push(a.ready(), synchronize(doomed));
    copy(new Uint32Array(20_000), a, batch);
    copy(a, held, batch);
    held.dispose();
    doomed.destroy();
    copy(new Uint32Array(4), a, batch);
    pending.push(batch.synchronize());
    // An unhandled rejection would end the process in this time.
    await doomed.lost;
    await macrotask();
    for (const promise of [...pending, a.read()]) {
      await expect(promise).rejects.toEqual(failure('device-lost', 'open a new one'));
    }
    batch.dispose();
    copy(new Uint32Array(MiB / 4), a);
    for (const owner of owners) await owner[Symbol.asyncDispose]();
    expect([deleter.mock.calls.length, codes()]).toEqual([4, ['device-lost']]);
    using next = await strictDevice();
    using owner = makeUnique(next, Uint32Array.of(1));
    expect(await valuesOf(owner)).toEqual([1]);
  });

  test('reaches onError by itself, unless the user destroyed the device', async () => {
    for (const reason of ['destroyed', 'unknown']) {
      using lost = await strictDevice();
      const cause = { reason, message: '' };
      const { promise, resolve } = withResolvers();
      Object.defineProperty(lost, 'lost', { value: promise });
      await synchronize(lost);
      resolve(cause);
      await expect(synchronize(lost)).rejects.toMatchObject({ code: 'device-lost', cause });
    }
    expect(lateErrors.splice(0)).toEqual([failure('device-lost', '(unknown)')]);
  });
});

function withResolvers() {
  let resolve;
  return { promise: new Promise((given) => (resolve = given)), resolve };
}

test("the user's error scopes and listener see their own errors and none of the library's", async () => {
  const misuse = () => device.createBuffer({ size: 4, usage: 0, label: 'theirs' }).destroy();
  const provoke = async () => {
    using fault = hugeFails();
    using owner = makeUnique(device, Uint8Array, 64 * MiB);
    using staging = makeUnique(device, Uint8Array, 64 * MiB, { staging: 'download' });
    copy(new Uint8Array(100_000), owner);
    const results = await Promise.allSettled([owner.at(0).get(), staging.mapAsync()]);
    expect(results).toEqual(
      Array(2).fill({ status: 'rejected', reason: failure('out-of-memory') }),
    );
  };
  const heard = [];
  using listening = onError((error) => heard.push(error));
  device.pushErrorScope('validation');
  await provoke();
  expect(await device.popErrorScope()).toBeNull();
  device.pushErrorScope('validation');
  using batch = new Batch(device);
  batch.encode(misuse);
  await batch.synchronize().catch(() => {});
  expect((await device.popErrorScope()).message).toContain('theirs');
  await provoke();
  misuse();
  await macrotask();
  await synchronize(device).catch(() => {});
  expect(lateErrors.splice(0).filter((error) => !heard.includes(error))).toEqual([
    expect.stringMatching(/^uncaptured.*theirs/s),
  ]);
});
