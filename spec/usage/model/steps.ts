// What a program can do next. Each step does that to the device and to the model, and says when the
// design has it refused. One whose operands do not exist does nothing.

import assert from 'node:assert/strict';
import { Batch, bindGroup, copy, DevicePtr, DeviceVector, dispatch, makeUnique } from 'gpu-ptr';
import { fill, recordInto, type Policy } from 'gpu-ptr';
import { injectOutOfMemory, wrap } from '../../support/wrappers.js';
import { Cell, Encoder, known, Work, type Group, type Word, type World } from './world.js';

/** Chooses from a list, by the next of a step's numbers. */
export type Pick = <T>(list: readonly T[]) => T | undefined;

const valuesOf = (words: Word[]) => Uint32Array.from(words, ({ value }) => value);
const isPending = ({ setUpBy }: Cell) => setUpBy?.isOpen === true;

/** Makes a call that has to throw `code`, or if that is false has to succeed. Says whether it did. */
function attempt(code: string | false, call: () => unknown) {
  if (code) assert.throws(call, { code });
  else call();
  return !code;
}

/** The cells that an encoder can use. With none, that is all, and some uses are then refused. */
const usable = (world: World, encoder?: Work) =>
  world.live.filter((cell) => !encoder || !isPending(cell) || cell.setUpBy === encoder);

function pair(world: World, pick: Pick, encoder?: Work) {
  const input = pick(usable(world, encoder));
  const output = pick(usable(world, encoder).filter(({ buffer }) => buffer !== input.buffer));
  return output ? [input, output] : [];
}

/** Calls the library with a policy for the encoder, or else with the batch if there is one. */
function withPolicy(world: World, encoder: Encoder | undefined, call: (policy: Policy) => void) {
  using policy = encoder && recordInto(world.device, encoder.raw);
  call(policy ?? world.batch);
}

/** One of the library's operations, as its call and its effect. */
function operation(world: World, pick: Pick, input: Cell, output: Cell) {
  const { device, kernels } = world;
  const words = world.newWords();
  return pick([
    {
      call: (policy) => copy(valuesOf(words), output.pointer, policy),
      effect: () => output.write(words),
    },
    {
      call: (policy) => fill(output.pointer, words[0].value, policy),
      effect: () => output.write([words[0], words[0]]),
    },
    {
      read: input,
      call: (policy) => copy(input.pointer, output.pointer, policy),
      effect: () => output.write(input.words.slice(0, 2)),
    },
    {
      read: input,
      call: (policy) =>
        dispatch(device, kernels.plain.pipeline, [input.pointer, output.pointer], 1, policy),
      effect: () => world.runKernel(input, output),
    },
  ]);
}

function runGroup(world: World, encoder: Encoder, group: Group, pick: Pick) {
  const { raw, input, output, isDynamic } = group;
  const isSpan = isDynamic && world.arenas.includes(input.source as never);
  const reachable = ({ buffer, offset }: Cell) => buffer === input.buffer && offset >= input.offset;
  const read = isSpan ? pick(usable(world, encoder).filter(reachable)) : input;
  if (!read || [read, output].some((cell) => isPending(cell) && cell.setUpBy !== encoder)) return;
  const offset = isDynamic ? read.offset - input.offset : undefined;
  const isStale = read.isFreed || output.isFreed;
  if (!attempt(isStale && 'disposed', () => world.kernels.run(encoder.raw, raw, offset))) return;
  encoder.use(isSpan ? null : read, output);
  if (isSpan) encoder.spans.push(input);
  encoder.effects.push(() => {
    // The library does not know which of the blocks that it can reach was read.
    const loss =
      isSpan &&
      world.cells
        .filter(reachable)
        .flatMap(({ words }) => words)
        .find((word) => word.loss)?.loss;
    world.runKernel(read, output);
    if (loss) output.suspect(loss);
  });
}

