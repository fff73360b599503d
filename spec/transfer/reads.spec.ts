import { ArenaResource, attach, Batch, bindGroup, BufferUsage, convert, copy } from 'gpu-ptr';
import { DeviceResource, dispatch, fill, makeShared, makeUnique, PoolResource } from 'gpu-ptr';
import { recordInto, scratchStats, swapRanges, synchronize, trimScratch } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice, valuesOf, words } from '../support/device.js';
import { macrotask } from '../support/gc.js';
import { injectOutOfMemory, MiB, spyOn, wrap } from '../support/wrappers.js';

describe('a read of download staging', () => {
  const staging = (options = {}) =>
    makeUnique(device, Uint32Array.of(1, 2), { staging: 'download', ...options });

  test('outlives the scope of its owner, whose deleter then runs once', async () => {
    const deleter = jest.fn((buffer) => buffer.destroy());
    const target = new Uint32Array(2);
    const start = () => {
      using owner = staging({ deleter });
      return [owner.read(), owner.at(1).get(), copy(owner, target)];
    };
    expect(await Promise.all(start())).toEqual([Uint32Array.of(1, 2), 2, undefined]);
    await macrotask();
    expect([[...target], deleter.mock.calls.length]).toEqual([[1, 2], 1]);
  });

  test('outlives `await using` and a shared owner', async () => {
    const start = async () => {
      await using owner = makeShared(device, Uint32Array.of(3), { staging: 'download' });
      return valuesOf(owner);
    };
    expect(await start()).toEqual([3]);
  });

  test('does not keep the views usable, or let a mapping outlive the owner', async () => {
    const [read, mapped] = [staging(), staging()];
    const view = read.view();
    const [values, mapping] = [valuesOf(view), mapped.mapAsync()];
    [read, mapped].forEach((owner) => owner.dispose());
    expect(() => view.read()).toThrow(failure('disposed'));
    await expect(mapping).rejects.toEqual(failure('disposed'));
    expect(await values).toEqual([1, 2]);
  });
});

test('a RangeError from mapAsync is out-of-memory', async () => {
  using own = await strictDevice();
  using fault = wrap(own, 'createBuffer', (create, descriptor) => {
    const buffer = create(descriptor);
    wrap(buffer, 'mapAsync', () => Promise.reject(new RangeError('No room')));
    return buffer;
  });
  using owner = makeUnique(own, Uint32Array, 1);
  using staging = makeUnique(own, Uint32Array, 1, { staging: 'download' });
  const gathered = () => {
    using attachment = attach(own);
    return owner.read();
  };
  for (const read of [
    () => owner.read(),
    () => staging.read(),
    () => staging.mapAsync(),
    gathered,
  ]) {
    await expect(read()).rejects.toEqual(failure('out-of-memory'));
  }
  expect(scratchStats(own).liveBytes).toBe(0);
});

