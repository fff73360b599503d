// Tells churn from a cache that fills late. Only what a line makes in each of two rounds is churn.

import { checkFunction } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { churnError } from '../report/finding-error.js';
import { suspendQuarantine } from '../sanitizer/session.js';
import { merged, storyOf, withoutIgnored, type Sighting } from '../sanitizer/tally.js';
import { Check } from '../tracker/check.js';
import { classesOrFail } from '../tracker/device-methods.js';
import { Creations } from '../usage/creations.js';
import { checkRounds, type Rounds } from './check-growth.js';
import { checkSanitizeOptions, type SanitizeOptions } from './sanitize.js';
import { showInReports } from './track-memory.js';

export interface CheckChurnOptions extends SanitizeOptions {
  /** How many runs come first, in which caches may fill. 2 by default. */
  readonly warmUp?: number | undefined;
  /** How many runs each of the two rounds has. 4 by default. */
  readonly runs?: number | undefined;
}

/**
 * Runs `step` again and again, and rejects with `churn` if, after the warm-up, some line makes buffers,
 * textures, query sets, views, bind groups, samplers, bundles, shaders or pipelines in each of two
 * rounds. The error has `findings`. What cannot be kept passes: the view of a canvas's texture, and a
 * group that binds that or a video's frame.
 *
 * It sees every task and timer. If `step` throws, that is the rejection.
 *
 * @throws `usage` or `range` for a wrong option. It rejects with `usage` where there is no WebGPU, and
 * with `device-lost` if a device was lost.
 * @example
 * ```ts
 * await checkChurn(() => {
 *   using sums = makeUnique(pool, Float32Array, 256); // With `device` for `pool`, this is churn.
 *   dispatch(device, pipeline, [a, sums], 4);
 * });
 * ```
 */
export function checkChurn(step: () => unknown, options: CheckChurnOptions = {}): Promise<void> {
  checkFunction('the step', step);
  checkOptions(options, ['device', 'ignore', 'warmUp', 'runs']);
  const rounds = checkRounds(options);
  const { device, ignore } = checkSanitizeOptions(options);
  return (async () => {
    const classes = classesOrFail();
    const check = new Check({ device, sees: () => false });
    const creations = new Creations(classes, device === 'all' ? undefined : device, (made) =>
      check.offer(made),
    );
    const resume = suspendQuarantine();
    const churn = await check
      .during(() => steadyChurn(step, rounds, () => creations.tally.drain(), ignore))
      .finally(() => (creations.end(), resume()));
    showInReports(churn);
    if (churn.length > 0) throw churnError(churn, rounds);
  })();
}

/** @internal `madeSince` gives what has been made since it was last called. */
export async function steadyChurn(
  step: () => unknown,
  { warmUp, runs }: Rounds,
  madeSince: () => Sighting[] | Promise<Sighting[]>,
  ignore: SanitizeOptions['ignore'],
): Promise<Sighting[]> {
  const after = async (count: number): Promise<Sighting[]> => {
    for (let run = 0; run < count; run++) await step();
    return withoutIgnored(await madeSince(), ignore);
  };
  await after(warmUp);
  const rounds = [await after(runs), await after(runs)];
  const stories = rounds.map((round) => new Set(round.map(storyOf)));
  return merged(rounds.flat().filter((made) => stories.every((each) => each.has(storyOf(made)))));
}
