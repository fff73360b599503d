// What only handles do. ownership.spec.ts has what they share with pointers.
import { inspect } from 'node:util';
import { attach, Batch, bindGroup, BufferUsage, defaultDeviceDelete, dispatch } from 'gpu-ptr';
import { makeUnique, SharedHandle, synchronize, UniqueHandle } from 'gpu-ptr';
import { checkLeaks } from 'gpu-ptr/testing';
import { device, failure, valuesOf } from '../support/device.js';
import { loadingTexel, oneTexel } from '../support/kernels.js';
import { COPYABLE } from '../support/model-texture.js';
import { wrap } from '../support/wrappers.js';

/** Runs `record`, and submits what it recorded only after it has returned. */
const LATE_SUBMITS = {
  "a batch's pass"(record) {
    using batch = new Batch(device);
    record((encode) => batch.encode(encode));
  },
  "an encoder of the user's under attach"(record) {
    using _ = attach(device);
    const encoder = device.createCommandEncoder();
    record((encode) => encode(encoder));
    device.queue.submit([encoder.finish()]);
  },
};

describe.each(Object.entries(LATE_SUBMITS))('disposed under %s', (_, submitLate) => {
  let events: string[], watching;
  beforeEach(() => {
    events = [];
    watching = wrap(device.queue, 'submit', (submit, commands) => {
      events.push('submit');
      submit(commands);
    });
  });
  afterEach(() => watching[Symbol.dispose]());

  function deleter(resource) {
    events.push('deleter');
    defaultDeviceDelete(resource);
  }

  test('a texture is read right, and freed once, after the submit', async () => {
    const pipeline = loadingTexel(device);
    using result = makeUnique(device, Uint32Array, 1);
    submitLate((encode) => {
      using texture = UniqueHandle.adopt(device, oneTexel(device, 42).texture, { deleter });
      encode((encoder) => {
        const pass = encoder.beginComputePass();
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, bindGroup(device, pipeline, [result, texture]));
        pass.dispatchWorkgroups(1);
        pass.end();
      });
    });
    expect(events).toEqual(['submit', 'deleter']);
    expect(await valuesOf(result)).toEqual([42]);
  });

  test('a query set is resolved right, and freed once, after the submit', async () => {
    const usage = BufferUsage.QUERY_RESOLVE;
    using result = makeUnique(device, BigUint64Array.of(7n), { usage });
    events.length = 0;
    const descriptor = { size: [1, 1], format: 'r8unorm', usage: 0x10 } as const;
    using target = UniqueHandle.adopt(device, device.createTexture(descriptor));
    const { buffer } = result;
    submitLate((encode) => {
      const querySet = device.createQuerySet({ type: 'occlusion', count: 1 });
      using queries = SharedHandle.adopt(device, querySet, { deleter });
      encode((encoder) => {
        const pass = encoder.beginRenderPass({
          colorAttachments: [
            { view: target.value.createView(), loadOp: 'clear', storeOp: 'store' },
          ],
          occlusionQuerySet: queries.value,
        });
        pass.beginOcclusionQuery(0);
        pass.endOcclusionQuery();
        pass.end();
        encoder.resolveQuerySet(queries.value, 0, 1, buffer, 0);
      });
    });
    expect(events).toEqual(['submit', 'deleter']);
    expect(await valuesOf(result)).toEqual([0n]);
  });
});

test('dispatch takes a handle, keeps its texture until the submit, and refuses an empty one', async () => {
  const pipeline = loadingTexel(device);
  using result = makeUnique(device, Uint32Array, 1);
  using _ = attach(device);
  const texture = UniqueHandle.adopt(device, oneTexel(device, 9).texture, { label: 'image' });
  dispatch(device, pipeline, [result, texture], 1);
  texture.dispose();
  expect(await valuesOf(result)).toEqual([9]);
  expect(() => dispatch(device, pipeline, [result, texture], 1)).toThrow(
    failure('disposed', /inding 1.*"image"/s),
  );
});

test('an object with no destroy() needs a deleter', () => {
  const mesh = { dispose: jest.fn() };
  // @ts-expect-error The compiler asks for the deleter too.
  expect(() => UniqueHandle.adopt(device, mesh)).toThrow(failure('usage', 'Give it a deleter'));
  UniqueHandle.adopt(device, mesh, { deleter: (each) => each.dispose() }).dispose();
  expect(mesh.dispose).toHaveBeenCalledTimes(1);
});

test.each([
  ['no device', () => UniqueHandle.adopt(null, { destroy() {} }), 'device'],
  ['a number', () => UniqueHandle.adopt(device, 3 as any), 'an object'],
  ['null', () => SharedHandle.adopt(device, null as any), 'an object'],
  [
    'a deleter that is no function',
    () => UniqueHandle.adopt(device, {}, { deleter: 1 as any }),
    'deleter',
  ],
])('adopt refuses %s', (_, adopt, message) => expect(adopt).toThrow(failure('usage', message)));

test("a pointer's buffer cannot be given to a handle as well", () => {
  using owner = makeUnique(device, Uint8Array, 4);
  expect(() => UniqueHandle.adopt(device, owner.get())).toThrow(failure('usage', 'has an owner'));
});

test.each<[Partial<GPUTextureDescriptor>, number]>([
  [{ size: [8, 4], mipLevelCount: 4, format: 'rgba16float' }, (32 + 8 + 2 + 1) * 8],
  [{ size: [4, 4, 4], mipLevelCount: 2, format: 'r8unorm' }, 64 + 16],
  [{ size: [4, 4, 4], mipLevelCount: 2, format: 'r8unorm', dimension: '3d' }, 64 + 8],
  [{ size: [4, 4], sampleCount: 4, format: 'depth32float', usage: 0x10 }, 256],
])('a leaked texture of %j has %d bytes', async (descriptor, byteLength) => {
  let kept;
  const error = await checkLeaks(() => {
    const texture = device.createTexture({
      usage: COPYABLE,
      ...descriptor,
    } as GPUTextureDescriptor);
    kept = UniqueHandle.adopt(device, texture);
  }).catch((e) => e);
  kept.dispose();
  expect(error.leaks.map((leak) => leak.byteLength)).toEqual([byteLength]);
  await synchronize(device);
});

test('a handle prints on one line', () => {
  using handle = SharedHandle.adopt(device, oneTexel(device, 0).texture, { label: 'sky' });
  expect(inspect(handle)).toMatch(/^SharedHandle.*texture "sky", live.*$/);
});
