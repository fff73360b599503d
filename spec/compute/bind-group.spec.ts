import { bindGroup, BufferUsage, DevicePtr, dispatch, makeUnique, PoolResource } from 'gpu-ptr';
import { device, failure, strictDevice, valuesOf, words } from '../support/device.js';
import { pixelRow } from '../support/drawing.js';
import { collect } from '../support/gc.js';
import { doubling, kernel, loadingTexel, oneTexel } from '../support/kernels.js';
import { submit } from '../support/shaders.js';
import { spyOn, wrap } from '../support/wrappers.js';

function run(pipeline: GPUComputePipeline, ...groups: GPUBindGroup[]) {
  submit(device, (encoder) => {
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    groups.forEach((group, index) => pass.setBindGroup(index, group));
    pass.dispatchWorkgroups(1);
    pass.end();
  });
}

/** A layout with one writable storage buffer, for the compute stage. */
const storageLayout = (on: GPUDevice) =>
  on.createBindGroupLayout({
    entries: [{ binding: 0, visibility: 4, buffer: { type: 'storage' } }],
  });

describe('bindGroup', () => {
  test("serves any of a pipeline's groups, or a layout, with holes and a label", async () => {
    const pipeline = kernel(
      device,
      `@group(0) @binding(0) var<storage, read_write> sum: u32;
      @group(1) @binding(1) var<storage> addend: u32;
      @compute @workgroup_size(1) fn main() { sum += addend; }`,
    );
    using sum = words(1);
    using addend = words(2);
    const second = bindGroup(device, pipeline, [undefined, addend], { group: 1, label: 'inputs' });
    run(pipeline, bindGroup(device, pipeline.getBindGroupLayout(0), [sum]), second);
    expect([second.label, await valuesOf(sum)]).toEqual(['inputs', [3]]);
  });

  test('binds textures and samplers', async () => {
    const pipeline = loadingTexel(device);
    using a = words(0);
    using image = oneTexel(device, 5);
    run(pipeline, bindGroup(device, pipeline, [a, image.texture.createView()]));
    expect(await valuesOf(a)).toEqual([5]);
    const entries = [{ binding: 0, visibility: 4, sampler: {} }];
    const [layout, sampler] = [device.createBindGroupLayout({ entries }), device.createSampler()];
    expect(bindGroup(device, layout, [sampler])).toBe(bindGroup(device, layout, [sampler]));
  });

  test('gives the same group for the same ranges, and another for any difference', () => {
    const [pipeline, other] = [doubling(device), doubling(device)];
    using a = makeUnique(device, Uint32Array, 128);
    using b = makeUnique(device, Uint32Array, 128);
    const groups = () => [
      bindGroup(device, pipeline, [a.view()]),
      bindGroup(device, pipeline, [a.subarray(0, 64)]),
      bindGroup(device, pipeline, [a.subarray(0, 32)]),
      bindGroup(device, pipeline, [a.subarray(64)]),
      bindGroup(device, pipeline, [b]),
      bindGroup(device, pipeline, [a], { label: 'named' }),
      bindGroup(device, other, [a]),
    ];
    expect(new Set(groups()).size).toBe(7);
    expect(new Set([...groups(), ...groups()]).size).toBe(7);
  });

  test("throws disposed for a block that is now its next owner's, though its group is cached", () => {
    const pipeline = doubling(device);
    using pool = new PoolResource(device);
    const first = makeUnique(pool, Uint32Array, 4);
    const [view, buffer] = [first.view(), first.buffer];
    bindGroup(device, pipeline, [view]);
    first.dispose();
    using next = makeUnique(pool, Uint32Array, 4);
    expect(next.buffer).toBe(buffer);
    expect(() => bindGroup(device, pipeline, [view])).toThrow(failure('disposed'));
  });
});

describe('the cache of bind groups', () => {
  test('keeps alive no buffer, view or group, though the rest of the group lives', async () => {
    const pipeline = loadingTexel(device);
    using kept = words(0);
    using image = oneTexel(device, 1);
    const keptView = image.texture.createView();
    const references = (() => {
      using freed = words(0);
      const raw = device.createBuffer({ size: 4, usage: BufferUsage.STORAGE });
      const [view, dropped] = [image.texture.createView(), loadingTexel(device)];
      const groups = [
        bindGroup(device, pipeline, [freed, keptView]),
        bindGroup(device, pipeline, [raw, keptView]),
        bindGroup(device, pipeline, [kept, view]),
        bindGroup(device, dropped, [kept, keptView]),
      ];
      dispatch(device, pipeline, [freed, view], 1);
      raw.destroy();
      return [freed.buffer, raw, view, dropped, ...groups].map((each) => new WeakRef(each));
    })();
    await valuesOf(kept);
    await collect(6);
    expect(references.map((each) => each.deref() !== undefined)).toEqual(Array(8).fill(false));
    run(pipeline, bindGroup(device, pipeline, [kept, keptView]));
  });

  test('is bounded, though all that it binds lives', async () => {
    using own = await strictDevice();
    const layout = storageLayout(own);
    using a = makeUnique(own, Uint32Array, 40_000);
    const first = bindGroup(own, layout, [a]);
    for (let length = 1; length < a.length; length++) {
      bindGroup(own, layout, [a.subarray(0, length)]);
    }
    expect(bindGroup(own, layout, [a]) === first).toBe(false);
  });
});

