// The library's work on its way into one encoder of a user's, whichever `recordInto` scope it came through.
// Operations wait in a log, so that they can be merged, until the user next calls the encoder.

import { RecordedWork } from '../commands/recorded-work.js';
import { fail, named } from '../core/errors.js';
import { RangeMap } from '../core/range-map.js';
import type { DeviceState } from '../device/device-state.js';
import type { UniformPages, UploadPages } from '../staging/pages.js';
import { SMALLEST_SCRATCH } from '../staging/scratch-pool.js';
import { Observer } from '../usage/observer.js';
import type { PendingFrees } from '../usage/pending-frees.js';
import type { Recording } from '../usage/recording.js';
import { READ, type Tracked, type TrackedResource } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import type { Dependent } from '../usage/usage-scope.js';
import { CommandTarget } from './command-target.js';
import { EncoderLog } from './encoder-log.js';
import { FULL, Timeline } from './timeline.js';

/** A device's recorders that have an open `recordInto` scope. */
class OpenRecorders {
  readonly all = new Set<EncoderRecorder>();
}

export class EncoderRecorder extends CommandTarget {
  readonly #shared: EncoderLog;
  readonly #timeline: Timeline;
  readonly #frees: PendingFrees;
  #policies = 0;
  /** What the open scopes have written, as far as the journal has been looked at. Few are ever asked. */
  #written: Map<TrackedResource, RangeMap<true>> | null = null;
  #journalSeen = 0;

  private constructor(
    device: DeviceState,
    readonly recording: Recording,
  ) {
    super(device, device.get(EncoderLog).log, SMALLEST_SCRATCH, false);
    this.#shared = device.get(EncoderLog);
    this.#timeline = device.get(Timeline);
    this.#frees = device.get(UsageTracker).frees;
    recording.scope.dependents.push(recycling(this.uploads, this.uniforms));
  }

  static of(device: DeviceState, encoder: GPUCommandEncoder): EncoderRecorder {
    const recording = device.get(Observer).recordingOf(encoder);
    return (recording.recorder ??= new EncoderRecorder(device, recording)) as EncoderRecorder;
  }

  addPolicy(): void {
    if (this.#policies++ > 0) return;
    this.#journalSeen = this.recording.scope.journal.length;
    this.device.get(OpenRecorders).all.add(this);
  }

  removePolicy(): void {
    this.flush();
    if (--this.#policies > 0) return;
    this.#written = null;
    this.device.get(OpenRecorders).all.delete(this);
  }

  begin(): CommandTarget {
    const { scope, isFinished } = this.recording;
    this.#timeline.checkOutsideCallback();
    if (scope.isPassOpen || isFinished) {
      const why = isFinished
        ? 'it is finished. Record into another'
        : 'it has a pass open. End the pass first';
      fail('usage', `Cannot record into ${scope.name}: ${why}.`);
    }
    this.#shared.takeFor(this);
    this.log.scope = scope.isOpen ? scope : null;
    if (!scope.hasCommands && scope.isOpen) scope.startCommand();
    this.#frees.enter();
    return this;
  }

  end(): void {
    const { recording, log } = this;
    // If a pass is open unseen, encoding now makes the encoder invalid. Later it would go unnoticed.
    if (recording.mayHaveUnseenPass || log.commandCount >= FULL.commands) this.flush();
    recording.mayHaveUnseenPass = false;
    this.#frees.leave();
  }

  keepUntilSubmit(dependent: Dependent): void {
    this.recording.scope.dependents.push(dependent);
  }

  endPart(): void {
    // Only the user can submit this work.
  }

  flush(): void {
    const { device, log, recording } = this;
    if (log.commandCount === 0 || !this.#shared.isHeldBy(this)) return;
    const { scope, encoder } = recording;
    recording.isSuspended = true;
    try {
      if (scope.isOpen) device.ownCall(() => this.encode(encoder as GPUCommandEncoder));
    } finally {
      recording.isSuspended = false;
      const work = log.reset();
      work.dropObjects();
      // A scope closes under its recorder only when the device is lost.
      if (scope.isOpen) scope.journal.push(work);
      else recycling(this.uploads, this.uniforms).scopeClosed(false);
    }
  }

  /** Whether an open scope has recorded a write to some of these addresses. */
  writes(resource: TrackedResource, start: number, end: number): boolean {
    const { scope } = this.recording;
    if (!scope.isOpen) return false;
    this.flush();
    const written = (this.#written ??= new Map<TrackedResource, RangeMap<true>>());
    for (const work of scope.journal.slice(this.#journalSeen)) {
      if (!(work instanceof RecordedWork)) continue;
      for (const access of [...work.commands()].flatMap(({ accesses }) => accesses)) {
        if (access.mode === READ) continue;
        if (!written.has(access.resource)) written.set(access.resource, new RangeMap());
        written.get(access.resource)!.set(access.start, access.end, true);
      }
    }
    this.#journalSeen = scope.journal.length;
    return (written.get(resource)?.within(start, end).length ?? 0) > 0;
  }
}

/** A function of its own, so that what the scope holds does not lead to the encoder. */
function recycling(uploads: UploadPages, uniforms: UniformPages): Dependent {
  return {
    scopeClosed() {
      uploads.recycle();
      uniforms.recycle();
    },
  };
}

/** Refuses to read what an open `recordInto` scope has yet to write, which the read would overtake. */
export function checkNoRecordedWrite(
  device: DeviceState,
  resource: TrackedResource,
  tracked: Tracked | null,
  start: number,
  end: number,
  label: string,
): void {
  // A view of a whole slab has no record of what is done to its blocks.
  const isSlab = tracked === resource && resource.hasBlocks;
  if (!isSlab && (tracked?.writers ?? 0) + resource.writers === 0) return;
  for (const recorder of device.get(OpenRecorders).all) {
    if (!recorder.writes(resource, start, end)) continue;
    fail(
      'usage',
      `Cannot read or map ${named(label)}: an open recordInto scope has work on it. Submit ${recorder.recording.scope.name} first.`,
    );
  }
}
