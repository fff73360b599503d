// New parameters and then a dispatch, many times over, as the layers of a network need.
import { bindGroup, BufferUsage, copy, dispatch, makeUnique } from 'gpu-ptr';
import { bind, compile, groupLayout, rawBuffer, submitPass } from '../by-hand.mjs';
import { inBatch, onQueue, type Step } from '../frame.mjs';
import { mustHold, noise, split, spoilBuffers, wordsOf } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { counted } from '../harness/units.mjs';

const SIZE = 256;

// The kernel stores its parameters in the slot that their first word names.
const KERNEL = `
  @group(0) @binding(0) var<uniform> parameters: array<vec4u, 16>;
  @group(0) @binding(1) var<storage, read_write> results: array<vec4u>;

  @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) lane: u32) {
    results[parameters[0].x * 16 + lane] = parameters[lane];
  }`;

function contenders({ own }: Bench, device: GPUDevice, count: number) {
  const data = noise(count * SIZE);
  const parameters = split(data, SIZE);
  parameters.forEach((bytes, at) => (wordsOf(bytes)[0] = at));

  const { queue } = device;
  const pipeline = compile(device, KERNEL);
  const options = { usage: BufferUsage.UNIFORM };
  const uniforms = parameters.map(() => own(makeUnique(device, Uint8Array, SIZE, options)));
  const buffers = uniforms.map(({ buffer }) => buffer);
  const results = own(makeUnique(device, Uint8Array, data.length));
  const output = { buffer: results.buffer };

  const outcome = mustHold(device, [results.buffer], data);
  const contender = (run: () => void, inputs = buffers): Contender => ({
    ...outcome,
    operations: count,
    run,
    spoil() {
      // The uniforms still hold the right parameters from earlier runs.
      spoilBuffers(device, inputs);
      outcome.spoil();
    },
  });

  const withHostBytes: Step = (at, policy) =>
    dispatch(device, pipeline, [parameters[at], results], 1, policy);
  const withUniforms: Step = (at, policy) => {
    copy(parameters[at], uniforms[at], policy);
    dispatch(device, pipeline, [uniforms[at], results], 1, policy);
  };

  const inOwnPass = (groupAt: (index: number) => GPUBindGroup) =>
    contender(() =>
      submitPass(device, (pass) => {
        pass.setPipeline(pipeline);
        for (let at = 0; at < count; at++) {
          queue.writeBuffer(buffers[at], 0, parameters[at]);
          pass.setBindGroup(0, groupAt(at));
          pass.dispatchWorkgroups(1);
        }
      }),
    );

  return {
    hostBytes: (frame) => contender(frame(device, count, withHostBytes)),
    uniforms: (frame) => contender(frame(device, count, withUniforms)),
    cachedGroups: () => inOwnPass((at) => bindGroup(device, pipeline, [uniforms[at], results])),
    keptGroups() {
      const layout = pipeline.getBindGroupLayout(0);
      const groups = buffers.map((buffer) => bind(device, layout, [{ buffer }, output]));
      return inOwnPass((at) => groups[at]);
    },
    /** The fastest way by hand, for a program that can choose its pipeline's layout. */
    dynamicOffsets() {
      const layout = groupLayout(device, [{ hasDynamicOffset: true }, { type: 'storage' }]);
      const offsetPipeline = compile(device, KERNEL, layout);
      const buffer = own(rawBuffer(device, data.length, BufferUsage.UNIFORM));
      const group = bind(device, layout, [{ buffer, size: SIZE }, output]);
      const gathered = new Uint8Array(data.length);
      const run = () =>
        submitPass(device, (pass) => {
          pass.setPipeline(offsetPipeline);
          for (let at = 0; at < count; at++) {
            gathered.set(parameters[at], at * SIZE);
            pass.setBindGroup(0, group, [at * SIZE]);
            pass.dispatchWorkgroups(1);
          }
          queue.writeBuffer(buffer, 0, gathered);
        });
      return contender(run, [buffer]);
    },
  };
}

export function dispatches(bench: Bench): Row[] {
  const count = bench.cutCount(1000);
  const plain = contenders(bench, bench.device, count);
  const attached = contenders(bench, bench.attached, count);
  const withBytes = `${counted(count)} times a \`dispatch\` given 256 B of host bytes`;
  const withCopy = `${counted(count)} times a \`copy\` into a uniform, then a \`dispatch\``;
  const usual = { baseline: '`writeBuffer`, kept groups, one pass', theirs: plain.keptGroups() };
  const batched = { work: `${withBytes}, in a batch`, ours: plain.hostBytes(inBatch) };
  return [
    { ...batched, ...usual },
    { ...batched, baseline: 'one `writeBuffer`, dynamic offsets', theirs: plain.dynamicOffsets() },
    { work: `${withBytes}, attached`, ours: attached.hostBytes(onQueue), ...usual },
    { work: `${withCopy}, in a batch`, ours: plain.uniforms(inBatch), ...usual },
    { work: `${withCopy}, attached`, ours: attached.uniforms(onQueue), ...usual },
    {
      work: 'a pass by hand that calls `bindGroup` for each',
      ours: plain.cachedGroups(),
      ...usual,
    },
  ];
}
