import fc from 'fast-check';
import { Dice } from '../support/dice.js';
import { ATTACHED_STEPS, FRAME_STEPS, Machine, STEPS } from '../support/machine.js';
import type { PolicyName } from '../support/model-lanes.js';

type Program = [step: string, seed: number][];

/** Rejects for a wrong byte, and says whether the deleters and the resources' books add up. */
async function run(machine: Machine, program: Program) {
  try {
    for (const [name, seed] of program) {
      const pause = machine.step(name, new Dice(seed));
      if (pause) await pause;
    }
    await machine.verify();
  } finally {
    machine[Symbol.dispose]();
  }
  const settled = ({ stats }) => stats.liveCount + stats.liveBytes + stats.reservedBytes === 0;
  return machine.deletersDue === 0 && machine.resources.every(settled);
}

/** Runs random programs, and checks their bytes, their deleters and their resources' books. */
export async function checkPrograms(device: GPUDevice, numRuns: number) {
  const program = fc.array(fc.tuple(fc.constantFrom(...STEPS), fc.nat()), {
    maxLength: 80,
    size: 'max',
  });
  const property = fc.asyncProperty(program, (steps) => run(new Machine(device), steps));
  await fc.assert(property, { seed: 2, numRuns });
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
export async function checkFrames(device: GPUDevice, mode: Mode, numRuns: number) {
  const { policies, attached, moreSteps = [] } = mode;
  // The scheduler treats a conversion as any other copy, and each one would compile a shader.
  const names = [...STEPS.filter((name) => name !== 'convert'), ...FRAME_STEPS, ...moreSteps];
  if (attached) names.push(...ATTACHED_STEPS);
  for (let turn = 0; turn < numRuns; turn++) {
    // Each mode and each set of limits gets programs of its own.
    const { maxStorageBufferBindingSize: size, maxStorageBuffersPerShaderStage: count } =
      device.limits;
    const seed = size + 1e6 * count + 1e8 * Object.values(MODES).indexOf(mode) + turn;
    const dice = new Dice(seed);
    const steps: Program = Array.from({ length: STEPS_PER_FRAME }, () => [
      dice.pick(names),
      dice.below(2 ** 31),
    ]);
    const machine = new Machine(device, { maxBytes: 1500, maxSlots: BUFFERS + 8, policies });
    // Every other program starts with all its memory in one arena.
    const arena = turn % 2 === 1 ? machine.arena : undefined;
    machine.lanes.setAttached(attached);
    while (machine.slots.length < BUFFERS) machine.allocate(dice, arena);
    machine.changePolicy(dice);
    const balanced = await run(machine, steps).catch((cause) => {
      throw new Error(`The program with seed ${seed} failed: ${cause.message}`, { cause });
    });
    if (!balanced) throw new Error(`The program with seed ${seed} left memory behind`);
  }
}
