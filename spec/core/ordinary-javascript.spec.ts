import { inspect } from 'node:util';
import { isProxy, reactive, ref } from '@vue/reactivity';
import * as core from 'gpu-ptr';
import { ArenaResource, attach, Batch, bindGroup, copy, DeviceAllocator, DevicePtr } from 'gpu-ptr';
import { fill, LimitResource, makeShared, makeUnique, onError, PoolResource } from 'gpu-ptr';
import { recordInto, SharedDevicePtr, UniqueDevicePtr, WeakDevicePtr } from 'gpu-ptr';
import { checkLeaks } from 'gpu-ptr/testing';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { destroyed } from '../support/failure-cases.js';
import { macrotask } from '../support/gc.js';

/** A second copy of the package, with state of its own. */
function secondCopy(): typeof core {
  let loaded;
  jest.isolateModules(() => void (loaded = jest.requireActual('gpu-ptr')));
  return loaded;
}

describe('a constructor', () => {
  test.each([UniqueDevicePtr, SharedDevicePtr])(
    'of %p refuses a buffer, and names adopt',
    (Owner) => {
      using owner = words(1);
      for (const argument of [owner.get(), device, owner, 0]) {
        expect(() => Reflect.construct(Owner, [argument])).toThrow(
          failure('usage', `${Owner.name}.adopt()`),
        );
      }
    },
  );

  test.each([UniqueDevicePtr, SharedDevicePtr, WeakDevicePtr])(
    'of %p takes null for nothing',
    (Class) => {
      expect(inspect(Reflect.construct(Class, [null]))).toMatch(/{ (empty|expired) }/);
    },
  );

  test('of a weak pointer makes an empty one, and names weak() for anything else', () => {
    const weak = new WeakDevicePtr();
    expect([weak.expired, weak.useCount, weak.lock()]).toEqual([true, 0, null]);
    using shared = makeShared(device, Uint8Array, 4);
    expect(() => Reflect.construct(WeakDevicePtr, [shared])).toThrow(failure('usage', 'weak()'));
  });
});

describe('an async callback that rejects', () => {
  const error = new Error('Too late');
  const rejecting = () => Promise.reject(error);

  test('is reported if it is a deleter, whether it runs at once or is held', async () => {
    const deleter = (buffer) => (buffer.destroy(), rejecting());
    makeUnique(device, Uint8Array, 4, { deleter }).dispose();
    {
      using policy = new Batch(device);
      makeShared(device, Uint8Array.of(1), { deleter, policy }).dispose();
    }
    await macrotask();
    expect(lateErrors.splice(0)).toEqual([error, error]);
  });

  test("is reported if it is a resource's deallocate or allocate, or given to encode", async () => {
    using pool = new PoolResource(device);
    const resource = {
      device,
      allocate: (size, options) => pool.allocate(size, options),
      deallocate: (block) => (pool.deallocate(block), rejecting()),
    };
    makeUnique(resource, Uint8Array, 4).dispose();
    expect(() => makeUnique({ ...resource, allocate: rejecting as any }, Uint8Array, 4)).toThrow(
      failure('usage', 'Promise'),
    );
    using batch = new Batch(device);
    expect(() => batch.encode(rejecting)).toThrow(failure('usage', 'synchronous'));
    await macrotask();
    expect(lateErrors.splice(0)).toEqual([error, error, error]);
  });

  test('is reported if it follows the progress of a stream', async () => {
    using owner = words(0);
    await core.copyStream(new Blob([Uint32Array.of(7)]), owner, { onProgress: rejecting });
    expect([await valuesOf(owner), lateErrors.splice(0)]).toEqual([[7], [error]]);
  });

  test('is a warning if it is a handler', async () => {
    using warn = jest.spyOn(console, 'warn').mockImplementation();
    using listening = onError(rejecting);
    await expect(destroyed(device).read()).rejects.toEqual(failure('gpu-error'));
    await macrotask();
    expect(warn.mock.calls).toEqual([[expect.stringContaining('handler'), error]]);
    expect(lateErrors.splice(0)).toEqual([failure('gpu-error')]);
  });
});

