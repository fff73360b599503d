// Reads from the device. Staging still holds the bytes of earlier runs, so each of these changes its
// source before the run that is checked.
import { copy, makeUnique, synchronize } from 'gpu-ptr';
import { spyOn } from '../../support/wrappers.js';
import { bind, compile, downloadStaging, rawBuffer, readThrough, submit } from '../by-hand.mjs';
import { NOISE, writePattern } from '../harness/device-checks.mjs';
import {
  ensure,
  ensureSame,
  fillNoise,
  noise,
  noiseWord,
  split,
  SPOILED,
  wordsOf,
} from '../harness/host-checks.mjs';
import type { Bench, Contender, Group, Row } from '../harness/rows.mjs';
import { ROOMY_LIMITS } from '../harness/run.mjs';
import { counted, MiB, sizeName } from '../harness/units.mjs';

/** A buffer of noise, and the way that an expert reads it: through staging that is kept. */
function source({ device, own }: Bench, size: number) {
  const from = own(makeUnique(device, Uint8Array, size));
  const { buffer } = from;
  const staging = own(downloadStaging(device, size));
  let seed = 0;
  writePattern(device, buffer, NOISE, seed);
  return {
    from,
    change: () => writePattern(device, buffer, NOISE, ++seed),
    wordAt: (index: number) => noiseWord(seed, index),
    async byHand(use: (mapped: Uint8Array) => void) {
      submit(device, (encoder) => encoder.copyBufferToBuffer(buffer, 0, staging, 0, size));
      await staging.mapAsync(GPUMapMode.READ);
      use(new Uint8Array(staging.getMappedRange()));
      staging.unmap();
    },
  };
}

const ONE_WORD = `
  @group(0) @binding(0) var<storage, read> source: u32;
  @group(0) @binding(1) var<storage, read_write> packed: u32;
  @compute @workgroup_size(1) fn main() { packed = source; }`;

/** The least that a read can cost if it runs a kernel, and hears of a lost submit. */
function checkedRead({ device, own }: Bench, buffer: GPUBuffer, array: Uint8Array) {
  const pipeline = compile(device, ONE_WORD);
  const [packed, staging] = [own(rawBuffer(device, 4)), own(downloadStaging(device, 4))];
  const group = bind(device, pipeline.getBindGroupLayout(0), [{ buffer }, { buffer: packed }]);
  return async () => {
    device.pushErrorScope('validation');
    submit(device, (encoder) => {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(1);
      pass.end();
      encoder.copyBufferToBuffer(packed, 0, staging, 0, 4);
    });
    const [, error] = await Promise.all([
      staging.mapAsync(GPUMapMode.READ),
      device.popErrorScope(),
    ]);
    ensure(!error, 'no error');
    array.set(new Uint8Array(staging.getMappedRange()));
    staging.unmap();
  };
}

/** Downloads `count` times in a run, one after another. */
export const downloads =
  (fullSize: number, count: number): Group =>
  (bench) => {
    const large = fullSize >= MiB;
    const size = large ? bench.cutSize(fullSize) : fullSize;
    const { from, change, wordAt, byHand } = source(bench, size);
    const array = new Uint8Array(size);
    const words = wordsOf(array);
    const contender = (download: () => Promise<void>): Contender => ({
      device: bench.device,
      ...(large ? { bytes: count * size } : { operations: count }),
      async run() {
        for (let turn = 0; turn < count; turn++) await download();
      },
      spoil() {
        change();
        array.fill(SPOILED);
      },
      check() {
        let index = 0;
        while (index < words.length && words[index] === wordAt(index)) index++;
        ensure(index === words.length, `another value in word ${index}`);
      },
    });
    const work = `download ${sizeName(size)} into an array`;
    const ours = contender(() => copy(from, array));
    const kept = contender(() => byHand((mapped) => array.set(mapped)));
    const rows = [{ work, ours, baseline: 'kept staging', theirs: kept }];
    if (large) return rows;
    const checked = contender(checkedRead(bench, from.buffer, array));
    return [
      ...rows,
      { work, ours, baseline: 'that, behind a kernel and an error scope', theirs: checked },
    ];
  };

/** Takes four words in each step, so that the loop hides as little of the transfer as it can. */
function sumOfWords(bytes: Uint8Array): number {
  const words = wordsOf(bytes);
  let sum = 0;
  for (let at = 0, end = words.length; at < end; at += 4) {
    sum = (sum + words[at] + words[at + 1] + words[at + 2] + words[at + 3]) | 0;
  }
  return sum;
}

/** A mapping costs next to nothing until its bytes are touched, so both sides add them up. */
export function mappedDownload(bench: Bench): Row[] {
  const { device, own } = bench;
  const size = bench.cutSize(64 * MiB);
  const { from, change, wordAt, byHand } = source(bench, size);
  const staging = own(makeUnique(device, Uint8Array, size, { staging: 'download' }));
  let sum: number;
  const common = {
    device,
    bytes: size,
    spoil: change,
    check() {
      let expected = 0;
      for (let index = 0; index < size / 4; index++) expected = (expected + wordAt(index)) | 0;
      ensure(sum === expected, `a sum of ${expected}, not ${sum}`);
    },
  };
  async function run() {
    copy(from, staging);
    using mapping = await staging.mapAsync();
    sum = sumOfWords(mapping.array);
  }
  return [
    {
      work: `download ${sizeName(size)} into staging, map it and add up its words`,
      ours: { ...common, run },
      baseline: 'kept staging',
      theirs: { ...common, run: () => byHand((mapped) => (sum = sumOfWords(mapped))) },
    },
  ];
}

export function manyReads({ device, attached, own, cutCount }: Bench): Row[] {
  const [count, size] = [cutCount(200), 16];
  function contender(on: GPUDevice, makeRead): Contender {
    let seed = 0;
    const data = noise(count * size, seed);
    const pieces = split(data, size);
    const pointers = pieces.map((piece) => own(makeUnique(on, piece)));
    const read: () => Promise<Uint8Array[]> = makeRead(pointers);
    let results: Uint8Array[];
    return {
      device: on,
      operations: count,
      run: async () => (results = await read()),
      spoil() {
        fillNoise(data, ++seed);
        pointers.forEach(({ buffer }, at) => on.queue.writeBuffer(buffer, 0, pieces[at]));
      },
      check: () => ensureSame(Uint8Array.from(results.flatMap((bytes) => [...bytes])), data),
    };
  }
  const staging = own(downloadStaging(device, count * size));
  return [
    {
      work: `${counted(count)} reads of 16 B at once, attached`,
      ours: contender(attached, (pointers) => () => Promise.all(pointers.map((p) => p.read()))),
      baseline: 'one kept staging buffer',
      theirs: contender(device, (pointers) => {
        const buffers = pointers.map(({ buffer }) => buffer);
        return async () => [await readThrough(device, buffers, staging)];
      }),
    },
  ];
}

/** Counts every buffer that is still live on a new device, whatever the library calls it. */
export const scratchKept =
  (fullSize: number): Group =>
  async ({ open, cutSize }) => {
    const device = await open(ROOMY_LIMITS);
    const data = noise(cutSize(fullSize));
    using spy = spyOn(device);
    {
      using owner = makeUnique(device, data);
      ensureSame(await owner.read(), data);
      ensure(spy.liveBytes() >= data.length, 'the count to include the owner');
    }
    await synchronize(device);
    const work = `staging and scratch kept after ${sizeName(data.length)} up and down`;
    return [{ work, bytes: spy.liveBytes() }];
  };
