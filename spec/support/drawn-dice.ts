// Random programs that shrink. A step's first choices are numbers that fast-check draws, so after a
// failure it can drop whole steps, and lower each size and offset of the rest by itself.

import fc from 'fast-check';
import { Dice } from './dice.js';

const ROLL_RANGE = 2 ** 16;
/** Enough for an operation on two views. A burst takes the rest of its choices from a seed. */
const ROLLS = 32;
/** Shrinking stops after this many runs, so that a failure is reported before its test times out. */
const MAX_SHRINKS = 1000;

export const rolls = fc.noBias(fc.tuple(...Array(ROLLS).fill(fc.nat(ROLL_RANGE - 1))));

/** A step that shrinking has dropped is null. */
export type Program = ([name: string, rolls: number[]] | null)[];

export function programs(names: string[], minLength: number, maxLength = minLength) {
  const step = fc.tuple(fc.noBias(fc.constantFrom(...names)), rolls);
  const droppable = fc.option(step, { freq: 1000 });
  return fc.array(droppable, { minLength, maxLength, size: 'max' }) as fc.Arbitrary<Program>;
}

/** A smaller roll gives a smaller choice. */
export class DrawnDice extends Dice {
  readonly #rolls: readonly number[];
  #used = 1;

  constructor(rolls: readonly number[], edges: readonly number[] = []) {
    super(rolls[0], edges);
    this.#rolls = rolls;
  }

  below(bound: number): number {
    if (this.#used === this.#rolls.length) return super.below(bound);
    // The seed supplies the low bits of a choice that has more outcomes than a roll.
    const fraction = bound > ROLL_RANGE ? super.below(ROLL_RANGE) / ROLL_RANGE : 0;
    return Math.floor(((this.#rolls[this.#used++] + fraction) / ROLL_RANGE) * bound);
  }
}

/**
 * Runs programs, each after a setup of its own, and rejects with the smallest one that fails. `run`
 * adds a line to `log` for each thing that it does, and the error ends with those of that program.
 */
export async function assertPrograms(
  arbitrary: fc.Arbitrary<Program>,
  run: (setup: number[], program: Program, log: string[]) => Promise<void>,
  parameters: Pick<fc.Parameters<[Program, number[]]>, 'seed' | 'numRuns' | 'examples'>,
) {
  let failure: { cause: Error; log: string[] } | undefined;
  let shrinks = 0;
  const property = fc.asyncProperty(arbitrary, rolls, async (program, setup) => {
    fc.pre(!failure || ++shrinks <= MAX_SHRINKS);
    const log: string[] = [];
    await run(setup, program, log).catch((cause) => {
      failure = { cause, log };
      throw cause;
    });
  });
  const { failed, seed, numRuns, numShrinks } = await fc.check(property, parameters);
  if (!failed) return;
  const { cause, log } = failure;
  const origin = `Run ${numRuns} of seed ${seed} failed. After ${numShrinks} shrinks it is:`;
  throw new Error([cause.message, origin, ...log].join('\n  '), { cause });
}
