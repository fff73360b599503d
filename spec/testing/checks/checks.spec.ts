import { compileFunction } from 'node:vm';
import * as gpu from 'gpu-ptr';
import { BufferUsage, makeShared, makeUnique, UniqueDevicePtr } from 'gpu-ptr';
import { checkAllocationFailures, checkLeaks, ignoreLeak, trackMemory } from 'gpu-ptr/testing';
import { root } from '../../support/child.js';
import { device, failure } from '../../support/device.js';
import { collect, macrotask } from '../../support/gc.js';
import { leak } from '../litter.js';

const bytes = (length, label = '') => makeUnique(device, Uint8Array, length, { label });
const rawBuffer = (size, label = '') =>
  device.createBuffer({ size, usage: BufferUsage.STORAGE, label });
const labels = (tracker) => tracker.live().map(({ label }) => label);
const reportOf = (body, options?) => checkLeaks(body, options).catch((error) => error);

test('a check finds exactly what was made inside it and not freed', async () => {
  using before = bytes(8);
  using tracker = trackMemory();
  const error = await reportOf(() => {
    using a = bytes(16);
    leak(makeUnique(device, Uint8Array, 32, { label: 'forgotten' }));
    using c = bytes(64);
  });
  const stack = expect.stringMatching(/^ +at .*checks\.spec\.ts:\d+/);
  expect(error).toEqual(failure('leak', /^1 leak, 32 bytes/));
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  expect(error.leaks).toEqual([
    { kind: 'buffer', label: 'forgotten', byteLength: 32, usage, stack },
  ]);
  expect(error.leaks[0].stack).not.toMatch(/lib\/(testing|owners)/);
  expect(error.leaks[0].stack).not.toContain(`${root}/lib/`);
  expect([tracker.liveBytes, tracker.peakBytes]).toEqual([32, 112]);
});

test("a clean check gives its body's result, and a throwing one its body's error", async () => {
  expect(await checkLeaks(async () => (bytes(4).dispose(), 7))).toBe(7);
  await expect(checkLeaks(() => JSON.parse(leak(bytes(4)).label))).rejects.toThrow('JSON');
});

test('maxPeakBytes bounds what is live at once', async () => {
  const body = () => [1, 2].forEach(() => bytes(8).dispose());
  await checkLeaks(body, { maxPeakBytes: 8 });
  expect(await reportOf(body, { maxPeakBytes: 7 })).toEqual(failure('leak', /8 bytes.*7/));
});

test('of two overlapping checks, only the leaking one rejects', async () => {
  const task = (leaking) => async () => {
    await macrotask();
    using owner = bytes(4);
    await owner.read();
    if (leaking) leak(rawBuffer(4, 'leaking'));
    await macrotask();
  };
  const results = await Promise.all([true, false].map((is) => reportOf(task(is), { device })));
  expect(results).toEqual([failure('leak', '"leaking"'), undefined]);
});

test("a forgotten clone is a leak; a fixture that grew, and a pool's cache, are not", async () => {
  using fixture = makeShared(device, Uint8Array, 4, { label: 'fixture' });
  using pool = new gpu.PoolResource(device);
  await checkLeaks(() => fixture.assign(makeShared(device, Uint8Array, 8, { label: 'grown' })), {
    device,
  });
  await checkLeaks(() => makeUnique(pool, new Uint8Array(64)).dispose(), { device });
  const error = await reportOf(() => [leak(fixture.clone()), leak(fixture.weak().lock())]);
  expect(error).toEqual(failure('leak', /^2 leaks, 8 bytes.*"grown"/s));
});

test('a malloc counts until it is freed, and what the finalizer rescued counts for good', async () => {
  await jest.isolateModulesAsync(async () => {
    // A copy of the library that the suite's own check does not see.
    const { makeUnique, malloc, free, onLeak } = jest.requireActual('gpu-ptr');
    using tracker = jest.requireActual('gpu-ptr/testing').trackMemory();
    const rescued = [];
    using listening = onLeak(({ label }) => rescued.push(label));
    const manual = malloc(device, 4, { label: 'manual' });
    expect(() => tracker.assertNoLeaks()).toThrow(failure('leak', 'Call free()'));
    free(manual);
    (() => void makeUnique(device, Uint8Array, 4, { label: 'dropped' }))();
    await collect();
    expect([rescued, labels(tracker)]).toEqual([['dropped'], ['dropped']]);
  });
});

