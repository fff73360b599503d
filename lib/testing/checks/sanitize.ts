import { checkFunction } from '../../core/checks.js';
import type { Finding } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { misuseError, swallowedError, unseenError } from '../report/finding-error.js';
import { Session } from '../sanitizer/session.js';
import { SubmitReceipts } from '../sanitizer/submit-receipts.js';
import { merged, Tally, withoutIgnored, type Sighting } from '../sanitizer/tally.js';
import { checkTrackOptions, type TrackOptions } from '../tracker/options.js';
import { listen } from '../usage/events.js';
import { UsageWatch } from '../usage/usage-watch.js';
import { showInReports } from './track-memory.js';

export interface SanitizeOptions {
  /** The one device to watch. It is `'all'` by default. */
  readonly device?: GPUDevice | 'all' | undefined;
  /**
   * What is not to be reported: a list or a test of each finding. The list has whole labels, patterns
   * of labels, and `{ frame }`, which is a part or a pattern of any frame in the finding's stacks.
   */
  readonly ignore?:
    | readonly (string | RegExp | { readonly frame: string | RegExp })[]
    | ((finding: Finding) => boolean)
    | undefined;
}

/**
 * Runs `body`, and rejects with `misuse` if any WebGPU code meanwhile used memory after it was freed,
 * overwrote bytes that an unsubmitted command was to get, or had the library read uninitialized
 * memory. The error has `findings`. If `body` throws and there are findings, its error is their `cause`.
 *
 * It sees every task and timer. Have `body` make the bind groups too, since WebGPU does not say what an
 * older one binds.
 *
 * @throws `usage` for a wrong option. It rejects with `usage` where there is no WebGPU or where it could
 * not tell whether a write or a submit was misuse, and with `device-lost` if a device was lost.
 * @example
 * ```ts
 * await sanitize(async () => {
 *   using sums = makeUnique(pool, Float32Array, 256, { uninitialized: true });
 *   await sums.read(); // A finding: nothing has written it.
 * });
 * ```
 */
export function sanitize<T>(body: () => T, options: SanitizeOptions = {}): Promise<Awaited<T>> {
  checkFunction('the body', body);
  checkOptions(options, ['device', 'ignore']);
  const { device, ignore } = checkSanitizeOptions(options);
  return (async (): Promise<Awaited<T>> => {
    const watch = new UsageWatch(device);
    const tally = new Tally();
    const session = new Session((sighting) => tally.add(sighting), {
      device: device === 'all' ? undefined : device,
    });
    const receipts = new SubmitReceipts(device);
    const stopReceipts = listen(receipts);
    const run = async (): Promise<Awaited<T>> => {
      try {
        return await body();
      } finally {
        await watch.errorsReported();
        session.end();
        stopReceipts();
      }
    };
    const [outcome] = await Promise.allSettled([watch.check.during(run)]);
    watch.end();
    const sightings = merged(withoutIgnored(tally.list(), ignore));
    showInReports(sightings);
    const swallowedAt = await receipts.end();
    const result = verdictOf<Awaited<T>>(sightings, outcome);
    if (swallowedAt !== undefined) throw swallowedError(swallowedAt);
    return result;
  })();
}

/** @internal */
export function checkSanitizeOptions({
  device = 'all',
  ignore,
}: SanitizeOptions): SanitizeOptions & { device: GPUDevice | 'all' } {
  checkTrackOptions({ device, ignore } as TrackOptions);
  return { device, ignore };
}

/** @internal Misuse comes before any other failure, of which it may well be the reason. */
export function verdictOf<T>(sightings: readonly Sighting[], outcome: PromiseSettledResult<T>): T {
  const misuse = misuseError(
    sightings,
    outcome.status === 'rejected' ? { cause: outcome.reason } : {},
  );
  if (misuse) throw misuse;
  if (outcome.status === 'rejected') throw outcome.reason;
  const unseen = unseenError(sightings);
  if (unseen) throw unseen;
  return outcome.value;
}
