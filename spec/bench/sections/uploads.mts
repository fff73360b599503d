import { copy, makeUnique } from 'gpu-ptr';
import { rawBuffer, submit } from '../by-hand.mjs';
import { onQueue } from '../frame.mjs';
import { ensurePattern, mustMatch, NOISE } from '../harness/device-checks.mjs';
import { ensure, ensureSame, fillNoise, noise, readBack, split } from '../harness/host-checks.mjs';
import type { Bench, Contender, Group, Row } from '../harness/rows.mjs';
import { KiB, sizeName } from '../harness/units.mjs';

/** Uploads `count` times in a run, and waits for each upload before it starts the next. */
export const uploads =
  (fullSize: number, count: number): Group =>
  ({ device, own, cutSize }) => {
    const size = cutSize(fullSize);
    let seed = 0;
    const data = noise(size, seed);
    const to = own(makeUnique(device, Uint8Array, size));
    const { buffer } = to;
    const { queue } = device;
    const contender = (upload: () => Promise<unknown>): Contender => ({
      device,
      bytes: count * size,
      async run() {
        for (let turn = 0; turn < count; turn++) await upload();
      },
      spoil() {
        // Staging still holds the data of earlier runs, so the checked run sends other data.
        fillNoise(data, ++seed);
        mustMatch(device, [buffer], NOISE).spoil();
      },
      check: () => ensurePattern(device, buffer, NOISE, seed),
    });

    const ours = contender(() => {
      copy(data, to);
      return queue.onSubmittedWorkDone();
    });
    const written = contender(() => {
      queue.writeBuffer(buffer, 0, data);
      return queue.onSubmittedWorkDone();
    });
    const usage = GPUBufferUsage.MAP_WRITE | GPUBufferUsage.COPY_SRC;
    const staging = own(device.createBuffer({ size, usage, mappedAtCreation: true }));
    const staged = contender(() => {
      new Uint8Array(staging.getMappedRange()).set(data);
      staging.unmap();
      submit(device, (encoder) => encoder.copyBufferToBuffer(staging, 0, buffer, 0, size));
      // The mapping comes once the copy is done, so one wait serves both.
      return staging.mapAsync(GPUMapMode.WRITE);
    });

    const work = `upload ${sizeName(size)}${count > 1 ? ', repeatedly' : ''}`;
    return [
      { work, ours, baseline: '`writeBuffer`', theirs: written },
      { work, ours, baseline: 'kept staging', theirs: staged },
    ];
  };

/** Each run frees the buffers of the run before it, so that its own are there to be checked. */
export function fromData({ device, own, cutCount }: Bench): Row[] {
  const count = cutCount(200);
  const data = noise(count * KiB);
  const pieces = split(data, KiB);
  function contender<T>(make: (bytes) => T, bufferOf: (made: T) => GPUBuffer, free): Contender {
    const made: T[] = [];
    const freeAll = () => made.splice(0).forEach(free);
    own({ destroy: freeAll });
    const makeAll = onQueue(device, count, (at) => made.push(make(pieces[at])));
    return {
      device,
      operations: count,
      run() {
        freeAll();
        makeAll();
      },
      spoil: freeAll,
      async check() {
        ensure(made.length === count, `${count} buffers`);
        ensureSame(await readBack(device, made.map(bufferOf)), data);
      },
    };
  }
  return [
    {
      work: '`makeUnique` from 1 KiB of data, and its free, not attached',
      ours: contender(
        (bytes) => makeUnique(device, bytes),
        (owner) => owner.buffer,
        (owner) => owner.dispose(),
      ),
      baseline: '`createBuffer`, `writeBuffer`, `destroy`',
      theirs: contender(
        (bytes) => {
          const buffer = rawBuffer(device, KiB);
          device.queue.writeBuffer(buffer, 0, bytes);
          return buffer;
        },
        (buffer) => buffer,
        (buffer) => buffer.destroy(),
      ),
    },
  ];
}
