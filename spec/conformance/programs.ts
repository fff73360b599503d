import fc from 'fast-check';
import { Dice } from '../support/dice.js';
import { Machine, STEPS } from '../support/machine.js';

/** Runs random programs, and checks their bytes, their deleters and their resources' books. */
export async function checkPrograms(device: GPUDevice, numRuns: number) {
  const program = fc.array(fc.tuple(fc.constantFrom(...STEPS), fc.nat()), {
    maxLength: 80,
    size: 'max',
  });
  const property = fc.asyncProperty(program, async (steps) => {
    const machine = new Machine(device);
    try {
      for (const [name, seed] of steps) machine.step(name, new Dice(seed));
      await machine.verify();
    } finally {
      machine[Symbol.dispose]();
    }
    const settled = ({ stats }) => stats.liveCount + stats.liveBytes + stats.reservedBytes === 0;
    return machine.deletersDue === 0 && machine.resources.every(settled);
  });
  await fc.assert(property, { seed: 2, numRuns });
}
