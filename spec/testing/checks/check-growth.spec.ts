import { BufferUsage, DeviceVector, makeUnique, PoolResource, UniqueDevicePtr } from 'gpu-ptr';
import { installGpu, openDevice } from 'gpu-ptr/node';
import { checkGrowth, checkLeaks, trackMemory } from 'gpu-ptr/testing';
import { node } from '../../support/child.js';
import { device, failure } from '../../support/device.js';
import { macrotask } from '../../support/gc.js';
import { enginesDevice } from '../findings.js';
import { leak } from '../litter.js';

const rawBuffer = (size, label = '', on: GPUDevice = device) =>
  leak(on.createBuffer({ size, usage: BufferUsage.STORAGE, label }));
const reportOf = (step, options?) => checkGrowth(step, options).catch((error) => error);

/** Makes a step that is told which run it is, from 0. */
function numbered(step: (run: number) => unknown) {
  let run = 0;
  return () => step(run++);
}

describe('checkGrowth', () => {
  test('warms up, and then runs two rounds', async () => {
    const step = jest.fn();
    await checkGrowth(step);
    expect(step).toHaveBeenCalledTimes(2 + 4 + 4);
    await checkGrowth(step.mockClear(), { warmUp: 0, runs: 1 });
    expect(step).toHaveBeenCalledTimes(2);
  });

  test.each([
    ['in the warm-up', [0, 1]],
    ['in the first round', [0, 2, 5]],
    ['in the second round', [9]],
  ])('passes a cache that fills %s', (_, runs) =>
    expect(
      checkGrowth(numbered((run) => runs.includes(run) && rawBuffer(16))),
    ).resolves.toBeUndefined(),
  );

  test('passes what each run keeps until the next, and a pool', async () => {
    using pool = new PoolResource(device);
    let previous = rawBuffer(16);
    const step = async () => {
      previous.destroy();
      previous = rawBuffer(16);
      using block = makeUnique(pool, Uint8Array, 64);
      await block.read();
    };
    await expect(checkGrowth(step)).resolves.toBeUndefined();
  });

  test('lists what the first round left, with the bytes per run', async () => {
    const error = await reportOf(numbered((run) => rawBuffer(1024, `run ${run}`)));
    expect(error).toEqual(failure('leak', /^4 leaks, 4 KiB.* 1,024 bytes per run, in 1 alloc/));
    expect(error.leaks.map(({ label }) => label)).toEqual(['run 2', 'run 3', 'run 4', 'run 5']);
    expect(error.message).toMatch(/made at \S*check-growth\.spec\.ts:\d+/);
  });

  test('finds a leak that only some runs make, and one of no bytes', async () => {
    const sometimes = numbered((run) => run % 4 === 0 && rawBuffer(64));
    expect(await reportOf(sometimes)).toEqual(failure('leak', '16 bytes per run'));
    expect(await reportOf(() => rawBuffer(0))).toEqual(failure('leak', '0 bytes per run, in 1'));
  });

  test('finds one buffer that is replaced by ever larger ones', async () => {
    let log = rawBuffer(0);
    const step = () => (log.destroy(), (log = rawBuffer(log.size + 8, 'log')));
    expect(await reportOf(step)).toEqual(failure('leak', /8 bytes per run, in 0 alloc.*"log"/s));
  });

  test('finds an older vector that keeps growing', async () => {
    let copy;
    // The suite's own check does not see this copy, so its vector is made with no stack.
    jest.isolateModules(() => (copy = jest.requireActual('gpu-ptr')));
    using history = new copy.DeviceVector(device, Uint32Array, { label: 'history' });
    expect(await reportOf(() => history.append(new Uint32Array(256)))).toEqual(
      failure('leak', /"history"\s+made at \S*check-growth\.spec\.ts/),
    );
  });

  test.each([
    ['older than the check', true],
    ['made in the first run', false],
  ])('finds a vector with spare capacity that is %s, and gets longer', async (_, isOlder) => {
    const make = () =>
      leak(new DeviceVector(device, Uint32Array, { capacity: 4096, label: 'log' }));
    let log = isOlder ? make() : undefined;
    const error = await reportOf(() => (log ??= make()).append([1, 2, 3]));
    expect(error).toEqual(failure('leak', /^1 leak.* 12 bytes per run.*"log".*ever longer/s));
    expect(log.capacity).toBe(4096);
  });

  test('finds a vector that gets longer and moves in only one of the rounds', async () => {
    // After the warm-up, the first round and the second, it has 2, 4 and 6 elements.
    for (const capacity of [3, 5]) {
      using log = new DeviceVector(device, Uint32Array, { capacity, label: 'log' });
      expect(await reportOf(() => log.append([1]), { runs: 2 })).toEqual(failure('leak', '"log"'));
    }
  });

  test('passes a vector that is refilled in each run, freed, or ignored', async () => {
    using frame = new DeviceVector(device, Uint32Array, { capacity: 64 });
    using log = new DeviceVector(device, Uint32Array, { capacity: 64, label: 'log' });
    const step = numbered((run) => {
      frame.clear();
      frame.append([1, 2, 3]);
      log.append([run]);
      using brief = new DeviceVector(device, Uint32Array);
      brief.resize(run + 1);
    });
    await expect(checkGrowth(step, { ignore: ['log'] })).resolves.toBeUndefined();
  });

  test('finds that each run leaves a device behind, however it was requested', async () => {
    using gpu = await installGpu();
    const requests = [
      async () => leak(await openDevice()),
      async () => leak(await (await gpu.requestAdapter()).requestDevice()),
      async () => leak(await enginesDevice()),
    ];
    for (const request of requests) {
      expect(await reportOf(request, { warmUp: 0, runs: 1 })).toEqual(
        failure('leak', /^1 leak.*made at .*check-growth\.spec.*kind: device\n.*each device/s),
      );
    }
  });

  test('passes a device that is opened on first use', async () => {
    let opened;
    const step = async () => (opened ??= leak(await openDevice()));
    await expect(checkGrowth(step)).resolves.toBeUndefined();
    await expect(checkLeaks(async () => void leak(await openDevice()))).resolves.toBeUndefined();
  });

  test('finds a deleter that keeps every buffer, but not a pool that reuses them', async () => {
    const idle: GPUBuffer[] = [];
    const borrow = (buffer) =>
      UniqueDevicePtr.adopt(device, buffer, Uint8Array, { deleter: (is) => idle.push(is) });
    await checkGrowth(() => borrow(idle.pop() ?? rawBuffer(8)).dispose());
    expect(await reportOf(() => borrow(rawBuffer(8)).dispose())).toEqual(
      failure('leak', /8 bytes per run.*deleter/s),
    );
  });

  test('passes an engine that frees its memory by destroying its device', async () => {
    const step = async () => {
      using own = await openDevice();
      rawBuffer(16, '', own);
    };
    await expect(checkGrowth(step, { warmUp: 0, runs: 1 })).resolves.toBeUndefined();
  });

  test('leaves out what is ignored, and other devices than the one it is given', async () => {
    using other = await openDevice();
    const step = () => [rawBuffer(4, 'atlas'), rawBuffer(4, 'other', other)];
    await checkGrowth(step, { device, ignore: ['atlas'] });
    expect(await reportOf(step, { ignore: ['atlas'] })).toEqual(failure('leak', '"other"'));
  });

  test("rejects with its step's error, and leaves nothing wrapped", async () => {
    const { createBuffer } = GPUDevice.prototype;
    await expect(checkGrowth(() => JSON.parse(''))).rejects.toThrow('JSON');
    expect(GPUDevice.prototype.createBuffer).toBe(createBuffer);
  });

  test.each<[object, string, string]>([
    [{ runs: 0 }, 'range', 'runs'],
    [{ warmUp: -1 }, 'range', 'warmUp'],
    [{ device: 'every' }, 'usage', "'all'"],
    [{ ignore: 'atlas' }, 'usage', 'ignore'],
    [{ ignore: [7] }, 'usage', 'ignore'],
    [{ ignore: [{ frame: '' }] }, 'usage', 'ignore'],
    [{ ignore: [null] }, 'usage', 'ignore'],
    [{ raw: 0 }, 'usage', 'raw'],
    [{ strict: 1 }, 'usage', 'strict'],
  ])('refuses the options %j', (options, code, word) => {
    expect(() => checkGrowth(() => {}, options)).toThrow(failure(code, word));
  });
});

