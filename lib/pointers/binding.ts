// WebGPU's rules for binding a range of a buffer. It would report a breach late, and without the label.

import type { Region } from '../commands/region.js';
import { roundUp, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { fail, named } from '../core/errors.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';

/** The `size` with which WebGPU binds just this region. Throws if there is none. */
export function bindingSize(region: Region): number {
  return region.bindingSize > 0 ? region.bindingSize : (region.bindingSize = checkedSize(region));
}

function checkedSize({ allocation, byteOffset, byteLength, end, isPacked }: Region): number {
  const { buffer, label } = allocation;
  const isTail = end === allocation.end && (allocation.padded || buffer.size - end < WORD);
  const size = isTail ? roundUp(byteLength, WORD) : byteLength;
  checkBindingRange(buffer, byteOffset, size, label);
  if (!isPacked) refuse('range', label, 'it has gaps. Bind the range that it was cut from');
  if (size === 0 || size % WORD !== 0 || byteOffset + size > buffer.size) {
    refuse('range', label, `it has ${byteLength} bytes. Bind a non-zero multiple of ${WORD}`);
  }
  return size;
}

/** Accepts a range that can be bound as storage or as a uniform. Which it will be is not known. */
export function checkBindingRange(
  buffer: DeviceBuffer,
  byteOffset: number,
  size: number,
  label: string,
): void {
  const { limits } = buffer.device;
  const storage = buffer.bindable;
  const uniform = buffer.allows(BufferUsage.UNIFORM);
  if (!storage && !uniform) {
    refuse('usage', label, 'its buffer has neither STORAGE nor UNIFORM usage');
  }
  const alignment = Math.min(
    storage ? limits.storageAlignment : Infinity,
    uniform ? limits.uniformAlignment : Infinity,
  );
  if (byteOffset % alignment !== 0) {
    refuse(
      'range',
      label,
      `its offset is ${byteOffset}. Start at a multiple of ${alignment} bytes`,
    );
  }
  const largest = Math.max(
    storage ? limits.maxStorageBinding : 0,
    uniform ? limits.maxUniformBinding : 0,
  );
  if (size > largest) {
    refuse('range', label, `it has ${size} bytes. Bind a subarray of at most ${largest}`);
  }
}

function refuse(code: 'range' | 'usage', label: string, why: string): never {
  return fail(code, `Cannot bind ${named(label)}: ${why}.`);
}
