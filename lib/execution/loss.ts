import { ignore } from '../core/error-scopes.js';
import { GpuPtrError } from '../core/errors.js';
import { errorReports } from '../core/reports.js';

/** Knows whether a device is lost. It holds no reference to the device, whose promise holds it. */
export class Loss {
  #info: GPUDeviceLostInfo | null = null;
  #reported = false;

  constructor(lost: Promise<GPUDeviceLostInfo>) {
    void lost.then((info) => {
      this.#info = info;
      if (info.reason !== 'destroyed') this.report();
    });
  }

  /** Tells `onError` of a known loss, once. */
  report(): void {
    if (!this.#info || this.#reported) return;
    this.#reported = true;
    errorReports.send(lossError(this.#info));
  }

  /** Settles as `work` does, unless the device is lost by then: WebGPU would resolve regardless. */
  guard<T>(work: Promise<T>): Promise<T> {
    const guarded: Promise<T> = work.finally(() => {
      if (!this.#info) return;
      // A loss rejects every pending promise at once, and a program can await only one of them.
      guarded.catch(ignore);
      throw lossError(this.#info);
    });
    return guarded;
  }
}

function lossError(cause: GPUDeviceLostInfo): GpuPtrError {
  return new GpuPtrError(
    'device-lost',
    `The device was lost (${cause.message || cause.reason}). Dispose its pointers and open a new one.`,
    { cause },
  );
}
