/**
 * Smart pointers for WebGPU buffers, with copies and fills that run as kernels.
 * @module gpu-ptr
 */

/// <reference lib="dom" preserve="true" />

import './core/disposal.js';

export { DeviceCache, type CacheOptions, type CacheStats } from './containers/device-cache.js';
export { DeviceVector, type VectorOptions } from './containers/device-vector.js';

export { bindGroup, type BindGroupOptions } from './compute/bind-group.js';
export type { BindingResource } from './compute/bindings.js';
export { CachedBundle } from './compute/cached-bundle.js';
export { dispatch, type DispatchResource, type Workgroups } from './compute/dispatch.js';
export type {
  DispatchOptions,
  DispatchTimestamps,
  DynamicOffsets,
} from './compute/dispatch-options.js';

export type { ByteStream } from './streams/chunk-source.js';
export { copyStream, type StreamOptions } from './streams/copy-stream.js';
export { openStream, type CopyToOptions, type DeviceStream } from './streams/open-stream.js';
export type { OpenStreamOptions } from './streams/stream-reader.js';

export { makeTexture, type TextureOptions } from './textures/make-texture.js';
export type { TexelOptions } from './textures/texel-box.js';
export type { TexelView } from './textures/texel-view.js';
export { texels } from './textures/texels.js';
export { textureView } from './textures/texture-view.js';

export { convert, copy, type ConvertSource, type CopySource } from './algorithms/copy.js';
export { fill } from './algorithms/fill.js';
export { precompile, type PrecompileOptions } from './algorithms/precompile.js';
export { selectSystem, type SystemOperand } from './algorithms/route.js';
export { swapRanges } from './algorithms/swap-ranges.js';
export { uninitializedCopy, uninitializedCopyN } from './algorithms/uninitialized-copy.js';

export type { DeviceOwner } from './owners/device-owner.js';
export type { HandleOptions, HandleOwner } from './owners/handle-owner.js';
export { SharedHandle, UniqueHandle, WeakHandle } from './owners/handles.js';
export { makeShared, makeUnique } from './owners/make.js';
export { DeviceAllocator, free, malloc } from './owners/malloc.js';
export type { AdoptOptions, AllocateOptions, MakeOptions } from './owners/options.js';
export { SharedDevicePtr, WeakDevicePtr } from './owners/shared-device-ptr.js';
export { keep, tidy } from './owners/tidy.js';
export { UniqueDevicePtr } from './owners/unique-device-ptr.js';

export { DevicePtr } from './pointers/device-ptr.js';
export { DeviceReference, swap } from './pointers/device-reference.js';
export type { BorrowOptions } from './pointers/foreign.js';
export type { Mapping } from './pointers/mapping.js';
export type { ReadonlyDevicePtr } from './pointers/readonly-device-ptr.js';
export type { Pitch } from './pointers/views.js';

export { ArenaResource, type ArenaOptions, type ReserveOptions } from './memory/arena-resource.js';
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
export { scratchStats, trimScratch } from './memory/scratch.js';

export { attach } from './queue/attach.js';
export { Batch } from './queue/batch.js';
export { ExecutionPolicy, type Policy } from './queue/policy.js';
export { recordInto } from './queue/record-into.js';
export { synchronize } from './queue/synchronize.js';

export { defaultDeviceDelete, defaultHostDelete } from './lifetime/deleters.js';
export type { Deleter, Destroyable } from './lifetime/deleters.js';

export { BufferUsage } from './core/buffer-usage.js';
export type { Scoped } from './core/disposal.js';
export type { ElementOf, ElementType, TypedArray } from './core/element-types.js';
export { GpuPtrError, type ErrorCode, type Finding, type Leak } from './core/errors.js';
export type { HostData, RawBytes } from './core/host-data.js';
export { onError, onLeak } from './core/reports.js';
export { CrossSystem, deviceSystem, hostSystem, System } from './core/systems.js';
export type { DeviceSystem, HostSystem } from './core/systems.js';
