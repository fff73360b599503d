// Allocating and freeing alone. No bytes move, so the checks ask WebGPU what became of the buffers.
import { ArenaResource, type Block, BufferUsage, makeUnique, PoolResource } from 'gpu-ptr';
import { trackMemory } from 'gpu-ptr/testing';
import { rawBuffer, submit } from '../by-hand.mjs';
import { ensure } from '../harness/host-checks.mjs';
import type { Bench, Contender, Group, Row } from '../harness/rows.mjs';
import { counted, KiB, MiB } from '../harness/units.mjs';

const RAW = '`createBuffer`, `destroy`';

async function isUsable(device: GPUDevice, buffer: GPUBuffer): Promise<boolean> {
  device.pushErrorScope('validation');
  // The question is for WebGPU. The library's own wrapper would refuse memory that was freed.
  const { clearBuffer } = GPUCommandEncoder.prototype;
  submit(device, (encoder) => clearBuffer.call(encoder, buffer, 0, 4));
  return !(await device.popErrorScope());
}

/** Runs `cycle`, which allocates and frees, and gives the buffer that it had. */
function cycles(
  device: GPUDevice,
  { count, size, reused }: { count: number; size: number; reused: boolean },
  cycle: () => GPUBuffer,
  checkMore = () => {},
): Contender {
  const buffers: GPUBuffer[] = new Array(count);
  return {
    device,
    operations: count,
    run() {
      for (let turn = 0; turn < count; turn++) buffers[turn] = cycle();
    },
    spoil: () => buffers.fill(undefined),
    async check() {
      const distinct = [...new Set(buffers)];
      const largeEnough = distinct.every((buffer) => buffer?.size >= size);
      ensure(largeEnough, `buffers of at least ${size} bytes`);
      ensure(distinct.length === (reused ? 1 : count), reused ? 'one buffer' : 'only new buffers');
      const usable = await isUsable(device, buffers.at(-1));
      ensure(usable === reused, `the last buffer to be ${reused ? 'kept' : 'destroyed'}`);
      checkMore();
    },
  };
}

const ownerCycle = (source, size: number, options?) => () => {
  const owner = makeUnique(source, Uint8Array, size, options);
  const { buffer } = owner;
  owner.dispose();
  return buffer;
};

const rawCycle = (device: GPUDevice, size: number) => () => {
  const buffer = rawBuffer(device, size);
  buffer.destroy();
  return buffer;
};

const newBuffers = (bench: Bench) => ({ count: bench.cutCount(500), size: 4 * KiB, reused: false });

export function fromDevice(bench: Bench): Row[] {
  const { device } = bench;
  const plan = newBuffers(bench);
  const ours = cycles(device, plan, ownerCycle(device, plan.size));
  const theirs = cycles(device, plan, rawCycle(device, plan.size));
  return [{ work: '4 KiB from the device', ours, baseline: RAW, theirs }];
}

export async function tracked(bench: Bench): Promise<Row[]> {
  const plan = newBuffers(bench);
  // Each has its own device and tracker, so that neither passes on what the other allocated.
  async function watched(cycle: typeof rawCycle) {
    const device = await bench.open();
    const tracker = bench.own(trackMemory({ device }));
    return cycles(device, plan, cycle(device, plan.size), () => {
      ensure(tracker.peakBytes === plan.size, 'the tracker to see one buffer at a time');
      ensure(tracker.live().length === 0, 'the tracker to see every buffer freed');
    });
  }
  const theirs = cycles(bench.device, plan, rawCycle(bench.device, plan.size));
  const against = { baseline: `${RAW}, not tracked`, theirs };
  return [
    { work: '4 KiB from the device, tracked', ours: await watched(ownerCycle), ...against },
    { work: '4 KiB by `createBuffer`, tracked', ours: await watched(rawCycle), ...against },
  ];
}

/** A new buffer is always zeroed, so the like of uninitialized memory is a list of used buffers. */
export function uninitialized({ device, own, cutCount }: Bench): Row[] {
  const plan = { count: cutCount(20_000), size: MiB, reused: true };
  const freeLists = new Map<number, GPUBuffer[]>([[MiB, []]]);
  const theirs = cycles(device, plan, () => {
    const buffer = freeLists.get(MiB).pop() ?? own(rawBuffer(device, MiB));
    freeLists.get(MiB).push(buffer);
    return buffer;
  });
  const resources = { pool: own(new PoolResource(device)), arena: own(new ArenaResource(device)) };
  return Object.entries(resources).map(([name, resource]) => ({
    work: `1 MiB from a warm ${name}, uninitialized`,
    ours: cycles(device, plan, ownerCycle(resource, MiB, { uninitialized: true }), () =>
      ensure(resource.stats.liveCount === 0, 'every block to be freed'),
    ),
    baseline: 'a free list of buffers for each size',
    theirs,
  }));
}

function ensureDisjoint(blocks: Block[]) {
  const ends = new Map<GPUBuffer, number>();
  const ranges = blocks.map(({ buffer, byteOffset, byteLength }) => {
    return { buffer, start: byteOffset, end: byteOffset + byteLength };
  });
  for (const { buffer, start, end } of ranges.sort((a, b) => a.start - b.start)) {
    ensure(start >= (ends.get(buffer) ?? 0), 'live blocks not to overlap');
    ends.set(buffer, end);
  }
}

const KINDS = {
  block: {
    allocate: (arena, size) => arena.allocate(size, { usage: BufferUsage.STORAGE }),
    free: (arena, block) => arena.deallocate(block),
  },
  owner: {
    allocate: (arena, size) => makeUnique(arena, Uint8Array, size, { uninitialized: true }),
    free: (_, owner) => owner.dispose(),
  },
};

/** Keeps `live` allocations. Each cycle frees the one `step` places on, and makes another. */
function among(bench: Bench, kind: keyof typeof KINDS, live: number, step: number): Contender {
  const { device, own } = bench;
  const { allocate, free } = KINDS[kind];
  const arena = own(new ArenaResource(device));
  const held = Array.from({ length: live }, (_, at) => allocate(arena, 1 + (at % 1000)));
  own({ destroy: () => held.forEach((allocation) => free(arena, allocation)) });
  const count = bench.cutCount(5000);
  let turn = 0;
  let before = [];
  return {
    device,
    operations: count,
    run() {
      for (const end = turn + count; turn < end; turn++) {
        const at = (turn * step) % live;
        free(arena, held[at]);
        held[at] = allocate(arena, 1 + (turn % 1000));
      }
    },
    spoil: () => (before = held.slice()),
    check() {
      const replaced = held.filter((allocation, at) => allocation !== before[at]).length;
      ensure(replaced === count, `${count} new allocations, not ${replaced}`);
      ensure(arena.stats.liveCount === live, `${live} live blocks`);
      ensureDisjoint(held);
    },
  };
}

export const arenaScaling =
  (kind: keyof typeof KINDS): Group =>
  ({ cutCount }) => {
    const few = cutCount(10_000);
    const row = (order: string, step: number): Row => ({
      work: `an arena's uninitialized ${kind} among ${counted(10 * few)}, freed ${order}`,
      makeOurs: (bench) => among(bench, kind, 10 * few, step),
      baseline: `among ${counted(few)}`,
      makeTheirs: (bench) => among(bench, kind, few, step),
    });
    return [row('in turn', 1), row('scattered', 7919)];
  };
