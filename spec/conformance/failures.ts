// Implementations of WebGPU differ most in how they fail.
import { ArenaResource, BufferUsage, makeUnique, onError, PoolResource } from 'gpu-ptr';
import { synchronize } from 'gpu-ptr';
import { offering } from '../support/failure-cases.js';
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

/** A user's resource that gives a destroyed buffer, or one with illegal flags, causes a gpu-error. */
export async function checkUsersBadBuffers(device: GPUDevice) {
  using quiet = onError(() => {});
  const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = BufferUsage;
  for (const illegal of [0, MAP_READ]) {
    // Such a label must not make it pass for the failure of a full GPU.
    for (const label of ['', 'invalid, out of memory']) {
      device.pushErrorScope('validation');
      const usage = STORAGE | COPY_SRC | COPY_DST | illegal;
      const buffer = device.createBuffer({ size: 4, usage, label });
      same(Boolean(await device.popErrorScope()), Boolean(illegal));
      if (!illegal) buffer.destroy();
      using owner = makeUnique(offering(device, buffer), Uint32Array, 1, { uninitialized: true });
      const ready = await outcome(owner.ready().then(() => []));
      same([illegal, ready, await outcome(owner.read())], [illegal, 'gpu-error', 'gpu-error']);
      buffer.destroy();
    }
  }
  await synchronize(device).catch(() => {});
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
