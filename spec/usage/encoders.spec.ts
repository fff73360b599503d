// A free waits for the unsubmitted work that uses its memory, and for nothing else.

import { ArenaResource, attach, Batch, bindGroup, BufferUsage, copy, fill } from 'gpu-ptr';
import { LimitResource, makeUnique, PoolResource, recordInto, synchronize } from 'gpu-ptr';
import { UniqueHandle } from 'gpu-ptr';
import { device, failure, lateErrors, strictDevice, valuesOf, words } from '../support/device.js';
import { adder, pixelRow } from '../support/drawing.js';
import { collect, macrotask } from '../support/gc.js';
import { KiB, MiB, spyOn } from '../support/wrappers.js';

const finish = (encoder: GPUCommandEncoder) => device.queue.submit([encoder.finish()]);
const word = (source, value: number, options = {}) =>
  makeUnique(source, Uint32Array.of(value), options);

test('two recordInto scopes that end before the submit keep their own uploads', async () => {
  using first = words(0);
  using second = words(0);
  const encoder = device.createCommandEncoder();
  for (const [value, pointer] of [first, second].entries()) {
    using policy = recordInto(device, encoder);
    copy([value + 1], pointer, policy);
  }
  finish(encoder);
  expect([await valuesOf(first), await valuesOf(second)]).toEqual([[1], [2]]);
});

describe("under an engine's empty encoder", () => {
  test('a long pause does not end the holds of its later commands', async () => {
    using attachment = attach(device);
    using pool = new PoolResource(device);
    using sum = words(0);
    using other = words(0);
    const add = adder(device);
    const encoder = device.createCommandEncoder();
    for (let step = 0; step < 70; step++) {
      fill(other, step);
      await new Promise((resolve) => setTimeout(resolve, 17));
    }
    for (const value of [1, 10, 100]) {
      using term = word(pool, value);
      add.run(encoder, add.group(term, sum));
    }
    finish(encoder);
    expect(await valuesOf(sum)).toEqual([111]);
  });

  test('one free makes room in a full budget', () => {
    using attachment = attach(device);
    using budget = new LimitResource(device, { maxBytes: 4 * KiB });
    const tile = () => makeUnique(budget, new Uint8Array(KiB));
    const tiles = Array.from({ length: 4 }, tile);
    const encoder = device.createCommandEncoder();
    tiles.shift().dispose();
    tiles.push(tile());
    expect(budget.stats).toMatchObject({ liveCount: 4, heldBytes: 0 });
    for (const each of tiles) each.dispose();
    finish(encoder);
  });

  test('a pooled temporary takes the same buffer each time', () => {
    using attachment = attach(device);
    using pool = new PoolResource(device);
    const encoder = device.createCommandEncoder();
    for (let step = 0; step < 200; step++) {
      using temporary = makeUnique(pool, Uint8Array, 256 * KiB);
      void temporary.buffer;
    }
    expect(pool.stats.reservedBytes).toBe(256 * KiB);
    finish(encoder);
  });
});

describe.each([PoolResource, ArenaResource])('a block of a %p', (Resource) => {
  test.each(['never attached', 'detached before the free'])(
    'is held for an open encoder on a device that was %s',
    async (history) => {
      const attachment = history === 'never attached' ? null : attach(device);
      using resource = new Resource(device);
      const encoder = device.createCommandEncoder();
      const first = word(resource, 1);
      encoder.clearBuffer(first.buffer, first.byteOffset, 4);
      attachment?.dispose();
      first.dispose();
      expect(resource.stats.heldBytes).toBe(4);
      using next = word(resource, 2);
      finish(encoder);
      expect(await valuesOf(next)).toEqual([2]);
      expect(resource.stats).toMatchObject({ heldBytes: 0, liveBytes: 4 });
    },
  );

  test('is held after its resource is disposed', async () => {
    const resource = new Resource(device);
    using sum = words(0);
    const add = adder(device);
    const encoder = device.createCommandEncoder();
    {
      using term = word(resource, 5);
      add.run(encoder, add.group(term, sum));
    }
    resource.dispose();
    finish(encoder);
    expect(await valuesOf(sum)).toEqual([5]);
    expect(resource.stats.reservedBytes).toBe(0);
  });

  test('cannot be read before the encoder that zeroes it is submitted', async () => {
    using resource = new Resource(device);
    word(resource, 77).dispose();
    const encoder = device.createCommandEncoder();
    const policy = recordInto(device, encoder);
    using block = makeUnique(resource, Uint32Array, 1, { policy, label: 'sums' });
    policy.dispose();
    using other = words(0);
    const refusal = failure('usage', /"sums".*unsubmitted/);
    expect(() => block.read()).toThrow(refusal);
    expect(() => copy(block, other)).toThrow(refusal);
    expect(() => device.queue.writeBuffer(block.buffer, block.offset, new Uint32Array(1))).toThrow(
      refusal,
    );
    finish(encoder);
    expect(await valuesOf(block)).toEqual([0]);
  });

  test('fails if the encoder with its first contents is dropped', async () => {
    using resource = new Resource(device);
    word(resource, 77).dispose();
    using block = (() => {
      using policy = recordInto(device, device.createCommandEncoder());
      return word(resource, 1, { policy });
    })();
    await collect();
    await expect(block.read()).rejects.toEqual(failure('usage', 'was dropped'));
    fill(block, 2);
    expect(await valuesOf(block)).toEqual([2]);
  });
});

