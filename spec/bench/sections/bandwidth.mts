// Contiguous copies and fills of 1 GiB, in as many buffers as the device's limits need.
import { copy, fill, makeUnique } from 'gpu-ptr';
import { bind, compile, submitPass, VEC4_COPY } from '../by-hand.mjs';
import { inBatch, inOneEncoder } from '../frame.mjs';
import { byByte, everyByte, mustMatch, NOISE, writePattern } from '../harness/device-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { GiB, MiB, sizeName } from '../harness/units.mjs';

/** Copies buffers of one size by a hand-written kernel, with its bind groups made ahead. */
function vec4Copy(device: GPUDevice, sources: GPUBuffer[], targets: GPUBuffer[]) {
  const pipeline = compile(device, VEC4_COPY);
  const layout = pipeline.getBindGroupLayout(0);
  const size = Math.min(sources[0].size, device.limits.maxStorageBufferBindingSize);
  const groups = sources.flatMap((source, at) =>
    Array.from({ length: source.size / size }, (_, part) => {
      const bindings = [source, targets[at]].map((buffer) => ({
        buffer,
        offset: part * size,
        size,
      }));
      return bind(device, layout, bindings);
    }),
  );
  return () =>
    submitPass(device, (pass) => {
      pass.setPipeline(pipeline);
      for (const group of groups) {
        pass.setBindGroup(0, group);
        pass.dispatchWorkgroups(256, size / MiB);
      }
    });
}

function contiguous(bench: Bench, device: GPUDevice, limits: string): Row[] {
  const total = bench.cutSize(GiB);
  const size = Math.min(total, device.limits.maxBufferSize);
  const count = total / size;
  const allocate = () =>
    Array.from({ length: count }, () => bench.own(makeUnique(device, Uint8Array, size)));
  const [from, to] = [allocate(), allocate()];
  const [sources, targets] = [from, to].map((owners) => owners.map(({ buffer }) => buffer));
  sources.forEach((source, seed) => writePattern(device, source, NOISE, seed));

  // Every contender does the whole GiB in one submit.
  const moving = (run: () => void, pattern = NOISE, bytes = 2 * total): Contender => ({
    ...mustMatch(device, targets, pattern),
    run,
    bytes,
    gpuBound: true,
  });
  const batched = (step) => inBatch(device, count, step);
  const encoded = (step) => inOneEncoder(device, count, step);

  const work = `copy ${sizeName(total)}, ${limits} limits`;
  const ours = moving(batched((at, batch) => copy(from[at], to[at], batch)));
  const byKernel = moving(vec4Copy(device, sources, targets));
  const native = moving(
    encoded((at, encoder) => encoder.copyBufferToBuffer(sources[at], 0, targets[at], 0, size)),
  );
  const aligned = { baseline: 'the aligned copy', theirs: ours };
  const misaligned = (off: number): Row[] => [
    {
      work: `${work}, source off by ${off}`,
      ours: moving(
        batched((at, batch) => copy(from[at].add(off), to[at], batch)),
        byByte(`return select(SPOILED, noiseByte(at + ${off}), at < ${size - off});`),
      ),
      ...aligned,
    },
    {
      work: `${work}, destination off by ${off}`,
      ours: moving(
        batched((at, batch) => copy(from[at].subarray(0, size - off), to[at].add(off), batch)),
        byByte(`return select(SPOILED, noiseByte(at - ${off}), at >= ${off});`),
      ),
      ...aligned,
    },
  ];
  const filling = batched((at, batch) => fill(to[at], 7, batch));
  const clearing = encoded((at, encoder) => encoder.clearBuffer(targets[at]));
  return [
    { work, ours, baseline: 'a vec4 kernel', theirs: byKernel },
    { work, ours, baseline: '`copyBufferToBuffer`', theirs: native },
    ...misaligned(1),
    ...misaligned(4),
    {
      work: `fill ${sizeName(total)}, ${limits} limits`,
      ours: moving(filling, everyByte(7), total),
      baseline: '`clearBuffer`',
      theirs: moving(clearing, everyByte(0), total),
    },
  ];
}

export const defaultLimits = (bench: Bench) => contiguous(bench, bench.device, 'default');

export const maximumLimits = (bench: Bench) => contiguous(bench, bench.roomy, 'maximum');
