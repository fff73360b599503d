// A model's file, from a source that costs nothing itself: it goes round a ring of chunks.
import { copyStream, makeUnique, openStream, type DevicePtr } from 'gpu-ptr';
import { byWord, ensurePattern, everyByte, writePattern } from '../harness/device-checks.mjs';
import { noise, split, SPOILED } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { counted, KiB, MiB, sizeName } from '../harness/units.mjs';

const CHUNK_BYTES = 64 * KiB;
const RING_BYTES = 17 * CHUNK_BYTES;

/** Together these are 1,000 tensors and 1 GiB. */
const COUNTS_BY_SIZE = [
  [4, 64 * MiB],
  [16, 16 * MiB],
  [64, 4 * MiB],
  [192, MiB],
  [240, 256 * KiB],
  [36, 64 * KiB],
  [448, 4 * KiB],
];

/** WGSL for the file's word with this index. A pattern's seed says at which word its buffer starts. */
const fileWord = (index: string) => `
  let mixed = ((state.seed + ${index}) % ${RING_BYTES / 4} + 1) * 0x9e3779b1u;
  let stored = (mixed ^ (mixed >> 15)) * 0x85ebca6bu;`;

function fileOf(byteLength: number) {
  const chunks = split(noise(RING_BYTES), CHUNK_BYTES);
  return async function* () {
    for (let at = 0; at * CHUNK_BYTES < byteLength; at++) {
      yield chunks[at % chunks.length].subarray(0, byteLength - at * CHUNK_BYTES);
    }
  };
}

function loading(
  device: GPUDevice,
  all: DevicePtr[],
  pattern: string,
  run: () => unknown,
): Contender {
  return {
    device,
    bytes: all.reduce((sum, { byteLength }) => sum + byteLength, 0),
    run,
    spoil: () => all.forEach(({ buffer }) => writePattern(device, buffer, everyByte(SPOILED))),
    async check() {
      let first = 0;
      const checks = all.map(({ buffer }) => {
        first += buffer.size / 4;
        return ensurePattern(device, buffer, pattern, first - buffer.size / 4);
      });
      await Promise.all(checks);
    },
  };
}

export function tensors({ roomy: device, own, cutSize }: Bench): Row[] {
  const sorted = COUNTS_BY_SIZE.flatMap(([count, size]) => new Array(count).fill(cutSize(size)));
  const sizes: number[] = sorted.map((_, at) => sorted[(at * 337) % sorted.length]);
  const total = sizes.reduce((sum, size) => sum + size);
  const file = fileOf(total);
  const pattern = byWord(`${fileWord('at')} return stored;`);
  const all = sizes.map((size) => own(makeUnique(device, Uint8Array, size)));
  const buffers = all.map(({ buffer }) => buffer);
  const whole = own(makeUnique(device, Uint8Array, total));

  const ours = loading(device, all, pattern, async () => {
    await using stream = openStream(file());
    for (const tensor of all) await stream.copyTo(tensor);
  });
  const written = loading(device, all, pattern, async () => {
    const { queue } = device;
    let [at, filled] = [0, 0];
    for await (const chunk of file()) {
      for (let used = 0; used < chunk.length;) {
        const count = Math.min(chunk.length - used, sizes[at] - filled);
        queue.writeBuffer(buffers[at], filled, chunk, used, count);
        used += count;
        filled += count;
        if (filled === sizes[at]) [at, filled] = [at + 1, 0];
      }
    }
  });
  const work = `${sizeName(total)} into ${counted(all.length)} tensors, by \`openStream\``;
  const intoOne = loading(device, [whole], pattern, () => copyStream(file(), whole));
  return [
    { work, ours, baseline: '`copyStream` into one buffer', theirs: intoOne },
    { work, ours, baseline: 'a `writeBuffer` for each chunk', theirs: written },
  ];
}

export function widening({ roomy: device, own, cutSize }: Bench): Row[] {
  const fileBytes = cutSize(256 * MiB);
  const file = fileOf(fileBytes);
  const pattern = byWord(`${fileWord('at / 2')} return (stored >> (at % 2 * 16)) << 16;`);
  const floats = own(makeUnique(device, Float32Array, fileBytes / 2));
  const wide = new Uint32Array(CHUNK_BYTES / 2);
  async function* widened() {
    for await (const { buffer, byteOffset, length } of file()) {
      const halves = new Uint16Array(buffer, byteOffset, length / 2);
      for (let at = 0; at < halves.length; at++) wide[at] = halves[at] << 16;
      yield wide.subarray(0, halves.length);
    }
  }
  return [
    {
      work: `${sizeName(fileBytes)} of bfloat16, by the bytes of its floats`,
      ours: loading(device, [floats], pattern, async () => {
        await using stream = openStream(file());
        await stream.copyTo(floats, { from: 'bfloat16' });
      }),
      baseline: 'widened on the host, then `copyStream`',
      theirs: loading(device, [floats], pattern, () => copyStream(widened(), floats)),
    },
  ];
}
