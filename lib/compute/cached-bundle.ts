import '../core/disposal.js';
import { checkFunction, hasMethod } from '../core/checks.js';
import { describeClass } from '../core/classes.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { onRejection } from '../core/reports.js';
import { DeviceState } from '../device/device-state.js';
import { pinnedEntries, type Evictable } from '../memory/eviction.js';
import type { FinishedBundle } from '../usage/observe-pass.js';
import { Observation, Observer } from '../usage/observer.js';
import { recordOf, type BundleRecord } from '../usage/records.js';
import { clock } from '../usage/tracked.js';

interface Recorded {
  readonly bundle: GPURenderBundle;
  readonly record: BundleRecord;
  readonly startedAt: number;
  /** The entries of caches that were asked for while it was recorded. */
  readonly entries: ReadonlySet<Evictable>;
}

function isStale({ record, startedAt }: Recorded): boolean {
  return record.uses.some(
    ({ tracked }) => tracked.isFreed || tracked.resource.givenUpAt > startedAt,
  );
}

/**
 * A render bundle that is recorded again when memory that it binds has been freed or has moved.
 *
 * @example
 * ```ts
 * declare const renderPass: GPURenderPassEncoder, renderPipeline: GPURenderPipeline;
 * using scene = new CachedBundle(device, { colorFormats: ['bgra8unorm'] }, (encoder) => {
 *   encoder.setPipeline(renderPipeline);
 *   encoder.setBindGroup(0, bindGroup(device, renderPipeline, [a]));
 *   encoder.draw(3);
 * });
 * renderPass.executeBundles([scene.value]);
 * ```
 */
export class CachedBundle implements Disposable {
  readonly #device: DeviceState;
  readonly #descriptor: GPURenderBundleEncoderDescriptor;
  readonly #record: (encoder: GPURenderBundleEncoder) => unknown;
  /** Null once it is disposed. */
  #observation: Observation | null;
  #current: Recorded | null = null;
  #isRecording = false;

  /**
   * `record` is first called when `value` is first asked for.
   *
   * @throws `usage` unless it is given a device, a descriptor and a function.
   */
  constructor(
    device: GPUDevice,
    descriptor: GPURenderBundleEncoderDescriptor,
    record: (encoder: GPURenderBundleEncoder) => unknown,
  ) {
    this.#device = DeviceState.checked(device);
    checkOptions(descriptor);
    checkFunction('the function that records', record);
    if (!hasMethod(descriptor.colorFormats, Symbol.iterator))
      fail('usage', 'The descriptor of a bundle needs colorFormats.');
    this.#descriptor = { ...descriptor, colorFormats: [...descriptor.colorFormats] };
    this.#record = record;
    this.#observation = new Observation(this.#device, this);
  }

  /**
   * The bundle to execute now. Ask for it in every frame. That counts as a use of the cache entries that
   * were asked for while it was recorded.
   *
   * @throws What the function that records throws, `usage` if that is `async` or binds host bytes, and
   * `disposed` after `dispose()`.
   */
  get value(): GPURenderBundle {
    if (!this.#observation)
      fail('disposed', `The bundle ${named(this.#descriptor.label ?? '')} was disposed.`);
    if (this.#current && isStale(this.#current)) this.invalidate();
    const { bundle, entries } = (this.#current ??= this.#recordAgain());
    for (const entry of entries) entry.touch();
    return bundle;
  }

  /** Has the bundle recorded again when it is next asked for, as after a change to what it should draw. */
  invalidate(): void {
    const scope = this.#current?.record.scope;
    this.#current = null;
    // An encoder that has executed it holds the same memory by itself.
    scope?.close(false);
  }

  /** Lets go of the bundle. */
  dispose(): void {
    this.invalidate();
    this.#observation?.end();
    this.#observation = null;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  #recordAgain(): Recorded {
    const device = this.#device;
    const { label = '' } = this.#descriptor;
    if (this.#isRecording)
      fail('usage', `The bundle ${named(label)} asks for itself while it is recorded.`);
    const encoder = device.ownCall(() => device.raw.createRenderBundleEncoder(this.#descriptor));
    const { scope } = device.get(Observer).record(encoder, 'render bundle', label);
    const startedAt = clock.now;
    const outer = pinnedEntries.list;
    const entries = (pinnedEntries.list = new Set<Evictable>());
    this.#isRecording = true;
    try {
      const result = this.#record(encoder);
      if (hasMethod(result, 'then')) {
        onRejection(result);
        fail('usage', 'The function that records a bundle must be synchronous.');
      }
      const bundle = encoder.finish({ label });
      return { bundle, record: (recordOf(bundle) as FinishedBundle).record, startedAt, entries };
    } catch (error) {
      scope.close(false);
      throw error;
    } finally {
      pinnedEntries.list = outer;
      this.#isRecording = false;
    }
  }

  static {
    describeClass(this, 'CachedBundle', (bundle: CachedBundle) => {
      const state = !bundle.#observation
        ? 'disposed'
        : bundle.#current
          ? 'recorded'
          : 'not recorded';
      return `${named(bundle.#descriptor.label ?? '')}, ${state}`;
    });
  }
}
