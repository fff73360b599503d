import { hasMethod, isDevice, wrongType } from '../core/checks.js';
import { DeviceResource } from './device-resource.js';
import type { MemoryResource, MemorySource } from './memory-resource.js';
import { Resource } from './resource.js';

export function deviceOf(source: MemorySource): GPUDevice {
  if (source instanceof Resource) return source.device;
  if (isDevice(source)) return source;
  if (hasMethod(source, 'allocate') && hasMethod(source, 'deallocate') && isDevice(source.device)) {
    return source.device;
  }
  return wrongType('the source of memory', 'a GPUDevice or a MemoryResource', source);
}

export function resourceOf(source: MemorySource): MemoryResource {
  return deviceOf(source) === source ? new DeviceResource(source) : (source as MemoryResource);
}

export function givesZeros(resource: MemoryResource): boolean {
  return resource instanceof Resource && resource.zeroed;
}
