const litter = [];

/** Frees `thing` after the test. The suite's own check watches what tests leak on purpose too. */
export function leak<T>(thing: T): T {
  litter.push(thing);
  return thing;
}

afterEach(() => litter.splice(0).forEach((thing) => (thing.dispose ?? thing.destroy).call(thing)));
