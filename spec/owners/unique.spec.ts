import { Batch, BufferUsage, copy, defaultDeviceDelete, defaultHostDelete, fill } from 'gpu-ptr';
import { makeShared, makeUnique, PoolResource, recordInto, UniqueDevicePtr } from 'gpu-ptr';
import { DevicePtr } from 'gpu-ptr';
import { device, failure, valuesOf } from '../support/device.js';
import { spyOn, wrap } from '../support/wrappers.js';

const { STORAGE, COPY_SRC, COPY_DST, VERTEX } = BufferUsage;

let deleted: string[];
beforeEach(() => void (deleted = []));

function deleter(buffer: GPUBuffer) {
  deleted.push(buffer.label);
  buffer.destroy();
}

const owned = (label, ...values) =>
  makeUnique(device, Uint32Array.from(values), { label, deleter });

test('a device gives a zeroed, dedicated buffer of the asked size and usage', async () => {
  using spy = spyOn(device);
  {
    using owner = makeUnique(device, Uint8Array, 5, { usage: VERTEX, label: 'five' });
    const usage = STORAGE | COPY_SRC | COPY_DST | VERTEX;
    expect(owner.get()).toMatchObject({ size: 8, usage, label: 'five' });
    expect([owner.deleter, owner.empty, spy.log]).toEqual([
      defaultDeviceDelete,
      false,
      ['createBuffer'],
    ]);
    expect(await valuesOf(owner)).toEqual([0, 0, 0, 0, 0]);
  }
  expect(spy.liveBytes('five')).toBe(0);
});

test('the deleter runs once, inside dispose, and ends the views', () => {
  const owner = owned('a', 1);
  const [view, reference] = [owner.view(), owner.at(0)];
  owner.dispose();
  expect(deleted).toEqual(['a']);
  owner.dispose();
  owner.reset();
  expect([deleted, owner.empty, owner.get(), owner.deleter]).toEqual([['a'], true, null, null]);
  expect(() => owner.length).toThrow(failure('disposed', 'The owner of "a" was disposed. Keep'));
  expect(() => view.read()).toThrow(failure('disposed', '"a"'));
  expect(() => reference.set(1)).toThrow(failure('disposed', '"a"'));
});

test('assigning over an owner frees what it held and empties the source', async () => {
  using a = owned('a', 1);
  using b = owned('b', 2);
  a.assign(b);
  a.assign(a);
  expect([deleted, b.empty, await valuesOf(a)]).toEqual([['a'], true, [2]]);
  expect(() => b.length).toThrow(failure('moved', 'The owner of "b" was moved. Use'));
  a.assign(b);
  expect([deleted, a.empty]).toEqual([['a', 'b'], true]);
  b.assign(owned('c', 3));
  b.assign(a);
  expect(() => b.length).toThrow(failure('moved', 'This owner is empty'));
});

test('the deleter and the views travel through move, swap and share', async () => {
  using first = owned('a', 1);
  const view = first.view();
  using moved = first.move();
  using other = makeUnique(device, Uint32Array.of(2));
  moved.swap(other);
  moved.swap(moved);
  expect([first.empty, moved.deleter, other.deleter]).toEqual([true, defaultDeviceDelete, deleter]);
  const shared = other.share();
  expect([other.empty, shared.useCount, await valuesOf(view)]).toEqual([true, 1, [1]]);
  expect(() => other.move()).toThrow(failure('moved', 'was moved'));
  shared.dispose();
  expect(deleted).toEqual(['a']);
});

test('swapping with an empty owner moves', () => {
  using full = owned('a', 1);
  using empty = new UniqueDevicePtr<Uint32Array>();
  expect(() => empty.length).toThrow(failure('moved', 'empty'));
  empty.swap(full);
  expect(empty.label).toBe('a');
  expect(() => full.length).toThrow(failure('moved', 'was moved'));
  empty.swap(full);
  expect(() => empty.length).toThrow(failure('moved', 'was moved'));
});

test('reset leaves a handle that can be assigned again, and dispose is final', () => {
  const owner = owned('a', 1);
  owner.reset();
  expect(() => owner.length).toThrow(failure('disposed', 'was reset'));
  owner.assign(owned('b', 2));
  owner.dispose();
  using c = owned('c', 3);
  for (const call of [() => owner.assign(c), () => c.assign(owner), () => c.swap(owner)]) {
    expect(call).toThrow(failure('disposed'));
  }
  expect([deleted, c.empty]).toEqual([['a', 'b'], false]);
  const neverUsed = new UniqueDevicePtr();
  neverUsed.dispose();
  expect(() => neverUsed.length).toThrow(failure('disposed', 'was disposed'));
});

test('a unique and a shared owner do not assign to each other', () => {
  using unique: any = owned('a', 1);
  using shared: any = makeShared(device, Uint32Array, 1);
  expect(() => unique.assign(shared)).toThrow(failure('usage', 'same class'));
  expect(() => shared.swap(unique)).toThrow(failure('usage', 'same class'));
});

