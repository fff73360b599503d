// One token of a model: a chain of small dispatches, each into a new temporary, and a read of one word.
import { BufferUsage, dispatch, makeUnique, PoolResource, tidy, type DevicePtr } from 'gpu-ptr';
import { bind, compile, downloadStaging, rawBuffer, submit } from '../by-hand.mjs';
import { ensure } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';

const LENGTH = 2048;
const WORKGROUPS = LENGTH / 64;
const PIPELINES = 8;
const DISPATCHES_PER_LAYER = 6;
const SLOT_WORDS = 64;

const KERNEL = `
  @group(0) @binding(0) var<storage, read> x: array<u32>;
  @group(0) @binding(1) var<storage, read> weights: array<u32>;
  @group(0) @binding(2) var<storage, read_write> y: array<u32>;
  @group(0) @binding(3) var<uniform> parameters: vec4u;
  @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    y[id.x] = x[id.x] + weights[id.x] + parameters.x;
  }`;

const times = <T,>(count: number, make: (at: number) => T) =>
  Array.from({ length: count }, (_, at) => make(at));

/** `decodeToken` gives the first word of the last result. Each dispatch adds its weight and the token. */
function token(device: GPUDevice, count: number, decodeToken: (parameters) => Promise<number>) {
  const parameters = new Uint32Array(4);
  let result = 0;
  return {
    device,
    operations: count,
    isFrame: true,
    run() {
      parameters[0]++;
      return decodeToken(parameters).then((word) => (result = word));
    },
    spoil: () => (result = 0),
    check: () => ensure(result === count * (1 + parameters[0]), 'the sum of all dispatches'),
  } satisfies Contender;
}

function byHand({ device, own }: Bench, count: number) {
  const { queue } = device;
  const pipelines = times(PIPELINES, () => compile(device, KERNEL));
  const layouts = pipelines.map((pipeline) => pipeline.getBindGroupLayout(0));
  const tensor = () => own(rawBuffer(device, 4 * LENGTH));
  const [input, temporaries, weights] = [tensor(), times(2, tensor), times(count, tensor)];
  for (const each of weights) queue.writeBuffer(each, 0, new Uint32Array(LENGTH).fill(1));
  const staging = own(downloadStaging(device, 4));
  const groupOf = (at: number, uniform: GPUBufferBinding) =>
    bind(device, layouts[at % PIPELINES], [
      { buffer: at === 0 ? input : temporaries[(at - 1) % 2] },
      { buffer: weights[at] },
      { buffer: temporaries[at % 2] },
      uniform,
    ]);

  async function run(groupAt: (at: number) => GPUBindGroup) {
    submit(device, (encoder) => {
      const pass = encoder.beginComputePass();
      for (let at = 0; at < count; at++) {
        pass.setPipeline(pipelines[at % PIPELINES]);
        pass.setBindGroup(0, groupAt(at));
        pass.dispatchWorkgroups(WORKGROUPS);
      }
      pass.end();
      encoder.copyBufferToBuffer(temporaries[(count - 1) % 2], 0, staging, 0, 4);
    });
    await staging.mapAsync(GPUMapMode.READ);
    const [word] = new Uint32Array(staging.getMappedRange());
    staging.unmap();
    return word;
  }

  const all = new Uint32Array(count * SLOT_WORDS);
  const buffer = own(rawBuffer(device, all.byteLength, BufferUsage.UNIFORM));
  const kept = times(count, (at) => groupOf(at, { buffer, offset: 4 * at * SLOT_WORDS, size: 16 }));
  const uniforms = times(count, () => own(rawBuffer(device, 16, BufferUsage.UNIFORM)));
  return {
    expert: token(device, count, (parameters) => {
      for (let at = 0; at < count; at++) all[at * SLOT_WORDS] = parameters[0];
      queue.writeBuffer(buffer, 0, all);
      return run((at) => kept[at]);
    }),
    typical: token(device, count, (parameters) =>
      run((at) => {
        queue.writeBuffer(uniforms[at], 0, parameters);
        return groupOf(at, { buffer: uniforms[at] });
      }),
    ),
  };
}

function managed({ attached: device, own }: Bench, count: number) {
  const pipelines = times(PIPELINES, () => compile(device, KERNEL));
  const weights = times(count, () => own(makeUnique(device, new Uint32Array(LENGTH).fill(1))));
  const input = own(makeUnique(device, Uint32Array, LENGTH));
  const pool = own(new PoolResource(device));

  function step(at: number, x: DevicePtr, parameters: Uint32Array) {
    const y = makeUnique(pool, Uint32Array, LENGTH, { uninitialized: true });
    dispatch(device, pipelines[at % PIPELINES], [x, weights[at], y, parameters], WORKGROUPS);
    return y;
  }

  function layer(first: number, x: DevicePtr, parameters: Uint32Array) {
    let y = step(first, x, parameters);
    for (let at = 1; at < DISPATCHES_PER_LAYER; at++) y = step(first + at, y, parameters);
    return y;
  }

  const chained = (stride: number, next: typeof step) =>
    token(device, count, (parameters) => {
      let x: ReturnType<typeof step> | undefined;
      for (let at = 0; at < count; at += stride) {
        const y = next(at, x ?? input, parameters);
        x?.dispose();
        x = y;
      }
      using last = x;
      return last.at(0).get();
    });

  return {
    disposing: chained(1, step),
    tidying: chained(DISPATCHES_PER_LAYER, (at, x, given) => tidy(() => layer(at, x, given))),
  };
}

export function decode(bench: Bench): Row[] {
  const count = DISPATCHES_PER_LAYER * bench.cutCount(50);
  const { expert, typical } = byHand(bench, count);
  // Each has a pool of its own, or it would find its temporaries in the other's order.
  const [ours, tidying] = [managed(bench, count).disposing, managed(bench, count).tidying];
  const work = `decode: ${count} dispatches into pooled temporaries, and a read`;
  return [
    { work, ours, baseline: 'expert: kept groups, one `writeBuffer`', theirs: expert },
    { work, ours, baseline: 'typical: a new group and a `writeBuffer` each', theirs: typical },
    {
      work: 'decode, with a `tidy` for each layer',
      ours: tidying,
      baseline: 'with `dispose`',
      theirs: ours,
    },
  ];
}
