import { Batch, BufferUsage, makeUnique, copy, UniqueDevicePtr } from 'gpu-ptr';
import { ALL_TYPES, assertSameBytes } from '../support/bytes.js';
import { Census } from '../support/census.js';
import type { Dice } from '../support/dice.js';
import { assertPrograms, DrawnDice, programs, type Program } from '../support/drawn-dice.js';
import { OPERATIONS } from '../support/model-operations.js';
import { ModelView } from '../support/model-view.js';

/** Holds copies, conversions and fills of every layout against typed arrays. */
export async function checkLayouts(
  device: GPUDevice,
  numRuns: number,
  byteLength = 4000,
  edges: readonly number[] = [],
  seed = 1,
) {
  async function run(setup: number[], program: Program, log: string[]) {
    const dice = new DrawnDice(setup, edges);
    const usage = BufferUsage.COPY_SRC | BufferUsage.COPY_DST;
    const unbindable = device.createBuffer({ size: byteLength, usage });
    using a = makeUnique(device, Uint8Array, byteLength - dice.below(4));
    using b = makeUnique(device, Uint8Array, byteLength);
    using c = UniqueDevicePtr.adopt(device, unbindable, Uint8Array);
    const sides = Object.entries({ a, b, c }).map(([name, owner]) => {
      const bytes = dice.bytes(owner.length);
      copy(bytes, owner);
      return { name, owner, bytes };
    });

    using batch = dice.oneIn(2) ? new Batch(device) : undefined;
    const viewBy = (roll: Dice) => (Type) => {
      const { name, owner, bytes } = roll.pick([sides[0], ...sides]);
      const view = ModelView.random(owner, bytes, Type, roll);
      log.push(`  ${name}: ${view}`);
      return view;
    };
    for (const [name, rolls] of program.filter(Boolean)) {
      const roll = new DrawnDice(rolls, edges);
      log.push(batch ? `${name}, in a batch` : name);
      OPERATIONS[name](viewBy(roll), roll, batch)();
    }

    log.push('read');
    const part = viewBy(dice)(dice.pick(ALL_TYPES));
    assertSameBytes((await part.pointer.read()) as Uint8Array, part.get(), 'a view');
    for (const { name, owner, bytes } of sides) assertSameBytes(await owner.read(), bytes, name);
  }

  // A specialized shader is compiled in the background, and serves only the next such program.
  using census = edges.length > 0 ? new Census(device, []) : undefined;
  async function runWarm(setup: number[], program: Program, log: string[]) {
    do {
      log.length = 0;
      await run(setup, program, log);
    } while (await census?.compiled());
  }
  await assertPrograms(programs(Object.keys(OPERATIONS), 1, 6), runWarm, { seed, numRuns });
}
