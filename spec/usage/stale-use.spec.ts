// A call that would record freed or moved memory throws, and never reaches the block's next owner.

import { ArenaResource, attach, bindGroup, BufferUsage, CachedBundle, copy } from 'gpu-ptr';
import { DeviceVector, makeUnique, PoolResource } from 'gpu-ptr';
import { device, failure, valuesOf, words } from '../support/device.js';
import { adder, pixelRow } from '../support/drawing.js';
import { collect } from '../support/gc.js';
import { submit } from '../support/shaders.js';

const usage = BufferUsage.UNIFORM | BufferUsage.VERTEX | BufferUsage.INDIRECT;
const uniform = (source, value: number, label = '') =>
  makeUnique(source, Uint32Array.of(value, 0, 0, 0), { usage, label });

describe.each([PoolResource, ArenaResource])('with a %p', (Resource) => {
  test('each draw of a render bundle keeps its own freed uniform', async () => {
    using resource = new Resource(device);
    using row = pixelRow(device);
    const bundle = row.bundle((encoder) => {
      for (const pixel of [0, 1]) {
        using value = uniform(resource, 10 + pixel);
        row.draw(encoder, pixel, bindGroup(device, row.layout, [value]));
      }
    }, 'scene');
    using next = uniform(resource, 99);
    expect(resource.stats.heldBytes).toBe(32);
    row.frame((pass) => pass.executeBundles([bundle]));
    expect(await row.pixels(2)).toEqual([10, 11]);
    expect(resource.stats.heldBytes).toBe(0);
    expect(() => row.frame((pass) => pass.executeBundles([bundle]))).toThrow(
      failure('disposed', /Binding 0 of "scene" is stale/),
    );
  });

  test('a bundle that is dropped unused holds its memory until it is collected', async () => {
    using resource = new Resource(device);
    using row = pixelRow(device);
    row.bundle((encoder) => {
      using value = uniform(resource, 1);
      row.draw(encoder, 0, bindGroup(device, row.layout, [value]));
    });
    expect(resource.stats.heldBytes).toBe(16);
    await collect();
    expect(resource.stats.heldBytes).toBe(0);
  });

  test.each(['createBindGroup', 'bindGroup'])('a kept group from %s throws', async (maker) => {
    using resource = new Resource(device);
    using term = words(5);
    const add = adder(device);
    const sum = uniform(resource, 0, 'sums');
    const group =
      maker === 'bindGroup'
        ? bindGroup(device, add.layout, [term, sum], { label: 'kept' })
        : add.group(term, sum, 'kept');
    sum.dispose();
    using next = uniform(resource, 7);
    expect(() => submit(device, (encoder) => add.run(encoder, group))).toThrow(
      failure('disposed', /Binding 1 of "kept" is stale.*"sums"/),
    );
    expect(await valuesOf(next)).toEqual([7, 0, 0, 0]);
  });
});

test.each<[string, (encoder: GPUCommandEncoder, raw: GPUBuffer, other: GPUBuffer) => void]>([
  ['clearBuffer', (encoder, raw) => encoder.clearBuffer(raw)],
  ['a copy from it', (encoder, raw, other) => encoder.copyBufferToBuffer(raw, 0, other, 0, 4)],
  ['a copy to it', (encoder, raw, other) => encoder.copyBufferToBuffer(other, 0, raw, 0, 4)],
  ['writeBuffer', (_, raw) => device.queue.writeBuffer(raw, 0, new Uint32Array(1))],
  [
    'an indirect dispatch',
    (each, raw) => each.beginComputePass().dispatchWorkgroupsIndirect(raw, 0),
  ],
])('%s throws for a raw buffer that is idle in its pool', (_, use) => {
  using pool = new PoolResource(device);
  using other = words(0);
  const owner = uniform(pool, 1, 'gone');
  const raw = owner.buffer;
  owner.dispose();
  expect(() => use(device.createCommandEncoder(), raw, other.buffer)).toThrow(
    failure('disposed', '"gone"'),
  );
});

test('a late bind of memory that was freed under the same encoder throws', async () => {
  using attachment = attach(device);
  using sum = words(0);
  const add = adder(device);
  const term = words(2);
  const group = add.group(term, sum);
  submit(device, (encoder) => {
    add.run(encoder, group);
    term.dispose();
    expect(() => add.run(encoder, group)).toThrow(failure('disposed', 'Binding 0'));
  });
  expect(await valuesOf(sum)).toEqual([2]);
});

describe('a vector that grows', () => {
  function vectorOf(...values: number[]) {
    const vector = new DeviceVector(device, Uint32Array, { capacity: values.length, usage });
    vector.append(values);
    return vector;
  }

  test('is refused while a pass may write it, and is as it was', async () => {
    using vector = vectorOf(1, 2);
    using term = words(8);
    const add = adder(device);
    const encoder = device.createCommandEncoder({ label: 'simulate' });
    add.run(encoder, add.group(term, vector));
    expect(() => vector.append([3])).toThrow(failure('usage', 'the encoder "simulate"'));
    device.queue.submit([encoder.finish()]);
    vector.append([3]);
    expect(await valuesOf(vector)).toEqual([9, 2, 3]);
  });

  test('goes on under a pass that only reads it, which sees the old block', async () => {
    using vector = vectorOf(1, 2);
    using sum = words(0);
    const add = adder(device);
    const group = add.group(vector, sum);
    const encoder = device.createCommandEncoder();
    add.run(encoder, group);
    vector.append([3]);
    await valuesOf(vector);
    expect(() => add.run(encoder, group)).toThrow(failure('disposed', 'moved to another block'));
    device.queue.submit([encoder.finish()]);
    expect([await valuesOf(vector), await valuesOf(sum)]).toEqual([[1, 2, 3], [1]]);
  });

  test('has a cached bundle recorded again', async () => {
    using vector = vectorOf(1, 0, 0, 0);
    using row = pixelRow(device);
    const record = jest.fn((encoder) =>
      row.draw(encoder, 0, bindGroup(device, row.layout, [vector])),
    );
    using scene = new CachedBundle(device, row.bundleDescriptor, record);
    const frame = () => row.frame((pass) => pass.executeBundles([scene.value]));
    frame();
    frame();
    expect(record).toHaveBeenCalledTimes(1);
    vector.append([0]);
    copy([6], vector);
    frame();
    expect(record).toHaveBeenCalledTimes(2);
    expect(await row.pixels(1)).toEqual([6]);
  });
});