test('release submits pending work, ends the views and runs no deleter', async () => {
  using owner = owned('a', 1);
  using batch = new Batch(device);
  using spy = spyOn(device);
  const view = owner.view();
  fill(owner, 7, batch);
  const buffer = owner.release();
  expect([spy.count('submit'), owner.empty, deleted]).toEqual([1, true, []]);
  expect(() => view.length).toThrow(failure('disposed'));
  expect(() => owner.release()).toThrow(failure('moved', 'was released'));
  using again = UniqueDevicePtr.adopt(device, buffer, Uint32Array);
  expect(await valuesOf(again)).toEqual([7]);
});

test("a resource's memory has no deleter, takes none and cannot be released", () => {
  using pool = new PoolResource(device);
  using owner = makeUnique(pool, Uint32Array, 1);
  expect(owner.deleter).toBeNull();
  expect(() => owner.release()).toThrow(failure('usage', 'Cannot release'));
  expect(() => makeUnique(pool, Uint32Array, 1, { deleter })).toThrow(
    failure('usage', 'A deleter'),
  );
  expect(pool.stats.liveCount).toBe(1);
});

describe('adopt', () => {
  const raw = (usage: number = STORAGE) => device.createBuffer({ size: 16, usage, label: 'raw' });

  test('owns a part of a buffer, and hands the deleter all of it', async () => {
    const buffer = raw();
    const options = { byteOffset: 4, length: 3, label: 'part', deleter };
    const owner = UniqueDevicePtr.adopt(device, buffer, Uint8Array, options);
    fill(owner, 1);
    expect([owner.label, owner.length]).toEqual(['part', 3]);
    expect(await valuesOf(DevicePtr.borrow(device, buffer, Uint32Array))).toEqual([
      0, 0x10101, 0, 0,
    ]);
    owner.dispose();
    expect(deleted).toEqual(['raw']);
  });

  test('picks the default deleter by usage, and never writes past its range', () => {
    const buffer = raw(BufferUsage.MAP_READ | COPY_DST);
    using owner = UniqueDevicePtr.adopt(device, buffer, Uint8Array, { length: 3 });
    expect(owner.deleter).toBe(defaultHostDelete);
    expect(() => fill(owner, 1)).toThrow(failure('range', 'whole words'));
  });

  test('refuses a buffer that has an owner, until its deleter starts', () => {
    const buffer = raw();
    const adopt = (options = {}) => UniqueDevicePtr.adopt(device, buffer, Uint32Array, options);
    let second;
    const first = adopt({ deleter: () => (second = adopt()) });
    using made = owned('made', 1);
    expect(adopt).toThrow(failure('usage', 'has an owner already'));
    expect(() => UniqueDevicePtr.adopt(device, made.get(), Uint8Array)).toThrow(failure('usage'));
    {
      using batch = new Batch(device);
      fill(first, 1, batch);
      first.dispose();
      expect(adopt).toThrow(failure('usage'));
    }
    expect(second.get()).toBe(buffer);
    second.dispose();
  });
});

test('the default deleters take null and anything with destroy()', () => {
  const thing = { destroy: jest.fn() };
  for (const remove of [defaultDeviceDelete, defaultHostDelete])
    [null, undefined, thing].forEach(remove);
  expect(thing.destroy).toHaveBeenCalledTimes(2);
  expect(() => defaultDeviceDelete({} as any)).toThrow(failure('usage'));
});

describe('await using', () => {
  test('submits what the buffer waited for, then waits until the GPU has given it back', async () => {
    using target = makeUnique(device, Uint32Array, 1);
    using batch = new Batch(device);
    using spy = spyOn(device);
    using waits = wrap(device.queue, 'onSubmittedWorkDone', (done) =>
      done().then(() => spy.log.push('done')),
    );
    {
      await using owner = makeUnique(device, Uint32Array, 1);
      copy(owner, target, batch);
    }
    expect(spy.log.slice(-4)).toEqual(['submit', 'destroy', 'submit', 'done']);
  });

  test('does not wait for an encoder, nor when it frees nothing', async () => {
    using shared = makeShared(device, Uint32Array, 1);
    {
      const encoder = device.createCommandEncoder();
      using policy = recordInto(device, encoder);
      const owner = owned('a', 1);
      copy(owner, shared, policy);
      await owner[Symbol.asyncDispose]();
      expect(deleted).toEqual([]);
      device.queue.submit([encoder.finish()]);
    }
    using spy = spyOn(device);
    await shared.clone()[Symbol.asyncDispose]();
    await new UniqueDevicePtr()[Symbol.asyncDispose]();
    expect([deleted, spy.log]).toEqual([['a'], []]);
  });
});

test('a scope whose body and second deleter throw runs every deleter, and keeps both errors', () => {
  const throwing = (buffer) => {
    deleter(buffer);
    throw new Error('deleter');
  };
  expect(() => {
    using a = owned('A');
    using b = makeUnique(device, Uint32Array, 1, { label: 'B', deleter: throwing });
    using c = owned('C');
    throw new Error('body');
  }).toThrow(
    expect.objectContaining({ error: new Error('deleter'), suppressed: new Error('body') }),
  );
  expect(deleted).toEqual(['C', 'B', 'A']);
});
