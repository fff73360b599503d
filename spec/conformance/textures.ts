import { attach, Batch, copy, fill, makeUnique, type Policy } from 'gpu-ptr';
import { ALL_TYPES, assertSameBytes, bytesOf } from '../support/bytes.js';
import type { Dice } from '../support/dice.js';
import { assertPrograms, DrawnDice, programs, type Program } from '../support/drawn-dice.js';
import { ModelTexture, plainBytes } from '../support/model-texture.js';
import { ModelView } from '../support/model-view.js';
import { formatsOf, type Format } from '../support/texture-formats.js';

interface Scene {
  dice: Dice;
  policy: Policy | undefined;
  texture: ModelTexture;
  /** A view of any type and layout with exactly so many bytes, if a few tries find one. */
  pointerOf(byteLength: number, dice: Dice): ModelView | undefined;
  /** Reads that are checked at the end, since each has to see its source as it was at the call. */
  reads: Promise<void>[];
}

const OPERATIONS: Record<string, (scene: Scene) => void> = {
  upload({ dice, policy, texture }) {
    const box = texture.box(dice);
    const bytes = plainBytes(dice, box.indices.length);
    copy(bytes, box.view, policy);
    box.set(bytes);
  },
  fill({ dice, policy, texture }) {
    const box = texture.box(dice);
    const texel = plainBytes(dice, texture.format.blockBytes);
    fill(box.view, texel, policy);
    box.set(Uint8Array.from(box.indices, (_, at) => texel[at % texel.length]));
  },
  read({ dice, texture, reads }) {
    const box = texture.box(dice);
    const expected = box.get();
    reads.push(box.view.read().then((bytes) => assertSameBytes(bytes, expected, 'a read')));
  },
  betweenBoxes({ dice, policy, texture }) {
    const from = texture.box(dice);
    const to = texture.box(dice, from);
    copy(from.view, to.view, policy);
    to.set(from.get());
  },
  toPointer({ dice, policy, texture, pointerOf }) {
    const box = texture.box(dice);
    const to = pointerOf(box.indices.length, dice);
    if (!to) return;
    copy(box.view, to.pointer, policy);
    to.set(box.get());
  },
  fromPointer({ dice, policy, texture, pointerOf }) {
    const box = texture.box(dice);
    const from = pointerOf(box.indices.length, dice);
    if (!from) return;
    copy(from.pointer, box.view, policy);
    box.set(bytesOf(from.get()));
  },
};

async function checkProgram(
  device: GPUDevice,
  format: Format,
  dice: Dice,
  program: Program,
  log: string[],
) {
  using _ = dice.oneIn(3) ? attach(device) : undefined;
  using texture = new ModelTexture(device, format, dice);
  const bytes = plainBytes(dice, Math.min(16_384, device.limits.maxBufferSize));
  using owner = makeUnique(device, bytes);
  function pointerOf(byteLength: number, dice: Dice) {
    const types = ALL_TYPES.filter((Type) => byteLength % Type.BYTES_PER_ELEMENT === 0);
    for (let tries = 0; tries < 5; tries++) {
      const Type = dice.pick(types);
      const view = ModelView.random(owner, bytes, Type, dice);
      const length = byteLength / Type.BYTES_PER_ELEMENT;
      if (view.length >= length) return view.slice(0, length);
    }
  }
  const reads: Promise<void>[] = [];
  {
    using policy = dice.oneIn(2) ? new Batch(device) : undefined;
    for (const [name, rolls] of program.filter(Boolean)) {
      log.push(`${name}, in ${format.name}`);
      OPERATIONS[name]({ dice: new DrawnDice(rolls), policy, texture, pointerOf, reads });
    }
  }
  await Promise.all(reads);
  await texture.check();
  assertSameBytes(await owner.read(), bytes, 'the pointer');
}

/**
 * Holds copies and fills of random boxes against a host model, `numRuns` times for each format. The
 * device's features decide which formats there are.
 */
export async function checkTextures(
  device: GPUDevice,
  numRuns: number,
  formats = formatsOf(device),
) {
  for (const [seed, format] of formats.entries()) {
    await assertPrograms(
      programs(Object.keys(OPERATIONS), 3, 8),
      (setup, program, log) => checkProgram(device, format, new DrawnDice(setup), program, log),
      { seed, numRuns },
    );
  }
}
