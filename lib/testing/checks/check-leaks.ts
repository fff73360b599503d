import { checkFunction, checkInteger } from '../../core/checks.js';
import { GpuPtrError, named } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { isWithin, runMarked } from '../tracker/async-scope.js';
import { Check, type CheckOptions } from '../tracker/check.js';
import type { Ledger } from '../tracker/ledger.js';
import { checkTrackOptions, TRACK_OPTIONS, type TrackOptions } from '../tracker/options.js';
import { assertNoLeaks } from '../report/leak-error.js';

export interface CheckLeaksOptions extends TrackOptions {
  /** Also fails the check if more bytes than this were ever live at once. */
  readonly maxPeakBytes?: number | undefined;
}

/**
 * Runs `body`, and rejects with `leak` if an owner or `malloc` that it made still holds memory at the
 * end, or if a raw buffer, texture or query set that its own code made was not destroyed.
 * If `body` throws, that is the rejection. In Node, overlapping checks each see only their own
 * body's allocations, unless `device` is `'all'`.
 *
 * @throws `usage` or `range` for a wrong option. It rejects with `device-lost` if a device was lost.
 * @example
 * ```ts
 * await checkLeaks(async () => {
 *   using data = makeUnique(device, Float32Array.of(1, 2, 3));
 *   await data.read();
 * });
 * ```
 */
export function checkLeaks<T>(body: () => T, options: CheckLeaksOptions = {}): Promise<Awaited<T>> {
  checkFunction('the body', body);
  checkOptions(options, [...TRACK_OPTIONS, 'maxPeakBytes']);
  const maxPeakBytes = checkMaxPeakBytes(options);
  return runChecked(body, checkTrackOptions(options)).then(([result, ledger]) => {
    assertNoLeaks(ledger);
    assertPeakWithin(ledger, maxPeakBytes);
    return result;
  });
}

/** @internal */
export function checkMaxPeakBytes({ maxPeakBytes }: CheckLeaksOptions): number {
  return maxPeakBytes === undefined ? Infinity : checkInteger('maxPeakBytes', maxPeakBytes);
}

/** @internal */
export function assertPeakWithin({ peakBytes }: Ledger, maxPeakBytes: number): void {
  if (peakBytes <= maxPeakBytes) return;
  const message =
    `Nothing leaked, but ${peakBytes} bytes were live at once and maxPeakBytes is ` +
    `${maxPeakBytes}. Free memory sooner, or raise it.`;
  throw new GpuPtrError('leak', message, { leaks: [] });
}

/**
 * Runs `body` once for each allocation that it makes, with that one throwing `out-of-memory`, and
 * then once undisturbed. Resolves to the number of failures.
 *
 * @throws `usage` for a wrong option. It rejects with `leak` if any run leaks.
 */
export function checkAllocationFailures(
  body: () => unknown,
  options: TrackOptions = {},
): Promise<number> {
  checkFunction('the body', body);
  checkOptions(options, TRACK_OPTIONS);
  return failEachInTurn(body, checkTrackOptions(options));
}

async function failEachInTurn(body: () => unknown, options: TrackOptions): Promise<number> {
  for (let doomed = 1; ; doomed++) {
    let made = 0;
    let failure = '';
    const allocating = (label: string, byteLength: number): void => {
      if (++made !== doomed) return;
      failure = `Allocation ${doomed}, the ${byteLength} bytes of ${named(label)}, was made to fail.`;
      throw new GpuPtrError('out-of-memory', failure);
    };
    const attempt = async (): Promise<void> => {
      try {
        await body();
      } catch (error) {
        if (!failure) throw error;
      }
    };
    const [, ledger] = await runChecked(attempt, { ...options, allocating });
    assertNoLeaks(ledger, failure);
    if (made < doomed) return made;
  }
}

/**
 * @internal Runs `body` under a check that sees only its work, which carries `mark`. A check of all
 * devices sees every task's work, since an engine's frame loop was started before it.
 */
export async function runChecked<T>(
  body: () => T,
  options: CheckOptions,
  mark: object = {},
): Promise<[Awaited<T>, Ledger]> {
  const seesAll = options.device === 'all';
  const check = new Check({ ...options, sees: (scope) => seesAll || isWithin(scope, mark) });
  return [await check.during(() => runMarked(mark, body)), check.ledger];
}
