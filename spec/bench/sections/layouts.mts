// Copies with gaps, and conversions, each beside a contiguous copy between the same two buffers.
// A row is rated by the bytes that any kernel must touch. Memory moves in sectors of 32 bytes, so a
// smaller gap is read along with the data. WGSL stores only whole words, so a destination word that
// keeps some of its bytes is read as well as written.
import { convert, copy, type ExecutionPolicy, fill, makeUnique } from 'gpu-ptr';
import { inBatch } from '../frame.mjs';
import { byByte, byWord, mustMatch, NOISE, writePattern } from '../harness/device-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { KiB, MiB, sizeName } from '../harness/units.mjs';

interface Layout {
  work: string;
  touched: number;
  operation: (policy: ExecutionPolicy) => void;
  /** The whole destination afterwards, as a pattern of ../harness/device-checks.mts. */
  result: string;
}

/** Makes a source that holds `contents` and a destination, and rates operations between them. */
function between(bench: Bench, device: GPUDevice, size: number, contents = NOISE) {
  const from = bench.own(makeUnique(device, Uint8Array, size));
  const to = bench.own(makeUnique(device, Uint8Array, size));
  writePattern(device, from.buffer, contents);

  // One operation is over sooner than the host can submit the next, so a batch holds several.
  const repeats = bench.cutCount(10);
  const contender = (touched: number, operation: Layout['operation'], result): Contender => ({
    ...mustMatch(device, [to.buffer], result),
    run: inBatch(device, repeats, (_, policy) => operation(policy)),
    bytes: repeats * touched,
    gpuBound: true,
  });
  const theirs = contender(2 * size, (policy) => copy(from, to, policy), contents);
  const baseline = `a contiguous copy of ${sizeName(size)}`;
  const rows = (layouts: Layout[]): Row[] =>
    layouts.map(({ work, touched, operation, result }) => {
      return { work, ours: contender(touched, operation, result), baseline, theirs };
    });
  return { from, to, rows };
}

/** The first `length` bytes come from the source's bytes at `offset`, and the rest are untouched. */
const packed = (length: number, offset: string) =>
  byByte(`return select(SPOILED, noiseByte(${offset}), at < ${length});`);

export function byteLayouts(bench: Bench): Row[] {
  const size = bench.cutSize(120 * MiB);
  const { from, to, rows } = between(bench, bench.device, size);
  const pixels = size / 4;
  const rgb = { width: 3, height: pixels, rowStride: 4 };
  function packRows(width: number, rowStride: number) {
    const height = Math.floor(size / rowStride);
    return {
      touched: height * (rowStride + width),
      operation: (policy) => copy(from.pitched({ width, height, rowStride }), to, policy),
      result: packed(width * height, `at / ${width} * ${rowStride} + at % ${width}`),
    };
  }
  return rows([
    {
      work: 'RGB to RGBA',
      touched: pixels * (3 + 4 + 4),
      operation: (policy) => copy(from.subarray(0, 3 * pixels), to.pitched(rgb), policy),
      result: byByte('return select(SPOILED, noiseByte(at / 4 * 3 + at % 4), at % 4 < 3);'),
    },
    {
      work: 'RGBA to RGB',
      touched: pixels * (4 + 3),
      operation: (policy) => copy(from.pitched(rgb), to, policy),
      result: packed(3 * pixels, 'at / 3 * 4 + at % 3'),
    },
    {
      work: 'copy one byte channel out of four',
      touched: pixels * (4 + 1),
      operation: (policy) => copy(from.strided(4), to, policy),
      result: packed(pixels, 'at * 4'),
    },
    {
      work: 'fill one byte channel of four',
      touched: pixels * (4 + 4),
      operation: (policy) => fill(to.strided(4), 255, policy),
      result: byByte('return select(SPOILED, 255u, at % 4 == 0);'),
    },
    { work: 'pack byte rows of 4,096 at a stride of 4,097', ...packRows(4096, 4097) },
    { work: 'pack byte rows of 1,001 at a stride of 1,024', ...packRows(1001, 1024) },
  ]);
}

