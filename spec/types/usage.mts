// Compiles only if each right use is accepted and each wrong one refused. It is never run.
import { Batch, convert, copy, DeviceAllocator, DevicePtr, ExecutionPolicy, fill } from 'gpu-ptr';
import { makeShared, makeUnique, malloc, PoolResource, swap, uninitializedCopy } from 'gpu-ptr';
import { UniqueDevicePtr, type MemoryResource, type SharedDevicePtr } from 'gpu-ptr';
import { attach, bindGroup, dispatch, precompile } from 'gpu-ptr';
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
// @ts-expect-error numbers and bigints do not mix
convert(floats, longs);
// @ts-expect-error numbers and bigints do not mix
longs.at(0).set(floats.at(0));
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
// @ts-expect-error only dispatch captures host bytes
bindGroup(device, kernel, [Uint32Array.of(1)]);

is<Promise<void>>(precompile(device));
await precompile(device, { conversions: [[Uint8Array, Float32Array]] });
// @ts-expect-error a conversion is a pair
await precompile(device, { conversions: [Uint8Array, Float32Array] });
