import assert from 'node:assert/strict';
import fc from 'fast-check';
import { BufferUsage, copy, DevicePtr, fill, makeUnique, onError, onLeak } from 'gpu-ptr';
import { synchronize, trimScratch } from 'gpu-ptr';
import { ALL_STEPS, runProgram } from '../conformance/programs.js';
import { Dice } from '../support/dice.js';
import { assertPrograms, DrawnDice, programs, rolls, type Program } from '../support/drawn-dice.js';
import { collect } from '../support/gc.js';
import { Machine } from '../support/machine.js';
import { injectOutOfMemory, MiB, wrap } from '../support/wrappers.js';

const STEPS_PER_ROUND = 500;
const REPORTS = 20;
const OPTIONS = { maxBytes: 600, maxSlots: 24 };
const ROUNDS = programs(
  [...ALL_STEPS, ...ALL_STEPS, ...ALL_STEPS, 'toggleAttach'],
  STEPS_PER_ROUND,
);

/** One long program of short operations, with forgotten owners, collections and faults between them. */
export async function mixed(device: GPUDevice, total: number, seed: number) {
  const counts = { buffers: 0, forgotten: 0, rescued: 0, faults: 0, reported: 0 };
  using leaks = onLeak(() => counts.rescued++);
  using errors = onError(() => counts.reported++);
  using counting = wrap(device, 'createBuffer', (create, descriptor) => {
    const buffer = create(descriptor);
    counts.buffers++;
    wrap(buffer, 'destroy', (destroy) => (counts.buffers--, destroy()));
    return buffer;
  });
  const dice = new Dice(seed);
  const machine = new Machine(device, OPTIONS);

  const forget = () => {
    const owner = makeUnique(
      dice.pick([device, ...machine.resources]),
      Uint8Array,
      1 + dice.size(600),
    );
    fill(owner, 0xee);
    counts.forgotten++;
  };

  // A fault has to spoil its victim, and none of the machine's memory.
  const fault = () => {
    // Calls that are gathered share their fate, so under `attach` a submit sets the fault apart.
    const setApart = () => machine.lanes.attached && device.queue.submit([]);
    setApart();
    using victim = makeUnique(device, Uint8Array, 4);
    const starving = dice.oneIn(2);
    using injected = injectOutOfMemory(device, () => starving);
    using source = makeUnique(device, Uint8Array, 4);
    injected[Symbol.dispose]();
    const buffer = device.createBuffer({ size: 4, usage: BufferUsage.STORAGE });
    buffer.destroy();
    copy(starving ? source : DevicePtr.borrow(device, buffer, Uint8Array), victim);
    setApart();
    counts.faults += starving ? 2 : 1;
    const code = starving ? 'out-of-memory' : 'gpu-error';
    return Promise.all(
      [victim.read(), synchronize(device)].map((late) => assert.rejects(late, { code })),
    );
  };

  const runRound = async (round: Program) => {
    const faults = [];
    for (const [name, drawn] of round.filter(Boolean)) {
      const pause = machine.step(name, new DrawnDice(drawn));
      if (pause) await pause;
      if (dice.oneIn(100)) forget();
      if (dice.oneIn(1000) && !machine.lanes.recording) faults.push(fault());
    }
    await Promise.all([...faults, machine.verify()]);
  };

  const samples: NodeJS.MemoryUsage[] = [];
  while (samples.length < REPORTS) {
    const [round] = fc.sample(ROUNDS, { seed: dice.below(2 ** 31), numRuns: 1 });
    await runRound(round).catch(async (error) => {
      console.error(error);
      machine[Symbol.dispose]();
      await shrink(device, round, seed);
      throw new Error('That round passes on a new machine, so it needs the ones before it.');
    });
    if (dice.oneIn(10)) await collect(1);
    const done = machine.operations;
    if (done < ((samples.length + 1) * total) / REPORTS) continue;
    await collect();
    const { heapUsed, rss } = samples[samples.push(process.memoryUsage()) - 1];
    const memory = `heap ${(heapUsed / MiB).toFixed(1)} MiB, process ${(rss / MiB).toFixed(0)} MiB`;
    console.log(
      `${done} operations, ${counts.forgotten} forgotten, ${counts.faults} failures: ${memory}`,
    );
  }

  machine[Symbol.dispose]();
  await collect();
  trimScratch(device);
  assert.deepEqual([counts.buffers, machine.deletersDue], [0, 0], 'An allocation is still live');
  assert.deepEqual([counts.rescued, counts.reported], [counts.forgotten, counts.faults]);
  const [warm, last] = [samples[REPORTS / 4], samples.at(-1)];
  assert(last.heapUsed < warm.heapUsed + 2 * MiB, 'The heap grew');
  assert(last.rss < warm.rss * 1.15, 'The process grew');
  console.log('No wrong byte, no live allocation, and memory is flat.');
}

/** Rejects with the smallest part of a round that fails by itself, if any does. */
function shrink(device: GPUDevice, round: Program, seed: number) {
  const [setup] = fc.sample(rolls, { seed, numRuns: 1 });
  return assertPrograms(
    ROUNDS,
    (_, program, log) => runProgram(new Machine(device, { ...OPTIONS, log }), program),
    { seed, numRuns: 1, examples: [[round, setup]] },
  );
}
