// What the library knows of a buffer or a texture that it works with. WebGPU hands out a normal-looking
// object even if making it failed, and says so later.

import { MiB } from '../core/alignment.js';
import { GpuPtrError, named } from '../core/errors.js';
import { errorReports, runReporting } from '../core/reports.js';
import { Caches, type Suspect } from '../device/caches.js';
import type { DeviceState } from '../device/device-state.js';
import { clock, type TrackedResource } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';

/**
 * Marks the descriptors of the library's own buffers and textures, so that a leak check which wraps
 * `createBuffer` does not count them as raw ones. It is registered, so that it also works between
 * two copies of the package.
 */
export const MADE_BY_LIBRARY = Symbol.for('gpu-ptr.madeByLibrary');

/** A resource of this size may well be refused, so its work is kept apart until it is known to exist. */
const LARGE = 4 * MiB;

// An operation's _hazards_ are bits that say how it could make a submit fail.

/** The user could map or destroy an operand without the library knowing, so it cannot wait. */
export const UNGUARDED = 1;
/** An operand is known to have failed. */
export const FAILED = 2;
/** Large new resources take the other bits in turn. */
const FIRST_NEW_BIT = 2;
const NEW_BITS = 28;
let largeCount = 0;

export const SETTLED = Promise.resolve();

/** Why a resource cannot be used. */
export interface ResourceFailure {
  /** One that was destroyed, or is another device's, is a `gpu-error`. A refused descriptor is `usage`. */
  readonly code: 'out-of-memory' | 'gpu-error' | 'usage';
  readonly cause: unknown;
}

export abstract class GpuResource implements Suspect {
  abstract readonly raw: GPUBuffer | GPUTexture;
  abstract readonly tracked: TrackedResource;
  /** Resolves once `failure` is final. */
  checked = SETTLED;
  /** It is set once WebGPU has said so. */
  failure: ResourceFailure | null = null;
  /** The time at which a promise first rejected with that failure. */
  reportedAt = Infinity;
  /** False once it has failed, or may have. Its present users keep it, but it gets no new ones. */
  reusable = true;
  /** What it adds to the hazards of an operation. */
  hazards = 0;
  #weakSelf: WeakRef<GpuResource> | null = null;

  protected constructor(
    readonly device: DeviceState,
    readonly size: number,
    public label: string,
  ) {}

  get hasEscaped(): boolean {
    return this.tracked.escapedAt !== Infinity;
  }

  get weakSelf(): WeakRef<GpuResource> {
    return (this.#weakSelf ??= new WeakRef<GpuResource>(this));
  }

  abstract recheck(): Promise<void>;

  /** Resolves once it is known whether the resource can be used. */
  confirm(): Promise<void> {
    return this.checked;
  }

  /** Throws if it is known to be unusable, for a promise to reject with. */
  checkSucceeded(label: string, byteLength: number): void {
    if (!this.failure) return;
    this.reportedAt = Math.min(this.reportedAt, ++clock.now);
    throw this.error(label, byteLength);
  }

  /** The error for a use of `byteLength` bytes of it, under this label. It has to have failed. */
  error(label: string, byteLength: number): GpuPtrError {
    const { code, cause } = this.failure!;
    if (code === 'out-of-memory') return outOfMemory(label, byteLength, cause);
    const what =
      code === 'usage'
        ? `WebGPU refused the descriptor of ${named(label)}.`
        : `The buffer or texture of ${named(label)} is invalid, was destroyed, or belongs to another ` +
          'device. Leave destroying it to its owner.';
    return new GpuPtrError(code, `${what} ${(cause as Error).message}`, { cause });
  }

  /** Gives a reused resource its new owner's name in WebGPU's errors. */
  relabel(label: string): void {
    if (label !== this.label) this.tracked.label = this.raw.label = this.label = label;
  }

  /** No unsubmitted work may use it. */
  destroy(): void {
    this.tracked.isFreed = true;
    this.device.get(UsageTracker).forget(this.tracked);
    this.raw.destroy();
  }

  /** As `awaitFailure`, for a resource that has just been made. */
  protected awaitCreation(result: Promise<ResourceFailure | null>): void {
    if (this.size >= LARGE) this.hazards = 1 << (FIRST_NEW_BIT + (largeCount++ % NEW_BITS));
    this.awaitFailure(result, this.label);
  }

  protected awaitFailure(result: Promise<ResourceFailure | null>, label: string): void {
    this.checked = result.then((failure) => {
      if (this.failure) return;
      this.hazards = 0;
      if (!failure) return;
      this.markFailed(failure);
      const caches = this.device.get(Caches).all();
      for (const cache of caches) cache.dropFailed?.();
      if (failure.code === 'out-of-memory') {
        // The program will try again, and cached or idle memory may be what stands in its way. What is
        // evicted may become idle in a pool, so the pools come last.
        for (const cache of caches) cache.evictBytes?.(this.size);
        for (const cache of caches) runReporting(() => cache.trim?.());
      }
      errorReports.send(this.error(label, this.size));
    });
  }

  protected markFailed(failure: ResourceFailure): void {
    this.failure ??= failure;
    this.reusable = false;
    this.hazards = FAILED;
  }
}

export function outOfMemory(label: string, byteLength: number, cause?: unknown): GpuPtrError {
  return new GpuPtrError(
    'out-of-memory',
    `The GPU had no room for the ${byteLength} bytes of ${named(label)}. ` +
      'Dispose it, free other memory, and allocate again.',
    { cause },
  );
}