test('an encoder that uses memory which another sets up is submitted after that one', async () => {
  using pool = new PoolResource(device);
  using result = words(0);
  const [setup, user] = [device.createCommandEncoder(), device.createCommandEncoder()];
  using policy = recordInto(device, setup);
  using block = word(pool, 3, { policy });
  user.copyBufferToBuffer(block.buffer, 0, result.buffer, 0, 4);
  const [first, second] = [setup.finish(), user.finish()];
  expect(() => device.queue.submit([second, first])).toThrow(failure('usage', 'unsubmitted'));
  device.queue.submit([first, second]);
  expect(await valuesOf(result)).toEqual([3]);
});

test.each([true, false])('recordInto refuses an open pass (attached: %p)', async (isAttached) => {
  using attachment = isAttached ? attach(device) : null;
  using target = words(1);
  const encoder = device.createCommandEncoder();
  using policy = recordInto(device, encoder);
  const pass = encoder.beginComputePass();
  expect(() => copy([2], target, policy)).toThrow(failure('usage', 'has a pass open'));
  pass.end();
  copy([3], target, policy);
  finish(encoder);
  expect(() => copy([4], target, policy)).toThrow(failure('usage', 'it is finished'));
  expect(await valuesOf(target)).toEqual([3]);
});

describe('a binding of an arena', () => {
  function blocks(arena) {
    const all = [1, 10, 100].map((value) => word(arena, value));
    return Object.assign(all, { [Symbol.dispose]: () => all.forEach((each) => each.dispose()) });
  }

  test('inside one block holds only that block', () => {
    using arena = new ArenaResource(device);
    using all = blocks(arena);
    using sum = words(0);
    const add = adder(device);
    const encoder = device.createCommandEncoder();
    add.run(encoder, add.group(all[1], sum));
    const held = all.map((each) => (each.dispose(), arena.stats.heldBytes));
    expect(held).toEqual([0, 4, 4]);
    finish(encoder);
  });

  test('with a dynamic offset holds each block that it can reach, and is never stale', async () => {
    using arena = new ArenaResource(device);
    using all = blocks(arena);
    using sum = words(0);
    const add = adder(device, { hasDynamicOffset: true });
    const group = add.group(all[1], sum);
    const encoder = device.createCommandEncoder();
    add.run(encoder, group, [all[2].byteOffset - all[1].byteOffset]);
    all[2].dispose();
    using next = word(arena, 7);
    all[0].dispose();
    expect(arena.stats.heldBytes).toBe(4);
    add.run(encoder, group, [0]);
    finish(encoder);
    expect(await valuesOf(sum)).toEqual([110]);
    expect(arena.stats.heldBytes).toBe(0);
  });

  test('of the whole slab holds a free only for the encoders that had it by then', () => {
    using arena = new ArenaResource(device);
    using all = blocks(arena);
    using sum = words(0);
    const add = adder(device);
    const group = add.group({ buffer: all[0].buffer }, sum);
    const [early, late] = [device.createCommandEncoder(), device.createCommandEncoder()];
    add.run(early, group);
    all[0].dispose();
    add.run(late, group);
    expect(arena.stats.heldBytes).toBe(4);
    finish(early);
    expect(arena.stats.heldBytes).toBe(0);
    finish(late);
  });
});

