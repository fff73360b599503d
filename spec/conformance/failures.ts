// Implementations of WebGPU differ most in how they fail.
import { ArenaResource, makeUnique, onError, PoolResource, synchronize } from 'gpu-ptr';
import { same } from './same.js';

/** The values that a read gives, or the code of its error. */
const outcome = (read: Promise<Iterable<number>>) =>
  read.then(
    (values) => [...values],
    (error) => error.code,
  );

/** A buffer that is destroyed while a resource keeps it fails one read, and is not used again. */
export async function checkDestroyedBuffers(device: GPUDevice) {
  using quiet = onError(() => {});
  for (const Resource of [PoolResource, ArenaResource]) {
    using resource = new Resource(device);
    {
      using owner = makeUnique(resource, Uint32Array, 1);
      await synchronize(device);
      owner.buffer.destroy();
    }
    const outcomes = [];
    for (const value of [1, 2]) {
      using owner = makeUnique(resource, Uint32Array.of(value));
      outcomes.push(await outcome(owner.read()));
    }
    same(outcomes, ['gpu-error', [2]]);
    same(await synchronize(device).catch((error) => error.code), 'gpu-error');
  }
}

/** Destroys the device under reads, which reject. Their owners can still be disposed. */
export async function checkDestroyedDevice(device: GPUDevice) {
  using quiet = onError(() => {});
  using owner = makeUnique(device, Uint32Array.of(1));
  using staging = makeUnique(device, Uint32Array.of(2), { staging: 'download' });
  const reads = [owner.read(), staging.read()].map(outcome);
  device.destroy();
  same(await Promise.all(reads), ['device-lost', 'device-lost']);
}