describe('a pointer', () => {
  test.each<[string, (pointer) => unknown]>([
    ['Float32Array.from', (pointer) => Float32Array.from(pointer)],
    ['new Float32Array', (pointer) => new Float32Array(pointer)],
    ['set', (pointer) => new Float32Array(4).set(pointer)],
    ['Array.from', (pointer) => Array.from(pointer)],
    ['Math.max.apply', (pointer) => Reflect.apply(Math.max, null, pointer)],
    ['[0]', (pointer) => pointer[0]],
    ['[0] =', (pointer) => (pointer[0] = 1)],
  ])('is no array for %s, whose error names read()', (_, use) => {
    using owner = makeUnique(device, Float32Array, 4, { label: 'weights' });
    for (const pointer of [owner, owner.add(1)]) {
      expect(() => use(pointer)).toThrow(failure('usage', /"weights".*read\(\)/));
    }
  });

  test("works with Jest's matchers", () => {
    using owner = words(1, 2);
    expect(owner.add(1)).toEqual(owner.add(1));
    expect({ view: owner.view() }).toStrictEqual({ view: owner.view() });
    expect([owner]).toContainEqual(owner);
    expect(owner).toHaveLength(2);
    expect(owner).toMatchObject({ length: 2, byteOffset: 0 });
    expect(owner.add(1)).not.toEqual(owner.view());
    expect(() => expect(owner.add(1)).toEqual([2])).toThrow('deep equality');
  });
});

describe('a misspelt option', () => {
  test('is warned of once, with the nearest valid name', () => {
    using warn = jest.spyOn(console, 'warn').mockImplementation();
    for (let turn = 0; turn < 2; turn++) {
      makeUnique(device, Uint8Array, 4, { usages: 64 } as any).dispose();
    }
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/"usages".*"usage"/)]]);
  });

  const layout = () => device.createBindGroupLayout({ entries: [] });
  test.each<[string, string, (options, owner) => any]>([
    ['lable', 'label', (options) => makeShared(device, Uint8Array.of(1), options)],
    ['stagging', 'staging', (options, owner) => makeUnique(device, owner, options)],
    ['polcy', 'policy', (options) => core.free(core.malloc(device, 4, options))],
    ['Usage', 'usage', (options) => core.free(new DeviceAllocator(device).allocate(4, options))],
    ['offset', 'byteOffset', (o, owner) => DevicePtr.borrow(device, owner.buffer, Uint8Array, o)],
    [
      'delete',
      'deleter',
      (o, owner) => UniqueDevicePtr.adopt(device, owner.release(), Uint8Array, o),
    ],
    ['maxCached', 'maxCachedBytes', (options) => new PoolResource(device, options)],
    ['slabSize', 'slabBytes', (options) => new ArenaResource(device, options)],
    ['max', 'maxBytes', (options) => new LimitResource(device, { maxBytes: 1, ...options })],
    ['groups', 'group', (options) => bindGroup(device, layout(), [], options)],
  ])('such as %s is taken for %s', (misspelt, nearest, call) => {
    using warn = jest.spyOn(console, 'warn').mockImplementation();
    using owner = words(1);
    call({ [misspelt]: 1 }, owner)?.dispose?.();
    expect(warn.mock.calls).toEqual([[expect.stringMatching(`"${misspelt}".*"${nearest}"`)]]);
  });

  test('that is like no valid one gets the list of them, and no guess', () => {
    using warn = jest.spyOn(console, 'warn').mockImplementation();
    makeUnique(device, Uint8Array, 4, { mappedAtCreation: true } as any).dispose();
    const listed = /"mappedAtCreation" is unknown, and is ignored\. The options are .*staging/;
    expect(warn.mock.calls).toEqual([[expect.stringMatching(listed)]]);
  });

  test('is one warning when a device stands in place of { device }', async () => {
    using warn = jest.spyOn(console, 'warn').mockImplementation();
    await checkLeaks(() => {}, device as any);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/a device was given.*\{ device, /)]]);
  });

  test('is not found among valid ones', () => {
    using warn = jest.spyOn(console, 'warn').mockImplementation();
    using policy = new Batch(device);
    using pool = new PoolResource(new LimitResource(device, { maxBytes: 256 }));
    const options = { label: '', usage: 0, policy };
    core.free(core.malloc(pool, 4, options));
    const more = { uninitialized: true, deleter: undefined, staging: undefined };
    makeUnique(device, Uint8Array, 4, { ...options, ...more }).dispose();
    expect(warn).not.toHaveBeenCalled();
  });
});

