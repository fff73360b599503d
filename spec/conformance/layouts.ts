import fc from 'fast-check';
import { Batch, BufferUsage, makeUnique, copy, UniqueDevicePtr } from 'gpu-ptr';
import { ALL_TYPES, assertSameBytes } from '../support/bytes.js';
import { Dice } from '../support/dice.js';
import { OPERATIONS } from '../support/model-operations.js';
import { ModelView } from '../support/model-view.js';

/** Holds copies, conversions and fills of every layout against typed arrays. */
export async function checkLayouts(device: GPUDevice, numRuns: number, byteLength = 4000) {
  const steps = fc.array(fc.tuple(fc.constantFrom(...Object.keys(OPERATIONS)), fc.nat()), {
    minLength: 1,
    maxLength: 6,
  });
  const property = fc.asyncProperty(steps, fc.nat(), async (program, seed) => {
    const dice = new Dice(seed);
    const usage = BufferUsage.COPY_SRC | BufferUsage.COPY_DST;
    const unbindable = device.createBuffer({ size: byteLength, usage });
    using a = makeUnique(device, Uint8Array, byteLength - dice.below(4));
    using b = makeUnique(device, Uint8Array, byteLength);
    using c = UniqueDevicePtr.adopt(device, unbindable, Uint8Array);
    const sides = [a, a, b, c].map((owner) => ({ owner, bytes: dice.bytes(owner.length) }));
    sides[1] = sides[0];
    for (const { owner, bytes } of sides) copy(bytes, owner);

    using batch = dice.oneIn(2) ? new Batch(device) : undefined;
    const viewBy = (roll: Dice) => (Type) => {
      const { owner, bytes } = roll.pick(sides);
      return ModelView.random(owner, bytes, Type, roll);
    };
    for (const [name, stepSeed] of program) {
      const roll = new Dice(stepSeed);
      OPERATIONS[name](viewBy(roll), roll, batch)();
    }

    const part = viewBy(dice)(dice.pick(ALL_TYPES));
    assertSameBytes((await part.pointer.read()) as Uint8Array, part.get(), 'a view');
    for (const { owner, bytes } of sides.slice(1)) assertSameBytes(await owner.read(), bytes);
  });
  await fc.assert(property, { seed: 1, numRuns });
}