describe.each<[string, (good, bad) => unknown]>([
  ['dispatch', (good, bad) => dispatch(device, doubling(device), [[good], [good, good, bad]], 1)],
  [
    'bindGroup',
    (good, bad) => bindGroup(device, doubling(device), [good, good, bad], { group: 1 }),
  ],
])('%s names the binding and the label of', (_, call) => {
  const suspect = (on = device) => makeUnique(on, Uint32Array, 128, { label: 'suspect' });

  function raw(descriptor: Partial<GPUBufferDescriptor>) {
    const defaults = { label: 'suspect', size: 16, usage: BufferUsage.STORAGE };
    const buffer = device.createBuffer({ ...defaults, ...descriptor });
    return { buffer, [Symbol.dispose]: () => buffer.destroy() };
  }

  function expectRefused(bad, code: string, why: string) {
    using good = words(1);
    using spy = spyOn(device);
    expect(() => call(good, bad)).toThrow(failure(code, /^Binding 2 of group 1: .*"suspect"/));
    expect(() => call(good, bad)).toThrow(failure(code, why));
    expect(['createBuffer', 'createBindGroup', 'submit'].map(spy.count)).toEqual([0, 0, 0]);
  }

  test('freed memory', () => {
    const owner = suspect();
    const view = owner.view();
    owner.dispose();
    expectRefused(view, 'disposed', 'freed');
    expectRefused(owner, 'disposed', '');
  });

  test('an owner that was moved', () => {
    const owner = suspect();
    using moved = owner.move();
    expectRefused(owner, 'moved', '');
  });

  test('a misaligned, strided, empty or ragged view', () => {
    using owner = suspect();
    expectRefused(owner.add(1), 'range', 'offset is 4');
    expectRefused({ buffer: owner.buffer, offset: 4 }, 'range', 'offset is 4');
    expectRefused(owner.strided(2), 'range', 'gaps');
    expectRefused(owner.subarray(0, 0), 'range', '0 bytes');
    expectRefused(owner.cast(Uint8Array).subarray(0, 3), 'range', '3 bytes');
  });

  test("another device's memory", async () => {
    using other = await strictDevice();
    using owner = suspect(other);
    expectRefused(owner, 'usage', 'another device');
    expectRefused(owner.buffer, 'usage', 'another device');
  });

  test('a buffer that lacks the usage', () => {
    using vertices = raw({ usage: BufferUsage.VERTEX });
    expectRefused(DevicePtr.borrow(device, vertices.buffer, Uint32Array), 'usage', 'STORAGE');
    expectRefused(vertices.buffer, 'usage', 'STORAGE');
  });

  test('a buffer that is still mapped', () => {
    using mapped = raw({ mappedAtCreation: true });
    expectRefused(DevicePtr.borrow(device, mapped.buffer, Uint32Array), 'usage', 'mapped');
    expectRefused(mapped.buffer, 'usage', 'mapped');
  });

  test('a storage buffer that ends within a word', () => {
    using ragged = raw({ size: 6 });
    expectRefused(ragged.buffer, 'range', '6 bytes');
  });
});

test("host bytes still arrive after a test's spy has taken the library's wrappers off", async () => {
  using row = pixelRow(device);
  const spy = wrap(device.queue, 'submit', (submit, commands) => submit(commands));
  const draw = (pass, value: number) =>
    row.draw(pass, 0, bindGroup(device, row.layout, [Uint32Array.of(value)]));
  const group = bindGroup(device, row.layout, [Uint32Array.of(1)]);
  row.frame((pass) => row.draw(pass, 0, group));
  const encoder = device.createCommandEncoder();
  spy[Symbol.dispose]();
  row.pass(encoder, (pass) => draw(pass, 2));
  device.queue.submit([encoder.finish()]);
  expect(await row.pixels(1)).toEqual([2]);
});