describe('given a device', () => {
  test('raw buffers count until they are destroyed, and only then', () => {
    using watching = trackMemory({ device });
    using notWatching = trackMemory({ raw: false });
    const buffer = rawBuffer(12, 'raw');
    expect([labels(watching), watching.liveBytes, labels(notWatching)]).toEqual([['raw'], 12, []]);
    expect(() => watching.assertNoLeaks()).toThrow(failure('leak', 'Call destroy()'));
    buffer.destroy();
    buffer.destroy();
    expect([labels(watching), watching.liveBytes]).toEqual([[], 0]);
  });

  test.each<[object, number]>([
    [{ format: 'rgba8unorm', size: [4, 4], mipLevelCount: 3 }, 4 * (16 + 4 + 1)],
    [{ format: 'rg32float', size: [4, 2, 3] }, 8 * 24],
    [{ format: 'r16uint', size: [2, 2, 2], dimension: '3d', mipLevelCount: 2 }, 2 * 9],
    [{ format: 'depth24plus', size: [2, 2], sampleCount: 4, usage: 16 }, 4 * 4 * 4],
    [{ format: 'rgb10a2unorm', size: [1, 1] }, 4],
  ])('a texture %j has %i bytes', (descriptor: any, byteLength) => {
    using tracker = trackMemory({ device });
    leak(device.createTexture({ usage: GPUTextureUsage.COPY_DST, ...descriptor }));
    expect(tracker.live()).toMatchObject([{ byteLength }]);
  });

  test('a buffer counts once as it passes to an owner and back', () => {
    using tracker = trackMemory({ device });
    const seen = () => [labels(tracker), tracker.liveBytes];
    const buffer = rawBuffer(8, 'raw');
    const adopt = (deleter?) =>
      UniqueDevicePtr.adopt(device, buffer, Uint8Array, { label: 'owned', deleter });
    const owner = adopt(() => {});
    expect(seen()).toEqual([['owned'], 8]);
    owner.dispose();
    expect(seen()).toEqual([[], 8]);
    adopt().dispose();
    leak(bytes(4, 'released').release());
    expect([...seen(), tracker.peakBytes]).toEqual([['released'], 4, 8]);
  });

  test('a released buffer is no leak if it is older than the check, or was ignored', () => {
    const [older, olderRaw] = [bytes(4), rawBuffer(4)];
    using tracker = trackMemory({ device });
    leak(older.release());
    leak(UniqueDevicePtr.adopt(device, olderRaw, Uint8Array).release());
    leak(ignoreLeak(bytes(4)).release());
    expect(tracker.live()).toEqual([]);
  });

  test("what a user's resource allocates for itself counts only as its blocks", () => {
    const allocate = (byteLength) => {
      const { buffer } = leak(bytes(1024, 'slab'));
      return { buffer, byteOffset: 0, byteLength };
    };
    using tracker = trackMemory({ device });
    using block = makeUnique({ device, allocate, deallocate() {} }, Uint8Array, 8, { label: 'b' });
    expect([labels(tracker), tracker.peakBytes]).toEqual([['b'], 8]);
  });

  test('its records keep no buffer alive', async () => {
    using tracker = trackMemory({ device });
    const ref = (() => new WeakRef(ignoreLeak(rawBuffer(4))))();
    await collect();
    expect([ref.deref(), tracker.liveBytes]).toEqual([undefined, 4]);
  });
});

test('ignoreLeak excuses a pointer, its clones, a buffer and a texture, but no neighbour', () => {
  using arena = new gpu.ArenaResource(device, { slabBytes: 1024 });
  using tracker = trackMemory({ device });
  leak(leak(ignoreLeak(makeShared(arena, Uint8Array, 4))).clone());
  ignoreLeak(leak(makeUnique(arena, Uint8Array, 4, { label: 'neighbour' })).buffer);
  ignoreLeak(leak(bytes(4)).get());
  ignoreLeak(gpu.DevicePtr.borrow(device, leak(rawBuffer(4)), Uint8Array));
  leak(ignoreLeak(device.createTexture({ size: [1], format: 'r8unorm', usage: 2 })));
  expect(labels(tracker)).toEqual(['neighbour']);
});

test("a disposed tracker's figures stay as they were", () => {
  const tracker = trackMemory();
  const owner = bytes(4, 'a');
  tracker.dispose();
  owner.dispose();
  bytes(64).dispose();
  expect([labels(tracker), tracker.liveBytes, tracker.peakBytes]).toEqual([['a'], 4, 4]);
});

test('while tracking, an error says where the memory was allocated and freed', () => {
  function allocates() {
    return makeUnique(device, Uint8Array, 4);
  }
  function frees(owner) {
    using scoped = owner;
  }
  const [owner, moved] = [allocates(), allocates()];
  const view = owner.view();
  frees(owner);
  leak(moved.move());
  expect(() => view.length).toThrow(
    failure('disposed', /allocated at allocates .*\n {2}freed at frees /),
  );
  expect(() => view.length).toThrow(/allocated at allocates .*, called from \S*checks\.spec/);
  expect(() => moved.length).toThrow(
    failure('moved', /allocated at allocates .*\n {2}moved at .*checks\.spec/),
  );
});

