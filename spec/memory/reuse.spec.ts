// What a reused buffer must not carry over from its last owner: a fault, or a name.
import { ArenaResource, Batch, BufferUsage, copy, DevicePtr, DeviceResource } from 'gpu-ptr';
import { LimitResource, makeUnique, PoolResource, synchronize } from 'gpu-ptr';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { destroyed } from '../support/failure-cases.js';
import { KiB } from '../support/wrappers.js';

const pool = (upstream: any = device) => new PoolResource(upstream);
const arena = (upstream: any = device) => new ArenaResource(upstream, { slabBytes: 4 * KiB });
const codes = () => lateErrors.splice(0).map(({ code }) => code);

/** A user's resource that makes a buffer for each block. */
const creating = () => ({
  device,
  allocate(size, { usage, label }) {
    return { buffer: device.createBuffer({ size, usage, label }), byteOffset: 0, byteLength: size };
  },
  deallocate: ({ buffer }) => buffer.destroy(),
});

async function failSubmit() {
  using target = words(1);
  copy(destroyed(device), target);
  await expect(synchronize(device)).rejects.toEqual(failure('gpu-error'));
}

describe.each<[string, () => any]>([
  ['a pool', pool],
  ['an arena', arena],
  ['a pool over an arena', () => pool(arena())],
  ['an arena over a pool', () => arena(pool())],
  ['a budget over a pool', () => new LimitResource(pool(), { maxBytes: 64 * KiB })],
  ["a pool over a user's resource", () => pool(creating())],
])('%s', (_, make) => {
  let resource;
  beforeEach(() => void (resource = make()));
  afterEach(() => {
    for (let at = resource; at instanceof Object && 'upstream' in at; at = at.upstream)
      at.dispose();
  });

  async function nextFrameWorks() {
    using owner = makeUnique(resource, Uint32Array.of(7));
    expect([await valuesOf(owner), codes()]).toEqual([[7], ['gpu-error']]);
  }

  test('does not take back a dead buffer that failed a submit while it was in use', async () => {
    {
      using owner = makeUnique(resource, Uint32Array, 1);
      owner.buffer.destroy();
      await expect(owner.read()).rejects.toEqual(failure('gpu-error'));
    }
    await nextFrameWorks();
  });

  test("drops a dead buffer that only a user's pass touched", async () => {
    {
      using batch = new Batch(device);
      using owner = makeUnique(resource, Uint32Array, 1);
      batch.encode((encoder) => encoder.clearBuffer(owner.buffer));
      owner.buffer.destroy();
      await expect(batch.synchronize()).rejects.toEqual(failure('gpu-error'));
    }
    await nextFrameWorks();
  });

  test('drops a dead buffer that it gave out as a block', async () => {
    const { STORAGE, COPY_SRC, COPY_DST } = BufferUsage;
    const block = resource.allocate(4, { usage: STORAGE | COPY_SRC | COPY_DST });
    {
      using batch = new Batch(device);
      batch.encode((encoder) => encoder.clearBuffer(block.buffer));
      block.buffer.destroy();
      resource.deallocate(block);
    }
    await expect(synchronize(device)).rejects.toEqual(failure('gpu-error'));
    await nextFrameWorks();
  });

  test("keeps its good buffers through another's failure", async () => {
    using live = makeUnique(resource, Uint32Array.of(1));
    const idle = makeUnique(resource, Uint32Array, 1);
    const [{ buffer }] = [idle, live.get()];
    idle.dispose();
    await failSubmit();
    using next = makeUnique(resource, Uint32Array, 1);
    expect([next.buffer === buffer, await valuesOf(live), codes()]).toEqual([
      true,
      [1],
      ['gpu-error'],
    ]);
  });

  describe('with a buffer that cannot be tested, for lack of COPY_DST,', () => {
    const options = { usage: BufferUsage.STORAGE };

    test("lets a live block go on working through another's failure", async () => {
      const block = resource.allocate(4, options);
      const { buffer, byteOffset } = block;
      const view = DevicePtr.borrow(device, buffer, Uint32Array, { byteOffset, length: 1 });
      copy([3], view);
      await failSubmit();
      expect([await valuesOf(view), codes()]).toEqual([[3], ['gpu-error']]);
      resource.deallocate(block);
    });

    test('does not offer it again after a failure that it may have caused', async () => {
      const block = resource.allocate(4, options);
      block.buffer.destroy();
      copy([3], DevicePtr.borrow(device, block.buffer, Uint32Array));
      resource.deallocate(block);
      await expect(synchronize(device)).rejects.toEqual(failure('gpu-error'));
      const next = resource.allocate(4, options);
      resource.deallocate(next);
      expect([next.buffer === block.buffer, codes()]).toEqual([false, ['gpu-error']]);
    });
  });
});

describe("a pooled buffer has its present owner's label", () => {
  const labelsFrom = (source, byteLength = 4) =>
    ['first', '', 'third'].map((label) => {
      using owner = makeUnique(source, Uint8Array, byteLength, { label });
      return owner.buffer.label;
    });

  test.each<[string, () => any]>([
    ['a device', () => device],
    ['a DeviceResource', () => new DeviceResource(device)],
    ['a budget', () => new LimitResource(device, { maxBytes: KiB })],
    ['a pool', pool],
    ["a user's resource", creating],
  ])('over %s', (_, upstream) => {
    using resource = pool(upstream());
    expect(labelsFrom(resource)).toEqual(['first', '', 'third']);
  });

  test("unless it is an arena's slab, which others will share", () => {
    using upstream = arena();
    using resource = pool(upstream);
    const labels = [...labelsFrom(resource), ...labelsFrom(resource, 4 * KiB)];
    expect(labels).toEqual(Array(6).fill('gpu-ptr arena slab'));
  });
});
