import { checkGrowth, ignoreLeak } from 'gpu-ptr/testing';
import { device, failure } from '../../support/device.js';
import { submit } from '../../support/shaders.js';
import { markAt, rawBuffer } from '../findings.js';

/** An engine's pool of raw buffers, with some to spare. It takes the newest or the oldest. */
function enginePool(spare: number, order: 'pop' | 'shift') {
  const idle = Array.from({ length: spare }, () => rawBuffer('pooled', 16));
  let runs = 0;
  const take = () => idle[order]() ?? rawBuffer('pooled', 16);
  return {
    runs: () => runs,
    step(leaks: boolean) {
      runs++;
      const input = take();
      device.queue.writeBuffer(input, 0, Uint32Array.of(1));
      const output = take();
      submit(device, (encoder) => encoder.copyBufferToBuffer(input, 0, output, 0, 4)); // leaks
      idle.push(...(leaks ? [input] : [input, output]));
    },
  };
}

const lastWrittenIn = ({ message }) => markAt(/last written at (.*)/.exec(message)[1]);

test.each([
  [0, 'pop'],
  [40, 'pop'],
  [14, 'shift'],
  [100, 'shift'],
] as const)(
  'a leak from a pool with %i to spare that it takes by %s is found, with its line',
  async (spare, order) => {
    const pool = enginePool(spare, order);
    const error = await checkGrowth(() => pool.step(true)).catch((is) => is);
    expect(error).toEqual(failure('leak', 'It grows by 16 bytes per run'));
    expect(lastWrittenIn(error)).toBe('leaks');
    // Where the pool hid the leak at first, that line comes before the one that made the buffers.
    expect(/(last written|made) at/.exec(error.message)[1]).toBe(spare ? 'last written' : 'made');
  },
);

test('a pool that outlasts every round makes the check say that it cannot tell', async () => {
  const pool = enginePool(300, 'pop');
  const error = await checkGrowth(() => pool.step(true), { runs: 1 }).catch((is) => is);
  expect(error).toEqual(failure('usage', /could not tell.*leaving buffers behind/));
  expect(lastWrittenIn(error)).toBe('leaks');
});

test('a correct step takes no more runs, and one that goes round a ring ends with the ring', async () => {
  const [stack, ring] = [enginePool(40, 'pop'), enginePool(40, 'shift')];
  for (const pool of [stack, ring]) await checkGrowth(() => pool.step(false));
  expect([stack.runs(), ring.runs()]).toEqual([10, 2 + 7 * 4]);
});

test('a ring that takes more than 64 rounds passes too', async () => {
  const ring = enginePool(140, 'shift');
  await expect(checkGrowth(() => ring.step(false), { runs: 1 })).resolves.toBeUndefined();
});

test('buffers that are excused or destroyed are not left behind', async () => {
  const write = (buffer) => (device.queue.writeBuffer(buffer, 0, Uint32Array.of(1)), buffer);
  const step = jest.fn(() => [
    write(rawBuffer('cached')),
    write(ignoreLeak(rawBuffer())),
    write(rawBuffer()).destroy(),
  ]);
  await checkGrowth(step, { ignore: ['cached'] });
  expect(step).toHaveBeenCalledTimes(10);
});
