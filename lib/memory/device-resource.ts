import { roundUp, WORD } from '../core/alignment.js';
import { checkDevice } from '../core/checks.js';
import { DeviceState } from '../device/device-state.js';
import { DeviceBuffer } from '../lifetime/device-buffer.js';
import { DeviceTexture } from '../lifetime/device-texture.js';
import { Allocator, type Kind, type Placement } from './allocator.js';
import { Resource } from './resource.js';

/** One buffer per allocation, destroyed when it is freed, so that a use after free is loud. */
export class DeviceResource extends Resource {
  /** @throws `usage` unless `device` is a `GPUDevice`. */
  constructor(device: GPUDevice) {
    super(new DeviceAllocations(DeviceState.of(checkDevice(device))) as never);
  }
}

/** @internal The bottom of a stack of allocators. */
export class DeviceAllocations extends Allocator {
  readonly givesZeros = true;
  protected readonly reuses = false;

  constructor(device: DeviceState) {
    super(device, null);
  }

  protected take(byteLength: number, kind: Kind, label: string): Placement {
    const { device } = this;
    const backing =
      typeof kind === 'number'
        ? DeviceBuffer.create(device, roundUp(byteLength, WORD), kind, label)
        : DeviceTexture.create(device, kind.descriptor, label);
    backing.tracked.belongsToResource = true;
    this.reservedBytes += backing.size;
    return { backing, byteOffset: 0, isWhole: true };
  }

  protected give({ backing }: Placement): void {
    this.reservedBytes -= backing.size;
    backing.destroy();
  }
}