test("every way to make an owner is reported at the user's line, with an owner's remedy", async () => {
  using shared = makeShared(device, Uint8Array, 4);
  const makers = {
    assigned: (owner = new UniqueDevicePtr()) => (owner.assign(bytes(4)), owner),
    assignedShared: (owner = new gpu.SharedDevicePtr()) => (owner.assign(shared.clone()), owner),
    cloned: () => shared.clone(),
    aliased: () => shared.alias(shared.add(1)),
    locked: () => shared.weak().lock(),
    moved: () => bytes(4).move(),
    sharing: () => bytes(4).share(),
    adopted: () => gpu.SharedDevicePtr.adopt(device, rawBuffer(4), Uint8Array),
  };
  for (const [name, make] of Object.entries(makers)) {
    const error = await reportOf(() => leak(make()));
    expect(error).toEqual(failure('leak', 'with `using`'));
    expect(error.leaks).toMatchObject([{ stack: expect.stringMatching(`^ +at ${name} `) }]);
  }
});

test('the report groups by line, largest first, and is cut short for thousands', async () => {
  using arena = new gpu.ArenaResource(device, { slabBytes: 1 << 20 });
  const make = (length, label) =>
    leak(makeUnique(arena, Uint8Array, length, { label, uninitialized: true }));
  const { message, leaks } = await reportOf(() => {
    for (let at = 0; at < 3000; at++) make(4, `item ${at}`);
    leak(makeUnique(device, Uint8Array, 1 << 20, { label: 'line\nbreak' }));
    for (let line = 0; line < 12; line++) {
      const source = `${'\n'.repeat(line)}makeUnique(device, Uint8Array, 1)`;
      leak(
        compileFunction(`return (${source})`, ['makeUnique', 'device'], {
          filename: 'generated.js',
        })(makeUnique, device),
      );
    }
  });
  expect(
    message
      .split('\n')
      .filter((line) => /^ {0,2}\S/.test(line))
      .slice(0, 3),
  ).toEqual([
    '3,013 leaks, 1 MiB of GPU memory.',
    '  1 MiB in 1 leak: "line\\nbreak"',
    '  11.7 KiB in 3,000 leaks: "item 0", "item 1", "item 2" and 2997 more',
  ]);
  expect(message).toContain('...and 4 leaks on 4 more lines.');
  expect([leaks.length, message.split('\n').length < 80]).toEqual([3013, true]);
});

test('the page keeps labels as text, and marks the peak', () => {
  using tracker = trackMemory();
  bytes(2048).dispose();
  leak(bytes(4, '</td><script>alert(1)</script>&amp;'));
  const page = tracker.toHtml();
  expect(page).toContain('&#60;/td&#62;&#60;script&#62;alert(1)&#60;/script&#62;&#38;amp;');
  expect(page).toContain('peak 2 KiB');
  expect(page).not.toMatch(/<script|https?:|NaN/);
});

describe('checkAllocationFailures', () => {
  test('fails each allocation in turn, and finds the failure that leaks', async () => {
    const careful = () => {
      using a = bytes(4);
      using b = bytes(4);
    };
    const careless = () =>
      [leak(bytes(4, 'first')), bytes(8, 'second')].forEach((o) => o.dispose());
    expect(await checkAllocationFailures(careful)).toBe(2);
    await expect(checkAllocationFailures(careless)).rejects.toEqual(
      failure('leak', /Allocation 2, the 8 bytes of "second".*"first"/s),
    );
    await expect(checkAllocationFailures(() => JSON.parse(''))).rejects.toThrow('JSON');
  });

  test("finds no leak in the library's own operations", async () => {
    const body = async () => {
      using pool = new gpu.PoolResource(device);
      using arena = new gpu.ArenaResource(pool, { slabBytes: 1024 });
      using policy = new gpu.Batch(device);
      using a = makeUnique(arena, Uint32Array.of(1, 2), { policy });
      using b = makeShared(pool, Float32Array, 2, { policy });
      using up = makeUnique(device, Uint32Array.of(3), { staging: 'upload' });
      using down = makeUnique(device, Float32Array, 2, { staging: 'download' });
      gpu.free(new gpu.DeviceAllocator(arena, Uint8Array).allocate(3));
      gpu.copy(up, a, policy);
      gpu.swap(a.at(0), a.at(1), policy);
      gpu.convert(a, b, policy);
      gpu.copy(b, down, policy);
      expect([...(await down.read())]).toEqual([2, 3]);
    };
    expect(await checkAllocationFailures(body, { device })).toBe(5);
  });
});