describe('a large read', () => {
  const LENGTH = 5 * MiB + 3;
  const data = new Uint32Array(LENGTH).map((_, at) => at);
  const bufferOf = ({ buffer }) => Buffer.from(buffer);
  const isRight = async (read) => bufferOf(await read).equals(bufferOf(data));
  const tail = (owner) => owner.add(LENGTH - 67);
  const nine = Uint32Array.of(9);

  test('needs no second copy of its source, and scratchStats says what it does need', async () => {
    using own = await strictDevice();
    expect(scratchStats(own)).toEqual({
      liveBytes: 0,
      peakBytes: 0,
      reservedBytes: 0,
      heldBytes: 0,
      liveCount: 0,
    });
    using owner = makeUnique(own, new Uint8Array(32 * MiB).fill(1));
    await synchronize(own);
    await macrotask();
    trimScratch(own);
    expect(scratchStats(own)).toMatchObject({ liveBytes: 0, reservedBytes: 0, liveCount: 0 });
    using spy = spyOn(own);
    const seen = [];
    using watch = wrap(own.queue, 'submit', (submit, buffers) => {
      seen.push([spy.liveBytes(), scratchStats(own).reservedBytes]);
      submit(buffers);
    });
    const read = owner.read();
    expect(scratchStats(own)).toMatchObject({ liveBytes: 12 * MiB, liveCount: 3 });
    expect((await read).at(-1)).toBe(1);
    expect(seen.filter(([real, reported]) => real !== reported)).toEqual([]);
    expect(Math.max(...seen.flat())).toBeLessThanOrEqual(16 * MiB);
    expect(scratchStats(own)).toMatchObject({ liveBytes: 0, reservedBytes: spy.liveBytes() });
  });

  test("what it saves is not in scratch that a user's encoder is yet to write", async () => {
    using own = await strictDevice();
    using owner = makeUnique(own, Uint8Array, 17 * MiB);
    using other = makeUnique(own, Uint8Array, MiB + 4);
    fill(owner, 1);
    const read = owner.read();
    {
      const encoder = own.createCommandEncoder();
      using policy = recordInto(own, encoder);
      copy(other.subarray(0, MiB), other.add(4), policy);
      owner.dispose();
      own.queue.submit([encoder.finish()]);
    }
    expect((await read).indexOf(0)).toBe(-1);
  });

  test('two of them are both saved, though saving the first runs a deleter that writes', async () => {
    using owner = makeUnique(device, data);
    using batch = new Batch(device);
    const deleter = (buffer) => (buffer.destroy(), fill(tail(owner), 9));
    const held = makeUnique(device, Uint32Array, 1, { deleter });
    const reads = [owner.read(), owner.read()];
    fill(held, 1, batch);
    held.dispose();
    void owner.buffer;
    expect(await Promise.all(reads.map(isRight))).toEqual([true, true]);
  });

  const pipeline = () => {
    const code = `@group(0) @binding(0) var<storage, read_write> words: array<u32>;
      @compute @workgroup_size(1) fn main() { words[0] = 9; }`;
    const compute = { module: device.createShaderModule({ code }) };
    return device.createComputePipeline({ layout: 'auto', compute });
  };

  test.each<[string, (owner) => unknown]>([
    ['a fill', (owner) => fill(tail(owner), 9)],
    ['an upload', (owner) => copy(nine, tail(owner))],
    ['a conversion', (owner) => convert(owner.cast(Uint8Array).subarray(0, 4), tail(owner))],
    ['a swap from it', (owner) => swapRanges(tail(owner), owner)],
    [
      'a swap with other memory',
      (owner) => {
        using other = words(9);
        tail(owner).at(0).swap(other.at(0));
      },
    ],
    ['a dispatch', (owner) => dispatch(device, pipeline(), [tail(owner)], 1)],
    ['its raw buffer', (owner) => device.queue.writeBuffer(owner.buffer, 4 * LENGTH - 4, nine)],
    ['release()', (owner) => owner.release().destroy()],
    ['dispose()', (owner) => owner.dispose()],
    [
      'a gathered fill',
      (owner) => {
        using attachment = attach(device);
        fill(tail(owner), 9);
      },
    ],
    [
      'recordInto',
      (owner) => {
        const encoder = device.createCommandEncoder();
        using policy = recordInto(device, encoder);
        fill(tail(owner), 9, policy);
        device.queue.submit([encoder.finish()]);
      },
    ],
    [
      "a user's pass in a batch",
      (owner) => {
        using batch = new Batch(device);
        const kernel = pipeline();
        batch.encode((encoder) => {
          const pass = encoder.beginComputePass();
          pass.setPipeline(kernel);
          pass.setBindGroup(0, bindGroup(device, kernel, [tail(owner)]));
          pass.dispatchWorkgroups(1);
          pass.end();
        });
      },
    ],
  ])('sees its source as at the call, despite %s', async (_, change) => {
    using owner = makeUnique(device, data);
    const read = owner.read();
    change(owner);
    expect(await isRight(read)).toBe(true);
  });

  test('sees its source as at the call, despite a write between two of its pieces', async () => {
    using owner = makeUnique(device, Uint32Array, 2 * LENGTH);
    copy(data, owner.strided(2));
    const read = owner.strided(2).read();
    using watch = wrap(device.queue, 'submit', (submit, buffers) => {
      submit(buffers);
      watch[Symbol.dispose]();
      queueMicrotask(() => fill(owner.add(2 * LENGTH - 8), 9));
    });
    expect([await isRight(read), await owner.at(2 * LENGTH - 2).get()]).toEqual([true, 9]);
  });

  test.each([PoolResource, ArenaResource])(
    "never sees the next owner's bytes from %p",
    async (R) => {
      using resource = new R(device);
      const start = () => {
        using owner = makeUnique(resource, data);
        return owner.read();
      };
      const read = start();
      using next = makeUnique(resource, Uint32Array, LENGTH);
      expect(await isRight(read)).toBe(true);
    },
  );

  test("sees its source as at the call, despite a write by a user's resource", async () => {
    const upstream = new DeviceResource(device);
    let block;
    const resource = {
      device,
      allocate: (size, options) => (block = upstream.allocate(size, options)),
      deallocate: () => upstream.deallocate(block),
    };
    using owner = makeUnique(resource, data);
    const read = owner.read();
    device.queue.writeBuffer(block.buffer, 4 * LENGTH - 4, nine);
    expect(await isRight(read)).toBe(true);
  });

  test('sees its source as at the call, despite an encoder that is submitted after it', async () => {
    using attachment = attach(device);
    using owner = makeUnique(device, data);
    const encoder = device.createCommandEncoder();
    {
      using policy = recordInto(device, encoder);
      fill(tail(owner), 9, policy);
    }
    const read = owner.read();
    device.queue.submit([encoder.finish()]);
    expect([await isRight(read), await tail(owner).at(0).get()]).toEqual([true, 9]);
  });

  test('rejects if there is no room to save its source, and the write goes ahead', async () => {
    using owner = makeUnique(device, Uint32Array, 2 * LENGTH);
    const read = owner.read();
    {
      using fault = injectOutOfMemory(device, ({ size, usage }) => {
        return size > 16 * MiB && (usage & BufferUsage.STORAGE) !== 0;
      });
      fill(tail(owner), 9);
    }
    await expect(read).rejects.toEqual(failure('out-of-memory'));
    expect(await tail(owner).at(0).get()).toBe(9);
    expect(new Set(lateErrors.splice(0).map(({ code }) => code))).toEqual(
      new Set(['out-of-memory']),
    );
  });
});