describe.each<[string, (value) => any]>([
  ['ref', (value) => ref(value).value],
  ['reactive', (value) => reactive({ value }).value],
  ['reactive array', (value) => reactive([value])[0]],
])("in Vue's %s", (_, through) => {
  test('owners, views, resources and policies work', async () => {
    using attachment = through(attach(device));
    using limit = through(new LimitResource(device, { maxBytes: 4096 }));
    using arena = through(new ArenaResource(limit, { slabBytes: 1024 }));
    using pool = through(new PoolResource(arena));
    using unique = through(makeUnique(pool, Uint32Array, 3));
    using shared = through(unique.move().share());
    using locked = through(shared.weak()).lock();
    {
      using batch = through(new Batch(device));
      copy(through([1, 2, 3]), through(locked.view()), batch);
      through(shared.at(1)).set(7, batch);
      fill(shared.add(2), 8, through(core.deviceSystem));
    }
    const allocator = through(new DeviceAllocator(pool));
    allocator.deallocate(through(allocator.allocate(4)));
    expect([await valuesOf(shared), pool.stats.liveCount]).toEqual([[1, 7, 8], 1]);
  });

  test('a vector, a handle and texels work', async () => {
    using vector = through(new core.DeviceVector(device, Uint8Array));
    const usage = GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST;
    const texture = device.createTexture({ size: [1, 1], format: 'rg8uint', usage });
    using handle = through(core.SharedHandle.adopt(device, texture));
    using locked = through(handle.weak()).lock();
    const view = through(core.texels(device, locked));
    vector.append([1, 2]);
    copy(vector, view);
    expect(await valuesOf(view)).toEqual([1, 2]);
  });

  test('a mapping, a block and a subclass work', async () => {
    using staging = makeUnique(device, Uint32Array.of(3), { staging: 'download' });
    using mapping = through(await staging.mapAsync());
    using pool = through(new (class extends PoolResource {})(device));
    const block = through(pool.allocate(4, { usage: core.BufferUsage.STORAGE }));
    pool.deallocate(block);
    expect([mapping.array[0], isProxy(pool), pool.stats.liveCount]).toEqual([3, false, 0]);
  });
});

test('whatever comes from a second copy of the package is refused as such', () => {
  const other = secondCopy();
  using mine = words(1);
  using theirs: any = other.makeUnique(device, Uint32Array, 1);
  using batch: any = new other.Batch(device);
  const calls = [
    () => copy(theirs, mine),
    () => copy(mine, theirs),
    () => core.convert(theirs, mine),
    () => core.uninitializedCopy(mine, theirs),
    () => fill(theirs, 1),
    () => fill(mine, 1, batch),
    () => fill(mine, 1, other.deviceSystem),
    () => makeUnique(device, theirs),
    () => core.swapRanges(mine, theirs),
    () => core.selectSystem(mine, theirs),
    () => core.free(theirs),
    () => mine.assign(theirs),
    () => mine.equals(theirs),
    () => mine.at(0).set(theirs.at(0)),
    () => mine.at(0).swap(theirs.at(0)),
  ];
  for (const call of calls) expect(call).toThrow(failure('usage', 'two copies'));
  expect(() => fill({} as any, 1)).toThrow(failure('usage', /but got Object\.$/));
});