export const STEPS: Record<string, (world: World, pick: Pick) => unknown> = {
  make(world, pick) {
    const { device } = world;
    const source = pick([world.pool, world.pool, device, ...world.arenas]);
    const encoder = pick([undefined, undefined, pick(world.encoders)]);
    const words = world.newWords();
    let cell: Cell;
    withPolicy(world, encoder, (policy) => {
      cell = new Cell(makeUnique(source as GPUDevice, valuesOf(words), { policy }), source, words);
    });
    if (source === device)
      wrap(cell.buffer, 'destroy', (destroy) => ((cell.isDestroyed = true), destroy()));
    cell.setUpBy = encoder;
    encoder?.use(null, cell);
    // A pool may hand out what only this same encoder still uses.
    for (const old of world.cells.filter(
      ({ buffer }) => buffer === cell.buffer && source === world.pool,
    )) {
      assert([...old.users].every((work) => !work.isOpen || work === encoder));
      old.users.clear();
    }
    world.cells.push(cell);
  },

  makeVector(world) {
    const vector = new DeviceVector(world.vectors, Uint32Array, { capacity: 2 });
    const words = world.newWords();
    vector.append(valuesOf(words), world.batch);
    world.cells.push(new Cell(vector, world.vectors, words));
  },

  append(world, pick) {
    const cell = pick(world.live.filter(({ source }) => source === world.vectors));
    if (!cell) return;
    const vector = cell.owner as DeviceVector<Uint32Array>;
    const moves = vector.length === vector.capacity;
    const isRefused = moves && [...cell.writers].some(({ isOpen }) => isOpen);
    const added = world.newWords(1);
    if (!attempt(isRefused && 'usage', () => vector.append(valuesOf(added), world.batch))) return;
    if (!moves) return void (cell.words = [...cell.words, ...added]);
    world.free(cell);
    world.cells.push(new Cell(vector, world.vectors, [...cell.words, ...added]));
  },

  free(world, pick) {
    const cell = pick(world.live);
    if (!cell) return;
    world.free(cell);
    cell.owner[Symbol.dispose]();
  },

  operate(world, pick) {
    const encoder = pick([undefined, pick(world.encoders)]);
    const [input, output] = pair(world, pick, encoder);
    if (!input) return;
    const { read, call, effect } = operation(world, pick, input, output);
    const isRefused = !encoder && [read ?? output, output].some(isPending);
    if (!attempt(isRefused && 'usage', () => withPolicy(world, encoder, call))) return;
    if (!encoder) return effect();
    encoder.use(read, output);
    encoder.effects.push(effect);
  },

  lose(world, pick) {
    const [input, output] = pair(world, pick, new Work());
    if (!input) return;
    const { device } = world;
    const { call, effect } = operation(world, pick, input, output);
    const isOutOfMemory = pick([false, true]);
    world.flush();
    {
      using fault = injectOutOfMemory(device, ({ label }) => isOutOfMemory && label === 'doomed');
      using doomed = makeUnique(device, Uint32Array, 1, { label: 'doomed' });
      using batch = new Batch(device);
      fill(doomed, 1, batch);
      call(batch);
      if (!isOutOfMemory) doomed.buffer.destroy();
      batch.submit();
    }
    effect();
    const loss = { isReported: false };
    world.losses.push(loss);
    output.write(output.words.slice(0, 2).map(({ value }) => ({ value, loss })));
  },

  writeBuffer(world, pick) {
    const cell = pick(world.live);
    if (!cell) return;
    const words = world.newWords(pick([1, 2]));
    const write = () => world.device.queue.writeBuffer(cell.buffer, cell.offset, valuesOf(words));
    if (attempt(isPending(cell) && 'usage', write)) cell.write(words);
  },

  read(world, pick) {
    const cell = pick(world.live);
    if (cell) attempt(isPending(cell) && 'usage', () => world.read(cell));
  },

  openEncoder(world) {
    if (world.encoders.length < 4)
      world.encoders.push(new Encoder(world.device.createCommandEncoder()));
  },

  submit(world, pick) {
    const chosen = new Set([pick(world.encoders), pick([undefined, pick(world.encoders)])]);
    world.submit([...chosen].filter(Boolean));
  },

  rawCommand(world, pick) {
    const encoder = pick(world.encoders);
    const [input, output] = encoder ? pair(world, pick, encoder) : [];
    if (!input) return;
    if (pick([true, false])) {
      encoder.raw.clearBuffer(output.buffer, output.offset, 8);
      encoder.use(null, output);
      return encoder.effects.push(() => output.write([known(0), known(0)]));
    }
    // The source may be a view that the library cannot tell from anyone else's.
    const { buffer, offset } = DevicePtr.borrow(world.device, input.buffer, Uint32Array).add(
      input.offset / 4,
    );
    encoder.raw.copyBufferToBuffer(buffer, offset, output.buffer, output.offset, 8);
    encoder.use(input, output);
    encoder.effects.push(() => output.write(input.words.slice(0, 2)));
  },

  cachedGroup(world, pick) {
    const encoder = pick(world.encoders);
    const [input, output] = encoder ? pair(world, pick, encoder) : [];
    if (!input) return;
    const { groupLayout } = world.kernels.plain;
    const raw = bindGroup(world.device, groupLayout, [input.pointer, output.pointer]);
    runGroup(world, encoder, { raw, input, output, isDynamic: false }, pick);
  },

  keepGroup(world, pick) {
    const [input, output] = pair(world, pick);
    if (!input) return;
    const isDynamic = pick([false, true]);
    const raw = world.device.createBindGroup({
      layout: world.kernels[isDynamic ? 'dynamic' : 'plain'].groupLayout,
      entries: [input, output].map((cell, binding) => ({ binding, resource: cell.binding })),
    });
    world.groups.push({ raw, input, output, isDynamic });
  },

  keptGroup(world, pick) {
    const [encoder, group] = [pick(world.encoders), pick(world.groups.slice(-4))];
    if (encoder && group) runGroup(world, encoder, group, pick);
  },

  makeBundle(world, pick) {
    const group = pick(world.groups.filter(({ isDynamic }) => !isDynamic).slice(-4));
    if (!group || [group.input, group.output].some(isPending)) return;
    attempt((group.input.isFreed || group.output.isFreed) && 'disposed', () => {
      const work = new Work();
      world.bundles.push({ raw: world.kernels.bundle(group.raw), work, group });
      work.use(group.input, group.output);
    });
  },

  execute(world, pick) {
    const [encoder, bundle] = [pick(world.encoders), pick(world.bundles.slice(-4))];
    if (!encoder || !bundle) return;
    const { input, output } = bundle.group;
    const isStale = !bundle.work.isOpen && (input.isFreed || output.isFreed);
    if (!attempt(isStale && 'disposed', () => world.kernels.execute(encoder.raw, bundle.raw)))
      return;
    encoder.use(input, output);
    encoder.effects.push(() => {
      bundle.work.isOpen = false;
      world.draw(bundle.group);
    });
  },

  toggleAttach: (world) => world.setAttached(!world.attachment),

  toggleBatch(world) {
    world.batch?.dispose();
    world.batch = world.batch ? undefined : new Batch(world.device);
  },

  async wait(world) {
    await Promise.all(world.reads.splice(0));
    world.flush();
    world.checkHolds(true);
  },
};
