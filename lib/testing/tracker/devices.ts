// What checks know of each device. A lost device matters because a program stops allocating on it,
// and so would pass any check.

import { fail } from '../../core/errors.js';
import type { Memory } from './ledger.js';

/** The state of some devices at one moment. One that the program destroyed is not in it. */
export interface DeviceHealth {
  readonly working: number;
  readonly lost: number;
  /** How often one has been lost, or been used after that. It never falls. */
  readonly setbacks: number;
  /** Says that one of them was lost, and why. It is empty if none was. */
  readonly loss: string;
}

const records = new WeakMap<GPUDevice, DeviceRecord>();

/** It does not refer to its device, since the runtime holds the callbacks of `lost` strongly. */
export class DeviceRecord {
  /** What goes with the device. That includes the buffers that were collected but never destroyed. */
  readonly memories = new Set<Memory>();
  hasEnded = false;
  /** Whether the checks that saw it made have been told of it. */
  wasReported = false;
  #sawDestroy = false;
  #setbacks = 0;
  #loss = '';

  static of(device: GPUDevice): DeviceRecord {
    let record = records.get(device);
    if (!record) {
      records.set(device, (record = new DeviceRecord()));
      record.#endWhen(device.lost, device.label);
    }
    return record;
  }

  get health(): DeviceHealth {
    const [working, lost] = [this.hasEnded ? 0 : 1, this.#loss ? 1 : 0];
    return { working, lost, setbacks: this.#setbacks, loss: this.#loss };
  }

  /** The program makes something on the device. */
  used(): void {
    void afterNewsOfLoss(() => this.#loss && this.#setbacks++);
  }

  /** The program is about to call `destroy()`. */
  destroying(): void {
    void afterNewsOfLoss(() => (this.#sawDestroy = true));
    this.#end();
  }

  #end(): void {
    this.hasEnded = true;
    for (const memory of this.memories) {
      memory.deviceDestroyed = true;
      memory.countIn([]);
    }
    this.memories.clear();
  }

  #endWhen(lost: Promise<GPUDeviceLostInfo>, label: string): void {
    void lost.then(({ reason, message }) => {
      this.#end();
      const claimsDestroy = reason === 'destroyed';
      if (claimsDestroy && (this.#sawDestroy || reasonsAreTrue())) return;
      const subject = label ? `The device ${JSON.stringify(label)}` : 'A device';
      const doubt = claimsDestroy ? ', but no check saw a call of destroy()' : '';
      this.#loss = `${subject} was lost (${JSON.stringify(message || reason)}${doubt})`;
      this.#setbacks++;
    });
  }
}

/** A device that is lost already says so in a microtask. This runs after that, and in the order of its calls. */
export function afterNewsOfLoss<T>(action: () => T): Promise<T> {
  return Promise.resolve().then(action);
}

/**
 * Chromium gives the reason `destroyed` for some devices that it lost by itself. Elsewhere it has to be
 * believed: Node gives it for a device that was collected, on which nobody called `destroy()`.
 */
function reasonsAreTrue(): boolean {
  return !('NavigatorUAData' in globalThis);
}

export function healthOf(parts: Iterable<{ readonly health: DeviceHealth }>): DeviceHealth {
  const sum = { working: 0, lost: 0, setbacks: 0, loss: '' };
  for (const { health } of parts) {
    sum.working += health.working;
    sum.lost += health.lost;
    sum.setbacks += health.setbacks;
    sum.loss = health.loss || sum.loss;
  }
  return sum;
}

/**
 * Throws if a device was lost during a check. For one that was lost before, it throws if the program
 * still used it, or had no other to take its place.
 */
export function assertNoLoss(
  before: DeviceHealth,
  after: DeviceHealth,
  remedy = 'Run it on a new device.',
): void {
  const isStranded = after.lost > 0 && after.working === 0;
  if (after.setbacks === before.setbacks && !isStranded) return;
  fail('device-lost', `${after.loss}, so the check could not see the program work. ${remedy}`);
}
