// Failures whose course depends on the WebGPU implementation. They need no test runner, so the same
// cases run on Node's Dawn and in Chromium. Each gets a device of its own, and gives plain data.
import { ArenaResource, attach, Batch, bindGroup, BufferUsage, copy, DevicePtr } from 'gpu-ptr';
import { fill, makeUnique, onError, PoolResource, precompile, recordInto } from 'gpu-ptr';
import { copyStream, DeviceVector, synchronize, uninitializedCopy } from 'gpu-ptr';
import { injectOutOfMemory, MiB, wrap } from './wrappers.js';

const { STORAGE, COPY_SRC, COPY_DST } = BufferUsage;
const pause = () => new Promise((resolve) => setTimeout(resolve, 20));

/** The values that a promise gives, or the code of its error. */
const outcome = (promise: Promise<any>) =>
  promise.then(
    (value) => (ArrayBuffer.isView(value) ? [...(value as Uint32Array)] : 'resolved'),
    (error) => error.code ?? String(error),
  );

/** A view of a destroyed buffer, which fails any submit that uses it. */
export function destroyed(device: GPUDevice) {
  const buffer = device.createBuffer({ size: 4, usage: STORAGE | COPY_SRC });
  buffer.destroy();
  return DevicePtr.borrow(device, buffer, Uint32Array);
}

/** Has a pass of the user's copy 5 into `target`, in a batch whose submit fails. */
export function loseUsersPass(device: GPUDevice, target: DevicePtr) {
  using five = makeUnique(device, Uint32Array.of(5));
  using other = makeUnique(device, Uint32Array, 1);
  using batch = new Batch(device);
  batch.encode((encoder) => {
    encoder.copyBufferToBuffer(five.buffer, 0, target.buffer, target.offset, 4);
  });
  copy(destroyed(device), other, batch);
}

/** A user's resource that hands out one buffer. */
export const offering = (device: GPUDevice, buffer: GPUBuffer) => ({
  device,
  allocate: (byteLength) => ({ buffer, byteOffset: 0, byteLength }),
  deallocate() {},
});

async function destroyWhilePending(device: GPUDevice) {
  const make = (length, options = {}) => makeUnique(device, Uint32Array, length, options);
  const owners = [make(4), make(5 * MiB), ...[1, 2].map(() => make(4, { staging: 'download' }))];
  const [small, large, mapped, staging] = owners;
  const vector = new DeviceVector(device, Uint32Array);
  const pending = [
    ...[small.read(), small.read(), small.at(0).get(), small.strided(2).read(), large.read()],
    ...[copy(small, new Uint32Array(4)), copy(small, [0, 0, 0, 0])],
    ...[uninitializedCopy(small, new Float32Array(4)), mapped.mapAsync()],
    ...[staging.read(), staging.read(), copyStream(new ReadableStream(), small)],
  ];
  // Each of these may have its answer before the loss is known, but none may fail in another way.
  const others = [small.ready(), synchronize(device), precompile(device), vector.reserveAsync(4)];
  device.destroy();
  // The program awaits only one, so the others are unhandled in this time unless the library sees to it.
  const first = await outcome(pending[0]);
  await device.lost;
  await pause();
  const rest = await Promise.all([...pending, small.read(), synchronize(device)].map(outcome));
  const strays = (await Promise.all(others.map(outcome))).filter(
    (result) => result !== 'resolved' && result !== 'device-lost',
  );
  [...owners, vector].forEach((owner) => owner.dispose());
  return [...new Set([first, ...rest, ...strays])];
}

async function framesAfterSabotage(device: GPUDevice, Resource) {
  using resource = new Resource(device, Resource === ArenaResource ? { slabBytes: 4096 } : {});
  {
    using owner = makeUnique(resource, Uint32Array, 1);
    await synchronize(device);
    owner.buffer.destroy();
  }
  const frames = [];
  for (let frame = 0; frame < 4; frame++) {
    using owner = makeUnique(resource, Uint32Array.of(frame));
    frames.push(await outcome(owner.read()));
  }
  return frames;
}

interface FailureCase {
  run(device: GPUDevice, open: () => Promise<GPUDevice>): Promise<unknown>;
  result: unknown;
  /** The codes that reach `onError`, each once. */
  heard: string[];
}

