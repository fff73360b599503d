import { roundUp, WORD } from '../core/alignment.js';
import { checkDevice } from '../core/checks.js';
import { DeviceBuffer } from '../core/device-buffer.js';
import { holdsOf } from '../execution/holds.js';
import { Resource, type Placement } from './resource.js';

/** One buffer per allocation, destroyed when it is freed, so that a use after free is loud. */
export class DeviceResource extends Resource {
  /** @internal */
  readonly zeroed = true;

  constructor(device: GPUDevice) {
    super(checkDevice(device));
  }

  /** @internal */
  protected take(byteLength: number, usage: number, label: string): Placement {
    const made = DeviceBuffer.create(this.device, roundUp(byteLength, WORD), usage, label);
    made.tenants++;
    this.reservedBytes += made.size;
    return { buffer: made.publish(), byteOffset: 0 };
  }

  /** @internal */
  protected takeBack({ buffer }: Placement, byteLength: number): void {
    this.reservedBytes -= roundUp(byteLength, WORD);
    holdsOf(this.device).afterRecordedWork(byteLength, () => {
      buffer.destroy();
    });
  }
}
