import { ArenaResource, attach, Batch, BufferUsage, copy, dispatch, fill } from 'gpu-ptr';
import { makeUnique, recordInto } from 'gpu-ptr';
import { device, failure, lateErrors, valuesOf, words } from '../support/device.js';
import { adding, doubling, kernel, loadingTexel, oneTexel } from '../support/kernels.js';
import { spyOn } from '../support/wrappers.js';

const U32 = Uint32Array;

/** Writes the three counts of workgroups to binding 0. */
const counting = () =>
  kernel(
    device,
    `@group(0) @binding(0) var<storage, read_write> counts: vec3u;
    @compute @workgroup_size(1) fn main(
      @builtin(num_workgroups) all: vec3u, @builtin(workgroup_id) id: vec3u,
    ) {
      if id.x + id.y + id.z == 0 { counts = all; }
    }`,
  );

describe('the resources', () => {
  test('are bound by group and binding number, and a hole skips one', async () => {
    const pipeline = kernel(
      device,
      `@group(0) @binding(2) var<storage, read_write> sum: u32;
      @group(2) @binding(0) var<storage> stored: u32;
      @group(2) @binding(3) var<uniform> given: u32;
      @compute @workgroup_size(1) fn main() { sum = stored + given; }`,
    );
    using sum = words(0);
    using stored = words(20);
    const sparse = (entries: object) => Object.assign([], entries);
    const groups = sparse({ 0: sparse({ 2: sum }), 2: [stored, undefined, undefined, U32.of(3)] });
    dispatch(device, pipeline, groups, 1);
    expect(await valuesOf(sum)).toEqual([23]);
  });

  test('can be a part of a pointer, a buffer, or a range of a buffer', async () => {
    const pipeline = doubling(device);
    using a = makeUnique(device, new U32(130).fill(1));
    dispatch(device, pipeline, [a.subarray(64, 66)], 1);
    dispatch(device, pipeline, [a.buffer], 1);
    dispatch(device, pipeline, [{ buffer: a.buffer, offset: 256, size: 4 }], 1);
    expect(await valuesOf(a.subarray(63, 67))).toEqual([2, 8, 4, 2]);
  });

  test('can be blocks of one slab, and each is bound alone', async () => {
    using arena = new ArenaResource(device);
    using a = makeUnique(arena, U32.of(1));
    using b = makeUnique(arena, U32.of(1));
    dispatch(device, doubling(device), [b], 1);
    expect([a.buffer === b.buffer, await valuesOf(a), await valuesOf(b)]).toEqual([true, [1], [2]]);
  });

  test('can be textures, whose dispatches keep their order', async () => {
    const store = kernel(
      device,
      `@group(0) @binding(0) var<storage> word: u32;
      @group(0) @binding(1) var image: texture_storage_2d<r32uint, write>;
      @compute @workgroup_size(1) fn main() { textureStore(image, vec2u(), vec4u(word)); }`,
    );
    using image = oneTexel(device, 1);
    using source = words(0);
    using loaded = words(0);
    using batch = new Batch(device);
    fill(source, 5, batch);
    dispatch(device, store, [source, image.texture.createView()], 1, batch);
    dispatch(device, loadingTexel(device), [loaded, image.texture], 1, batch);
    expect(await valuesOf(loaded)).toEqual([5]);
  });

  test('can be host bytes of any kind, captured at the call and padded to a word', async () => {
    const pipeline = kernel(
      device,
      `@group(0) @binding(0) var<storage, read_write> result: vec4u;
      @group(0) @binding(1) var<storage> given: array<u32>;
      @compute @workgroup_size(1) fn main() {
        result = vec4u();
        for (var i = 0u; i < arrayLength(&given); i++) { result[i] = given[i]; }
      }`,
    );
    const shared = new U32(new SharedArrayBuffer(4)).fill(6);
    const cases: [any, number[]][] = [
      [U32.of(1, 2, 3, 4), [1, 2, 3, 4]],
      [Uint8Array.of(9, 1, 1).subarray(1), [257, 0, 0, 0]],
      [U32.of(7, 8).buffer, [7, 8, 0, 0]],
      [new DataView(U32.of(7, 8).buffer, 4), [8, 0, 0, 0]],
      [BigUint64Array.of(2n ** 32n), [0, 1, 0, 0]],
      [shared, [6, 0, 0, 0]],
    ];
    using result = words(0, 0, 0, 0);
    using batch = new Batch(device);
    for (const [bytes, expected] of cases) {
      dispatch(device, pipeline, [result, bytes], 1, batch);
      new Uint8Array(bytes.buffer ?? bytes).fill(255);
      expect(await valuesOf(result)).toEqual(expected);
    }
  });

  test('are captured as a list too, so the arrays can be reused', async () => {
    using a = words(0, 0, 0, 0);
    using b = words(0, 0, 0, 0);
    using batch = new Batch(device);
    const [resources, counts] = [[a], [2, 3] as [number, number]];
    dispatch(device, counting(), resources, counts, batch);
    [resources[0], counts[0]] = [b, 9];
    expect([await valuesOf(a), await valuesOf(b)].flat()).toEqual([2, 3, 1, 0, 0, 0, 0, 0]);
  });
});

