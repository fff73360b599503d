// Temporaries beside those of other libraries. Only Node runs this section.
import { WebGPUBackend } from '@tensorflow/tfjs-backend-webgpu';
import * as tf from '@tensorflow/tfjs-core';
import { PoolResource } from 'gpu-ptr';
import tgpu from 'typegpu';
import { arrayOf, u32 } from 'typegpu/data';
import { registerTfjs } from '../../../docs/examples/support/tfjs-backend.mjs';
import { everyByte, mustMatch } from '../harness/device-checks.mjs';
import { ensure, ensureSame, spoilBuffers } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row, Section } from '../harness/rows.mjs';
import { KiB, MiB, sizeName } from '../harness/units.mjs';
import { filled, zeroed } from './temporaries.mjs';

const CASES = [
  { fullCount: 64, size: MiB },
  { fullCount: 256, size: 4 * KiB },
];

/** TypeGPU copies only whole buffers, so each place to copy to is a buffer of its own. */
function byTypeGpu({ device, own }: Bench, count: number, size: number): Contender {
  const root = tgpu.initFromDevice({ device });
  const make = () => own(root.createBuffer(arrayOf(u32, size / 4)).$usage('storage'));
  const kept = make();
  const slots = Array.from({ length: count }, make);
  const buffers = slots.map((slot) => root.unwrap(slot));
  const outcome = mustMatch(device, buffers, everyByte(0));
  return {
    ...outcome,
    operations: count,
    run() {
      const encoder = root['~unstable'].createCommandEncoder();
      for (const slot of slots) {
        kept.clear(encoder);
        slot.copyFrom(kept, encoder);
      }
      encoder.submit();
    },
    spoil() {
      spoilBuffers(device, [root.unwrap(kept)]);
      outcome.spoil();
    },
  };
}

/** tfjs has no plain copy on the device, so a negation stands in for it. */
function byTfjs({ device, own }: Bench, count: number, size: number): Contender {
  const length = size / 4;
  const slots: tf.Tensor[] = [];
  own({ destroy: () => tf.dispose(slots) });
  let first = 1;
  return {
    device,
    operations: count,
    run() {
      for (let at = 0; at < count; at++) {
        slots[at]?.dispose();
        slots[at] = tf.tidy(() => tf.neg(tf.fill([length], -(first + at))));
      }
      const backend = tf.backend() as WebGPUBackend;
      backend.endComputePassEncoder();
      if (backend['commandEncoder']) backend.submitQueue();
    },
    // tfjs chooses the destinations itself, so the checked run writes numbers that none holds yet.
    spoil: () => (first += count),
    async check() {
      ensure(slots.length === count, `${count} tensors`);
      for (const [at, slot] of slots.entries()) {
        ensureSame(await slot.data<'float32'>(), new Float32Array(length).fill(first + at));
      }
    },
  };
}

function besideTypeGpu(bench: Bench): Row[] {
  return CASES.map(({ fullCount, size }) => {
    const count = bench.cutCount(fullCount);
    return {
      work: `a temporary of ${sizeName(size)} from a pool, zeroed and copied out, in a batch`,
      ours: zeroed(bench, count, size).from(new PoolResource(bench.device)),
      baseline: 'TypeGPU: a kept buffer, one encoder',
      theirs: byTypeGpu(bench, count, size),
    };
  });
}

async function besideTfjs(bench: Bench): Promise<Row[]> {
  await registerTfjs(bench.device);
  return CASES.map(({ fullCount, size }) => {
    const count = bench.cutCount(fullCount);
    const { work, ours } = filled(bench, count, size);
    const theirs = byTfjs(bench, count, size);
    return { work, ours, baseline: 'tfjs: `fill`, then `neg`', theirs };
  });
}

export const peers: Section = {
  title: 'Beside other libraries, each',
  groups: [besideTypeGpu, besideTfjs],
};
