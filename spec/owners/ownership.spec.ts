// One suite for everything that owns: what it asserts holds for pointers and for handles alike.
import { attach, Batch, BufferUsage, onLeak, recordInto } from 'gpu-ptr';
import { SharedDevicePtr, SharedHandle, UniqueDevicePtr, UniqueHandle } from 'gpu-ptr';
import { defaultDeviceDelete, synchronize, WeakDevicePtr, WeakHandle } from 'gpu-ptr';
import { checkLeaks, ignoreLeak } from 'gpu-ptr/testing';
import { device, failure, lateErrors } from '../support/device.js';
import { collect, macrotask } from '../support/gc.js';
import { COPYABLE } from '../support/model-texture.js';
import { spyOn } from '../support/wrappers.js';

let results;
beforeAll(() => {
  results = device.createBuffer({
    size: 24,
    usage: BufferUsage.QUERY_RESOLVE | BufferUsage.COPY_DST,
  });
});
afterAll(() => results.destroy());

const handles = {
  Unique: UniqueHandle,
  Shared: SharedHandle,
  Weak: WeakHandle,
  adoptAs: (Class, resource, options) => Class.adopt(device, resource, options),
  use: (owner) => owner.value,
};

const KINDS = {
  'a pointer': {
    Unique: UniqueDevicePtr,
    Shared: SharedDevicePtr,
    Weak: WeakDevicePtr,
    create: (label) => device.createBuffer({ size: 64, usage: BufferUsage.COPY_DST, label }),
    encode: (encoder, buffer) => encoder.clearBuffer(buffer),
    adoptAs: (Class, buffer, options) => Class.adopt(device, buffer, Uint8Array, options),
    use: (owner) => owner.buffer,
    byteLength: 64,
  },
  "a texture's handle": {
    ...handles,
    create: (label) =>
      device.createTexture({ size: [4, 4], format: 'rgba8unorm', usage: COPYABLE | 0x10, label }),
    encode: (encoder, texture) => {
      const colorAttachments = [{ view: texture.createView(), loadOp: 'clear', storeOp: 'store' }];
      encoder.beginRenderPass({ colorAttachments }).end();
    },
    byteLength: 64,
  },
  "a query set's handle": {
    ...handles,
    create: (label) => device.createQuerySet({ type: 'occlusion', count: 3, label }),
    encode: (encoder, querySet) => encoder.resolveQuerySet(querySet, 0, 3, results, 0),
    byteLength: 24,
  },
  "an engine object's handle": {
    ...handles,
    create: (label) => ({ label, destroy() {} }),
    // Any command may use it.
    encode: (encoder) => encoder.clearBuffer(results),
    byteLength: 0,
  },
};