describe('the workgroups', () => {
  test.each<[any, number[]]>([
    [3, [3, 1, 1]],
    [[3], [3, 1, 1]],
    [
      [2, undefined, 4],
      [2, 1, 4],
    ],
  ])('can be %j', async (workgroups, expected) => {
    using counts = words(0, 0, 0);
    dispatch(device, counting(), [counts], workgroups);
    expect(await valuesOf(counts)).toEqual(expected);
  });

  test('can be on the device, where they are read at the place of the call', async () => {
    using counts = words(0, 0, 0);
    using indirect = makeUnique(device, U32, 4, { usage: BufferUsage.INDIRECT });
    using batch = new Batch(device);
    copy([9, 2, 3, 4], indirect, batch);
    dispatch(device, counting(), [counts], indirect.add(1), batch);
    fill(indirect, 1, batch);
    expect(await valuesOf(counts)).toEqual([2, 3, 4]);
  });

  test('do nothing when any count is zero', () => {
    const pipeline = doubling(device);
    using a = words(1);
    using spy = spyOn(device);
    dispatch(device, pipeline, [a], 0);
    dispatch(device, pipeline, [a], [4, 4, 0]);
    expect(spy.log).toEqual([]);
  });

  test('throw range when there are too many', () => {
    using a = words(1);
    const tooMany = device.limits.maxComputeWorkgroupsPerDimension + 1;
    for (const workgroups of [tooMany, [1, 1, tooMany] as const]) {
      expect(() => dispatch(device, doubling(device), [a], workgroups)).toThrow(failure('range'));
    }
  });

  test('are refused when WebGPU could not read them from that pointer', () => {
    using a = words(1);
    using indirect = makeUnique(device, U32, 8, { usage: BufferUsage.INDIRECT, label: 'grid' });
    using staging = makeUnique(device, U32, 3, { staging: 'upload' });
    const from = (pointer) => () => dispatch(device, doubling(device), [a], pointer);
    expect(from(staging)).toThrow(failure('usage', 'INDIRECT'));
    for (const bad of [indirect.add(6), indirect.strided(2), indirect.cast(Uint8Array).add(1)]) {
      expect(from(bad)).toThrow(failure('range', '"grid"'));
    }
  });
});

describe('a dispatch', () => {
  test.each(['in a batch', 'attached', 'by recordInto under attach'])(
    "shares the library's pass and its order, %s",
    async (how) => {
      const [add, double] = [adding(device), doubling(device)];
      using a = words(0, 0);
      using b = words(0, 0);
      using spy = spyOn(device);
      {
        using attachment = how === 'in a batch' ? null : attach(device);
        const encoder = how.includes('recordInto') && device.createCommandEncoder();
        using batch = how === 'in a batch' ? new Batch(device) : undefined;
        using scope = encoder ? recordInto(device, encoder) : undefined;
        const policy = batch ?? scope;
        {
          using temporary = makeUnique(device, U32.of(1, 2), { policy });
          dispatch(device, add, [temporary, U32.of(10)], 1, policy);
          copy(temporary, a, policy);
        }
        dispatch(device, double, [a], 1, policy);
        copy(a, b, policy);
        dispatch(device, add, [a, U32.of(100)], 1, policy);
        if (encoder) device.queue.submit([encoder.finish()]);
      }
      expect(['beginComputePass', 'submit'].map(spy.count)).toEqual([1, 1]);
      expect([await valuesOf(a), await valuesOf(b)].flat()).toEqual([122, 124, 22, 24]);
    },
  );

  test('that is lost fails every read of each pointer that it was given', async () => {
    using a = words(1);
    using b = words(2);
    using other = words(3);
    dispatch(device, doubling(device), [a, b], 1);
    for (const each of [a, b, a]) {
      await expect(each.read()).rejects.toEqual(failure('gpu-error', 'was lost'));
    }
    expect(await valuesOf(other)).toEqual([3]);
    expect(lateErrors.splice(0)).toEqual([failure('gpu-error')]);
  });

  test("that leaves out a group fails, and does not run on an earlier dispatch's", async () => {
    const pipeline = doubling(device);
    using a = words(1);
    using batch = new Batch(device);
    dispatch(device, pipeline, [a], 1, batch);
    dispatch(device, pipeline, [], 1, batch);
    await expect(a.read()).rejects.toEqual(failure('gpu-error'));
    expect(lateErrors.splice(0)).toHaveLength(1);
  });

  test('refuses a render pipeline', () => {
    const module = device.createShaderModule({
      code: '@vertex fn main() -> @builtin(position) vec4f { return vec4f(); }',
    });
    const pipeline: any = device.createRenderPipeline({
      layout: 'auto',
      vertex: { module },
      depthStencil: { format: 'stencil8' },
    });
    expect(() => dispatch(device, pipeline, [], 1)).toThrow(failure('usage', 'GPUComputePipeline'));
  });

  test('refuses host bytes that no uniform can hold, and names the binding', () => {
    using a = words(1);
    for (const size of [0, device.limits.maxUniformBufferBindingSize + 1]) {
      expect(() => dispatch(device, adding(device), [a, new Uint8Array(size)], 1)).toThrow(
        failure('range', 'Binding 1 of group 0'),
      );
    }
  });
});
