// The one place where the library keeps anything about a device. There is no context object for
// users to pass around, so the state hangs weakly off their `GPUDevice` and is collected with it.

import { checkDevice } from '../core/checks.js';
import { GpuPtrError } from '../core/errors.js';
import { errorReports } from '../core/reports.js';
import { captureError, ignore } from './error-scopes.js';
import { readLimits, type Limits } from './limits.js';

/** A class of which each device has one instance, such as its timeline or its pipeline cache. */
export type Service<T extends object> = new (device: DeviceState) => T;

const states = new WeakMap<GPUDevice, DeviceState>();

export class DeviceState {
  readonly limits: Limits;
  /** Kept here because each read of `GPUDevice.queue` is a native call. */
  readonly queue: GPUQueue;
  /** Set during the library's own WebGPU calls, which its wrappers must not take for the user's. */
  inOwnCall = false;
  readonly #services = new Map<Service<object>, object>();
  /** A frame asks for two services by turns, such as the timeline and the bind groups. */
  #latestClass: Service<object> | null = null;
  #latestService: object | null = null;
  #earlierClass: Service<object> | null = null;
  #earlierService: object | null = null;
  readonly #lossListeners = new Set<() => void>();
  #loss: GPUDeviceLostInfo | null = null;
  #lossReported = false;

  private constructor(readonly raw: GPUDevice) {
    this.limits = readLimits(raw);
    this.queue = raw.queue;
  }

  static of(raw: GPUDevice): DeviceState {
    let state = states.get(raw);
    if (!state) {
      states.set(raw, (state = new DeviceState(raw)));
      DeviceState.#awaitLoss(raw.lost, new WeakRef(state));
    }
    return state;
  }

  /** As `of`, for an argument that may be no device at all. */
  static checked(value: GPUDevice): DeviceState {
    return states.get(value) ?? DeviceState.of(checkDevice(value));
  }

  /** As `of`, but makes no state for a device that the library has not used. */
  static find(raw: GPUDevice): DeviceState | undefined {
    return states.get(raw);
  }

  /** The runtime holds a pending `lost` strongly, so its callback must not hold the device. */
  static #awaitLoss(lost: Promise<GPUDeviceLostInfo>, reference: WeakRef<DeviceState>): void {
    void lost.then((info) => {
      const state = reference.deref();
      if (state) state.#lose(info);
    });
  }

  /** The device's instance of a service, which is made on first use. */
  get<T extends object>(Class: Service<T>): T {
    if (Class === this.#latestClass) return this.#latestService as T;
    return (Class === this.#earlierClass ? this.#earlierService : this.#lookUp(Class)) as T;
  }

  #lookUp(Class: Service<object>): object {
    let service = this.#services.get(Class);
    if (!service) this.#services.set(Class, (service = new Class(this)));
    this.#earlierClass = this.#latestClass;
    this.#earlierService = this.#latestService;
    this.#latestClass = Class;
    return (this.#latestService = service);
  }

  has(Class: Service<object>): boolean {
    return this.#services.has(Class);
  }

  /** Makes calls on the device or its queue that the library's wrappers let through untouched. */
  ownCall<T>(calls: () => T): T {
    const before = this.inOwnCall;
    this.inOwnCall = true;
    try {
      return calls();
    } finally {
      this.inOwnCall = before;
    }
  }

  /** Calls `drop` when the device is lost or destroyed, so that a service lets go of what it holds. */
  onLoss(drop: () => void): void {
    this.#lossListeners.add(drop);
  }

  offLoss(drop: () => void): void {
    this.#lossListeners.delete(drop);
  }

  get isLost(): boolean {
    return this.#loss !== null;
  }

  /** The error for a promise to reject with, or null unless the device is lost. */
  get lossError(): GpuPtrError | null {
    return this.#loss && lossError(this.#loss);
  }

  /** Tells `onError` that the device is lost, if it is and that has not been told yet. */
  reportLoss(): void {
    if (!this.#loss || this.#lossReported) return;
    this.#lossReported = true;
    errorReports.send(lossError(this.#loss));
  }

  /** Settles as `work` does, but rejects if the device is lost by then. WebGPU's promises resolve. */
  rejectIfLost<T>(work: Promise<T>): Promise<T> {
    const checkNotLost = (): void => {
      if (!this.#loss) return;
      // A loss rejects every pending promise at once, and a program can await only one of them.
      guarded.catch(ignore);
      throw lossError(this.#loss);
    };
    const guarded: Promise<T> = work.then(
      (value) => (checkNotLost(), value),
      async (error: unknown) => {
        // WebGPU rejects a destroyed device's mappings before it says that the device is lost.
        if (!this.#loss && (error as GpuPtrError | null)?.code === 'gpu-error')
          await this.#roundTrip();
        checkNotLost();
        throw error;
      },
    );
    return guarded;
  }

  /** Waits for an answer from the GPU's process, which comes after any news of a loss. */
  async #roundTrip(): Promise<void> {
    await this.ownCall(() => this.queue.onSubmittedWorkDone()).catch(ignore);
    await captureError(this.raw, 'validation', ignore);
  }

  #lose(info: GPUDeviceLostInfo): void {
    this.#loss = info;
    if (info.reason !== 'destroyed') this.reportLoss();
    for (const drop of this.#lossListeners) drop();
    this.#lossListeners.clear();
  }
}

/** Keeps an `async` function's promise from being unhandled after a loss, as `rejectIfLost` does. */
export function handledOnLoss<T>(work: Promise<T>): Promise<T> {
  const guarded: Promise<T> = work.catch((error: unknown) => {
    if (error instanceof GpuPtrError && error.code === 'device-lost') guarded.catch(ignore);
    throw error;
  });
  return guarded;
}

function lossError(cause: GPUDeviceLostInfo): GpuPtrError {
  return new GpuPtrError(
    'device-lost',
    `The device was lost (${cause.message || cause.reason}). Dispose its pointers and open a new one.`,
    { cause },
  );
}
