import { attach, bindGroup, BufferUsage, DeviceVector, makeTexture, makeUnique } from 'gpu-ptr';
import { PoolResource, trimScratch } from 'gpu-ptr';
import { device, failure, strictDevice, words } from '../support/device.js';
import { pixelRow } from '../support/drawing.js';
import { collect } from '../support/gc.js';
import { doubling, loadingTexel } from '../support/kernels.js';
import { row as rowOfTexels } from '../support/textures.js';
import { spyOn } from '../support/wrappers.js';

const count = (length: number, first = 0) => Array.from({ length }, (_, at) => first + at);

describe('host bytes in a bind group', () => {
  test.each([false, true])(
    'are captured at each call, and a steady frame makes nothing (attached: %p)',
    async (isAttached) => {
      using device = await strictDevice();
      using spy = spyOn(device);
      using attachment = isAttached ? attach(device) : null;
      using row = pixelRow(device);
      const value = new Uint32Array(1);
      for (const first of [100, 200, 300, 400]) {
        spy.log.length = 0;
        row.frame((pass) => {
          for (const pixel of count(16)) {
            value[0] = first + pixel;
            row.draw(pass, pixel, bindGroup(device, row.layout, [value]));
          }
        });
        const calls = ['createBindGroup', 'createBuffer', 'writeBuffer'].map(spy.count);
        // With no attachment, the first frame's encoder comes before anything observes the device.
        if (first > (isAttached ? 100 : 200)) expect(calls).toEqual([0, 0, 1]);
        expect(await row.pixels(16)).toEqual(count(16, first));
      }
    },
  );

  test('last through other submits and a trim, until their own encoder is submitted', async () => {
    using attachment = attach(device);
    using row = pixelRow(device);
    const groupOf = (value: number) => bindGroup(device, row.layout, [Uint32Array.of(value)]);
    const [slow, unused] = [device.createCommandEncoder(), groupOf(2)];
    row.pass(slow, (pass) => row.draw(pass, 0, groupOf(1)));
    for (const value of [8, 9]) row.frame((pass) => row.draw(pass, 2, groupOf(value)));
    trimScratch(device);
    row.frame((pass) => row.draw(pass, 1, unused));
    device.queue.submit([slow.finish()]);
    expect(await row.pixels(3)).toEqual([1, 2, 9]);
  });

  test('are right in the first frame of a device that nothing else observes', async () => {
    using device = await strictDevice();
    using row = pixelRow(device);
    const early = device.createCommandEncoder();
    const groupOf = (value: number) => bindGroup(device, row.layout, [Uint32Array.of(value)]);
    row.pass(early, (pass) => [0, 1].forEach((at) => row.draw(pass, at, groupOf(at + 5))));
    row.frame((pass) => row.draw(pass, 2, groupOf(7)));
    row.frame((pass) => row.draw(pass, 3, groupOf(8)));
    device.queue.submit([early.finish()]);
    expect(await row.pixels(4)).toEqual([5, 6, 7, 8]);
  });

  test('are right where submit was looked up before the first of them', async () => {
    using device = await strictDevice();
    using row = pixelRow(device);
    function record(value: number) {
      const encoder = device.createCommandEncoder();
      const group = bindGroup(device, row.layout, [Uint32Array.of(value)]);
      row.pass(encoder, (pass) => row.draw(pass, value - 1, group));
      return encoder.finish();
    }
    const submit = device.queue.submit.bind(device.queue);
    device.queue.submit([record(1)]);
    submit([record(2)]);
    device.queue.submit([record(3)]);
    expect(await row.pixels(3)).toEqual([1, 2, 3]);
  });

  test('are gone after that submit, so a kept group throws', () => {
    using row = pixelRow(device);
    const group = bindGroup(device, row.layout, [Uint32Array.of(1)]);
    row.frame((pass) => [0, 1].forEach((pixel) => row.draw(pass, pixel, group)));
    row.frame((pass) =>
      expect(() => pass.setBindGroup(0, group)).toThrow(failure('disposed', 'host bytes')),
    );
  });

  test('are refused by a render bundle', () => {
    using row = pixelRow(device);
    const group = bindGroup(device, row.layout, [Uint32Array.of(1)], { label: 'pose' });
    expect(() => row.bundle((encoder) => row.draw(encoder, 0, group))).toThrow(
      failure('usage', /"pose".*host bytes/),
    );
  });
});

describe('bindGroup on an observed device', () => {
  test("knows a pipeline's fresh layouts to be one", () => {
    using attachment = attach(device);
    using a = words(1);
    const pipeline = doubling(device);
    const group = () => bindGroup(device, pipeline.getBindGroupLayout(0), [a]);
    expect(new Set([group(), group(), bindGroup(device, pipeline, [a])]).size).toBe(1);
  });

  test('knows fresh views with equal descriptors to be one', () => {
    using attachment = attach(device);
    using a = words(1);
    using image = makeTexture(device, { ...rowOfTexels(2), mipLevelCount: 2 });
    const pipeline = loadingTexel(device);
    const groups = [0, 1, 0, 1].map((baseMipLevel) =>
      bindGroup(device, pipeline, [a, image.value.createView({ baseMipLevel })]),
    );
    expect(groups.map((group) => groups.indexOf(group))).toEqual([0, 1, 0, 1]);
  });

  test('makes a group for each length of a vector, and one for its whole buffer', () => {
    const pipeline = doubling(device);
    using vector = new DeviceVector(device, Uint32Array);
    vector.reserve(8);
    const [byLength, whole] = [new Set(), new Set()];
    for (const value of [...count(3), ...count(3)]) {
      if (value === 0) vector.clear();
      vector.append([value]);
      byLength.add(bindGroup(device, pipeline, [vector]));
      whole.add(bindGroup(device, pipeline, [vector.buffer]));
    }
    expect([byLength.size, whole.size]).toEqual([3, 1]);
  });

  test('makes no group for pooled temporaries in a steady frame', async () => {
    using pool = new PoolResource(device);
    using row = pixelRow(device);
    const made = [10, 20, 30].map((first) => {
      const groups = [];
      row.frame((pass) => {
        for (const pixel of count(4)) {
          const options = { usage: BufferUsage.UNIFORM };
          using value = makeUnique(pool, Uint32Array.of(first + pixel), options);
          groups.push(bindGroup(device, row.layout, [value]));
          row.draw(pass, pixel, groups.at(-1));
        }
      });
      return groups;
    });
    expect([new Set(made.flat()).size, await row.pixels(4)]).toEqual([4, count(4, 30)]);
  });

  test('lets a group go when its texture is freed', async () => {
    using a = words(1);
    using image = makeTexture(device, rowOfTexels(1));
    const [pipeline, texture] = [loadingTexel(device), image.value];
    const group = new WeakRef(bindGroup(device, pipeline, [a, image]));
    await collect(1);
    expect(group.deref() === bindGroup(device, pipeline, [a, texture])).toBe(true);
    image.dispose();
    await collect();
    expect([group.deref(), texture.width, pipeline.label]).toEqual([undefined, 1, '']);
  });
});
