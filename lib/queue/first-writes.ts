// Memory that is set up by `recordInto` has no contents until that encoder is submitted. Until then it
// holds its last owner's bytes, so work that would run earlier may not use it.

import { GpuPtrError, named } from '../core/errors.js';
import type { DeviceState } from '../device/device-state.js';
import type { FirstWrite, Tracked } from '../usage/tracked.js';
import { checkBeforeEncoders, type UsageScope } from '../usage/usage-scope.js';
import type { Executor } from './command-target.js';
import { Timeline } from './timeline.js';

/**
 * Notes that some addresses get their first contents from the scope's encoder. If that is dropped, they
 * fail, unless they `areValid` without it.
 */
export function addFirstWrite(
  device: DeviceState,
  tracked: Tracked,
  write: FirstWrite,
  areValid = false,
): void {
  const { scope, start, end, isExclusive } = write;
  if (start === end || !scope.isOpen) return;
  const latest = tracked.firstWrites?.at(-1);
  if (latest?.scope === scope && latest.end === start && !latest.isExclusive && !isExclusive) {
    latest.end = end;
    return;
  }
  (tracked.firstWrites ??= []).push(write);
  scope.dependents.push({
    scopeClosed(wasSubmitted) {
      const rest = tracked.firstWrites!.filter((each) => each !== write);
      tracked.firstWrites = rest.length > 0 ? rest : null;
      if (wasSubmitted || areValid || tracked.isFreed) return;
      const message = `The first contents of ${named(tracked.label)} were recorded into ${scope.name}, which was dropped.`;
      const extent = { start, end: write.end, runs: null };
      device.get(Timeline).results.addLostWrite(tracked, extent, new GpuPtrError('usage', message));
    },
  });
}

/** Notes what a new block or texture has to do with the encoder that it was made for. */
export function claimForEncoder(
  device: DeviceState,
  tracked: Tracked,
  scope: UsageScope,
  { isFromEncoder, isWritten }: { isFromEncoder: boolean; isWritten: boolean },
): void {
  const { start, end } = tracked;
  addFirstWrite(
    device,
    tracked,
    { scope, start, end, isExclusive: isFromEncoder, isProvisional: !isFromEncoder && !isWritten },
    !isWritten,
  );
}

/** Refuses an operation on some addresses if it would run before their first contents. */
export function checkAfterFirstWrites(
  { scope }: Executor,
  tracked: Tracked,
  start: number,
  end: number,
  writes: boolean,
): void {
  if (scope) scope.checkOrder(tracked, start, end);
  else checkBeforeEncoders(tracked, start, end, writes);
}
