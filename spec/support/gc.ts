import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

export const macrotask = () => new Promise((resolve) => setTimeout(resolve, 0));

const registry = new FinalizationRegistry((finalized: () => void) => finalized());

/** Collects garbage and lets finalizers run, a few times, since each round can free more. */
export async function collect(rounds = 3) {
  for (let round = 0; round < rounds; round++) {
    await macrotask();
    let isFinalized = false;
    registry.register({}, () => (isFinalized = true));
    gc();
    // V8 runs one registry's finalizers in each task, and those of earlier test files may be ahead.
    do await macrotask();
    while (!isFinalized);
  }
}
