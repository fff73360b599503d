import { copy, fill, makeUnique, synchronize, trimScratch } from 'gpu-ptr';
import { spyOn } from '../support/wrappers.js';
import { readThroughNewStaging } from './by-hand.mjs';
import { assertSame, GiB, KiB, MiB, noise, repeat, repeatInTurn, time } from './measure.mjs';
import { each, line, rate, row, sizeName } from './table.mjs';

const USUAL_READ = 'new staging and `slice`';

export async function uploads(device: GPUDevice, scale: number) {
  const measure = async (size: number, loop: (write: () => void) => () => unknown) => {
    const data = noise(size);
    using target = makeUnique(device, Uint8Array, size);
    const { buffer } = target;
    const by = (write: () => void) =>
      time(device, {
        reset: () => fill(target, 0),
        run: loop(write),
        check: async () => assertSame(await target.read(), data),
      });
    return [
      await by(() => copy(data, target)),
      await by(() => device.queue.writeBuffer(buffer, 0, data)),
    ];
  };
  const inTurn = (count: number) => (write) =>
    repeatInTurn(count, () => (write(), device.queue.onSubmittedWorkDone()));

  const size = 16 * MiB * scale;
  let [ours, theirs] = await measure(size, inTurn(10));
  const work = `upload ${sizeName(size)}, repeatedly`;
  row(work, rate(10 * size, ours), '`writeBuffer`', rate(10 * size, theirs), 2);
  [ours, theirs] = await measure(16 * size, inTurn(1));
  row(
    `upload ${sizeName(16 * size)}`,
    rate(16 * size, ours),
    '`writeBuffer`',
    rate(16 * size, theirs),
  );
  [ours, theirs] = await measure(KiB, (write) => repeat(1000, write));
  row('upload 1 KiB with no policy', each(1000, ours), '`writeBuffer`', each(1000, theirs));
}

export async function downloads(device: GPUDevice, scale: number) {
  for (const full of [16 * MiB, 256 * MiB, 64 * MiB, 4 / scale]) {
    const size = full * scale;
    const count = size === 4 ? 100 : Math.ceil((64 * MiB) / full);
    const data = noise(size);
    using source = makeUnique(device, data);
    let seen = new Uint8Array(size);
    const by = async (read: () => Promise<unknown>, check = async () => assertSame(seen, data)) => {
      const ms = await time(device, {
        reset: () => seen.fill(0),
        run: repeatInTurn(count, read),
        check,
      });
      return size === 4 ? each(count, ms) : rate(count * size, ms);
    };
    const usual = await by(
      async () => (seen = await readThroughNewStaging(device, source.buffer, size)),
    );
    if (full !== 64 * MiB) {
      const ours = await by(() => copy(source, seen));
      row(`download ${sizeName(size)} into an array`, ours, USUAL_READ, usual, size > 4 && 3);
      continue;
    }
    using pinned = makeUnique(device, Uint8Array, size, { staging: 'download' });
    const mapped = async () => {
      copy(source, pinned);
      (await pinned.mapAsync()).dispose();
    };
    const ours = await by(mapped, async () => assertSame(await pinned.read(), data));
    row(`download ${sizeName(size)} into staging, and map it`, ours, USUAL_READ, usual, 20);
  }
}

export async function scratchKept(device: GPUDevice, scale: number) {
  const data = noise(GiB * scale);
  trimScratch(device);
  using spy = spyOn(device);
  using owner = makeUnique(device, data);
  assertSame(await owner.read(), data);
  await synchronize(device);
  const kept = spy.liveBytes('gpu-ptr scratch') / MiB;
  const work = `staging and scratch kept after ${sizeName(data.length)} up and down`;
  line(work, `${kept} MiB`, '', '', '', `128 MiB${kept > 128 ? ', MISSED' : ''}`);
}