describe.each<[string, any]>(Object.entries(KINDS))('%s', (_, kind) => {
  const { Unique, Shared, Weak, create, adoptAs, use, encode, byteLength } = kind;
  let deleted: string[];
  beforeEach(() => void (deleted = []));

  function deleter(resource) {
    deleted.push(resource.label);
    resource.destroy();
  }
  const unique = (label, options = {}) => adoptAs(Unique, create(label), { deleter, ...options });
  const shared = (label) => adoptAs(Shared, create(label), { deleter });

  test('runs its deleter once, inside dispose', () => {
    const resource = create('a');
    const owner = adoptAs(Unique, resource, { deleter });
    expect([owner.empty, owner.label, owner.deleter]).toEqual([false, 'a', deleter]);
    expect([owner.get(), use(owner)].map((each) => each === resource)).toEqual([true, true]);
    owner.dispose();
    expect(deleted).toEqual(['a']);
    owner.dispose();
    owner.reset();
    expect([deleted, owner.empty, owner.get(), owner.deleter]).toEqual([['a'], true, null, null]);
    expect(() => use(owner)).toThrow(failure('disposed', 'The owner of "a" was disposed'));
  });

  test('destroys by default, and takes a label of its own', () => {
    const resource = create('a');
    const destroy = jest.spyOn(resource, 'destroy');
    {
      using owner = adoptAs(Unique, resource, { label: 'b' });
      expect([owner.label, owner.deleter]).toEqual(['b', defaultDeviceDelete]);
    }
    expect(destroy).toHaveBeenCalledTimes(1);
  });

  test('moves, and is left empty', () => {
    using first = unique('a');
    {
      using second = first.move();
      expect([first.empty, second.label, second instanceof Unique]).toEqual([true, 'a', true]);
      expect(() => use(first)).toThrow(failure('moved', 'was moved'));
      expect(() => first.move()).toThrow(failure('moved'));
    }
    expect(deleted).toEqual(['a']);
  });

  test('frees what it held when it is assigned, and not when it is assigned to itself', () => {
    using a = unique('a');
    using b = unique('b');
    a.assign(b);
    a.assign(a);
    expect([deleted, a.label, b.empty]).toEqual([['a'], 'b', true]);
    a.assign(new Unique());
    expect([deleted, a.empty]).toEqual([['a', 'b'], true]);
  });

  test('swaps resources together with their deleters', () => {
    using a = unique('a');
    using b = adoptAs(Unique, create('b'));
    a.swap(b);
    expect([a.label, a.deleter, b.label, b.deleter]).toEqual([
      'b',
      defaultDeviceDelete,
      'a',
      deleter,
    ]);
  });

  test('can be assigned again after reset, and not after dispose', () => {
    const owner = unique('a');
    owner.reset();
    owner.assign(unique('b'));
    owner.dispose();
    using c = unique('c');
    expect(() => owner.assign(c)).toThrow(failure('disposed'));
    expect(() => c.swap(owner)).toThrow(failure('disposed'));
    expect([deleted, c.empty]).toEqual([['a', 'b'], false]);
  });

  test('does not mix unique with shared', () => {
    using a = unique('a');
    using b = shared('b');
    expect(() => a.assign(b)).toThrow(failure('usage', 'same class'));
    expect(() => b.swap(a)).toThrow(failure('usage', 'same class'));
  });

  test('releases without its deleter, after which another may adopt', () => {
    using owner = unique('a');
    const resource = owner.release();
    expect([deleted, owner.empty]).toEqual([[], true]);
    adoptAs(Unique, resource, { deleter }).dispose();
    expect(deleted).toEqual(['a']);
  });

  test('refuses what has an owner, and an argument to its constructor', () => {
    using owner = unique('a');
    expect(() => adoptAs(Shared, owner.get())).toThrow(failure('usage', 'has an owner already'));
    expect(() => new Unique(owner.get())).toThrow(failure('usage', 'adopt'));
    expect(() => new Shared(owner.get())).toThrow(failure('usage', 'adopt'));
    expect(deleted).toEqual([]);
  });

  test('shares, and the last owner frees', () => {
    using first = unique('a');
    const a = first.share();
    const b = a.clone();
    using other = shared('other');
    expect([first.empty, a.useCount, a.sameOwner(b), a.sameOwner(other)]).toEqual([
      true,
      2,
      true,
      false,
    ]);
    a.dispose();
    a.dispose();
    expect([deleted, a.useCount, b.useCount]).toEqual([[], 0, 1]);
    b.move().dispose();
    expect(deleted).toEqual(['a']);
  });

  test('is locked through a weak one while an owner is left', () => {
    const owner = shared('a');
    const weak = owner.weak();
    const locked = weak.lock();
    owner.dispose();
    expect([weak.expired, weak.useCount, locked.label, deleted]).toEqual([false, 1, 'a', []]);
    locked.dispose();
    expect([weak.expired, weak.lock(), deleted]).toEqual([true, null, ['a']]);
    expect([new Weak().expired, new Weak().lock()]).toEqual([true, null]);
  });

  function useAndFree(encoder) {
    using owner = unique('a');
    encode(encoder, use(owner));
  }

  test('is freed only after the submit of a batch that uses it', () => {
    {
      using batch = new Batch(device);
      batch.encode(useAndFree);
      expect(deleted).toEqual([]);
    }
    expect(deleted).toEqual(['a']);
  });

  test.each(['recordInto', 'attach'])(
    'is freed only after the submit of an encoder that uses it, even once %s has ended',
    (name) => {
      const early = name === 'recordInto' ? device.createCommandEncoder() : null;
      const observation = early ? recordInto(device, early) : attach(device);
      const encoder = early ?? device.createCommandEncoder();
      useAndFree(encoder);
      observation.dispose();
      const commands = encoder.finish();
      expect(deleted).toEqual([]);
      device.queue.submit([commands]);
      expect(deleted).toEqual(['a']);
    },
  );

  test('is freed at once under an empty encoder', () => {
    using _ = attach(device);
    const encoder = device.createCommandEncoder();
    unique('a').dispose();
    expect(deleted).toEqual(['a']);
    device.queue.submit([encoder.finish()]);
  });

  test('under await using, submits what it waited for and is freed by the end', async () => {
    using batch = new Batch(device);
    using spy = spyOn(device);
    {
      await using owner = unique('a');
      batch.encode((encoder) => encode(encoder, use(owner)));
    }
    expect([deleted, spy.count('submit')]).toEqual([['a'], 2]);
  });

  test('is empty even if its deleter throws, and a late deleter throws to onError', async () => {
    const throwing = (resource) => {
      deleter(resource);
      throw new Error('deleter');
    };
    const owner = unique('a', { deleter: throwing });
    expect(() => owner.dispose()).toThrow('deleter');
    expect(owner.empty).toBe(true);
    unique('b', { deleter: async (resource) => throwing(resource) }).dispose();
    await macrotask();
    expect(lateErrors.splice(0).map(String)).toEqual([expect.stringContaining('deleter')]);
  });

  test('is reported and freed once it is forgotten and collected', async () => {
    const leaks = [];
    using _ = onLeak((leak) => leaks.push(leak));
    (() => void ignoreLeak(unique('lost')))();
    await collect();
    await synchronize(device);
    const stack = expect.stringContaining('ownership.spec.ts');
    expect([leaks, deleted]).toEqual([
      [expect.objectContaining({ label: 'lost', byteLength, stack })],
      ['lost'],
    ]);
  });

  test('is one leak in a check, with its line and its size', async () => {
    let kept;
    const error = await checkLeaks(() => void (kept = unique('kept')), { device }).catch((e) => e);
    kept.dispose();
    const stack = expect.stringContaining('ownership.spec.ts');
    expect(error.leaks).toEqual([expect.objectContaining({ label: 'kept', byteLength, stack })]);
  });
});
