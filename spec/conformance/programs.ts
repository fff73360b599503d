import { assertPrograms, DrawnDice, programs, type Program } from '../support/drawn-dice.js';
import { ATTACHED_STEPS, FRAME_STEPS, Machine, STEPS } from '../support/machine.js';
import type { PolicyName } from '../support/model-lanes.js';

/** Rejects for a wrong byte, or unless the deleters and the resources' books add up. */
export async function runProgram(
  machine: Machine,
  program: Program,
  edges: readonly number[] = [],
) {
  try {
    for (const [name, rolls] of program.filter(Boolean)) {
      const pause = machine.step(name, new DrawnDice(rolls, edges));
      if (pause) await pause;
    }
    await machine.verify();
  } finally {
    machine[Symbol.dispose]();
  }
  const settled = ({ stats }) => stats.liveCount + stats.liveBytes + stats.reservedBytes === 0;
  if (machine.deletersDue !== 0 || !machine.resources.every(settled)) {
    throw new Error('The program left memory behind');
  }
}

/** Runs random programs, and checks their bytes, their deleters and their resources' books. */
export async function checkPrograms(
  device: GPUDevice,
  numRuns: number,
  edges: readonly number[] = [],
) {
  await assertPrograms(
    programs(STEPS, 0, 80),
    (_, program, log) => runProgram(new Machine(device, { log }), program, edges),
    { seed: 2, numRuns },
  );
}

export const ALL_STEPS = [...STEPS, ...STEPS, ...FRAME_STEPS, ...ATTACHED_STEPS];
export const STEPS_NEAR_EDGE = 30;

/** Runs programs whose allocations are just large enough for ranges around one of the edges. */
export async function checkProgramsNear(
  device: GPUDevice,
  edge: number,
  edges: readonly number[],
  parameters: { seed: number; numRuns: number },
) {
  function run(setup: number[], program: Program, log: string[]) {
    const dice = new DrawnDice(setup, edges);
    // Twice the edge leaves room for gaps, and for a range that starts there.
    const maxBytes = dice.pick([1, 2]) * edge + 256;
    const machine = new Machine(device, { maxBytes, maxSlots: 4, log });
    machine.lanes.setAttached(dice.oneIn(2));
    log.push(machine.lanes.attached ? 'attached' : 'not attached');
    return runProgram(machine, program, edges);
  }
  await assertPrograms(programs(ALL_STEPS, STEPS_NEAR_EDGE), run, parameters);
}

export interface Mode {
  readonly policies: PolicyName[];
  readonly attached: boolean;
  readonly moreSteps?: string[];
}

export const MODES: Record<string, Mode> = {
  'in a batch': { policies: ['batch'], attached: false },
  'by recordInto': { policies: ['recordInto'], attached: false },
  'when attached': { policies: ['none'], attached: true },
  'by recordInto when attached': { policies: ['recordInto'], attached: true },
  'as policies and attachments come and go': {
    policies: ['none', 'batch', 'batch', 'recordInto'],
    attached: true,
    moreSteps: ['toggleAttach', 'changePolicy', 'changePolicy'],
  },
};

/** No dispatch of the library binds more than 16. */
const BUFFERS = 32;
const STEPS_PER_FRAME = 100;

/** As `checkPrograms`, for programs that keep the scheduler busy with many buffers. */
export async function checkFrames(
  device: GPUDevice,
  mode: Mode,
  numRuns: number,
  edges: readonly number[] = [],
) {
  const { policies, attached, moreSteps = [] } = mode;
  // The scheduler treats a conversion as any other copy, and each one would compile a shader.
  const names = [...STEPS.filter((name) => name !== 'convert'), ...FRAME_STEPS, ...moreSteps];
  if (attached) names.push(...ATTACHED_STEPS);
  // Each mode and each set of limits gets programs of its own.
  const { maxStorageBufferBindingSize: size, maxStorageBuffersPerShaderStage: count } =
    device.limits;
  const seed = size + 1e6 * count + 1e8 * Object.values(MODES).indexOf(mode);
  for (const inOneArena of [false, true]) {
    const run = (setup: number[], program: Program, log: string[]) => {
      const dice = new DrawnDice(setup, edges);
      const machine = new Machine(device, { maxBytes: 1500, maxSlots: BUFFERS + 8, policies, log });
      machine.lanes.setAttached(attached);
      const source = inOneArena ? machine.arena : undefined;
      while (machine.slots.length < BUFFERS) machine.allocate(dice, source);
      machine.changePolicy(dice);
      return runProgram(machine, program, edges);
    };
    const parameters = { seed: seed + Number(inOneArena), numRuns: Math.ceil(numRuns / 2) };
    await assertPrograms(programs(names, STEPS_PER_FRAME), run, parameters);
  }
}
