// Memory that is allocated, written on the device, copied out to a place of its own, and freed.
// By hand, an expert allocates nothing for this and keeps one buffer.
import { ArenaResource, copy, fill, makeUnique, PoolResource } from 'gpu-ptr';
import { bind, compile, groupLayout, rawBuffer, submitPass } from '../by-hand.mjs';
import { inBatch, inOneEncoder, onQueue } from '../frame.mjs';
import { byWord, mustMatch } from '../harness/device-checks.mjs';
import { mustHold, spoilBuffers, spoiled } from '../harness/host-checks.mjs';
import type { Bench, Contender, Group, Row } from '../harness/rows.mjs';
import { counted, KiB, MiB, sizeName } from '../harness/units.mjs';

/** Contenders that make `count` zeroed temporaries of `size`, and copy the last `copied` bytes out. */
export function zeroed(bench: Bench, count: number, size: number, copied = size) {
  const { device, own } = bench;
  const skipped = size - copied;

  function contender(on: GPUDevice, makeRun, spoilTemporaries = () => {}): Contender {
    const slots = own(makeUnique(on, Uint8Array, count * copied));
    const outcome = mustHold(on, [slots.buffer], new Uint8Array(slots.length));
    return {
      ...outcome,
      operations: count,
      run: makeRun(slots),
      spoil() {
        // A temporary that was zero already would pass without being zeroed.
        spoilTemporaries();
        outcome.spoil();
      },
    };
  }

  function from(resource: PoolResource | ArenaResource, frame = inBatch) {
    const on = own(resource).device;
    const makeRun = (slots) =>
      frame(on, count, (at, policy) => {
        const temporary = makeUnique(resource, Uint8Array, size, { policy });
        copy(skipped ? temporary.add(skipped) : temporary, slots.add(at * copied), policy);
        temporary.dispose();
      });
    return contender(on, makeRun, () => {
      const idle = Array.from({ length: resource.stats.reservedBytes / size }, () =>
        makeUnique(resource, Uint8Array, size, { uninitialized: true }),
      );
      const bytes = spoiled(copied);
      for (const owner of idle) {
        on.queue.writeBuffer(owner.buffer, owner.byteOffset + skipped, bytes);
        owner.dispose();
      }
    });
  }

  function keptBuffer() {
    const kept = own(rawBuffer(device, size));
    const makeRun = ({ buffer }) =>
      inOneEncoder(device, count, (at, encoder) => {
        encoder.clearBuffer(kept);
        encoder.copyBufferToBuffer(kept, skipped, buffer, at * copied, copied);
      });
    return contender(device, makeRun, () => spoilBuffers(device, [kept]));
  }

  const newBuffers = () =>
    contender(device, ({ buffer }) => {
      const made: GPUBuffer[] = [];
      const frame = inOneEncoder(device, count, (at, encoder) => {
        made[at] = rawBuffer(device, size);
        encoder.copyBufferToBuffer(made[at], skipped, buffer, at * copied, copied);
      });
      return () => {
        frame();
        for (const temporary of made) temporary.destroy();
      };
    });

  return { from, keptBuffer, newBuffers };
}

export function zeroedTemporaries(bench: Bench): Row[] {
  const count = bench.cutCount(200);
  const { from, keptBuffer } = zeroed(bench, count, 4 * KiB);
  const work = `${counted(count)} zeroed 4 KiB temporaries from a pool, each copied out`;
  const against = { baseline: 'a kept buffer, `clearBuffer`', theirs: keptBuffer() };
  return [
    { work: `${work}, in a batch`, ours: from(new PoolResource(bench.device)), ...against },
    {
      work: `${work}, attached`,
      ours: from(new PoolResource(bench.attached), onQueue),
      ...against,
    },
  ];
}

/** WebGPU zeroes a new buffer only when it is first used, so every contender reads a little of it. */
export function zeroedAllocations(bench: Bench): Row[] {
  const { from, keptBuffer, newBuffers } = zeroed(bench, bench.cutCount(100), MiB, 256);
  const baselines = Object.entries({
    '`createBuffer`, `destroy`': newBuffers(),
    'a kept buffer, `clearBuffer`': keptBuffer(),
  });
  return Object.entries({
    pool: from(new PoolResource(bench.device)),
    arena: from(new ArenaResource(bench.device)),
  }).flatMap(([name, ours]) => {
    const work = `1 MiB from a warm ${name}, zeroed and used, in a batch`;
    return baselines.map(([baseline, theirs]) => ({ work, ours, baseline, theirs }));
  });
}

/** Temporaries that are each filled with their own number, which starts at 1. */
export function filled({ device, own }: Bench, count: number, size: number) {
  const length = size / 4;
  const slots = own(makeUnique(device, Uint32Array, count * length));
  const numbered = byWord(`return at / ${length} + 1;`);
  const common = { ...mustMatch(device, [slots.buffer], numbered), operations: count };
  const pool = own(new PoolResource(device));
  const run = inBatch(device, count, (at, policy) => {
    const temporary = makeUnique(pool, Uint32Array, length, { uninitialized: true, policy });
    fill(temporary, at + 1, policy);
    copy(temporary, slots.add(at * length), policy);
    temporary.dispose();
  });
  const work = `a temporary of ${sizeName(size)} from a pool, filled and copied out, in a batch`;
  return { work, ours: { ...common, run }, common, slots: slots.buffer };
}

const kernel = (statement: string) => `
  @group(0) @binding(0) var<uniform> number: u32;
  @group(0) @binding(1) var<storage, read_write> temporary: array<vec4u>;
  @group(0) @binding(2) var<storage, read_write> slot: array<vec4u>;

  @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {
    ${statement}
  }`;

export const filledTemporaries =
  (fullCount: number, size: number): Group =>
  (bench) => {
    const { device, own } = bench;
    const count = bench.cutCount(fullCount);
    const { work, ours, common, slots } = filled(bench, count, size);

    const layout = groupLayout(device, [
      { hasDynamicOffset: true },
      { type: 'storage' },
      { type: 'storage', hasDynamicOffset: true },
    ]);
    const pipelines = ['temporary[id.x] = vec4u(number);', 'slot[id.x] = temporary[id.x];'].map(
      (statement) => compile(device, kernel(statement), layout),
    );
    const stride = device.limits.minUniformBufferOffsetAlignment;
    const numbers = new Uint32Array((count * stride) / 4);
    const uniform = own(rawBuffer(device, numbers.byteLength, GPUBufferUsage.UNIFORM));
    const group = bind(device, layout, [
      { buffer: uniform, size: 4 },
      { buffer: own(rawBuffer(device, size)) },
      { buffer: slots, size },
    ]);
    const run = () =>
      submitPass(device, (pass) => {
        for (let at = 0; at < count; at++) {
          numbers[(at * stride) / 4] = at + 1;
          pass.setBindGroup(0, group, [at * stride, at * size]);
          for (const pipeline of pipelines) {
            pass.setPipeline(pipeline);
            pass.dispatchWorkgroups(size / (4 * KiB));
          }
        }
        device.queue.writeBuffer(uniform, 0, numbers);
      });
    const baseline = 'a kept buffer, two kernels, one pass';
    return [{ work, ours, baseline, theirs: { ...common, run } }];
  };
