// Random programs that mix the library's calls with plain WebGPU. Every read has to give the model's
// words or reject, a call is refused only where the design says, and nothing is held without need.

import assert from 'node:assert/strict';
import fc from 'fast-check';
import { attach, onError, synchronize } from 'gpu-ptr';
import { kernelsOf } from './kernels.js';
import { STEPS } from './steps.js';
import { World } from './world.js';

const MORE_OFTEN = [
  'make',
  'make',
  'free',
  'operate',
  'operate',
  'read',
  'openEncoder',
  'keptGroup',
];
const NAMES = [...Object.keys(STEPS), ...MORE_OFTEN];
const MAX_STEPS = 120;

type Program = [name: string, choices: number[]][];

const choices = fc.array(fc.nat(2 ** 30), { minLength: 6, maxLength: 6 });

/** A failure shrinks by dropping steps, since a smaller choice is no simpler. */
const programsOf = (names: string[]) =>
  fc.array(fc.noShrink(fc.tuple(fc.constantFrom(...names), choices)), {
    maxLength: MAX_STEPS,
    size: 'max',
  });

/** Each thing is tagged by the step that made it, so that dropping a step changes few other choices. */
function choose(list: readonly any[], tags: Map<unknown, number>, number: number) {
  if (!list.every((each) => tags.has(each))) return list[number % list.length];
  const rank = (each) => Math.imul(tags.get(each) ^ number, 0x9e3779b1);
  return list.toSorted((a, b) => rank(a) - rank(b))[0];
}

async function run(device: GPUDevice, program: Program) {
  const errors = [];
  using listening = onError((error) => errors.push(error));
  // The library has to see a layout made, to know that a binding is only read.
  const observing = attach(device);
  using kernels = kernelsOf(device);
  observing.dispose();
  using world = new World(device, kernels);
  const tags = new Map();
  try {
    for (const [name, numbers] of program) {
      let next = 0;
      const result = STEPS[name](world, (list) => choose(list, tags, numbers[next++]));
      if (name === 'wait') await result;
      for (const list of [world.cells, world.encoders, world.groups, world.bundles]) {
        if (list.length > 0 && !tags.has(list.at(-1))) tags.set(list.at(-1), numbers[5]);
      }
      world.checkHolds(false);
    }
    world.submitAll();
    for (const cell of world.live) world.read(cell);
    await STEPS.wait(world, null);
  } finally {
    await synchronize(device).catch(() => {});
  }
  assert.deepEqual(
    errors.filter(({ code }) => world.losses.length === 0 || code === 'usage'),
    [],
  );
}

/** Runs programs with and without lost work, and gives how many steps they had. */
export async function checkUsagePrograms(device: GPUDevice, parameters: fc.Parameters<unknown>) {
  let steps = 0;
  const programs = fc.oneof(programsOf(NAMES.filter((name) => name !== 'lose')), programsOf(NAMES));
  const property = fc.asyncProperty(programs, (program) => {
    steps += program.length;
    return run(device, program);
  });
  await fc.assert(property, { ...parameters, includeErrorInReport: true } as fc.Parameters<
    [Program]
  >);
  return steps;
}
