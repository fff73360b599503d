// What checks know of each device. A lost device matters because a program stops allocating on it,
// and so would pass any check.

import { fail } from '../../core/errors.js';
import type { Memory } from './ledger.js';

/** The state of some devices at one moment. One that the program destroyed is not in it. */
export interface DeviceHealth {
  readonly working: number;
  /** What is known of why each device was lost. */
  readonly losses: readonly string[];
}

const records = new WeakMap<GPUDevice, DeviceRecord>();

/** It does not refer to its device, since the runtime holds the callbacks of `lost` strongly. */
export class DeviceRecord {
  /** What goes with the device. That includes the buffers that were collected but never destroyed. */
  readonly memories = new Set<Memory>();
  hasEnded = false;
  /** What is known of why it was lost, unless the program destroyed it. */
  loss: string | undefined;
  /** Whether the checks that saw it made have been told of it. */
  wasReported = false;

  static of(device: GPUDevice): DeviceRecord {
    let record = records.get(device);
    if (!record) {
      records.set(device, (record = new DeviceRecord()));
      record.#endWhen(device.lost);
    }
    return record;
  }

  end(): void {
    this.hasEnded = true;
    for (const memory of this.memories) {
      memory.deviceDestroyed = true;
      memory.countIn([]);
    }
    this.memories.clear();
  }

  #endWhen(lost: Promise<GPUDeviceLostInfo>): void {
    void lost.then((info) => {
      if (!this.hasEnded) this.loss = describeLoss(info);
      this.end();
    });
  }
}

/** For a device that ended with no `destroy()` in a check's sight. Gives nothing if that is no loss. */
function describeLoss({ reason, message }: GPUDeviceLostInfo): string | undefined {
  const quoted = JSON.stringify(message || reason);
  if (reason !== 'destroyed') return quoted;
  // Chromium gives this reason for some devices that it lost by itself, so there it proves nothing.
  // Elsewhere it holds, and Node gives it for a device that was collected too.
  const isChromium = 'NavigatorUAData' in globalThis;
  return isChromium ? `${quoted}, but no check saw a call of destroy()` : undefined;
}

export function healthOf(devices: Iterable<DeviceRecord>): DeviceHealth {
  const all = [...devices];
  return {
    working: all.filter(({ hasEnded }) => !hasEnded).length,
    losses: all.flatMap(({ loss }) => loss ?? []),
  };
}

/** Throws if a device was lost during a check, or before it with no other to take its place. */
export function assertNoLoss(before: DeviceHealth, after: DeviceHealth, remedy = ''): void {
  const loss = after.losses.at(-1);
  if (loss === undefined) return;
  if (after.losses.length === before.losses.length && after.working > 0) return;
  const problem = `A device was lost (${loss}), so the check could not see the program work.`;
  fail('device-lost', `${problem} ${remedy}`.trim());
}
