import { roundUp, WORD } from '../core/alignment.js';
import { checkDevice } from '../core/checks.js';
import { DeviceBuffer } from '../device/device-buffer.js';
import { DeviceState } from '../device/device-state.js';
import { PendingFrees } from '../lifetime/pending-frees.js';
import { ALLOCATOR, Resource, type Allocator, type Placement } from './resource.js';

/** One buffer per allocation, destroyed when it is freed, so that a use after free is loud. */
export class DeviceResource extends Resource {
  /** @throws `usage` unless `device` is a `GPUDevice`. */
  constructor(device: GPUDevice) {
    super(checkDevice(device));
    this[ALLOCATOR] = new DedicatedBuffers(DeviceState.of(device));
  }
}

class DedicatedBuffers implements Allocator {
  readonly zeroed = true;
  reservedBytes = 0;

  constructor(readonly device: DeviceState) {}

  take(byteLength: number, usage: number, label: string): Placement {
    const made = DeviceBuffer.create(this.device, roundUp(byteLength, WORD), usage, label);
    made.blockUsers++;
    this.reservedBytes += made.size;
    return { buffer: made.publish(), byteOffset: 0 };
  }

  takeBack({ buffer }: Placement, byteLength: number): void {
    this.reservedBytes -= roundUp(byteLength, WORD);
    this.device.get(PendingFrees).afterTimeline(byteLength, () => buffer.destroy());
  }
}
