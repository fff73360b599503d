import { ArenaResource, Batch, BufferUsage, copy, DeviceResource, fill } from 'gpu-ptr';
import { DevicePtr, LimitResource, makeUnique, PoolResource, UniqueDevicePtr } from 'gpu-ptr';
import { device, failure, valuesOf } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { doubler, submit } from '../support/shaders.js';
import { spyOn } from '../support/wrappers.js';

/** What a user might write: blocks at an offset, in buffers that it destroys at once. */
class OffsetResource {
  constructor(readonly device: GPUDevice) {}

  allocate(byteLength, { usage, label }) {
    const buffer = this.device.createBuffer({
      size: byteLength + 256,
      usage,
      label,
      mappedAtCreation: true,
    });
    new Uint8Array(buffer.getMappedRange()).fill(0xee);
    buffer.unmap();
    return { buffer, byteOffset: 256, byteLength };
  }

  deallocate({ buffer }) {
    buffer.destroy();
  }
}

const LAYERS = {
  device: (upstream) => new DeviceResource(upstream),
  pool: (upstream) => new PoolResource(upstream),
  arena: (upstream) => new ArenaResource(upstream, { slabBytes: 16_384 }),
  limit: (upstream) => new LimitResource(upstream, { maxBytes: 1 << 24 }),
  user: (upstream) => new OffsetResource(upstream),
};

const STACKS = [
  ...['device', 'pool', 'arena', 'limit', 'user'],
  ...['pool on device', 'pool on arena', 'pool on limit', 'pool on user'],
  ...['arena on pool', 'arena on arena', 'arena on limit', 'arena on user'],
  ...['limit on pool', 'limit on arena', 'limit on user', 'limit on pool on arena on limit'],
];

describe.each(STACKS)('%s', (stack) => {
  let layers, resource, spy;
  const disposeAll = () => layers.forEach((layer) => layer[Symbol.dispose]?.());

  beforeEach(() => {
    spy = spyOn(device);
    layers = [];
    for (const name of stack.split(' on ').reverse())
      layers.unshift(LAYERS[name](layers[0] ?? device));
    [resource] = layers;
  });

  afterEach(() => {
    disposeAll();
    spy[Symbol.dispose]();
    expect(spy.liveBytes() - spy.liveBytes('gpu-ptr scratch')).toBe(0);
    for (const { stats } of layers.filter((layer) => !(layer instanceof OffsetResource))) {
      expect(stats).toMatchObject({ liveBytes: 0, liveCount: 0, reservedBytes: 0 });
    }
  });

  test('live allocations of any size never overlap', async () => {
    const dice = new Dice(1);
    const owners = [];
    using policy = new Batch(device);
    for (let turn = 1; turn < 100; turn++) {
      const owner = makeUnique(resource, Uint8Array, dice.size(20_000), { policy });
      fill(owner, turn, policy);
      owners.push([owner, turn]);
      if (owners.length > 12) owners.splice(dice.below(12), 1)[0][0].dispose();
    }
    for (const [owner, turn] of owners) {
      expect(Buffer.alloc(owner.length, turn).equals(await owner.read())).toBe(true);
      owner.dispose();
    }
  });

  test('memory cannot be adopted, is zeroed up to its padding, and ends its views', async () => {
    const first = makeUnique(resource, new Uint8Array(8).fill(255));
    const stale = first.view();
    expect(() => UniqueDevicePtr.adopt(device, first.buffer, Uint8Array)).toThrow(
      failure('usage', 'has an owner already'),
    );
    first.dispose();
    const withPadding = ({ buffer, byteOffset }) =>
      valuesOf(DevicePtr.borrow(device, buffer, Uint8Array, { byteOffset, length: 8 }));
    {
      using uploaded = makeUnique(resource, Uint8Array.of(1, 2, 3, 4, 5));
      expect(await withPadding(uploaded)).toEqual([1, 2, 3, 4, 5, 0, 0, 0]);
    }
    using zeroed = makeUnique(resource, Uint8Array, 5);
    expect(await withPadding(zeroed)).toEqual(Array(8).fill(0));
    expect(() => stale.read()).toThrow(failure('disposed'));
  });

  test('memory can be bound, and has the usage that was asked for', async () => {
    using before = makeUnique(resource, Uint32Array.of(1));
    using owner = makeUnique(resource, Uint32Array.of(2, 3));
    using vertices = makeUnique(resource, Uint32Array, 1, { usage: BufferUsage.VERTEX });
    submit(device, doubler(device, owner));
    expect([await valuesOf(before), await valuesOf(owner)]).toEqual([[1], [4, 6]]);
    expect(vertices.buffer.usage & BufferUsage.VERTEX).toBeTruthy();
  });

  test('nothing is destroyed under pending work', async () => {
    using out = makeUnique(device, Uint32Array, 1);
    using policy = new Batch(device);
    {
      using source = makeUnique(resource, Uint32Array.of(7), { policy });
      copy(source, out, policy);
    }
    disposeAll();
    expect(await valuesOf(out)).toEqual([7]);
  });

  test('a pointer that outlives it still works, and is still freed', async () => {
    using owner = makeUnique(resource, Uint32Array.of(1));
    disposeAll();
    fill(owner, 2);
    expect(await valuesOf(owner)).toEqual([2]);
  });

  if (stack === 'user') return;

  test('a block that is allocated by hand is clear of pending work', async () => {
    using policy = new Batch(device);
    using keeper = makeUnique(resource, Uint32Array, 1);
    const { usage } = keeper.buffer;
    {
      using earlier = makeUnique(resource, Uint32Array, 1, { policy });
      fill(earlier, 1, policy);
    }
    const block = resource.allocate(4, { usage });
    device.queue.writeBuffer(block.buffer, block.byteOffset, Uint32Array.of(2));
    const view = DevicePtr.borrow(device, block.buffer, Uint32Array, {
      byteOffset: block.byteOffset,
    });
    expect(await view.at(0).get()).toBe(2);
    resource.deallocate(block);
  });

  test('its statistics follow its blocks', () => {
    const options = { usage: BufferUsage.STORAGE };
    const blocks = [100, 300].map((size) => resource.allocate(size, options));
    resource.deallocate(blocks.pop());
    blocks.push(resource.allocate(20, options));
    expect(resource.stats).toMatchObject({ liveBytes: 120, peakBytes: 400, liveCount: 2 });
    expect(resource.stats.reservedBytes).toBeGreaterThanOrEqual(120);
    blocks.forEach((block) => resource.deallocate(block));
  });

  test('it refuses a bad request, a strange block, a second deallocate and use after disposal', () => {
    const options = { usage: BufferUsage.STORAGE, label: 'block' };
    const block = resource.allocate(4, options);
    using other = new DeviceResource(device);
    expect(() => resource.allocate(4, { usage: BufferUsage.MAP_READ })).toThrow(
      failure('usage', 'mappable'),
    );
    for (const usage of [0, 1024]) {
      expect(() => resource.allocate(4, { usage })).toThrow(failure('range', 'usage'));
    }
    expect(() => resource.deallocate({ ...block })).toThrow(failure('usage', 'not from this'));
    expect(() => other.deallocate(block)).toThrow(failure('usage', 'not from this'));
    resource.deallocate(block);
    expect(() => resource.deallocate(block)).toThrow(failure('disposed', 'already'));
    resource.dispose();
    expect(() => resource.allocate(4, options)).toThrow(failure('disposed', '"block"'));
  });
});
