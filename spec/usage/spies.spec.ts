// A test's spy and the library wrap the same methods, and come and go in any order.

import { attach, Batch, copy, makeUnique, PoolResource } from 'gpu-ptr';
import { strictDevice, valuesOf } from '../support/device.js';
import { wrap } from '../support/wrappers.js';

/** As spies are written by hand: the method that was found is assigned again at the end. */
function assignSpy(target, name: string, original = target[name]): Disposable {
  target[name] = function (...args) {
    return original.apply(this, args);
  };
  return { [Symbol.dispose]: () => void (target[name] = original) };
}

const SPIES: [string, (target, name: string) => Disposable][] = [
  ['assignment', assignSpy],
  ['assignment of a bound method', (on, name) => assignSpy(on, name, on[name].bind(on))],
  ['its descriptor', (target, name) => wrap(target, name, (call, ...args) => call(...args))],
];

/** What a copy of 1 and then a queue write of 2 leave. */
async function afterBothWrites(own: GPUDevice, between: () => void, policy?: Batch) {
  using owner = makeUnique(own, Uint32Array.of(0));
  await owner.read();
  between();
  copy([1], owner, policy);
  own.queue.writeBuffer(owner.buffer, 0, Uint32Array.of(2));
  return await valuesOf(owner);
}

describe.each(SPIES)('a spy that is restored by %s', (_, spyOn) => {
  test.each([1, 2])('does not let a write overtake a batch, from %i deep', async (depth) => {
    using own = await strictDevice();
    const spies = Array.from({ length: depth }, () => spyOn(own.queue, 'writeBuffer'));
    using batch = new Batch(own);
    const restore = () => spies.reverse().forEach((spy) => spy[Symbol.dispose]());
    expect(await afterBothWrites(own, restore, batch)).toEqual([2]);
  });

  test('does not let a write overtake gathered work', async () => {
    using own = await strictDevice();
    const spy = spyOn(own.queue, 'writeBuffer');
    using attachment = attach(own);
    expect(await afterBothWrites(own, () => spy[Symbol.dispose]())).toEqual([2]);
  });

  test('does not let a write overtake work that is gathered after a submit', async () => {
    using own = await strictDevice();
    const spy = spyOn(own.queue, 'writeBuffer');
    using attachment = attach(own);
    using other = makeUnique(own, Uint32Array, 1);
    const submitAndRestore = () => {
      copy([3], other);
      own.queue.submit([]);
      spy[Symbol.dispose]();
    };
    expect(await afterBothWrites(own, submitAndRestore)).toEqual([2]);
  });

  test('is seen to be gone, though the wrapper over it has been covered meanwhile', async () => {
    using own = await strictDevice();
    const spy = spyOn(own.queue, 'writeBuffer');
    using attachment = attach(own);
    spyOn(own.queue, 'writeBuffer')[Symbol.dispose]();
    expect(await afterBothWrites(own, () => {})).toEqual([2]);
    expect(await afterBothWrites(own, () => spy[Symbol.dispose]())).toEqual([2]);
  });

  test('leaves no gap when it came after the library, nor does a second one over it', async () => {
    using own = await strictDevice();
    using attachment = attach(own);
    const outer = spyOn(own.queue, 'writeBuffer');
    spyOn(own.queue, 'writeBuffer')[Symbol.dispose]();
    using owner = makeUnique(own, Uint32Array, 1);
    copy([1], owner);
    outer[Symbol.dispose]();
    own.queue.writeBuffer(owner.buffer, 0, Uint32Array.of(2));
    expect(await valuesOf(owner)).toEqual([2]);
  });

  test('does not make one encoder count twice', async () => {
    using own = await strictDevice();
    using pool = new PoolResource(own);
    spyOn(own, 'createCommandEncoder')[Symbol.dispose]();
    for (let frame = 0; frame < 2; frame++) {
      const encoder = own.createCommandEncoder();
      {
        using owner = makeUnique(pool, Uint32Array, 1);
        encoder.clearBuffer(owner.buffer);
      }
      expect(pool.stats.heldBytes).toBeGreaterThan(0);
      own.queue.submit([encoder.finish()]);
      expect(pool.stats.heldBytes).toBe(0);
    }
  });

  test('does not hide a submit from a pool', async () => {
    using own = await strictDevice();
    const spy = spyOn(own.queue, 'submit');
    using pool = new PoolResource(own);
    spy[Symbol.dispose]();
    const encoder = own.createCommandEncoder();
    {
      using owner = makeUnique(pool, Uint32Array, 1);
      encoder.clearBuffer(owner.buffer);
    }
    own.queue.submit([encoder.finish()]);
    expect(pool.stats.heldBytes).toBe(0);
  });

  test('stays on top while it is in use', async () => {
    using own = await strictDevice();
    using batch = new Batch(own);
    using spy = spyOn(own.queue, 'writeBuffer');
    const { writeBuffer } = own.queue;
    expect(await afterBothWrites(own, () => {}, batch)).toEqual([2]);
    expect(own.queue.writeBuffer).toBe(writeBuffer);
  });
});

// A method that is bound again and again piles up by itself.
test.each(SPIES.filter(([how]) => !how.includes('bound')))(
  'a spy that is restored by %s after each batch does not make wrappers pile up',
  async (_, spyOn) => {
    using own = await strictDevice();
    for (let frame = 0; frame < 20_000; frame++) {
      const batch = new Batch(own);
      using spy = spyOn(own.queue, 'writeBuffer');
      batch.dispose();
    }
    {
      using batch = new Batch(own);
      expect(await afterBothWrites(own, () => {}, batch)).toEqual([2]);
    }
    expect(Object.hasOwn(own.queue, 'writeBuffer')).toBe(false);
  },
);
