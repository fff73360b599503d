import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

export const macrotask = () => new Promise((resolve) => setTimeout(resolve, 0));

const registry = new FinalizationRegistry((marker: { isFinalized }) => (marker.isFinalized = true));

/** Drops an object, and gives a marker that says when its finalizer has run. */
function dropSomething() {
  const marker = { isFinalized: false };
  registry.register({}, marker);
  return marker;
}

/** Collects garbage and lets finalizers run, a few times, since each round can free more. */
export async function collect(rounds = 3) {
  for (let round = 0; round < rounds; round++) {
    const marker = dropSomething();
    await macrotask();
    // V8 runs one registry's finalizers in each task, and those of earlier test files may be ahead.
    for (let task = 0; task === 0 || !marker.isFinalized; task++) {
      if (task % 50 === 0) gc();
      await macrotask();
    }
  }
}
