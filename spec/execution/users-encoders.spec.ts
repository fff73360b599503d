import { ArenaResource, attach, BufferUsage, free, makeUnique, malloc } from 'gpu-ptr';
import { PoolResource, UniqueDevicePtr } from 'gpu-ptr';
import { checkLeaks } from 'gpu-ptr/testing';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { collect, macrotask } from '../support/gc.js';

const finish = (encoder: GPUCommandEncoder) => device.queue.submit([encoder.finish()]);

/** Frees an owner, and gives what says whether its deleter has run. */
function freeSomething() {
  let deleted = false;
  const deleter = (buffer: GPUBuffer) => {
    deleted = true;
    buffer.destroy();
  };
  makeUnique(device, Uint32Array, 1, { deleter }).dispose();
  return () => deleted;
}

describe('what is freed on an attached device', () => {
  test('goes at once when no encoder is open', () => {
    using attachment = attach(device);
    finish(device.createCommandEncoder());
    expect(freeSomething()()).toBe(true);
  });

  test('is held until every open encoder is submitted, and not for a later one', () => {
    using attachment = attach(device);
    const [first, second] = [device.createCommandEncoder(), device.createCommandEncoder()];
    const isDeleted = freeSomething();
    const later = device.createCommandEncoder();
    const commands = first.finish();
    finish(second);
    expect(isDeleted()).toBe(false);
    device.queue.submit([commands]);
    expect(isDeleted()).toBe(true);
    finish(later);
  });

  test('is not held for an encoder from before attach', () => {
    const encoder = device.createCommandEncoder();
    using attachment = attach(device);
    expect(freeSomething()()).toBe(true);
    finish(encoder);
  });

  test('is let go when the attachment ends', () => {
    const attachment = attach(device);
    device.createCommandEncoder();
    const isDeleted = freeSomething();
    attachment.dispose();
    expect(isDeleted()).toBe(true);
  });

  test("stays flat under an engine that always has the next frame's encoder open", () => {
    using attachment = attach(device);
    using pool = new PoolResource(device);
    let encoder = device.createCommandEncoder();
    const reserved = Array.from({ length: 20 }, () => {
      makeUnique(pool, Uint32Array, 64).dispose();
      const finished = encoder;
      encoder = device.createCommandEncoder();
      finish(finished);
      return pool.stats.reservedBytes;
    });
    expect(new Set(reserved).size).toBe(1);
  });

  test.each([
    ['a device', () => null],
    ['a pool', () => new PoolResource(device)],
    ['an arena', () => new ArenaResource(device)],
  ])('is neither destroyed nor reused under an open encoder, from %s', async (_, make) => {
    using attachment = attach(device);
    using result = words(0, 0, 0, 0);
    const encoder = device.createCommandEncoder();
    const copyOut = (from, at) =>
      encoder.copyBufferToBuffer(from.buffer, from.byteOffset, result.buffer, 4 * at, 4);
    {
      using resource = make();
      for (const at of [0, 1, 2]) {
        using temporary = makeUnique(resource ?? device, Uint32Array.of(at + 1));
        copyOut(temporary, at);
        await macrotask();
      }
      const manual = malloc(resource ?? device, Uint32Array, 1);
      manual.at(0).set(4);
      copyOut(manual, 3);
      free(manual);
      makeUnique(resource ?? device, Uint32Array.of(9)).dispose();
    }
    finish(encoder);
    expect(await valuesOf(result)).toEqual([1, 2, 3, 4]);
  });

  test('does not make await using wait for the encoder, and is no leak', async () => {
    using attachment = attach(device);
    using pool = new PoolResource(device);
    const encoder = device.createCommandEncoder();
    const body = async () => {
      const buffer = device.createBuffer({ size: 4, usage: BufferUsage.COPY_DST });
      await using adopted = UniqueDevicePtr.adopt(device, buffer, Uint32Array);
      await using owned = words(1);
      await using pooled = makeUnique(pool, Uint32Array, 1);
      for (const each of [adopted, owned, pooled]) encoder.clearBuffer(each.buffer);
    };
    await checkLeaks(body, { device });
    finish(encoder);
  });
});

describe('an encoder that is dropped', () => {
  test.each([
    ['open', () => void device.createCommandEncoder()],
    ['finished', () => void device.createCommandEncoder().finish()],
  ])('%s holds nothing once it is collected', async (_, drop) => {
    using attachment = attach(device);
    drop();
    const isDeleted = freeSomething();
    expect(isDeleted()).toBe(false);
    await collect();
    expect(isDeleted()).toBe(true);
  });

  test('still holds while its command buffer is kept', async () => {
    using attachment = attach(device);
    const commands = device.createCommandEncoder().finish();
    const isDeleted = freeSomething();
    await collect();
    expect(isDeleted()).toBe(false);
    device.queue.submit([commands]);
    expect(isDeleted()).toBe(true);
  });
});

describe('an encoder that stays open', () => {
  beforeEach(() => void jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] }));
  afterEach(() => void jest.useRealTimers());

  function submits(count: number) {
    for (let done = 0; done < count; done++) device.queue.submit([]);
  }

  test('is abandoned at the 60th submit, if a second has passed', () => {
    using attachment = attach(device);
    device.createCommandEncoder();
    const isDeleted = freeSomething();
    jest.advanceTimersByTime(60_000);
    submits(59);
    expect(isDeleted()).toBe(false);
    submits(1);
    expect(isDeleted()).toBe(true);
  });

  test('is abandoned after a second, if there were 60 submits, and a younger one is not', () => {
    using attachment = attach(device);
    device.createCommandEncoder();
    const isDeleted = freeSomething();
    jest.advanceTimersByTime(500);
    device.createCommandEncoder();
    const isLaterDeleted = freeSomething();
    submits(200);
    jest.advanceTimersByTime(499);
    expect(isDeleted()).toBe(false);
    jest.advanceTimersByTime(1);
    expect([isDeleted(), isLaterDeleted()]).toEqual([true, false]);
    jest.advanceTimersByTime(500);
    expect(isLaterDeleted()).toBe(true);
  });

  test.each(['before', 'after'])(
    'is reported by its label if it is submitted after all, with a free %s it was abandoned',
    (when) => {
      using attachment = attach(device);
      const encoder = device.createCommandEncoder({ label: 'shadows' });
      if (when === 'before') freeSomething();
      submits(60);
      jest.advanceTimersByTime(1000);
      if (when === 'after') expect(freeSomething()()).toBe(true);
      expect(lateErrors).toEqual([]);
      finish(encoder);
      expect(lateErrors.splice(0)).toEqual([failure('usage', /"shadows".*abandoned/)]);
    },
  );

  test('is not reported if nothing was freed meanwhile', () => {
    using attachment = attach(device);
    freeSomething();
    const encoder = device.createCommandEncoder();
    submits(60);
    jest.advanceTimersByTime(1000);
    finish(encoder);
    expect(lateErrors).toEqual([]);
  });
});