describe('what the library cannot see into', () => {
  test('a group from before observing holds what users had by then', async () => {
    using sum = words(0);
    const term = words(4);
    const add = adder(device);
    const group = add.group(term, sum);
    using attachment = attach(device);
    using spy = spyOn(device);
    const encoder = device.createCommandEncoder();
    add.run(encoder, group);
    term.dispose();
    // Memory that was made since cannot be in that group.
    makeUnique(device, Uint32Array, 1).dispose();
    expect(spy.liveBytes()).toBe(0);
    finish(encoder);
    expect(await valuesOf(sum)).toEqual([4]);
  });

  test("a handle of an engine's object waits for each encoder that has a command", () => {
    using attachment = attach(device);
    using other = words(0);
    const [empty, busy] = [device.createCommandEncoder(), device.createCommandEncoder()];
    busy.clearBuffer(other.buffer);
    const mesh = { destroy: jest.fn() };
    UniqueHandle.adopt(device, mesh).dispose();
    expect(mesh.destroy).not.toHaveBeenCalled();
    finish(busy);
    expect(mesh.destroy).toHaveBeenCalledTimes(1);
    finish(empty);
  });

  test('an encoder from before observing is seen once recordInto is given it', async () => {
    const encoder = device.createCommandEncoder();
    using pool = new PoolResource(device);
    const first = word(pool, 1);
    encoder.clearBuffer(first.buffer);
    recordInto(device, encoder).dispose();
    first.dispose();
    using next = word(pool, 2);
    finish(encoder);
    expect(await valuesOf(next)).toEqual([2]);
  });

  test.each([true, false])('an unseen encoder is reported if memory was reused: %p', (isReused) => {
    const encoder = device.createCommandEncoder({ label: 'early' });
    using pool = new PoolResource(device);
    const first = word(pool, 1);
    encoder.clearBuffer(first.buffer);
    first.dispose();
    using next = isReused ? word(pool, 2, { label: 'next' }) : null;
    device.queue.submit([encoder.finish({ label: 'early' })]);
    expect(lateErrors.splice(0)).toEqual(isReused ? [failure('usage', /"early".*"next"/)] : []);
  });
});

test("a budget's error names its largest holders, and the encoder that holds freed memory", () => {
  using budget = new LimitResource(device, { maxBytes: 4 * KiB });
  using pool = new PoolResource(budget);
  using weights = makeUnique(pool, Uint8Array, 2 * KiB, { label: 'weights' });
  const encoder = device.createCommandEncoder({ label: 'shadows' });
  {
    using temporary = makeUnique(pool, Uint8Array, KiB, { label: 'temporary' });
    encoder.clearBuffer(temporary.buffer);
  }
  expect(() => makeUnique(pool, Uint8Array, 2 * KiB)).toThrow(
    failure('out-of-memory', /"weights" \(2048 bytes\).*1024 bytes are freed.*encoder "shadows"/),
  );
  finish(encoder);
  makeUnique(pool, Uint8Array, 2 * KiB).dispose();
});

test('20,000 recordInto scopes on one encoder share their upload pages', async () => {
  const count = 20_000;
  using target = makeUnique(device, Uint32Array, count);
  using spy = spyOn(device);
  const encoder = device.createCommandEncoder();
  for (let at = 0; at < count; at++) {
    using policy = recordInto(device, encoder);
    copy([at], target.add(at), policy);
  }
  expect(spy.liveBytes()).toBeLessThan(512 * count + 2 * MiB);
  finish(encoder);
  expect((await target.read()).every((value, at) => value === at)).toBe(true);
}, 300_000);

test('each of 20,000 open encoders holds its own block, and no other', async () => {
  const count = 20_000;
  using arena = new ArenaResource(device);
  const encoders = Array.from({ length: count }, () => {
    using block = makeUnique(arena, Uint32Array, 1, { uninitialized: true });
    const encoder = device.createCommandEncoder();
    encoder.clearBuffer(block.buffer, block.byteOffset, 4);
    return encoder;
  });
  expect(arena.stats.heldBytes).toBe(4 * count);
  finish(encoders.pop());
  expect(arena.stats.heldBytes).toBe(4 * count - 4);
  device.queue.submit(encoders.map((encoder) => encoder.finish()));
  expect(arena.stats.heldBytes).toBe(0);
  await synchronize(device);
}, 300_000);

