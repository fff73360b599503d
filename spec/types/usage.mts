// Compiles only if each right use is accepted and each wrong one refused. It is never run.
import { Batch, convert, copy, DeviceAllocator, DevicePtr, ExecutionPolicy, fill } from 'gpu-ptr';
import { makeShared, makeUnique, malloc, PoolResource, swap, uninitializedCopy } from 'gpu-ptr';
import { UniqueDevicePtr, type MemoryResource, type SharedDevicePtr } from 'gpu-ptr';
import { attach, bindGroup, dispatch, precompile } from 'gpu-ptr';
import { ArenaResource, deviceSystem, hostSystem, LimitResource, selectSystem } from 'gpu-ptr';
import { scratchStats, swapRanges, WeakDevicePtr, type CrossSystem } from 'gpu-ptr';
import type { MemorySource, ReadonlyDevicePtr, ResourceStats, System } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';
import { checkLeaks, trackMemory } from 'gpu-ptr/testing';

declare function is<Expected>(value: Expected): void;

using device = await openDevice({ requiredLimits: { maxBufferSize: 2 ** 30 } });
using floats = makeUnique(device, Float32Array, 4);
using bytes = makeShared(new PoolResource(device), new Uint8Array(4));
await using longs = makeUnique(device, BigInt64Array, 4);
using batch = new Batch(device);
using tracker = trackMemory({ device });

is<GPUDevice>(device);
is<GPUBufferBinding>(floats.subarray(0, 1));
is<MemoryResource>(new PoolResource(device));
is<DevicePtr>(floats);
is<SharedDevicePtr<Float32Array>>(floats.share());
is<DevicePtr<Uint8Array>>(malloc(device, 4));
is<DevicePtr<Int16Array>>(new DeviceAllocator(device, Uint8Array).rebind(Int16Array).allocate(1));
is<number>(await checkLeaks(async () => 1));
new UniqueDevicePtr<Float32Array>().assign(floats);

is<Float32Array>(await floats.read());
is<bigint>(await longs.at(0).get());
new ImageData(await bytes.cast(Uint8ClampedArray).read(), 1);
// @ts-expect-error read() has the pointer's own array type
is<Uint8Array>(await floats.read());

is<void>(copy([1, 2], floats, batch));
is<void>(copy(new ArrayBuffer(4), floats));
is<void>(copy(floats.add(1), floats));
is<Promise<void>>(copy(floats, new Float32Array(4)));
is<Promise<void>>(copy(bytes, new DataView(new ArrayBuffer(4))));
// @ts-expect-error two element types
copy(bytes, floats);
// @ts-expect-error two element types
copy(new Uint8Array(1), floats);
// @ts-expect-error two element types
copy(floats, new Uint32Array(1));
// @ts-expect-error two element types, however alike
copy(bytes, bytes.cast(Uint8ClampedArray));
// @ts-expect-error numbers for bigints
copy([1], longs);

convert(bytes, floats);
convert(new BigUint64Array(1), longs);
is<DevicePtr<Float32Array>>(uninitializedCopy(bytes, floats));
floats.at(0).set(bytes.at(0));
swap(floats.at(0), floats.at(1));
convert(floats, longs);
convert(longs, floats);
convert([1, 2], longs);
is<Promise<void>>(convert(longs, new Int32Array(4)));
longs.at(0).set(floats.at(0));
floats.at(0).swap(floats.at(1), batch);
swapRanges(floats, floats.add(2), batch);
// @ts-expect-error two element types
floats.at(0).swap(bytes.at(0));
// @ts-expect-error two element types
swapRanges(floats, bytes);
// @ts-expect-error two element types
swap(floats.at(0), bytes.at(0));

fill(longs, 1n);
fill(floats, new Uint8Array(4));
// @ts-expect-error a number for a bigint
fill(longs, 1);
// @ts-expect-error a bigint for a number
fill(floats, 1n);

// @ts-expect-error a view owns nothing
floats.view().dispose();
// @ts-expect-error a unique owner has no clones
floats.clone();
// @ts-expect-error owners of two kinds
bytes.assign(makeUnique(device, Uint8Array, 1));
// @ts-expect-error sealed
new ExecutionPolicy(device);

declare const kernel: GPUComputePipeline, painter: GPURenderPipeline, sampler: GPUSampler;
using attachment = attach(device);
attachment.dispose();
// @ts-expect-error only a device can be attached
attach(device.queue);

is<void>(dispatch(device, kernel, [floats, undefined, sampler, Uint32Array.of(1)], 1, batch));
dispatch(device, kernel, [[floats.buffer], undefined, [new ArrayBuffer(4)]], [1, 2]);
dispatch(device, kernel, [{ buffer: floats.buffer, size: 4 }], bytes.cast(Uint32Array));
// @ts-expect-error a number has no bytes to bind
dispatch(device, kernel, [floats, 4], 1);
// @ts-expect-error groups and resources do not mix
dispatch(device, kernel, [[floats], floats], 1);
// @ts-expect-error four dimensions
dispatch(device, kernel, [floats], [1, 1, 1, 1]);