describe("device: 'all'", () => {
  test('sees a device that someone else made, before the check or during it', async () => {
    const earlier = await enginesDevice();
    using tracker = trackMemory({ device: 'all' });
    const later = await enginesDevice();
    [device, earlier, later].forEach((each, at) => rawBuffer(4, `${at}`, each));
    expect([tracker.live().map(({ label }) => label), tracker.liveBytes]).toEqual([
      ['0', '1', '2'],
      12,
    ]);
    [earlier, later].forEach((each) => each.destroy());
    expect(tracker.liveBytes).toBe(4);
  });

  test('sees a frame loop that was running before the check', async () => {
    let frames = 0;
    const loop = setInterval(() => rawBuffer(4, `frame ${frames++}`));
    const nextFrame = async () => {
      for (const start = frames; frames === start;) await macrotask();
    };
    try {
      await checkLeaks(nextFrame, { device });
      await expect(checkLeaks(nextFrame, { device: 'all' })).rejects.toEqual(
        failure('leak', '"frame '),
      );
      expect(await reportOf(nextFrame)).toEqual(failure('leak', '"frame '));
    } finally {
      clearInterval(loop);
    }
  });

  test('fails where there is no WebGPU', () => {
    const program = `
      const { checkGrowth, checkLeaks, trackMemory } = require('gpu-ptr/testing');
      const all = { device: 'all' };
      const checks = [() => checkGrowth(() => {}), () => checkLeaks(() => {}, all), () => trackMemory(all)];
      for (const check of checks) {
        Promise.resolve().then(check).catch((error) => console.log(error.code, error.message));
      }`;
    const lines = node(['-e', program]).stdout.trim().split('\n');
    expect(lines).toEqual(Array(3).fill(expect.stringMatching(/^usage .*no WebGPU.*installGpu/)));
  });
});
