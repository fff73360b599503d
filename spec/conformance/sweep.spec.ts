// Sweeps each operation over the alignments and tails around each size at which its route changes.
//
// The whole cross product takes too long on a software adapter. So the cases of each operation and
// edge are put in an order in which every prefix is well spread, and a budget says how many are run.
// RUNS multiplies that budget, and with RUNS=Infinity every case runs.

import { attach, Batch, fill, recordInto, trimScratch } from 'gpu-ptr';
import { VEC4 } from '../../lib/core/alignment.js';
import { readLimits } from '../../lib/device/limits.js';
import { Census } from '../support/census.js';
import { device, strictDevice } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { limitEdges, THRESHOLD_EDGES } from '../support/edges.js';
import { KiB, NO_IMMEDIATES, shrink, TINY_LIMITS } from '../support/wrappers.js';
import { OPERATIONS, type Operation } from './sweep/operations.js';
import { GUARD, Scene, type Case } from './sweep/scene.js';

const RUNS = Number(process.env.RUNS ?? 1);
jest.setTimeout(Math.min(120_000 * RUNS, 2 ** 31 - 1));

/** For each operation and edge. A case counts as its length, and as no less than `CASE_BYTES`. */
const BUDGET_BYTES = 1536 * KiB * RUNS;
const CASE_BYTES = 64 * KiB;

/** The lengths around an edge, from the likeliest to fail on. They have every tail. */
const OFFSETS = [1, -1, 0, ...Array.from({ length: VEC4 - 1 }, (_, at) => at + 2)];

type Call = ReturnType<Operation['prepare']>;

const POLICIES = {
  alone: (_: GPUDevice, call: Call) => call(undefined),
  batched(gpu: GPUDevice, call: Call) {
    using batch = new Batch(gpu);
    call(batch);
  },
  recordInto(gpu: GPUDevice, call: Call) {
    const encoder = gpu.createCommandEncoder();
    using policy = recordInto(gpu, encoder);
    call(policy);
    gpu.queue.submit([encoder.finish()]);
  },
  async attached(gpu: GPUDevice, call: Call) {
    using _ = attach(gpu);
    await call(undefined);
  },
};

type Trial = Case & { readonly policy: keyof typeof POLICIES };

/** Half the trials are aligned on both sides while those last, since programs mostly are. */
function trialsOf({ sides, takesPolicy }: Operation, bytes: number, start: number, dice: Dice) {
  const policies = takesPolicy === false ? ['alone', 'attached'] : Object.keys(POLICIES);
  const shiftsOf = (side) => (sides.includes(side) ? [...Array(VEC4).keys()] : [0]);
  const turn = dice.below(policies.length);
  const trialsAt = (source: number, destination: number) =>
    policies.flatMap((_, round) =>
      OFFSETS.map((offset, at) => ({
        length: bytes + offset,
        source: start + source,
        destination: start + destination,
        guardsEnd: !dice.oneIn(4),
        policy: policies[(turn + round + at) % policies.length],
      })),
    ) as Trial[];
  const [aligned, ...shifted] = shiftsOf('source').flatMap((source) =>
    shiftsOf('destination').map((destination) => trialsAt(source, destination)),
  );
  const rest = shifted.flat();
  rest.forEach((trial, at) => {
    const other = dice.below(at + 1);
    [rest[at], rest[other]] = [rest[other], trial];
  });
  // The budget of a large edge ends after one trial, so either kind may come first.
  const mixed = aligned.flatMap((trial) =>
    dice.oneIn(2) ? [trial, ...rest.splice(-1)] : [...rest.splice(-1), trial],
  );
  return [...mixed, ...rest];
}

async function attempt(gpu: GPUDevice, operation: Operation, trial: Trial) {
  // New scratch holds zeros, which no source does. Used scratch may hold the right byte by chance.
  trimScratch(gpu);
  using scene = new Scene(gpu, trial);
  const call = operation.prepare(scene);
  // A short operation takes the kernel for tables only if it has another to be merged with.
  const isMerged = trial.policy === 'batched' || trial.policy === 'attached';
  const company = isMerged && scene.range('destination', { length: 7, start: GUARD });
  await POLICIES[trial.policy](gpu, (policy) => {
    if (company) fill(company.pointer, company.bytes.fill(1)[0], policy);
    return call(policy);
  });
  await scene.check();
}

/** Sweeps lengths around `bytes`, in ranges that start near the address `start`. */
async function sweep(gpu: GPUDevice, name: string, bytes: number, start = GUARD, share = 1) {
  using census = new Census(gpu, []);
  const dice = new Dice(bytes + start + Object.keys(OPERATIONS).indexOf(name));
  const count = Math.ceil((share * BUDGET_BYTES) / Math.max(bytes, CASE_BYTES));
  for (const trial of trialsOf(OPERATIONS[name], bytes, start, dice).slice(0, count)) {
    try {
      // A specialized shader is compiled in the background, and serves only the next such call.
      do await attempt(gpu, OPERATIONS[name], trial);
      while (await census.compiled());
    } catch (error) {
      error.message += `, in ${JSON.stringify(trial)}`;
      throw error;
    }
  }
}

let tiny;
beforeAll(async () => (tiny = shrink(await strictDevice(), { ...TINY_LIMITS, ...NO_IMMEDIATES })));
afterAll(() => tiny.dispose());

describe.each(Object.keys(OPERATIONS))('%s gives the right bytes and touches no others', (name) => {
  test.each(THRESHOLD_EDGES)('around $bytes bytes ($name)', ({ bytes }) =>
    sweep(device, name, bytes),
  );

  test("around each of a small device's limits", async () => {
    const { windowSize } = readLimits(tiny);
    for (const { bytes } of limitEdges(tiny)) await sweep(tiny, name, bytes, GUARD, 1 / 8);
    await sweep(tiny, name, windowSize - GUARD, GUARD, 1 / 8);
    await sweep(tiny, name, windowSize, windowSize - VEC4, 1 / 8);
  });

  // Each case takes buffers that are larger than a true window.
  if (RUNS === 1) return;
  test("across the edge of the device's own window", async () => {
    const { windowSize } = readLimits(device);
    const [{ bytes }] = THRESHOLD_EDGES.slice(-1);
    await sweep(device, name, bytes, windowSize - bytes / 2);
  });
});