is<GPUBindGroup>(bindGroup(device, painter, [floats, undefined, sampler], { group: 1, label: '' }));
bindGroup(device, kernel.getBindGroupLayout(0), [floats.buffer]);
bindGroup(device, kernel, [Uint32Array.of(1)]);

is<Promise<void>>(precompile(device));
await precompile(device, { conversions: [[Uint8Array, Float32Array]] });
// @ts-expect-error a conversion is a pair
await precompile(device, { conversions: [Uint8Array, Float32Array] });

// Sources and destinations on the host.
declare const numbers: number[], bigints: bigint[];
copy([true, false], bytes);
copy(new Set([1, 2]), floats);
copy(new Map([[1, 1n]]).values(), longs);
is<Promise<void>>(copy(floats, numbers));
is<Promise<void>>(copy(longs, bigints));
is<Promise<void>>(copy(new ArrayBuffer(8), bigints));
// @ts-expect-error a plain array takes the source's kind of value
copy(floats, bigints);
// @ts-expect-error a plain array takes the source's kind of value
copy(longs, numbers);
// @ts-expect-error a plain array takes the source's kind of value
copy(new Float32Array(1), bigints);
// @ts-expect-error a plain array takes the source's kind of value
convert(floats, bigints);
// @ts-expect-error numbers for bigints
copy(new Set([1]), longs);
// @ts-expect-error text is no source
copy('12', floats);
// @ts-expect-error an iterable is no destination
copy(floats, new Set<number>());

// Options that only a device can honour.
declare const pool: PoolResource, anySource: MemorySource, own: MemoryResource;
makeUnique(device, Float32Array, 1, { staging: 'upload', deleter: async () => {} });
makeUnique(anySource, Float32Array, 1, { label: '', uninitialized: true });
// @ts-expect-error a pool has no staging
makeUnique(pool, Float32Array, 1, { staging: 'download' });
// @ts-expect-error nor has any other resource
makeShared(own, new Float32Array(1), { staging: 'upload' });
// @ts-expect-error a resource frees its own memory
makeUnique(pool, floats, { deleter() {} });
// @ts-expect-error a misspelt option
makeUnique(device, Float32Array, 1, { usages: 0 });

is<UniqueDevicePtr<Float32Array>>(makeUnique(pool, floats.strided(2)));
is<SharedDevicePtr<BigInt64Array>>(makeShared(device, longs, { policy: deviceSystem }));
is<SharedDevicePtr<Float32Array> | null>(new WeakDevicePtr<Float32Array>().lock());
// @ts-expect-error adopt() takes over a buffer
new UniqueDevicePtr(floats.buffer);

is<DevicePtr>(new DeviceAllocator(device).allocate(1));
is<DevicePtr<Uint8Array>>(new DeviceAllocator<Uint8Array>(device).allocate(1));
// @ts-expect-error without a type it allocates bytes
new DeviceAllocator<Float32Array>(device);
is<DevicePtr<Float32Array>>(new DeviceAllocator(pool).rebind(Float32Array).allocate(1));
is<MemorySource[]>([pool.upstream, new ArenaResource(pool).upstream]);
is<MemorySource>(new LimitResource(device, { maxBytes: 0 }).upstream);
is<ResourceStats>(scratchStats(device));

const system = selectSystem(batch, hostSystem);
if (system.name === 'cross') is<[CrossSystem, System]>([system.rotate(), system.from]);
else is<'device' | 'host'>(system.name);
if (system !== deviceSystem && 'from' in system) is<CrossSystem>(system);
// @ts-expect-error only a cross system has two sides
is<System>(system.from);
fill(floats, 1, deviceSystem);
// @ts-expect-error the host runs no kernels
fill(floats, 1, hostSystem);

const constant: ReadonlyDevicePtr<Float32Array> = floats;
copy(constant.add(1), floats);
convert(constant.cast(Uint8Array), floats);
is<UniqueDevicePtr<Float32Array>>(makeUnique(device, constant));
is<[Float32Array, number]>([await constant.read(), await constant.at(0).get()]);
dispatch(device, kernel, [constant, floats], 1);
// @ts-expect-error read-only
copy(floats, constant);
// @ts-expect-error read-only
copy([1], constant.subarray(0, 1));
// @ts-expect-error read-only
convert(bytes, constant.strided(2));
// @ts-expect-error read-only
fill(constant, 1);
// @ts-expect-error read-only
uninitializedCopy(bytes, constant);
// @ts-expect-error read-only
swapRanges(floats, constant);
// @ts-expect-error read-only
constant.at(0).set(1);
// @ts-expect-error read-only
is<DevicePtr<Float32Array>>(constant);
// @ts-expect-error two element types
copy(constant, bytes);
