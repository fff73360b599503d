import assert from 'node:assert/strict';
import { ArenaResource, BufferUsage, makeUnique, PoolResource } from 'gpu-ptr';
import { trackMemory } from 'gpu-ptr/testing';
import { rawBuffer } from './by-hand.mjs';
import { KiB, MiB, time } from './measure.mjs';
import { each, row } from './table.mjs';

const RAW = '`createBuffer`, `destroy`';

/** Times `count` cycles, each of which gives the size of what it allocated and freed. */
async function cycles(device: GPUDevice, count: number, size: number, cycle: () => number) {
  let total = 0;
  const run = () => {
    total = 0;
    for (let turn = 0; turn < count; turn++) total += cycle();
  };
  return each(count, await time(device, { run, check: () => assert.equal(total, count * size) }));
}

export async function allocation(device: GPUDevice) {
  const raw = (size: number) =>
    cycles(device, 1000, size, () => {
      rawBuffer(device, size).destroy();
      return size;
    });
  const owned = (source, count: number, size: number) =>
    cycles(device, count, size, () => {
      const owner = makeUnique(source, Uint8Array, size, { uninitialized: true });
      const { byteLength } = owner;
      owner.dispose();
      return byteLength;
    });

  const small = await raw(4 * KiB);
  row('4 KiB from the device', await owned(device, 1000, 4 * KiB), RAW, small, 1 / 3);
  const large = await raw(MiB);
  using pool = new PoolResource(device);
  row('1 MiB from a warm pool', await owned(pool, 20_000, MiB), RAW, large, 20);
  using arena = new ArenaResource(device);
  row('1 MiB from a warm arena', await owned(arena, 20_000, MiB), RAW, large, 20);

  // Each cycle frees the live allocation `step` places on, and makes another in its place.
  const among = async (live: number, step: number, { allocate, free }) => {
    const sized = (index: number) => allocate(1 + (index % 1000));
    const held = Array.from({ length: live }, (_, index) => sized(index));
    let turn = 0;
    const figure = await cycles(device, 5000, 1, () => {
      const index = (++turn * step) % live;
      free(held[index]);
      held[index] = sized(turn);
      return 1;
    });
    assert.equal(arena.stats.liveCount, live);
    held.forEach(free);
    return figure;
  };
  const kinds = {
    block: {
      allocate: (size) => arena.allocate(size, { usage: BufferUsage.STORAGE }),
      free: (block) => arena.deallocate(block),
    },
    owner: {
      allocate: (size) => makeUnique(arena, Uint8Array, size, { uninitialized: true }),
      free: (owner) => owner.dispose(),
    },
  };
  for (const [name, kind] of Object.entries(kinds)) {
    for (const [order, step] of Object.entries({ 'in turn': 1, scattered: 7919 })) {
      const few = await among(10_000, step, kind);
      const many = await among(100_000, step, kind);
      row(`an arena's ${name} among 100,000, ${order}`, many, 'among 10,000', few, 0.5);
    }
  }

  using tracker = trackMemory({ device });
  row('4 KiB from the device, tracked', await owned(device, 1000, 4 * KiB), RAW, small, 0.1);
  row('4 KiB by `createBuffer`, tracked', await raw(4 * KiB), RAW, small, 0.1);
  assert.deepEqual([tracker.peakBytes, tracker.live()], [4 * KiB, []]);
}
