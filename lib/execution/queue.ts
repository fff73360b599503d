// What `attach` and handles need to know of the library's pending work. They reach the timeline only
// through this, so that a program which never copies carries no scheduler.

import type { DeviceState } from '../device/device-state.js';
import { ignore } from '../device/error-scopes.js';

/** The library's commands that are yet to be submitted. */
export interface PendingWork {
  readonly hasPendingWork: boolean;
  /** Whether they may use a buffer, or any texture. */
  touches(resource: GPUBuffer | 'textures'): boolean;
  submit(): void;
  /** Submits them, because the user is about to put work on the queue. */
  submitAheadOfUser(): void;
}

/** What became of a user's encoder. It is `forgotten` once it is abandoned or the device is detached. */
export interface EncoderStatus {
  is: 'open' | 'submitted' | 'forgotten';
}

export class Queue {
  /** The device's timeline, once there is one. */
  pending: PendingWork | null = null;
  /** Whether the device is attached, so that the library sees all that goes on the queue. */
  attached = false;
  /** The encoders that users have made under `attach`. */
  readonly encoders = new WeakMap<GPUCommandEncoder, EncoderStatus>();
  /** Each is called once, when the last attachment ends. */
  readonly onDetach = new Set<() => void>();

  constructor(readonly device: DeviceState) {}

  detach(): void {
    this.attached = false;
    for (const listener of this.onDetach) listener();
    this.onDetach.clear();
    this.pending?.submitAheadOfUser();
  }

  /** Waits until the GPU has given back the memory that was freed. It never rejects. */
  async memoryReturned(): Promise<void> {
    // The caller may be inside an encode() callback, where nothing can be submitted.
    await Promise.resolve();
    this.pending?.submit();
    // Dawn gives back a destroyed buffer's memory only after another submit.
    this.device.queue.submit([]);
    await this.device.queue.onSubmittedWorkDone().catch(ignore);
  }
}
