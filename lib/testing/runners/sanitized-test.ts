// `sanitize: true` in a test runner. Devices are watched from the set-up on, and not only during each
// test, so that the groups which `beforeAll` makes are known.

import type { GpuPtrError } from '../../core/errors.js';
import { misuseError, unseenError } from '../report/finding-error.js';
import { Session } from '../sanitizer/session.js';
import { merged, Tally, withoutIgnored } from '../sanitizer/tally.js';
import type { TrackOptions } from '../tracker/options.js';
import { UsageWatch } from '../usage/usage-watch.js';
import { isDeclaringJestFile } from './circus.js';

let watch: UsageWatch | null = null;

export function watchFromNowOn(): void {
  watch ??= new UsageWatch();
  // Jest gives each file a new copy of this module, but the same classes of WebGPU.
  const { afterAll } = globalThis as { afterAll?: (hook: () => void) => void };
  if (isDeclaringJestFile()) afterAll?.(stopWatching);
}

export function stopWatching(): void {
  watch?.end();
  watch = null;
}

export class SanitizedTest {
  readonly #tally = new Tally();
  readonly #session: Session;

  /** `sees` says whether the running code is this test's. */
  constructor(sees: () => boolean) {
    // The program may have loaded WebGPU since the set-up.
    (watch ??= new UsageWatch()).findClasses();
    this.#session = new Session((sighting) => this.#tally.add(sighting), { sees });
  }

  end(): void {
    this.#session.end();
  }

  /** A function in `ignore` is a test of leaks, so only lists count here. */
  findMisuse(options: readonly TrackOptions[]): GpuPtrError | undefined {
    const ignored = options.flatMap(({ ignore }) => (typeof ignore === 'object' ? ignore : []));
    const sightings = merged(withoutIgnored(this.#tally.list(), ignored));
    return misuseError(sightings) ?? unseenError(sightings);
  }
}
