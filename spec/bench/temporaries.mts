import * as tf from '@tensorflow/tfjs-core';
import { WebGPUBackend } from '@tensorflow/tfjs-backend-webgpu';
import { Batch, copy, DevicePtr, fill, makeUnique, PoolResource } from 'gpu-ptr';
import tgpu from 'typegpu';
import { arrayOf, f32 } from 'typegpu/data';
import { registerTfjs } from '../../docs/examples/support/tfjs-backend.mjs';
import { rawBuffer, submit } from './by-hand.mjs';
import { assertSame, KiB, MiB, repeat, time } from './measure.mjs';
import { each, row, sizeName } from './table.mjs';

// Each contender allocates a temporary, fills it with its number, copies it out to a place of its
// own, and frees it. Every place is checked.

type Contender = (device: GPUDevice, count: number, length: number) => Promise<number>;

function assertSlot(actual: Float32Array, index: number, length: number) {
  assertSame(actual, new Float32Array(length).fill(index + 1));
}

async function intoSlots(device: GPUDevice, count: number, length: number, run) {
  using slots = makeUnique(device, Float32Array, count * length);
  return await time(device, {
    reset: () => fill(slots, 0),
    run: () => run(slots),
    async check() {
      const all = await slots.read();
      repeat(count, (i) => assertSlot(all.subarray(i * length, (i + 1) * length), i, length))();
    },
  });
}

const pooled: Contender = async (device, count, length) => {
  using pool = new PoolResource(device);
  return await intoSlots(device, count, length, (slots) => {
    using policy = new Batch(device);
    for (let index = 0; index < count; index++) {
      using temporary = makeUnique(pool, Float32Array, length, { uninitialized: true, policy });
      fill(temporary, index + 1, policy);
      copy(temporary, slots.add(index * length), policy);
    }
  });
};

const raw: Contender = (device, count, length) => {
  const host = new Float32Array(length);
  const size = host.byteLength;
  return intoSlots(device, count, length, ({ buffer }) => {
    for (let index = 0; index < count; index++) {
      const temporary = rawBuffer(device, size);
      device.queue.writeBuffer(temporary, 0, host.fill(index + 1));
      submit(device, (e) => e.copyBufferToBuffer(temporary, 0, buffer, index * size, size));
      temporary.destroy();
    }
  });
};

const typeGpu: Contender = async (device, count, length) => {
  const root = tgpu.initFromDevice({ device });
  const make = () => root.createBuffer(arrayOf(f32, length)).$usage('storage');
  const host = new Float32Array(length);
  const slots = Array.from({ length: count }, make);
  const views = slots.map((slot) => DevicePtr.borrow(device, root.unwrap(slot), Float32Array));
  const ms = await time(device, {
    reset: () => views.forEach((view) => fill(view, 0)),
    run: repeat(count, (index) => {
      const temporary = make();
      temporary.write(host.fill(index + 1).buffer);
      slots[index].copyFrom(temporary);
      temporary.destroy();
    }),
    async check() {
      for (const [index, view] of views.entries()) assertSlot(await view.read(), index, length);
    },
  });
  for (const slot of slots) slot.destroy();
  return ms;
};

// tfjs has no plain device copy, so a negation stands in for it.
const tfjs: Contender = async (device, count, length) => {
  const slots: tf.Tensor[] = [];
  const ms = await time(device, {
    run() {
      for (let index = 0; index < count; index++) {
        slots[index]?.dispose();
        slots[index] = tf.tidy(() => tf.neg(tf.fill([length], -index - 1)));
      }
      const backend = tf.backend() as WebGPUBackend;
      backend.endComputePassEncoder();
      if (backend.commandEncoder) backend.submitQueue();
    },
    async check() {
      for (const [index, slot] of slots.entries())
        assertSlot(await slot.data<'float32'>(), index, length);
    },
  });
  tf.dispose(slots);
  return ms;
};

export async function temporaries(device: GPUDevice, scale: number) {
  await registerTfjs(device);
  for (const [size, full, target] of [
    [MiB, 256, 4],
    [4 * KiB, 1024, 1],
  ]) {
    const count = full * scale;
    const by = async (contender: Contender) =>
      each(count, await contender(device, count, size / 4));
    const ours = await by(pooled);
    for (const [name, peer] of Object.entries({ 'raw WebGPU': raw, TypeGPU: typeGpu, tfjs })) {
      row(`a temporary of ${sizeName(size)}`, ours, name, await by(peer), target);
    }
  }
}
