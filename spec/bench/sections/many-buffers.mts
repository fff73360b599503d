// Small operations that each have a buffer of their own, as the uniforms of a scene's meshes do.
import { BufferUsage, copy, makeUnique } from 'gpu-ptr';
import { rawBuffer } from '../by-hand.mjs';
import { inBatch, inOneEncoder, onQueue, type Step } from '../frame.mjs';
import { mustHold, noise, noiseWord, split, SPOILED } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { counted } from '../harness/units.mjs';
import { mergedKernel } from '../merged-kernel.mjs';

const SIZE = 256;
const FIXED_KERNEL = 'a kernel written for these buffers';

/** Makes `count` buffers, and different bytes for each of them to receive. */
function scene({ own }: Bench, device: GPUDevice, count: number) {
  const data = noise(count * SIZE);
  const pieces = split(data, SIZE);
  const options = { usage: BufferUsage.UNIFORM };
  const pointers = pieces.map(() => own(makeUnique(device, Uint8Array, SIZE, options)));
  const buffers = pointers.map(({ buffer }) => buffer);
  const { queue } = device;
  const outcome = mustHold(device, buffers, data);
  const upload: Step = (at, policy) => copy(pieces[at], pointers[at], policy);
  const write: Step = (at) => queue.writeBuffer(buffers[at], 0, pieces[at]);
  const running = (run: () => void): Contender => ({ ...outcome, operations: count, run });
  const by = (frame, step) => running(frame(device, count, step));
  return { device, data, pieces, pointers, buffers, upload, write, running, by };
}

type Scene = ReturnType<typeof scene>;

function scenes(bench: Bench) {
  const count = bench.cutCount(1000);
  const [plain, attached] = [bench.device, bench.attached].map((on) => scene(bench, on, count));
  return { count, plain, attached };
}

export function manyBuffers(bench: Bench): Row[] {
  const { count, plain, attached } = scenes(bench);
  const work = `256 B into each of ${counted(count)} buffers`;
  const against = {
    baseline: '`writeBuffer`',
    theirs: plain.by(onQueue, plain.write),
  };

  const gathered = new Uint8Array(count * SIZE);
  const page = bench.own(rawBuffer(plain.device, gathered.length));
  const scatter = mergedKernel(plain.device, page, plain.buffers);
  const byKernel = plain.running(() => {
    plain.pieces.forEach((piece, at) => gathered.set(piece, at * SIZE));
    plain.device.queue.writeBuffer(page, 0, gathered);
    scatter();
  });

  const batched = { work: `${work}, in a batch`, ours: plain.by(inBatch, plain.upload) };
  return [
    { ...batched, ...against },
    { ...batched, baseline: FIXED_KERNEL, theirs: byKernel },
    { work: `${work}, attached`, ours: attached.by(onQueue, attached.upload), ...against },
  ];
}

/** No two frames write the same buffers, which is the hard case for whatever keeps bind groups. */
export function changingBuffers(bench: Bench): Row[] {
  const { count, plain, attached } = scenes(bench);
  function changing({ device, data, buffers }: Scene, frame, step: Step): Contender {
    let frameNumber = 0;
    const chosen = (at: number) => noiseWord(frameNumber, at) >>> 0 < 0.9 * 2 ** 32;
    const runFrame = frame(device, count, (at, policy) => chosen(at) && step(at, policy));
    const expected = data.slice();
    const outcome = mustHold(device, buffers, expected);
    return {
      ...outcome,
      operations: 0.9 * count,
      run() {
        frameNumber++;
        runFrame();
      },
      check() {
        expected.set(data);
        split(expected, SIZE).forEach((piece, at) => chosen(at) || piece.fill(SPOILED));
        return outcome.check();
      },
    };
  }
  const work = `256 B into a new random 90% of ${counted(count)} buffers`;
  const against = { baseline: '`writeBuffer`', theirs: changing(plain, onQueue, plain.write) };
  return [
    { work: `${work}, in a batch`, ours: changing(plain, inBatch, plain.upload), ...against },
    { work: `${work}, attached`, ours: changing(attached, onQueue, attached.upload), ...against },
  ];
}

export function manyPairs(bench: Bench): Row[] {
  const { count, plain, attached } = scenes(bench);
  function pairs({ device, pieces, pointers, buffers }: Scene) {
    const sources = pieces.map((piece) => bench.own(makeUnique(device, piece)));
    const sourceBuffers = sources.map(({ buffer }) => buffer);
    return {
      sourceBuffers,
      copy: (at, policy) => copy(sources[at], pointers[at], policy),
      native: (at, encoder) =>
        encoder.copyBufferToBuffer(sourceBuffers[at], 0, buffers[at], 0, SIZE),
    };
  }
  const [onPlain, onAttached] = [pairs(plain), pairs(attached)];
  const work = `256 B between ${counted(count)} pairs of buffers`;
  const against = {
    baseline: 'native copies, one encoder',
    theirs: plain.by(inOneEncoder, onPlain.native),
  };
  const byKernel = plain.running(mergedKernel(plain.device, onPlain.sourceBuffers, plain.buffers));
  const batched = { work: `${work}, in a batch`, ours: plain.by(inBatch, onPlain.copy) };
  return [
    { ...batched, ...against },
    { ...batched, baseline: FIXED_KERNEL, theirs: byKernel },
    { work: `${work}, attached`, ours: attached.by(onQueue, onAttached.copy), ...against },
  ];
}

export function bufferScaling({ cutCount }: Bench): Row[] {
  // Each has a new device, so that neither meets caches that other work has filled.
  const uploadsTo = (count: number) => async (bench: Bench) => {
    const { by, upload } = scene(bench, await bench.open(), count);
    return by(inBatch, upload);
  };
  const few = cutCount(10_000);
  return [
    {
      work: `${counted(10 * few)} uploads of 256 B to as many buffers, in a batch`,
      makeOurs: uploadsTo(10 * few),
      baseline: `${counted(few)} of them`,
      makeTheirs: uploadsTo(few),
    },
  ];
}
