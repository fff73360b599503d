import { GpuPtrError, named } from '../core/errors.js';
import { textureBytes } from '../core/texture-formats.js';
import type { DeviceState } from '../device/device-state.js';
import { captureError } from '../device/error-scopes.js';
import { observeViews } from '../usage/observe-objects.js';
import { trackedTexture, type TrackedTexture } from '../usage/records.js';
import { clock } from '../usage/tracked.js';
import { UsageTracker } from '../usage/tracker.js';
import { hasOwner } from './deleter-control-block.js';
import { GpuResource, MADE_BY_LIBRARY, UNGUARDED, type ResourceFailure } from './gpu-resource.js';

const made = new WeakMap<GPUTexture, DeviceTexture>();

/** What a texture adds to the hazards of an operation. Only an owner keeps one from being destroyed unseen. */
export function textureHazards(raw: GPUTexture): number {
  const { isLasting, tenant } = trackedTexture(raw);
  const isGuarded = isLasting && (tenant !== null || hasOwner(raw));
  return (made.get(raw)?.hazards ?? 0) | (isGuarded ? 0 : UNGUARDED);
}

/** A `GPUTexture` that the library has made. */
export class DeviceTexture extends GpuResource {
  readonly tracked: TrackedTexture;
  /** Whether it has had an owner, so that it may no longer hold zeros. */
  hasBeenUsed = false;

  private constructor(
    device: DeviceState,
    readonly raw: GPUTexture,
    label: string,
  ) {
    super(device, textureBytes(raw), label);
    made.set(raw, this);
    this.tracked = trackedTexture(raw);
    this.tracked.isLasting = this.tracked.isKnownToLibrary = true;
    if (!device.get(UsageTracker).isObserving) return;
    this.tracked.escapedAt = ++clock.now;
    observeViews(raw);
  }

  static find(raw: GPUTexture): DeviceTexture | undefined {
    return made.get(raw);
  }

  static create(
    device: DeviceState,
    descriptor: GPUTextureDescriptor,
    label: string,
  ): DeviceTexture {
    let raw!: GPUTexture;
    let refusal!: Promise<GPUError | null>;
    const marked = { ...descriptor, label, [MADE_BY_LIBRARY]: true };
    const create = (): void => {
      try {
        raw = device.ownCall(() => device.raw.createTexture(marked));
      } catch (cause) {
        // A format that is unknown, or needs a feature, is the one fault that WebGPU throws for.
        const message = `WebGPU refused the descriptor of ${named(label)}. ${(cause as Error).message}`;
        throw new GpuPtrError('usage', message, { cause });
      }
    };
    const shortage = captureError(device.raw, 'out-of-memory', () => {
      refusal = captureError(device.raw, 'validation', create);
    });
    const texture = new DeviceTexture(device, raw, label);
    texture.awaitCreation(
      Promise.all([refusal, shortage]).then(([refused, short]): ResourceFailure | null => {
        return refused
          ? { code: 'usage', cause: refused }
          : short && { code: 'out-of-memory', cause: short };
      }),
    );
    return texture;
  }

  /** No call tells a destroyed texture from a good one whatever its usage, so it is not reused. */
  recheck(): Promise<void> {
    this.reusable = false;
    return Promise.resolve();
  }
}
