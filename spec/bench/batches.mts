import { Batch, copy, fill, makeUnique } from 'gpu-ptr';
import { bareKernelCopy, submit, submitChecked } from './by-hand.mjs';
import { assertSame, KiB, noise, repeat, time } from './measure.mjs';
import { each, row } from './table.mjs';

/** Times moves of `count` pieces to scattered places, and checks every piece. */
function scattering(device: GPUDevice, count: number, size: number) {
  const data = noise(count * size);
  const from = makeUnique(device, data);
  const to = makeUnique(device, Uint8Array, data.length);
  // The step is prime, so each place comes up once.
  const places = Int32Array.from({ length: count }, (_, at) => ((at * 2654435761) % count) * size);
  const pieces = Array.from({ length: count }, (_, at) =>
    data.subarray(at * size, (at + 1) * size),
  );
  const expected = new Uint8Array(data.length);
  for (let index = 0; index < count; index++) expected.set(pieces[index], places[index]);
  const measure = async (run: () => void) => {
    const check = async () => assertSame(await to.read(), expected);
    return each(count, await time(device, { reset: () => fill(to, 0), run, check }));
  };
  const batched = (step: (index: number, batch: Batch) => void) =>
    measure(() => {
      using batch = new Batch(device);
      for (let index = 0; index < count; index++) step(index, batch);
    });
  const [source, target] = [from.buffer, to.buffer];
  const copyPiece = (index: number, batch?: Batch) =>
    copy(from.subarray(index * size, (index + 1) * size), to.add(places[index]), batch);
  const encodePiece = (encoder: GPUCommandEncoder, index: number) =>
    encoder.copyBufferToBuffer(source, index * size, target, places[index], size);
  return {
    batchedCopies: () => batched(copyPiece),
    batchedUploads: () =>
      batched((index, batch) => copy(pieces[index], to.add(places[index]), batch)),
    loneCopies: () => measure(repeat(count, copyPiece)),
    oneEncoder: () =>
      measure(() => submit(device, (e) => repeat(count, (i) => encodePiece(e, i))())),
    aSubmitEach: () => measure(repeat(count, (i) => submit(device, (e) => encodePiece(e, i)))),
    aKernelEach(send: typeof submit) {
      const encode = bareKernelCopy(device, source, target);
      return measure(repeat(count, (i) => send(device, (e) => encode(e, i * size, places[i]))));
    },
    writes: () =>
      measure(repeat(count, (i) => device.queue.writeBuffer(target, places[i], pieces[i]))),
    [Symbol.dispose]: () => [from, to].forEach((owner) => owner.dispose()),
  };
}

export async function batches(device: GPUDevice) {
  using small = scattering(device, 4096, KiB);
  const encoder = '`copyBufferToBuffer`, one encoder';
  row('4,096 copies of 1 KiB', await small.batchedCopies(), encoder, await small.oneEncoder(), 8);
  row(
    '4,096 uploads of 1 KiB',
    await small.batchedUploads(),
    '`writeBuffer`',
    await small.writes(),
    4,
  );

  using lone = scattering(device, 1000, 4 * KiB);
  const alone = await lone.loneCopies();
  const own = '`copyBufferToBuffer`, own submit';
  row('a 4 KiB copy with no policy', alone, own, await lone.aSubmitEach(), 1 / 1.5);
  row('the same', alone, 'a bare kernel, own submit', await lone.aKernelEach(submit));
  row('the same', alone, 'that kernel in an error scope', await lone.aKernelEach(submitChecked));

  using few = scattering(device, 10_000, 256);
  using many = scattering(device, 100_000, 256);
  const work = '100,000 copies of 256 bytes';
  row(work, await many.batchedCopies(), '10,000 of them', await few.batchedCopies(), 0.5);
}
