import { ArenaResource, attach, BufferUsage, free, makeUnique, malloc } from 'gpu-ptr';
import { PoolResource, UniqueDevicePtr } from 'gpu-ptr';
import { checkLeaks } from 'gpu-ptr/testing';
import { device, valuesOf, words } from '../support/device.js';
import { collect, macrotask } from '../support/gc.js';

const finish = (encoder: GPUCommandEncoder) => device.queue.submit([encoder.finish()]);

/** Frees an owner that these encoders use, and gives what says whether its deleter has run. */
function freeSomething(...encoders: GPUCommandEncoder[]) {
  let deleted = false;
  const deleter = (buffer: GPUBuffer) => {
    deleted = true;
    buffer.destroy();
  };
  using owner = makeUnique(device, Uint32Array, 1, { deleter });
  for (const encoder of encoders) encoder.clearBuffer(owner.buffer);
  return () => deleted;
}

describe('what is freed on an attached device', () => {
  test('goes at once when no encoder is open', () => {
    using attachment = attach(device);
    finish(device.createCommandEncoder());
    expect(freeSomething()()).toBe(true);
  });

  test('is held until every encoder that uses it is submitted, and for no other', () => {
    using attachment = attach(device);
    const [first, second] = [device.createCommandEncoder(), device.createCommandEncoder()];
    const later = device.createCommandEncoder();
    freeSomething(later);
    const isDeleted = freeSomething(first, second);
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

  test("stays flat under an engine that always has the next frame's encoder open", () => {
    using attachment = attach(device);
    using pool = new PoolResource(device);
    let encoder = device.createCommandEncoder();
    const reserved = Array.from({ length: 20 }, () => {
      using temporary = makeUnique(pool, Uint32Array, 64);
      encoder.clearBuffer(temporary.buffer);
      temporary.dispose();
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
    ['open', () => {}],
    ['finished', (encoder) => encoder.finish()],
  ])('%s holds what it used until it is collected', async (_, end) => {
    using attachment = attach(device);
    const isDeleted = (() => {
      const encoder = device.createCommandEncoder();
      const result = freeSomething(encoder);
      end(encoder);
      return result;
    })();
    for (let turn = 0; turn < 100; turn++) device.queue.submit([]);
    expect(isDeleted()).toBe(false);
    await collect();
    expect(isDeleted()).toBe(true);
  });

  test('still holds while its command buffer is kept', async () => {
    using attachment = attach(device);
    const [isDeleted, commands] = (() => {
      const encoder = device.createCommandEncoder();
      return [freeSomething(encoder), encoder.finish()] as const;
    })();
    await collect();
    expect(isDeleted()).toBe(false);
    device.queue.submit([commands]);
    expect(isDeleted()).toBe(true);
  });
});
