// Has the usage tracker observe one device or all, for as long as a check wants to know what they use.
// WebGPU has no list of devices, so one that exists already is found when a method of its class is called.

import { DeviceState } from '../../device/device-state.js';
import { captureError, ignore } from '../../device/error-scopes.js';
import { patch, type Method } from '../../device/patch.js';
import { CREATORS, observeViews } from '../../usage/observe-objects.js';
import { currentCall } from '../stacks/current-call.js';
import { Check } from '../tracker/check.js';
import { webGpuClasses } from '../tracker/device-methods.js';
import { DeviceRecord } from '../tracker/devices.js';
import type { TrackOptions } from '../tracker/options.js';
import type { Raw } from '../tracker/raw-allocations.js';
import { DeviceListener, queueOf } from './device-listener.js';
import { QueueRecord, useListeners } from './events.js';
import * as queueWrites from './queue-writes.js';
import { recordOfRaw } from './resources.js';

const FIRST_CALLS = [...Object.keys(CREATORS), 'createCommandEncoder', 'createRenderBundleEncoder'];
const WRITES = ['writeBuffer', 'writeTexture', 'copyExternalImageToTexture'] as const;

export class UsageWatch {
  /** It counts nothing, but has stacks captured, and knows whether a device was lost. */
  readonly check: Check;
  readonly #watchesEveryDevice: boolean;
  readonly #seen = new WeakSet<GPUDevice | GPUQueue>();
  /** A watch must not keep a device alive. */
  readonly #devices = new Set<WeakRef<DeviceState>>();
  readonly #records = new Set<DeviceRecord>();
  readonly #restore: (() => void)[] = [];
  #hasClasses = false;
  #isOpen = true;

  /** Without a `device` it watches all, and does not mind if WebGPU is loaded only later. */
  constructor(device?: TrackOptions['device']) {
    this.#watchesEveryDevice = typeof device !== 'object';
    this.check = new Check(
      {
        device,
        sees: () => false,
        onDevice: (raw) => this.#observe(raw),
        onCreated: this.#created,
      },
      undefined,
      this.#records,
    );
    this.findClasses();
  }

  /** Resolves once WebGPU has reported the errors of all calls so far. */
  async errorsReported(): Promise<void> {
    const devices = [...this.#devices].flatMap((reference) => reference.deref() ?? []);
    await Promise.all(devices.map(({ raw }) => captureError(raw, 'validation', ignore)));
  }

  end(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    for (const reference of this.#devices) reference.deref()?.get(DeviceListener).release();
    for (const restore of this.#restore.splice(0)) restore();
    this.check.end();
  }

  #observe(raw: GPUDevice): void {
    if (!this.#isOpen || this.#seen.has(raw)) return;
    const device = DeviceState.of(raw);
    this.#seen.add(raw).add(device.queue);
    this.#devices.add(new WeakRef(device));
    this.#records.add(DeviceRecord.of(raw));
    device.get(DeviceListener).retain();
    this.findClasses();
  }

  readonly #created = (raw: Raw, device: GPUDevice, stack: () => string): void => {
    if (this.#watchesEveryDevice) this.#observe(device);
    if (!this.#seen.has(device)) return;
    const resource = recordOfRaw(raw);
    if (resource.isNew) return;
    resource.isNew = true;
    resource.madeAt = stack();
    const queue = queueOf(DeviceState.of(device));
    for (const listener of useListeners) listener.made?.(queue, resource);
  };

  /** Wraps the classes of WebGPU, once that has been loaded. */
  findClasses(): void {
    const classes = !this.#hasClasses && webGpuClasses();
    if (!classes) return;
    this.#hasClasses = true;
    const wrap = (
      { prototype }: { prototype: object },
      name: string,
      wrapper: (original: Method) => Method,
    ): void => {
      if (name in prototype) this.#restore.push(patch(prototype, name, wrapper));
    };
    for (const Class of [classes.GPUBuffer, classes.GPUTexture, classes.GPUQuerySet]) {
      wrap(Class, 'destroy', tellingDestroy);
    }
    if (classes.GPUCanvasContext) wrap(classes.GPUCanvasContext, 'getCurrentTexture', notingCanvas);
    if (!this.#watchesEveryDevice) return;
    for (const name of FIRST_CALLS)
      wrap(classes.GPUDevice, name, (original) => this.#finding(name, original));
    for (const name of WRITES)
      wrap(classes.GPUQueue, name, (original) => this.#writingFirst(name, original));
  }

  #finding(name: string, original: Method): Method {
    const [seen, observe] = [this.#seen, (device: GPUDevice): void => this.#observe(device)];
    return function (...args) {
      const device = this as GPUDevice & Record<string, Method>;
      if (seen.has(device)) return original.apply(device, args);
      const cameThroughWrapper = Object.hasOwn(device, name);
      observe(device);
      // The tracker's wrapper is new, and has to see this call too.
      const isNowWrapped = !cameThroughWrapper && Object.hasOwn(device, name);
      return (isNowWrapped ? device[name]! : original).apply(device, args);
    };
  }

  /** A frame may start with writes, through a queue whose device has not been found yet. */
  #writingFirst(name: (typeof WRITES)[number], original: Method): Method {
    const seen = this.#seen;
    return function write(...args) {
      original.apply(this, args);
      if (seen.has(this as GPUQueue) || useListeners.length === 0) return;
      const queue = QueueRecord.of(this as GPUQueue);
      currentCall.begin(write);
      if (!queue.isInOwnCall) queueWrites[name](queue, args);
    };
  }
}

function notingCanvas(original: Method): Method {
  return function getCurrentTexture(...args) {
    const texture = original.apply(this, args) as GPUTexture;
    const resource = recordOfRaw(texture);
    if (resource.madeAt) return texture;
    observeViews(texture);
    currentCall.begin(getCurrentTexture);
    resource.madeAt = currentCall.stack();
    setTimeout(() => (resource.mayHaveExpired = true));
    return texture;
  };
}

function tellingDestroy(original: Method): Method {
  return function destroy(...args) {
    original.apply(this, args);
    const resource = recordOfRaw(this as Raw);
    if (resource.destroyedAt !== null) return;
    currentCall.begin(destroy);
    resource.destroyedAt = currentCall.stack();
    resource.readLabel();
    for (const listener of useListeners) listener.destroyed?.(resource);
  };
}
