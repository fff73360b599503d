import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

export const macrotask = () => new Promise((resolve) => setTimeout(resolve, 0));

/** Collects garbage and lets finalizers run, a few times, since each round can free more. */
export async function collect(rounds = 3) {
  for (let round = 0; round < rounds; round++) {
    await macrotask();
    gc();
    await macrotask();
  }
}
