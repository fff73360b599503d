import { Batch, BufferUsage, copy, fill, makeShared, makeUnique, malloc, onLeak } from 'gpu-ptr';
import { DevicePtr, PoolResource, synchronize, UniqueDevicePtr } from 'gpu-ptr';
import { ignoreLeak } from 'gpu-ptr/testing';
import { device, lateErrors, strictDevice, valuesOf } from '../support/device.js';
import { collect } from '../support/gc.js';
import { doubler, submit } from '../support/shaders.js';
import { spyOn } from '../support/wrappers.js';

// Each forgotten owner is made in a function of its own, so that no frame or closure still has it.

let leaks, listening;
beforeEach(() => {
  leaks = [];
  listening = onLeak((leak) => leaks.push(leak));
});
afterEach(() => listening.dispose());

const forgotten = (source, options = {}) =>
  ignoreLeak(makeUnique(source, Uint32Array.of(1, 2), { label: 'lost', ...options }));

test('a forgotten owner or malloc is reported and freed', async () => {
  using spy = spyOn(device);
  (() => void forgotten(device))();
  (() => void forgotten(device, { staging: 'upload' }))();
  (() => void ignoreLeak(malloc(device, 8, { label: 'lost' })))();
  expect(spy.liveBytes('lost')).toBe(24);
  await collect();
  const leak = {
    kind: 'buffer',
    label: 'lost',
    byteLength: 8,
    usage: expect.any(Number),
    stack: expect.stringContaining('finalizer.spec.ts'),
  };
  expect([leaks, spy.liveBytes('lost')]).toEqual([[leak, leak, leak], 0]);
});

test('a disposed owner is not reported', async () => {
  const ended = (end) => {
    const owner = forgotten(device);
    end(owner);
    return new WeakRef(owner);
  };
  const owners = [ended((owner) => owner.dispose()), ended((owner) => owner.release().destroy())];
  await collect();
  // An owner that was not collected could not have been reported in any case.
  expect(owners.map((owner) => Boolean(owner.deref()))).toEqual([false, false]);
  expect(leaks).toEqual([]);
});

test.each([
  ['view', (owner) => owner.add(1), (view) => view.at(0).get()],
  ['reference', (owner) => owner.at(1), (reference) => reference.get()],
  ["mapping's array", async (owner) => (await owner.mapAsync()).array, (array) => array[1]],
])('a %s keeps the memory of a dropped owner', async (_, derive, read) => {
  const holder = { kept: await (() => derive(forgotten(device, { staging: 'download' })))() };
  await collect();
  expect([leaks.length, await read(holder.kept)]).toEqual([0, 2]);
  holder.kept = null;
  await collect();
  expect(leaks.length).toBe(1);
});

test('the bare ArrayBuffer of a mapping is emptied, not left dangling', async () => {
  const map = async () =>
    (await forgotten(device, { staging: 'download' }).mapAsync()).array.buffer;
  const range = await map();
  await collect();
  expect([leaks.length, range.byteLength]).toEqual([1, 0]);
});

test('a bind group outlives its forgotten owner with the data intact', async () => {
  const bind = () => {
    const owner = forgotten(device);
    return [doubler(device, owner), DevicePtr.borrow(device, owner.buffer, Uint32Array)] as const;
  };
  const [dispatch, witness] = bind();
  await collect();
  submit(device, dispatch);
  expect([leaks.length, await valuesOf(witness)]).toEqual([1, [2, 4]]);
  UniqueDevicePtr.adopt(device, witness.buffer, Uint32Array).dispose();
});

test("an adopted buffer is let go of, unless the deleter is the user's", async () => {
  using spy = spyOn(device);
  const deleted = [];
  const deleter = (buffer) => deleted.push(ignoreLeak(buffer).label);
  const adopt = (label, usage, options) => {
    const buffer = device.createBuffer({ size: 4, usage, label });
    ignoreLeak(UniqueDevicePtr.adopt(device, buffer, Uint8Array, options));
  };
  adopt('default', BufferUsage.STORAGE, {});
  adopt('staging', BufferUsage.MAP_READ, {});
  adopt('custom', BufferUsage.STORAGE, { deleter });
  await collect();
  expect([leaks.length, deleted, spy.count('destroy')]).toEqual([3, ['custom'], 0]);
});

test('a pool takes a forgotten block back, but never reuses one that was exposed', async () => {
  using pool = new PoolResource(device);
  (() => void forgotten(pool))();
  const exposed = (() => forgotten(pool).buffer)();
  await collect();
  using a = makeUnique(pool, Uint32Array, 2);
  using b = makeUnique(pool, Uint32Array, 2);
  expect([leaks.length, pool.stats.liveCount]).toEqual([2, 3]);
  expect([a.buffer === exposed, b.buffer === exposed]).toEqual([false, false]);
});

test('a forgotten owner outlives the pending work that reads it', async () => {
  using target = makeUnique(device, Uint32Array, 2);
  using batch = new Batch(device);
  (() => copy(forgotten(device), target, batch))();
  await collect();
  expect([leaks.length, await valuesOf(target)]).toEqual([1, [1, 2]]);
});

test('a weak pointer keeps nothing, and expires when a forgotten owner is collected', async () => {
  const weak = (() => ignoreLeak(makeShared(device, Uint8Array, 4)).weak())();
  await collect();
  expect([leaks.length, weak.expired, weak.lock()]).toEqual([1, true, null]);
});

test("what a rescued owner's deleter throws goes to onError", async () => {
  const deleter = () => {
    throw new Error('late');
  };
  (() => void forgotten(device, { deleter }))();
  await collect();
  expect(lateErrors.splice(0)).toEqual([new Error('late')]);
});

test('with no handler, each label is warned of once', async () => {
  listening.dispose();
  using warn = jest.spyOn(console, 'warn').mockImplementation();
  ['x', 'x', 'y'].forEach((label) => void forgotten(device, { label }));
  await collect();
  expect(warn.mock.calls.map(([line]) => /"(.)" leaked 8 bytes/.exec(line)[1]).sort()).toEqual([
    'x',
    'y',
  ]);
});

test('the caches keep neither a freed buffer nor a device alive', async () => {
  using kept = makeUnique(device, Uint32Array, 4);
  const use = (owner) => {
    fill(owner, 1);
    if (owner.device === device) copy(owner, kept);
    const refs = [new WeakRef(owner.buffer), new WeakRef(owner.device)];
    owner.dispose();
    return refs;
  };
  const [buffer] = use(makeUnique(device, Uint32Array, 4));
  const [, other] = await strictDevice().then(async (opened) => {
    const refs = use(makeUnique(opened, Uint32Array, 4));
    await synchronize(opened);
    opened.dispose();
    return refs;
  });
  await synchronize(device);
  await collect(5);
  expect([buffer.deref(), other.deref()].map(Boolean)).toEqual([false, false]);
});
