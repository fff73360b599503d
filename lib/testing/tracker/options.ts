// The options that every check and tracker takes.

import { isDevice, wrongType } from '../../core/checks.js';
import type { Leak } from '../../core/errors.js';

export interface TrackOptions {
  /**
   * Counts this device's raw buffers, textures and query sets too, whoever makes them. `'all'` is
   * every device, whoever made it and when, and includes what other tasks and timers allocate.
   */
  readonly device?: GPUDevice | 'all' | undefined;
  /** What is not to be reported: whole labels and patterns of labels, or a test of each leak. */
  readonly ignore?: readonly (string | RegExp)[] | ((leak: Leak) => boolean) | undefined;
  /** Also counts a batch with unsubmitted work, and an undisposed pool or arena that keeps memory. */
  readonly strict?: boolean | undefined;
}

/** @internal */
export const TRACK_OPTIONS = ['device', 'ignore', 'strict'] as const;

/** @internal Gives just these options of an object that may have more. Throws for a wrong one. */
export function checkTrackOptions({ device, ignore, strict }: TrackOptions): TrackOptions {
  if (device !== undefined && device !== 'all' && !isDevice(device)) {
    wrongType('the device', "a GPUDevice or 'all'", device);
  }
  if (ignore !== undefined && typeof ignore !== 'function') {
    if (!Array.isArray(ignore)) wrongType('ignore', 'an array or a function', ignore);
    for (const each of ignore as unknown[]) {
      // A regular expression may be from another realm, as under Jest.
      const isPattern = Object.prototype.toString.call(each) === '[object RegExp]';
      if (typeof each !== 'string' && !isPattern) {
        wrongType('each element of ignore', 'a label or a RegExp', each);
      }
    }
  }
  if (strict !== undefined && typeof strict !== 'boolean') wrongType('strict', 'a boolean', strict);
  return { device, ignore, strict };
}

/** @internal */
export function isIgnored(leak: Leak, ignore: NonNullable<TrackOptions['ignore']>): boolean {
  if (typeof ignore === 'function') return ignore(leak);
  // Unlike `test`, `search` does not depend on where a global pattern last matched.
  return ignore.some((each) =>
    typeof each === 'string' ? each === leak.label : leak.label.search(each) >= 0,
  );
}
