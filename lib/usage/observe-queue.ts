// Keeps a user's calls on the queue in order with the timeline, and closes the scopes that they submit.

import { GUARDS } from '../device/getter-guards.js';
import type { Method } from '../device/patch.js';
import type { Extent } from './access-list.js';
import { Recording, type Wrappers } from './recording.js';
import { recordOf, TrackedTexture } from './records.js';
import { ORIGIN_KEYS, SIZE_KEYS, texelExtent, tripleOf } from './texel-extent.js';
import { TrackedBuffer } from './tracked-buffer.js';
import { clock, WRITE, type Tracked } from './tracked.js';
import type { UsageTracker } from './tracker.js';
import { checkBeforeEncoders, checkNotFreed, type UsageScope } from './usage-scope.js';

export function queueWrappers(tracker: UsageTracker): Wrappers {
  const { frees } = tracker;

  /** Makes a call that writes some addresses of `tracked`, after the pending work that uses them. */
  function write(tracked: Tracked, extent: () => Extent, call: () => unknown): unknown {
    if (tracked.firstWrites) checkBeforeEncoders(tracked, extent().start, extent().end, true);
    frees.enter();
    try {
      if (tracker.timeline?.uses(tracked.resource)) tracker.timeline.flush();
      const result = call();
      tracker.timeline?.userWrote(tracked, extent);
      return result;
    } finally {
      frees.leave();
    }
  }

  const writeTexels = (destinationAt: number, sizeAt: number) => (original: Method) =>
    function (this: unknown, ...args: never[]): unknown {
      const {
        texture,
        mipLevel = 0,
        aspect,
        origin,
      } = (args[destinationAt] ?? {}) as GPUTexelCopyTextureInfo;
      const record = recordOf(texture);
      if (!(record instanceof TrackedTexture)) {
        // Pending work may still reach it through a view.
        if (tracker.timeline?.isBlind) tracker.timeline.flush();
        return original.apply(this, args);
      }
      const extent = (): Extent =>
        texelExtent(
          texture.format,
          mipLevel,
          aspect,
          tripleOf(origin, ORIGIN_KEYS, 0),
          tripleOf(args[sizeAt], SIZE_KEYS, 1),
        );
      return write(checkNotFreed(record.current), extent, () => original.apply(this, args));
    };

  function writeBuffer(
    queue: unknown,
    original: Method,
    buffer: TrackedBuffer,
    args: never[],
  ): unknown {
    const [, start, data, first = 0, count] = args as unknown as [
      GPUBuffer,
      number,
      Uint8Array,
      number?,
      number?,
    ];
    const unit = data?.BYTES_PER_ELEMENT ?? 1;
    const end = start + (count === undefined ? data?.byteLength - first * unit : count * unit);
    const { tracked } = buffer.use(start, end, WRITE);
    return write(
      checkNotFreed(tracked),
      () => ({ start, end, runs: null }),
      () => original.apply(queue, args),
    );
  }

  /** Tells the listener of each call that succeeds. */
  const telling = (name: 'writeTexture' | 'copyExternalImageToTexture', method: Method): Method =>
    function (...args) {
      method.apply(this, args);
      tracker.listener?.[name](args);
    };

  return {
    writeBuffer: (original) =>
      function (...args) {
        const buffer = recordOf(args[0]);
        const isTracked = buffer instanceof TrackedBuffer;
        if (isTracked && buffer.isKnownToLibrary) {
          writeBuffer(this, original, buffer, args);
        } else {
          const { timeline } = tracker;
          // The pending work can use a buffer that the library has never seen only through a user's pass.
          if (isTracked ? timeline?.uses(buffer) : timeline?.isBlind) timeline!.flush();
          original.apply(this, args);
        }
        tracker.listener?.writeBuffer(args);
      },
    writeTexture: (original) =>
      telling('writeTexture', GUARDS.GPUQueue.writeTexture(writeTexels(0, 3)(original))),
    copyExternalImageToTexture: (original) =>
      telling('copyExternalImageToTexture', writeTexels(1, 2)(original)),
    onSubmittedWorkDone: (original) =>
      function (...args) {
        tracker.timeline?.flush();
        return original.apply(this, args);
      },
    submit: (original) =>
      function (given: Iterable<GPUCommandBuffer>) {
        // The iterable may be one that can be read only once.
        const all = [...given];
        const scopes = all.map((commands) => (recordOf(commands) as Recording | undefined)?.scope);
        checkOrder(scopes);
        tracker.hasSeenSubmit = true;
        frees.enter();
        try {
          tracker.timeline?.flush();
          tracker.beforeUserSubmit?.();
          if (tracker.listener) all.push(...tracker.listener.submitting(scopes));
          const result = original.call(this, all as never);
          scopes.forEach((scope, at) => {
            tracker.timeline?.userSubmitted(scope?.journal ?? [], scope?.blindUntil ?? clock.now);
            if (scope) scope.close(true);
            else tracker.reportUnseenSubmit(all[at]!.label);
          });
          return result;
        } finally {
          frees.leave();
        }
      },
  };
}

/** Refuses commands that would run before the first contents of memory that they use. */
function checkOrder(scopes: readonly (UsageScope | undefined)[]): void {
  if (!scopes.some((scope) => scope?.prerequisites)) return;
  const earlier = new Set<UsageScope | undefined>();
  for (const scope of scopes) {
    scope?.checkPrerequisites(earlier);
    earlier.add(scope);
  }
}
