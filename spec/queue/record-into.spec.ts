import { ArenaResource, Batch, copy, fill, makeUnique, PoolResource, recordInto } from 'gpu-ptr';
import { attach, BufferUsage, DevicePtr, LimitResource } from 'gpu-ptr';
import { device, failure, valuesOf, words } from '../support/device.js';
import { doubler } from '../support/shaders.js';
import { spyOn } from '../support/wrappers.js';

const scope = () => {
  const encoder = device.createCommandEncoder();
  const policy = recordInto(device, encoder);
  const finish = () => {
    device.queue.submit([encoder.finish()]);
    policy.dispose();
  };
  return { encoder, policy, finish };
};

test("work runs among the user's passes when the user submits, and not before", async () => {
  using owner = makeUnique(device, Uint32Array, 2);
  const double = doubler(device, owner);
  const { encoder, policy, finish } = scope();
  copy([1, 2], owner, policy);
  double(encoder);
  fill(owner.add(1), 5, policy);
  double(encoder);
  fill(owner, 100);
  finish();
  expect(await valuesOf(owner)).toEqual([4, 10]);
});

test('a free waits for every encoder that has work on it, and for no other', () => {
  using spy = spyOn(device);
  using pool = new PoolResource(device);
  const [first, second] = [scope(), scope()];
  for (const source of [device, pool]) {
    using owner = makeUnique(source, Uint8Array, 4, { uninitialized: true });
    for (const { policy } of [first, second]) fill(owner, 1, policy);
  }
  const later = scope();
  second.finish();
  expect([spy.count('destroy'), pool.stats.liveCount]).toEqual([0, 1]);
  first.finish();
  expect([spy.count('destroy'), pool.stats.liveCount]).toEqual([1, 0]);
  later.finish();
});

test("a user's resource gets its block back without waiting for a later scope", () => {
  const deallocate = jest.fn(({ buffer }) => buffer.destroy());
  const allocate = (size, { usage }) => {
    return { buffer: device.createBuffer({ size, usage }), byteOffset: 0, byteLength: size };
  };
  const first = scope();
  makeUnique({ device, allocate, deallocate }, Uint8Array, 4, { policy: first.policy }).dispose();
  const later = scope();
  expect(deallocate).not.toHaveBeenCalled();
  first.finish();
  expect(deallocate).toHaveBeenCalledTimes(1);
  later.finish();
});

test('a block that is deallocated by hand is not handed out under the encoder', async () => {
  using pool = new PoolResource(device);
  const options = { usage: BufferUsage.STORAGE | BufferUsage.COPY_SRC | BufferUsage.COPY_DST };
  const block = pool.allocate(4, options);
  const { policy, finish } = scope();
  fill(DevicePtr.borrow(device, block.buffer, Uint32Array), 1, policy);
  pool.deallocate(block);
  expect(() => pool.deallocate(block)).toThrow(failure('disposed'));
  using next = makeUnique(pool, Uint32Array.of(2));
  finish();
  expect([await valuesOf(next), pool.stats.liveCount]).toEqual([[2], 1]);
});

test("a pool's idle memory makes room in a budget while a scope is open", () => {
  using limit = new LimitResource(device, { maxBytes: 1024 });
  using pool = new PoolResource(limit);
  makeUnique(pool, Uint8Array, 512).dispose();
  const { finish } = scope();
  using owner = makeUnique(pool, Uint8Array, 1024);
  expect(limit.stats.liveBytes).toBe(1024);
  finish();
});

test('a free waits for both a scope and a batch', () => {
  using spy = spyOn(device);
  for (const order of [
    [0, 1],
    [1, 0],
  ]) {
    using batch = new Batch(device);
    const { policy, finish } = scope();
    const ends = [finish, () => batch.submit()];
    {
      using owner = makeUnique(device, Uint8Array, 4);
      fill(owner, 1, batch);
      fill(owner, 1, policy);
    }
    spy.log.length = 0;
    const destroyed = order.map((at) => (ends[at](), spy.count('destroy')));
    // The user's submit sends the batch ahead of it.
    expect(destroyed).toEqual(order[0] === 0 ? [1, 1] : [0, 1]);
  }
});