test("the groups of an arena's blocks are let go once the blocks are freed", async () => {
  using arena = new ArenaResource(device);
  using sum = words(0);
  const { layout } = adder(device);
  const blocks = Array.from({ length: 6000 }, () => makeUnique(arena, Uint32Array, 1));
  const groups = blocks.map((block) => {
    using freed = block;
    return new WeakRef(bindGroup(device, layout, [freed, sum]));
  });
  await collect();
  expect(groups.filter((group) => group.deref()).length).toBeLessThan(100);
});

test('what the tracker remembers keeps nothing alive', async () => {
  using attachment = attach(device);
  const add = adder(device);
  const references = (() => {
    const make = () => device.createBuffer({ size: 4, usage: BufferUsage.STORAGE });
    const [term, sum] = [make(), make()];
    const group = add.group({ buffer: term }, { buffer: sum });
    const [submitted, dropped] = [device.createCommandEncoder(), device.createCommandEncoder()];
    for (const encoder of [submitted, dropped]) add.run(encoder, group);
    finish(submitted);
    for (const buffer of [term, sum]) buffer.destroy();
    return [term, sum, group, submitted, dropped].map((each) => new WeakRef<object>(each));
  })();
  await collect();
  expect(references.map((each) => each.deref())).toEqual(new Array(5).fill(undefined));
});

describe("a device's methods", () => {
  const wrapped = () =>
    [device, device.queue].flatMap((target) => Object.getOwnPropertyNames(target));

  test('are not wrapped for owners and plain copies', async () => {
    await macrotask();
    const before = wrapped();
    using a = words(1);
    using b = makeUnique(device, a);
    copy(a, b);
    await b.read();
    expect(wrapped()).toEqual(before);
    expect(before).not.toContain('submit');
  });

  test.each([
    ['a pool', () => new PoolResource(device)],
    ['an arena', () => new ArenaResource(device)],
    ['a batch', () => new Batch(device)],
  ])('are wrapped for as long as %s or an encoder needs that', (_, make) => {
    using target = words(0);
    const observer = make();
    const encoder = device.createCommandEncoder();
    encoder.clearBuffer(target.buffer);
    observer.dispose();
    expect(wrapped()).toContain('submit');
    finish(encoder);
    expect(wrapped()).not.toContain('submit');
  });
});

describe('where observing begins inside submit([record()])', () => {
  test('a batch still goes ahead of the commands', async () => {
    using own = await strictDevice();
    using source = word(own, 0);
    using result = word(own, 0);
    let batch: Batch;
    function record() {
      copy([5], source, (batch = new Batch(own)));
      const encoder = own.createCommandEncoder();
      encoder.copyBufferToBuffer(source.buffer, result.buffer);
      return encoder.finish();
    }
    own.queue.submit([record()]);
    batch.dispose();
    expect(await valuesOf(result)).toEqual([5]);
  });

  test('an error about the encoder says why its submit was not seen', async () => {
    using own = await strictDevice();
    let made;
    function record() {
      const encoder = own.createCommandEncoder();
      using policy = recordInto(own, encoder);
      made = word(own, 5, { policy });
      return encoder.finish();
    }
    own.queue.submit([record()]);
    using result = made;
    expect(() => result.read()).toThrow(failure('usage', 'call attach() first'));
  });
});

test.each([true, false])(
  'an unseen bundle is reported only if it could have the memory that was reused: %p',
  async (isEarly) => {
    using own = await strictDevice();
    using row = pixelRow(own);
    const early = own.createRenderBundleEncoder(row.bundleDescriptor);
    using pool = new PoolResource(own);
    const frame = own.createCommandEncoder();
    row.pass(frame, (pass) => {
      for (const pixel of [0, 1]) {
        using value = word(pool, pixel, { usage: BufferUsage.UNIFORM });
        row.draw(isEarly ? early : pass, pixel, bindGroup(own, row.layout, [value]));
      }
      pass.executeBundles([early.finish({ label: 'early' })]);
    });
    own.queue.submit([frame.finish()]);
    expect(lateErrors.splice(0)).toEqual(isEarly ? [failure('usage', '"early"')] : []);
  },
);
