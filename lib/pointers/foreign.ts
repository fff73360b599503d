import { Allocation } from '../lifetime/allocation.js';
import { checkDevice, checkInteger, checkLabel } from '../core/checks.js';
import { isBuffer, wrongType } from '../core/checks.js';
import type { ElementInfo } from '../core/element-types.js';
import { fail, named } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { DeviceBuffer } from '../lifetime/device-buffer.js';
import { DeviceState } from '../device/device-state.js';
import { hasOwner } from '../lifetime/deleter-control-block.js';

/** The part of your own buffer that a pointer covers. */
export interface BorrowOptions {
  /** Where it starts: a multiple of the element's size. 0 by default. */
  readonly byteOffset?: number | undefined;
  /** Its length in elements. By default, all that fit. */
  readonly length?: number | undefined;
  /** Its name in errors and leak reports. The buffer's label by default. */
  readonly label?: string | undefined;
}

/** @internal */
export const BORROW_OPTIONS = ['byteOffset', 'length', 'label'];

/** @internal The checked range of a buffer that the library did not allocate for this pointer. */
export function foreignRange(
  device: GPUDevice,
  raw: GPUBuffer,
  { name, size }: ElementInfo,
  options: BorrowOptions,
  validOptions = BORROW_OPTIONS,
): Allocation {
  checkDevice(device);
  if (!isBuffer(raw)) wrongType('the buffer', 'a GPUBuffer', raw);
  checkOptions(options, validOptions);
  const buffer = DeviceBuffer.of(DeviceState.of(device), raw, hasOwner(raw));
  const label = checkLabel(options.label ?? raw.label);
  const byteOffset = checkInteger('byteOffset', options.byteOffset ?? 0, 0, buffer.size, label);
  if (byteOffset % size !== 0) {
    const needed = `a ${name} starts at a multiple of ${size}`;
    fail('range', `The byteOffset for ${named(label)} is ${byteOffset}, but ${needed}.`);
  }
  const fitting = Math.floor((buffer.size - byteOffset) / size);
  const length = checkInteger('length', options.length ?? fitting, 0, fitting, label);
  return new Allocation(buffer, byteOffset, length * size, label, false);
}
