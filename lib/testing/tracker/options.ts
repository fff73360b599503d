// The options that every check and tracker takes.

import { isDevice, wrongType } from '../../core/checks.js';
import type { Leak } from '../../core/errors.js';
import { outsideLibrary } from '../stacks/frames.js';

export interface TrackOptions {
  /**
   * Counts the raw buffers, textures and query sets of this device, whoever makes them. `'all'` is
   * every device, and includes what other tasks and timers allocate. Without it, those count that the
   * program's own code makes on any device, and not those that are made inside a package.
   */
  readonly device?: GPUDevice | 'all' | undefined;
  /** If false, raw resources do not count, and only gpu-ptr's own objects do. */
  readonly raw?: boolean | undefined;
  /**
   * What is not to be reported: a list or a test of each leak. The list has whole labels, patterns of
   * labels, and `{ frame }`, which is a part or a pattern of any frame in the stack, an engine's too.
   */
  readonly ignore?:
    | readonly (string | RegExp | { readonly frame: string | RegExp })[]
    | ((leak: Leak) => boolean)
    | undefined;
  /** Also counts a batch with unsubmitted work, and an undisposed pool or arena that keeps memory. */
  readonly strict?: boolean | undefined;
}

/** @internal */
export const TRACK_OPTIONS = ['device', 'raw', 'ignore', 'strict'] as const;

/** @internal Gives just these options of an object that may have more. Throws for a wrong one. */
export function checkTrackOptions({ device, raw, ignore, strict }: TrackOptions): TrackOptions {
  if (device !== undefined && device !== 'all' && !isDevice(device)) {
    wrongType('the device', "a GPUDevice or 'all'", device);
  }
  if (ignore !== undefined && typeof ignore !== 'function') {
    if (!Array.isArray(ignore)) wrongType('ignore', 'an array or a function', ignore);
    for (const each of ignore as ({ frame?: unknown } | null)[]) {
      // Every frame contains the empty string, which would turn the check off.
      if (!isPattern(each) && !(each?.frame && isPattern(each.frame))) {
        wrongType('each element of ignore', 'a label, a RegExp or { frame }', each);
      }
    }
  }
  for (const [name, flag] of Object.entries({ raw, strict })) {
    if (flag !== undefined && typeof flag !== 'boolean') wrongType(name, 'a boolean', flag);
  }
  return { device, raw, ignore, strict };
}

/** @internal */
export type Ignore<T> =
  readonly (string | RegExp | { readonly frame: string | RegExp })[] | ((subject: T) => boolean);

/** @internal `stack` has every frame that was captured, where the leak has only the user's. */
export function isIgnored<T extends { readonly label: string }>(
  leak: T,
  stack: string,
  ignore: Ignore<T>,
): boolean {
  if (typeof ignore === 'function') return ignore(leak);
  // Unlike `test`, `search` does not depend on where a global pattern last matched.
  return ignore.some((each) => {
    if (typeof each === 'string') return each === leak.label;
    if (!('frame' in each)) return leak.label.search(each) >= 0;
    const { frame: wanted } = each;
    return outsideLibrary(stack).some((frame) =>
      typeof wanted === 'string' ? frame.includes(wanted) : frame.search(wanted) >= 0,
    );
  });
}

/** A regular expression may be from another realm, as under Jest. */
function isPattern(value: unknown): boolean {
  return typeof value === 'string' || Object.prototype.toString.call(value) === '[object RegExp]';
}