export const FAILURE_CASES: Record<string, FailureCase> = {
  'whatever is pending at destroy() rejects with device-lost, and is handled': {
    run: destroyWhilePending,
    result: ['device-lost'],
    heard: ['device-lost'],
  },

  'reads that are gathered at destroy() reject with device-lost, and are handled': {
    async run(device) {
      using attachment = attach(device);
      return await destroyWhilePending(device);
    },
    result: ['device-lost'],
    heard: ['device-lost'],
  },

  'a large read that is under way at destroy() rejects with device-lost': {
    async run(device) {
      using owner = makeUnique(device, Uint8Array, 40 * MiB);
      await synchronize(device);
      const read = outcome(owner.read().then(() => {}));
      let submits = 0;
      using fault = wrap(device.queue, 'submit', (submit, buffers) => {
        submit(buffers);
        if (++submits === 2) device.destroy();
      });
      const result = await read;
      fill(owner, 0);
      return result;
    },
    result: 'device-lost',
    heard: ['device-lost'],
  },

  'destroy() runs every held deleter, once': {
    async run(device) {
      let deleted = 0;
      const deleter = (buffer) => void (deleted++, buffer.destroy());
      using attachment = attach(device);
      const policies = [new Batch(device), recordInto(device, device.createCommandEncoder())];
      for (const policy of [...policies, undefined]) {
        using owner = makeUnique(device, Uint32Array, 1, { deleter });
        fill(owner, 1, policy);
      }
      const before = deleted;
      device.destroy();
      await device.lost;
      await pause();
      const after = deleted;
      policies.forEach((policy) => policy.dispose());
      await outcome(synchronize(device));
      makeUnique(device, Uint32Array.of(1)).dispose();
      return [before, after, deleted];
    },
    result: [0, 3, 3],
    heard: ['device-lost'],
  },

  'a read of staging that the user unmaps is a gpu-error, and the device goes on': {
    async run(device) {
      using staging = makeUnique(device, Uint32Array.of(1), { staging: 'download' });
      const read = outcome(staging.read());
      staging.buffer.unmap();
      return [await read, await outcome(staging.read())];
    },
    result: ['gpu-error', [1]],
    heard: [],
  },

  'a failed submit rejects each read of what it wrote, and of nothing else': {
    async run(device) {
      using target = makeUnique(device, Uint32Array.of(1));
      using other = makeUnique(device, Uint32Array.of(2));
      copy(destroyed(device), target);
      const promises = [other.read(), target.read(), target.read(), synchronize(device)];
      return await Promise.all(promises.map(outcome));
    },
    result: [[2], 'gpu-error', 'gpu-error', 'gpu-error'],
    heard: ['gpu-error'],
  },

  "a user's lost pass rejects each read of what it wrote, and of nothing else": {
    async run(device) {
      using target = makeUnique(device, Uint32Array, 1);
      using unseen = makeUnique(device, Uint32Array.of(2));
      loseUsersPass(device, target);
      return await Promise.all([unseen.read(), target.read(), target.read()].map(outcome));
    },
    result: [[2], 'gpu-error', 'gpu-error'],
    heard: ['gpu-error'],
  },

  "a buffer that is destroyed behind a pool's back costs one frame": {
    run: (device) => framesAfterSabotage(device, PoolResource),
    result: ['gpu-error', [1], [2], [3]],
    heard: ['gpu-error'],
  },

  "a slab that is destroyed behind an arena's back costs one frame": {
    run: (device) => framesAfterSabotage(device, ArenaResource),
    result: ['gpu-error', [1], [2], [3]],
    heard: ['gpu-error'],
  },

  "a dead or foreign buffer from a user's resource is a gpu-error, whatever its label": {
    async run(device, open) {
      const other = await open();
      const results = [];
      for (const label of ['', 'invalid', 'it\'s "so"\ninvalid']) {
        const descriptor = { size: 4, usage: STORAGE | COPY_SRC | COPY_DST, label };
        const [dead, foreign] = [device, other].map((each) => each.createBuffer(descriptor));
        dead.destroy();
        for (const buffer of [dead, foreign]) {
          using owner = makeUnique(offering(device, buffer), Uint32Array, 1);
          results.push(await outcome(owner.ready()), await outcome(owner.read()));
        }
        foreign.destroy();
      }
      other.destroy();
      return results;
    },
    result: Array(12).fill('gpu-error'),
    heard: ['gpu-error'],
  },

  "a failed allocation is out-of-memory, also inside a user's resource": {
    async run(device) {
      using fault = injectOutOfMemory(device, ({ label }) => label === 'huge');
      device.pushErrorScope('out-of-memory');
      const buffer = device.createBuffer({
        size: 4,
        usage: STORAGE | COPY_SRC | COPY_DST,
        label: 'huge',
      });
      await device.popErrorScope();
      const results = [];
      for (const source of [device, offering(device, buffer)]) {
        using owner = makeUnique(source, Uint32Array.of(1), { label: 'huge' });
        results.push(await outcome(owner.ready()), await outcome(owner.read()));
      }
      buffer.destroy();
      return results;
    },
    result: Array(4).fill('out-of-memory'),
    heard: ['out-of-memory'],
  },

  "WebGPU's errors name a pooled buffer after its present owner": {
    async run(device) {
      using pool = new PoolResource(device);
      makeUnique(pool, Uint32Array, 1, { label: 'first' }).dispose();
      using owner = makeUnique(pool, Uint32Array, 1, { label: 'second' });
      device.pushErrorScope('validation');
      device.queue.writeBuffer(owner.buffer, 4096, new Uint32Array(1));
      return [...new Set((await device.popErrorScope()).message.match(/first|second/g))];
    },
    result: ['second'],
    heard: [],
  },

  'a pointer that cannot be bound throws its own error': {
    async run(device) {
      using attachment = attach(device);
      using owner = makeUnique(device, Uint32Array, 4);
      const entries: any = [{ binding: 0, visibility: 4, buffer: { type: 'storage' } }];
      const layout = device.createBindGroupLayout({ entries });
      const resource = owner.add(1);
      const calls = [
        async () => device.createBindGroup({ layout, entries: [{ binding: 0, resource }] }),
        async () => bindGroup(device, layout, [resource]),
      ];
      return await Promise.all(calls.map((call) => outcome(call())));
    },
    result: ['range', 'range'],
    heard: [],
  },
};

/** Runs a case, and gives its result beside the errors that reached `onError` or no one. */
export async function runFailureCase(name: string, open: () => Promise<GPUDevice>) {
  const device = await open();
  const heard = new Set<string>();
  device.onuncapturederror = ({ error }) => void heard.add(`uncaptured: ${error.message}`);
  using listening = onError((error: any) => heard.add(error.code));
  try {
    const result = await FAILURE_CASES[name].run(device, open);
    await outcome(synchronize(device));
    await pause();
    return { result, heard: [...heard] };
  } finally {
    device.destroy();
  }
}
