import { attach, Batch, copy, fill, makeUnique, PoolResource, UniqueHandle } from 'gpu-ptr';
import { same } from './same.js';

const valuesOf = async (pointer) => [...(await pointer.read())];

/** `attach` wraps the methods of WebGPU's objects, and each implementation builds those its own way. */
export async function checkAttach(device: GPUDevice) {
  const methods = () => [
    device.createCommandEncoder,
    device.queue.submit,
    device.queue.writeBuffer,
  ];
  const before = methods();
  {
    using attachment = attach(device);
    await checkHeldFrees(device);
    await checkQueueOrder(device);
    await checkBadSubmit(device);
  }
  same(
    methods().map((method, at) => method === before[at]),
    [true, true, true],
  );
}

/** What is freed under the user's open encoder is neither destroyed nor reused before its submit. */
async function checkHeldFrees(device: GPUDevice) {
  using pool = new PoolResource(device);
  using result = makeUnique(device, Uint32Array, 4);
  const encoder = device.createCommandEncoder();
  for (const [at, source] of [device, pool, pool].entries()) {
    using temporary = makeUnique(source, Uint32Array.of(at + 1));
    encoder.copyBufferToBuffer(temporary.buffer, temporary.byteOffset, result.buffer, 4 * at, 4);
    await new Promise((resolve) => setTimeout(resolve));
  }
  let deletions = 0;
  {
    const usage = GPUTextureUsage.COPY_SRC | GPUTextureUsage.COPY_DST;
    const texture = device.createTexture({ size: [1], format: 'r32uint', usage });
    const deleter = () => [deletions++, texture.destroy()];
    using handle = UniqueHandle.adopt(device, texture, { deleter });
    device.queue.writeTexture({ texture }, Uint32Array.of(4), {}, [1]);
    encoder.copyTextureToBuffer({ texture }, { buffer: result.buffer, offset: 12 }, [1]);
  }
  const commands = encoder.finish();
  same(deletions, 0);
  device.queue.submit([commands]);
  same([deletions, await valuesOf(result)], [1, [1, 2, 3, 4]]);
}

/** The user's queue calls overtake neither gathered calls nor a batch. */
async function checkQueueOrder(device: GPUDevice) {
  for (const batched of [false, true]) {
    using batch = batched ? new Batch(device) : undefined;
    using a = makeUnique(device, Uint32Array.of(1, 1));
    using b = makeUnique(device, Uint32Array, 2);
    copy(a, b, batch);
    device.queue.writeBuffer(a.buffer, 0, Uint32Array.of(2, 2));
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(a.buffer, 4, b.buffer, 4, 4);
    fill(a.add(1), 3, batch);
    device.queue.submit([encoder.finish()]);
    const reads = [valuesOf(a), valuesOf(b)];
    fill(a, 9, batch);
    same((await Promise.all(reads)).flat(), [2, 3, 1, 3]);
  }
}

/** A command buffer that WebGPU refuses is the user's error, and does not void the library's work. */
async function checkBadSubmit(device: GPUDevice) {
  using a = makeUnique(device, Uint32Array, 1);
  device.pushErrorScope('validation');
  const encoder = device.createCommandEncoder();
  encoder.clearBuffer(a.buffer, 0, 4 * a.buffer.size);
  fill(a, 5);
  device.queue.submit([encoder.finish()]);
  same([(await device.popErrorScope()) !== null, await valuesOf(a)], [true, [5]]);
}