describe('the console shows one line', () => {
  test("with a pointer's class, type, length, label and state", () => {
    const owner = makeUnique(device, Float32Array, 4, { label: 'two  spaces\n' });
    const [view, element] = [owner.add(1), owner.at(0)];
    const borrowed = DevicePtr.borrow(device, owner.buffer, Uint8Array, { label: '' });
    const lines = [owner, view, element, borrowed].map((value) => inspect(value));
    const shared = owner.share();
    const weak = shared.weak();
    lines.push(...[owner, shared, weak].map((value) => inspect(value)));
    shared.dispose();
    lines.push(...[shared, view, weak, new UniqueDevicePtr()].map((value) => inspect(value)));
    const label = '"two  spaces\\n"';
    expect(lines).toEqual([
      `UniqueDevicePtr { Float32Array(4) ${label}, live }`,
      `DevicePtr { Float32Array(3) ${label}, live }`,
      `DeviceReference { an element of the Float32Array ${label} }`,
      'DevicePtr { Uint8Array(16) (unlabelled), borrowed }',
      `UniqueDevicePtr { ${label}, moved }`,
      `SharedDevicePtr { Float32Array(4) ${label}, live }`,
      'WeakDevicePtr { useCount 1 }',
      `SharedDevicePtr { ${label}, disposed }`,
      `DevicePtr { Float32Array(3) ${label}, freed }`,
      'WeakDevicePtr { expired }',
      'UniqueDevicePtr { empty }',
    ]);
  });

  test('for a resource, a policy and a system', () => {
    using pool = new PoolResource(device);
    using owner = makeUnique(pool, Uint8Array, 4);
    using batch = new Batch(device);
    const scope = recordInto(device, device.createCommandEncoder());
    const arena = new ArenaResource(device);
    [scope, arena].forEach((each) => each.dispose());
    const values = [pool, arena, batch, scope, core.deviceSystem, core.selectSystem([], owner)];
    expect(values.map((value) => inspect(value))).toEqual([
      'PoolResource { 4 bytes live in 1 block, 256 reserved }',
      'ArenaResource { 0 bytes live in 0 blocks, 0 reserved, disposed }',
      'Batch { open }',
      'RecordInto { ended }',
      'System { device }',
      'CrossSystem { host to device }',
    ]);
  });

  test('for a vector, a handle and a block', () => {
    using vector = new core.DeviceVector(device, Int8Array, { label: 'points' });
    using handle = core.UniqueHandle.adopt(device, { destroy() {} }, { label: 'mesh' });
    using pool = new PoolResource(device);
    const block = pool.allocate(4, { usage: core.BufferUsage.STORAGE });
    pool.deallocate(block);
    expect([vector, handle, block].map((value) => inspect(value))).toEqual([
      'DeviceVector { Int8Array(0) "points", live }',
      'UniqueHandle { handle "mesh", live }',
      'IssuedBlock { 4 bytes at 0 }',
    ]);
  });

  test('for an instance of a class with no name', () => {
    using batch = new (class extends Batch {})(device);
    expect(inspect(batch)).toBe('ExecutionPolicy { open }');
  });
});

describe("a newcomer's mistake names its remedy", () => {
  const { copy, fill, makeUnique } = core as any;

  test('for a buffer, a texture or its handle given as an operand', () => {
    using owner = words(1);
    const descriptor = {
      size: [1, 1],
      format: 'r8unorm',
      usage: GPUTextureUsage.COPY_DST,
    } as const;
    using handle = core.UniqueHandle.adopt(device, device.createTexture(descriptor));
    const remedies = [
      [owner.get(), 'Use DevicePtr.borrow()'],
      [handle, 'Use texels()'],
      [handle.value, 'Use texels()'],
    ] as const;
    for (const [value, remedy] of remedies) {
      expect(() => copy(new Uint8Array(1), value)).toThrow(failure('usage', remedy));
      expect(() => copy(value, owner)).toThrow(failure('usage', remedy));
      expect(() => fill(value, 0)).toThrow(failure('usage', remedy));
    }
  });

  test('for a missing await', () => {
    expect(() => makeUnique(Promise.resolve(device), Uint8Array, 1)).toThrow(
      failure('usage', 'but got Promise. Await it first.'),
    );
  });

  test('for contents with no type, and for a missing device', () => {
    expect(() => makeUnique(device, [1, 2])).toThrow(failure('usage', 'Float32Array.of(1, 2)'));
    expect(() => makeUnique(Float32Array, 4)).toThrow(failure('usage', 'to be a GPUDevice'));
  });
});
