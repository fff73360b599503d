import { hasMethod, isBuffer, wrongType } from '../core/checks.js';
import { DevicePtr, liveRegion } from '../pointers/device-ptr.js';
import { memoryOf } from './check.js';
import { memoryOfRaw } from './raw-allocations.js';

/**
 * Says that this memory is meant to live on, so that no check reports it, and returns its argument.
 * A resource's buffer serves many allocations, so for its memory pass the pointer.
 */
export function ignoreLeak<T extends DevicePtr | GPUBuffer | GPUTexture>(target: T): T {
  if (target instanceof DevicePtr) {
    const { control, buffer } = liveRegion(target).allocation;
    const memory = control ? memoryOf(control) : memoryOfRaw(buffer.raw);
    memory.ignored = true;
  } else if (isBuffer(target) || hasMethod(target, 'createView')) {
    memoryOfRaw(target).ignored = true;
  } else {
    wrongType('what to ignore', 'a DevicePtr, a GPUBuffer or a GPUTexture', target);
  }
  return target;
}
