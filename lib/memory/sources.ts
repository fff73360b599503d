// Finds the allocator behind whatever a user gives as a source of memory.

import { hasMethod, isDevice, wrongType } from '../core/checks.js';
import { DeviceState } from '../device/device-state.js';
import type { Allocator } from './allocator.js';
import { DeviceAllocations } from './device-resource.js';
import type { MemoryResource, MemorySource } from './memory-resource.js';
import { ALLOCATOR, Resource } from './resource.js';
import { UsersAllocator } from './users-allocator.js';

const { allocate, deallocate } = Resource.prototype;
const usersAllocators = new WeakMap<MemoryResource, UsersAllocator>();

/** The allocator of a resource, or null for a device. Throws for anything that is no source of memory. */
export function resourceAllocatorOf(source: MemorySource): Allocator | null {
  // A subclass that overrides either method has to see every block, as a resource of the user's does.
  const isPlain =
    source instanceof Resource && source.allocate === allocate && source.deallocate === deallocate;
  if (isPlain) return source[ALLOCATOR];
  if (isDevice(source)) return null;
  if (
    !hasMethod(source, 'allocate') ||
    !hasMethod(source, 'deallocate') ||
    !isDevice(source.device)
  ) {
    wrongType('the source of memory', 'a GPUDevice or a MemoryResource', source);
  }
  let allocator = usersAllocators.get(source);
  if (!allocator) usersAllocators.set(source, (allocator = new UsersAllocator(source)));
  return allocator;
}

export function allocatorOf(source: MemorySource): Allocator {
  return resourceAllocatorOf(source) ?? DeviceState.of(source as GPUDevice).get(DeviceAllocations);
}
