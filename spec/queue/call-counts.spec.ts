import { attach, Batch, bindGroup, copy, dispatch, fill, makeUnique, PoolResource } from 'gpu-ptr';
import { recordInto, synchronize } from 'gpu-ptr';
import { device, valuesOf } from '../support/device.js';
import { adding, doubling } from '../support/kernels.js';
import { submit } from '../support/shaders.js';
import { spyOn, wrap } from '../support/wrappers.js';

function buffers(count: number) {
  const all = Array.from({ length: count }, () => makeUnique(device, Uint32Array, 64));
  return Object.assign(all, { [Symbol.dispose]: () => all.forEach((each) => each.dispose()) });
}

function inBatch(work) {
  using batch = new Batch(device);
  work(batch);
}

function inEncoder(work) {
  const encoder = device.createCommandEncoder();
  using policy = recordInto(device, encoder);
  work(policy);
  device.queue.submit([encoder.finish()]);
}

describe.each([
  ['in a batch', false, inBatch],
  ['in a batch under attach', true, inBatch],
  ['attached, with no policy', true, (work) => work(undefined)],
  ['by recordInto', false, inEncoder],
  ['by recordInto under attach', true, inEncoder],
])('%s', (_, attached, run) => {
  test('1,000 small uploads to 1,000 buffers are one submit', async () => {
    using all = buffers(1000);
    using spy = spyOn(device);
    using attachment = attached ? attach(device) : null;
    run((policy) => all.forEach((each, at) => copy(new Uint32Array(64).fill(at), each, policy)));
    await synchronize(device);
    expect(spy.count('submit')).toBe(1);
    using reading = attach(device);
    expect(await Promise.all(all.map(valuesOf))).toEqual(all.map((_, at) => Array(64).fill(at)));
  });

  test('a steady frame makes no new buffer, bind group or pipeline', async () => {
    const [add, double] = [adding(device), doubling(device)];
    using all = buffers(300);
    using pool = new PoolResource(device);
    using spy = spyOn(device);
    using background = wrap(device, 'createComputePipelineAsync', (original, descriptor) => {
      spy.log.push('createComputePipeline');
      return original(descriptor);
    });
    using attachment = attached ? attach(device) : null;

    async function frame(value: number) {
      run((policy) => {
        for (const each of all) copy(new Uint32Array(64).fill(value), each, policy);
        using zeroed = makeUnique(pool, Uint32Array, 64, { policy });
        using sums = makeUnique(pool, Uint32Array, 64, { policy });
        copy(all[1], sums, policy);
        for (let pass = 0; pass < 300; pass++) {
          dispatch(device, add, [sums, Uint32Array.of(value)], 1, policy);
        }
        copy(sums, all[0], policy);
        copy(zeroed, all[1], policy);
        fill(all[2], value + 1, policy);
      });
      submit(device, (encoder) => {
        const pass = encoder.beginComputePass();
        pass.setPipeline(double);
        pass.setBindGroup(0, bindGroup(device, double, [all[0]]));
        pass.dispatchWorkgroups(1);
        pass.end();
      });
      const results = await Promise.all(all.slice(0, 4).map((each) => each.at(63).get()));
      expect(results).toEqual([602 * value, 0, value + 1, value]);
      await synchronize(device);
    }

    for (let value = 1; value <= 4; value++) await frame(value);
    spy.log.length = 0;
    for (let value = 5; value <= 10; value++) await frame(value);
    const made = ['createBuffer', 'createBindGroup', 'createComputePipeline'].map(spy.count);
    expect(made).toEqual([0, 0, 0]);
  });
});