test('what the encoder has yet to write cannot be read, but its neighbours can', async () => {
  using arena = new ArenaResource(device, { slabBytes: 4096 });
  using owner = makeUnique(arena, Uint32Array.of(1, 2, 3, 4, 5), { label: 'owner' });
  using neighbour = makeUnique(arena, Uint32Array.of(6));
  const { policy, finish } = scope();
  copy(neighbour, owner.add(1), policy);
  fill(owner.subarray(3, 4), 9, policy);
  for (const index of [1, 3]) {
    expect(() => owner.at(index).get()).toThrow(failure('usage', /"owner".*recordInto/));
  }
  expect(() => copy(neighbour, new Uint32Array(1), policy)).toThrow(failure('usage', 'host'));
  const reads = [0, 2, 4].map((index) => owner.at(index).get());
  expect([await Promise.all(reads), await valuesOf(neighbour)]).toEqual([[1, 3, 5], [6]]);
  finish();
  expect(await valuesOf(owner)).toEqual([1, 6, 3, 9, 5]);
});

test("what it has yet to write of a resource's memory cannot be read through a borrowed view", () => {
  using pool = new PoolResource(device);
  using owner = makeUnique(pool, Uint32Array, 1);
  const borrowed = DevicePtr.borrow(device, owner.buffer, Uint32Array);
  for (const [written, read] of [
    [owner, borrowed],
    [borrowed, owner],
  ]) {
    const { policy, finish } = scope();
    fill(written, 1, policy);
    expect(() => read.read()).toThrow(failure('usage', 'recordInto'));
    finish();
  }
});

test('staging that the encoder uses cannot be mapped until the submit', async () => {
  using up = makeUnique(device, Uint32Array.of(1, 2), { staging: 'upload' });
  using down = makeUnique(device, Uint32Array, 2, { staging: 'download' });
  const { policy, finish } = scope();
  copy(up.subarray(0, 1), down, policy);
  expect(() => up.add(1).mapAsync()).toThrow(failure('usage', 'unsubmitted encoder'));
  expect(() => down.add(1).read()).toThrow(failure('usage', 'unsubmitted encoder'));
  finish();
  expect(await valuesOf(down)).toEqual([1, 0]);
});

test("a batch's pending work on a block is submitted before an encoder gets the block", async () => {
  using pool = new PoolResource(device);
  using batch = new Batch(device);
  {
    using first = makeUnique(pool, Uint32Array, 1, { policy: batch });
    fill(first, 1, batch);
  }
  const { policy, finish } = scope();
  using second = makeUnique(pool, Uint32Array.of(2), { policy });
  finish();
  expect(await valuesOf(second)).toEqual([2]);
});

test('frames reuse their scratch, and an encode callback cannot record', () => {
  using owner = makeUnique(device, Uint32Array, 2);
  const frame = () => {
    const { policy, finish } = scope();
    copy([1, 2], owner, policy);
    using batch = new Batch(device);
    const inside = jest.fn(() => {
      expect(() => fill(owner, 1, policy)).toThrow(failure('usage', 'encode()'));
    });
    batch.encode(inside);
    expect(inside).toHaveBeenCalledTimes(1);
    finish();
  };
  frame();
  using spy = spyOn(device);
  frame();
  expect([spy.count('createBuffer'), spy.count('dispatchWorkgroups')]).toEqual([0, 1]);
});

test('a scope inside an encode() callback is refused once, and holds no later free', () => {
  using owner = words(0);
  {
    using batch = new Batch(device);
    const callback = (encoder) => {
      using policy = recordInto(device, encoder);
      fill(owner, 1, policy);
    };
    expect(() => batch.encode(callback)).toThrow(failure('usage', 'encode()'));
  }
  const deleter = jest.fn((buffer) => buffer.destroy());
  makeUnique(device, Uint8Array, 4, { deleter }).dispose();
  expect(deleter).toHaveBeenCalledTimes(1);
});

describe('under attach, between the end of a scope and its submit', () => {
  test('staging that it uses cannot be mapped, which would invalidate the submit', async () => {
    using attachment = attach(device);
    using source = words(5);
    using staging = makeUnique(device, Uint32Array, 1, { staging: 'download' });
    const { policy, finish } = scope();
    copy(source, staging, policy);
    policy.dispose();
    expect(() => staging.read()).toThrow(failure('usage', 'an unsubmitted encoder'));
    expect(() => staging.mapAsync()).toThrow(failure('usage', 'an unsubmitted encoder'));
    finish();
    expect(await valuesOf(staging)).toEqual([5]);
  });

  test('a detach releases none of its uploads', async () => {
    using a = words(0);
    using b = words(0);
    const attachment = attach(device);
    const { policy, finish } = scope();
    copy([1], a, policy);
    policy.dispose();
    attachment.dispose();
    copy([9], b);
    finish();
    expect([await valuesOf(a), await valuesOf(b)]).toEqual([[1], [9]]);
  });
});
