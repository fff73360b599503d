/**
 * Smart pointers for WebGPU buffers, with copies and fills that run as kernels.
 * @module gpu-ptr
 */

/// <reference lib="dom" preserve="true" />

import './core/disposal.js';

export { convert, copy, type ConvertSource, type CopySource } from './algorithms/copy.js';
export { fill } from './algorithms/fill.js';
export { selectSystem } from './algorithms/select-system.js';
export { uninitializedCopy, uninitializedCopyN } from './algorithms/uninitialized-copy.js';

export { DeviceAllocator } from './owners/device-allocator.js';
export type { DeviceOwner } from './owners/device-owner.js';
export { makeShared, makeUnique } from './owners/make.js';
export { free, malloc } from './owners/malloc.js';
export type { AdoptOptions, AllocateOptions, MakeOptions } from './owners/options.js';
export { SharedDevicePtr } from './owners/shared-device-ptr.js';
export { UniqueDevicePtr } from './owners/unique-device-ptr.js';
export { WeakDevicePtr } from './owners/weak-device-ptr.js';

export { DevicePtr } from './pointers/device-ptr.js';
export { DeviceReference, swap } from './pointers/device-reference.js';
export type { BorrowOptions } from './pointers/foreign.js';
export type { Mapping } from './pointers/mapping.js';
export type { Pitch } from './pointers/views.js';

export { trimScratch } from './transfer/scratch.js';

export { ArenaResource, type ArenaOptions } from './memory/arena-resource.js';
export { DeviceResource } from './memory/device-resource.js';
export { LimitResource, type LimitOptions } from './memory/limit-resource.js';
export type {
  Block,
  BlockOptions,
  MemoryResource,
  MemorySource,
  ResourceStats,
} from './memory/memory-resource.js';
export { PoolResource, type PoolOptions } from './memory/pool-resource.js';

export { Batch } from './execution/batch.js';
export { ExecutionPolicy } from './execution/policy.js';
export { recordInto } from './execution/record-into.js';
export { synchronize } from './execution/synchronize.js';

export { BufferUsage } from './core/buffer-usage.js';
export { defaultDeviceDelete, defaultHostDelete } from './core/deleters.js';
export type { Deleter, Destroyable } from './core/deleters.js';
export type { Scoped } from './core/disposal.js';
export type { ElementOf, ElementType, TypedArray } from './core/element-types.js';
export { GpuPtrError, type ErrorCode, type Leak } from './core/errors.js';
export type { HostData, RawBytes } from './core/host-data.js';
export { onError, onLeak } from './core/reports.js';
export { CrossSystem, deviceSystem, hostSystem, System } from './core/systems.js';