export function narrowing(bench: Bench): Row[] {
  const size = bench.cutSize(120 * MiB);
  const count = size / 4;
  // The values are quarters from -128 to 384, so that some are clamped and some are ties.
  const value = (index: string) => `(f32(noiseWord(${index}) >> 21) * 0.25 - 128)`;
  const contents = byWord(`return bitcast<u32>(${value('at')});`);
  const { from, to, rows } = between(bench, bench.device, size, contents);
  const floats = from.cast(Float32Array);
  return rows([
    {
      work: 'convert `Float32` to `Uint8Clamped`',
      touched: count * (4 + 1),
      operation: (policy) => convert(floats, to.cast(Uint8ClampedArray), policy),
      result: byByte(`
        return select(SPOILED, u32(round(clamp(${value('at')}, 0, 255))), at < ${count});`),
    },
    {
      work: 'convert `Float32` to `Int16`',
      touched: count * (4 + 2),
      operation: (policy) => convert(floats, to.cast(Int16Array), policy),
      result: byByte(`
        let bits = bitcast<u32>(i32(${value('at / 2')}));
        return select(SPOILED, (bits >> (at % 2 * 8)) & 255, at < ${2 * count});`),
    },
  ]);
}

export function paddedRows(bench: Bench): Row[] {
  const size = bench.cutSize(512 * MiB);
  const { from, to, rows } = between(bench, bench.roomy, size);
  const width = 4 * KiB;
  const height = (size * 0.875) / width;
  function paddedBy(padding: number): Layout {
    const rowStride = width + padding;
    const pitch = { width, height, rowStride };
    const inRow = `at % ${rowStride} < ${width} && at / ${rowStride} < ${height}`;
    return {
      work: `copy 4 KiB rows, padded by ${padding} on both sides, maximum limits`,
      touched: 2 * width * height,
      operation: (policy) => copy(from.pitched(pitch), to.pitched(pitch), policy),
      result: byByte(`return select(SPOILED, noiseByte(at), ${inRow});`),
    };
  }
  return rows([paddedBy(256), paddedBy(4), paddedBy(1)]);
}

export function wideTypes(bench: Bench): Row[] {
  const size = bench.cutSize(512 * MiB);
  // Read as doubles, these words have exponents that a `Float32` can hold.
  const word = (index: string) =>
    `select(noiseWord(${index}), (noiseWord(${index}) & 0x83ffffff) | 0x3c000000, (${index}) % 2 == 1)`;
  const { from, to, rows } = between(bench, bench.roomy, size, byWord(`return ${word('at')};`));
  const floats = to.cast(Float32Array);
  return rows([
    {
      work: 'convert `Uint8` to `Float32`, maximum limits',
      touched: (size / 4) * (1 + 4),
      operation: (policy) => convert(from.subarray(0, size / 4), floats, policy),
      result: byWord(`return bitcast<u32>(f32((${word('at / 4')} >> (at % 4 * 8)) & 255));`),
    },
    {
      work: 'convert `Float64` to `Float32`, maximum limits',
      touched: (size / 8) * (8 + 4),
      operation: (policy) => convert(from.cast(Float64Array), floats, policy),
      // The exponent's bias falls from 1023 to 127, and the 29 bits that are cut round to even.
      result: byWord(`
        let low = ${word('2 * at')};
        let high = ${word('2 * at + 1')};
        let cut = (high & 0x80000000) | (((high & 0x7fffffff) - (896u << 20)) << 3) | (low >> 29);
        let nearest = cut + u32((low & 0x1fffffff) + (cut & 1) > 0x10000000);
        return select(SPOILED * 0x01010101, nearest, at < ${size / 8});`),
    },
  ]);
}
