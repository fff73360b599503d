import assert from 'node:assert/strict';
import { ArenaResource, makeUnique, PoolResource } from 'gpu-ptr';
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

  const among = async (live: number) => {
    const allocate = (index: number) =>
      makeUnique(arena, Uint8Array, 1 + (index % 1000), { uninitialized: true });
    const owners = Array.from({ length: live }, (_, index) => allocate(index));
    let turn = 0;
    const figure = await cycles(device, 5000, 1, () => {
      const index = (++turn * 7919) % live;
      owners[index].dispose();
      owners[index] = allocate(turn);
      return 1;
    });
    assert.equal(arena.stats.liveCount, live);
    for (const owner of owners) owner.dispose();
    return figure;
  };
  row(
    'an arena block among 100,000',
    await among(100_000),
    'among 10,000',
    await among(10_000),
    0.5,
  );

  using tracker = trackMemory({ device });
  row('4 KiB from the device, tracked', await owned(device, 1000, 4 * KiB), RAW, small, 0.1);
  row('4 KiB by `createBuffer`, tracked', await raw(4 * KiB), RAW, small, 0.1);
  assert.deepEqual([tracker.peakBytes, tracker.live()], [4 * KiB, []]);
}
