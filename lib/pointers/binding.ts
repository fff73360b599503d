import type { Region } from '../commands/region.js';
import { roundUp, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { fail, named } from '../core/errors.js';

/** The `size` with which WebGPU binds just this region. Throws if there is none. */
export function bindingSize({ allocation, buffer, device, label, layout }: Region): number {
  const refuse = (code: 'range' | 'usage', why: string): never =>
    fail(code, `Cannot bind ${named(label)}: ${why}.`);
  const { limits } = device;
  const { byteOffset, byteLength, end } = layout;
  const isTail = end === allocation.end && (allocation.padded || buffer.size - end < WORD);
  const size = isTail ? roundUp(byteLength, WORD) : byteLength;
  const kinds = [
    [BufferUsage.STORAGE, limits.storageAlignment, limits.maxStorageBinding],
    [BufferUsage.UNIFORM, limits.uniformAlignment, limits.maxUniformBinding],
  ] as const;
  const allowed = kinds.filter(([usage]) => buffer.allows(usage));
  const alignment = Math.min(...allowed.map((kind) => kind[1]));
  const largest = Math.max(...allowed.map((kind) => kind[2]));

  if (allowed.length === 0) refuse('usage', 'its buffer has neither STORAGE nor UNIFORM usage');
  if (!layout.packed) refuse('range', 'it has gaps. Bind the range that it was cut from');
  if (byteOffset % alignment !== 0) {
    refuse('range', `its offset is ${byteOffset}. Start at a multiple of ${alignment} bytes`);
  }
  if (size === 0 || size % WORD !== 0 || byteOffset + size > buffer.size) {
    refuse('range', `it has ${byteLength} bytes. Bind a non-zero multiple of ${WORD}`);
  }
  if (size > largest)
    refuse('range', `it has ${size} bytes. Bind a subarray of at most ${largest}`);
  return size;
}
