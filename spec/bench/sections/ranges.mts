// Small operations on ranges of one or two large buffers. No range follows on from the one before
// it, since a programmer would then join the two.
import { copy, makeUnique } from 'gpu-ptr';
import { bind, compile, type Encode, groupLayout, submit, VEC4_COPY } from '../by-hand.mjs';
import { byRecordInto, inBatch, inOneEncoder, onQueue, type Step } from '../frame.mjs';
import { mustHold, noise, split, spoiled } from '../harness/host-checks.mjs';
import { reportLateError } from '../harness/late-errors.mjs';
import type { Bench, Contender, Group, Row } from '../harness/rows.mjs';
import { counted, KiB } from '../harness/units.mjs';

interface Plan {
  count: number;
  size: number;
  /** The pieces go to this many buffers in turn. */
  buffers?: number;
  /** Gives each piece its place in its buffer, in units of `size`. */
  slot: (index: number, count: number) => number;
}

const everyOther: Plan['slot'] = (index) => 2 * index;
// The step is prime, so each place comes up once.
const shuffled: Plan['slot'] = (index, count) => (index * 2654435761) % count;

/** Sets up pieces on the host and on the device, and the ways to move one of them to its place. */
function ranges({ own }: Bench, device: GPUDevice, { count, size, buffers = 1, slot }: Plan) {
  const data = noise(count * size);
  const pieces = split(data, size);
  const places = Int32Array.from(pieces, (_, at) => slot(at, count) * size);
  const length = places.reduce((a, b) => Math.max(a, b)) + size;
  const expected = spoiled(buffers * length);
  pieces.forEach((piece, at) => expected.set(piece, (at % buffers) * length + places[at]));

  const from = own(makeUnique(device, data));
  const to = Array.from({ length: buffers }, () => own(makeUnique(device, Uint8Array, length)));
  const source = from.buffer;
  const targets = to.map(({ buffer }) => buffer);
  const { queue } = device;
  const outcome = mustHold(device, targets, expected);
  return {
    source,
    targets,
    places,
    upload: (at, policy) => copy(pieces[at], to[at % buffers].add(places[at]), policy),
    write: (at) => queue.writeBuffer(targets[at % buffers], places[at], pieces[at]),
    copy: (at, policy) =>
      copy(from.subarray(at * size, (at + 1) * size), to[at % buffers].add(places[at]), policy),
    native: (at, encoder) =>
      encoder.copyBufferToBuffer(source, at * size, targets[at % buffers], places[at], size),
    by: (frame, step): Contender => ({
      ...outcome,
      operations: count,
      run: frame(device, count, step),
    }),
  };
}

export const uploadsInto =
  (buffers: 1 | 2): Group =>
  (bench) => {
    const plan = { count: bench.cutCount(1000), size: 256, buffers, slot: everyOther };
    const [plain, attached] = [bench.device, bench.attached].map((on) => ranges(bench, on, plan));
    const where = buffers === 1 ? 'into one buffer' : 'alternating between two buffers';
    const theirs = plain.by(onQueue, plain.write);
    return Object.entries({
      'in a batch': plain.by(inBatch, plain.upload),
      attached: attached.by(onQueue, attached.upload),
      'by `recordInto` under `attach`': attached.by(byRecordInto, attached.upload),
    }).map(([how, ours]) => ({
      work: `${counted(plan.count)} uploads of 256 B ${where}, ${how}`,
      ours,
      baseline: '`writeBuffer`',
      theirs,
    }));
  };

export function recordedCopies(bench: Bench): Row[] {
  const plan = { count: bench.cutCount(1000), size: 256, slot: everyOther };
  const [plain, attached] = [bench.device, bench.attached].map((on) => ranges(bench, on, plan));
  return [
    {
      work: `${counted(plan.count)} copies of 256 B, by \`recordInto\` under \`attach\``,
      ours: attached.by(byRecordInto, attached.copy),
      baseline: 'native copies, one encoder',
      theirs: plain.by(inOneEncoder, plain.native),
    },
  ];
}

export function scattered(bench: Bench): Row[] {
  const count = bench.cutCount(4096);
  const { by, ...steps } = ranges(bench, bench.device, { count, size: KiB, slot: shuffled });
  return [
    {
      work: `${counted(count)} copies of 1 KiB, in a batch`,
      ours: by(inBatch, steps.copy),
      baseline: 'native copies, one encoder',
      theirs: by(inOneEncoder, steps.native),
    },
    {
      work: `${counted(count)} uploads of 1 KiB, in a batch`,
      ours: by(inBatch, steps.upload),
      baseline: '`writeBuffer`',
      theirs: by(onQueue, steps.write),
    },
  ];
}

export function loneUploads(bench: Bench): Row[] {
  const plan = { count: bench.cutCount(200), size: KiB, slot: shuffled };
  const { by, upload, write } = ranges(bench, bench.device, plan);
  const work = 'a 1 KiB upload with no policy, not attached';
  return [
    { work, ours: by(onQueue, upload), baseline: '`writeBuffer`', theirs: by(onQueue, write) },
  ];
}

export function loneCopies(bench: Bench): Row[] {
  const { device } = bench;
  const size = 4 * KiB;
  const plan = { count: bench.cutCount(200), size, slot: shuffled };
  const { by, source, targets, places, ...steps } = ranges(bench, device, plan);

  // This is the least that a kernel copy can cost: a kept bind group, and no checks.
  const layout = groupLayout(device, [
    { type: 'read-only-storage', hasDynamicOffset: true },
    { type: 'storage', hasDynamicOffset: true },
  ]);
  const pipeline = compile(device, VEC4_COPY, layout);
  const group = bind(device, layout, [
    { buffer: source, size },
    { buffer: targets[0], size },
  ]);
  function kernel(at: number): Encode {
    return (encoder) => {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group, [at * size, places[at]]);
      pass.dispatchWorkgroups(1);
      pass.end();
    };
  }

  const baselines: Record<string, Step> = {
    'a native copy, own submit': (at) => submit(device, (encoder) => steps.native(at, encoder)),
    'a bare kernel, own submit': (at) => submit(device, kernel(at)),
    'that kernel in an error scope'(at) {
      device.pushErrorScope('validation');
      submit(device, kernel(at));
      void device.popErrorScope().then((error) => error && reportLateError(error));
    },
  };
  const work = 'a 4 KiB copy with no policy, not attached';
  const ours = by(onQueue, steps.copy);
  return Object.entries(baselines).map(([baseline, step]) => ({
    work,
    ours,
    baseline,
    theirs: by(onQueue, step),
  }));
}

export function rangeScaling(bench: Bench): Row[] {
  const few = bench.cutCount(10_000);
  const [theirs, ours] = [few, 10 * few].map((count) => {
    const { by, ...steps } = ranges(bench, bench.device, { count, size: 256, slot: shuffled });
    return by(inBatch, steps.copy);
  });
  const work = `${counted(10 * few)} copies of 256 B between two buffers, in a batch`;
  return [{ work, ours, baseline: `${counted(few)} of them`, theirs }];
}
