import { Batch, convert, copy, fill, makeUnique } from 'gpu-ptr';
import { submit, vec4Copy } from './by-hand.mjs';
import { assertSame, GiB, KiB, MiB, noise, repeat, time } from './measure.mjs';
import { rate, row, sizeName } from './table.mjs';

const REPEATS = 10;

/** Copies and fills of 1 GiB, in as many buffers as the device's limits need. */
export async function contiguous(device: GPUDevice, scale: number, limits: string) {
  const total = GiB * scale;
  const size = Math.min(total, device.limits.maxBufferSize);
  const data = noise(size);
  const pairs = Array.from({ length: total / size }, () => ({
    from: makeUnique(device, data),
    to: makeUnique(device, Uint8Array, size),
  }));
  const seen = new Uint8Array(size);
  const measure = async (bytes: number, run, expected: Uint8Array, offset = 0) => {
    const ms = await time(device, {
      reset: () => pairs.forEach(({ to }) => fill(to, 0xee)),
      run: repeat(REPEATS, run),
      async check() {
        for (const { to } of pairs) {
          await copy(to, seen);
          assertSame(seen.subarray(offset, offset + expected.length), expected);
        }
      },
    });
    return rate(bytes * REPEATS, ms);
  };
  // Each side does the whole GiB in one submit.
  const encoded = (encode) => () =>
    submit(device, (e) => pairs.forEach((pair, at) => encode(e, pair, at)));
  const batched = (record) => () => {
    using batch = new Batch(device);
    for (const { from, to } of pairs) record(from, to, batch);
  };

  const work = `copy ${sizeName(total)}, ${limits} limits`;
  const kernels = pairs.map(({ from, to }) => vec4Copy(device, from.buffer, to.buffer, size));
  const byHand = encoded((encoder, _, index) => kernels[index](encoder));
  const native = encoded((e, { from, to }) =>
    e.copyBufferToBuffer(from.buffer, 0, to.buffer, 0, size),
  );
  const aligned = await measure(2 * total, batched(copy), data);
  row(work, aligned, 'a vec4 kernel', await measure(2 * total, byHand, data), 0.9);
  row(work, aligned, '`copyBufferToBuffer`', await measure(2 * total, native, data));

  for (const off of [1, 4]) {
    const early = batched((from, to, batch) => copy(from.add(off), to, batch));
    const late = batched((from, to, batch) =>
      copy(from.subarray(0, size - off), to.add(off), batch),
    );
    const source = await measure(2 * total, early, data.subarray(off));
    row(`the same, source off by ${off}`, source, 'the aligned copy', aligned, 0.85);
    const destination = await measure(2 * total, late, data.subarray(0, -off), off);
    row(`the same, destination off by ${off}`, destination, 'the aligned copy', aligned, 0.85);
  }

  const clear = encoded((encoder, { to }) => encoder.clearBuffer(to.buffer));
  const filled = await measure(
    total,
    batched((_, to, batch) => fill(to, 7, batch)),
    new Uint8Array(size).fill(7),
  );
  const cleared = await measure(total, clear, new Uint8Array(size));
  row(`fill ${sizeName(total)}, ${limits} limits`, filled, '`clearBuffer`', cleared, 0.9);
  for (const { from, to } of pairs) [from, to].forEach((owner) => owner.dispose());
}

/** Rows and conversions, each beside a contiguous copy. */
export async function shaped(device: GPUDevice, scale: number) {
  const size = 512 * MiB * scale;
  const data = noise(size);
  using from = makeUnique(device, data);
  using to = makeUnique(device, Uint8Array, size);
  const measure = async (source, destination, expected) => {
    const ms = await time(device, {
      reset: () => fill(to, 0xee),
      run: repeat(REPEATS, () => convert(source, destination)),
      check: async () => assertSame(await destination.read(), expected),
    });
    return rate((source.byteLength + destination.byteLength) * REPEATS, ms);
  };
  const plain = await measure(from, to, data);
  const report = (work, figure, target?) => row(work, figure, 'a contiguous copy', plain, target);

  for (const [padding, target] of [[256, 0.7], [4], [1]]) {
    const pitch = {
      width: 4 * KiB,
      rowStride: 4 * KiB + padding,
      height: (size * 0.875) / (4 * KiB),
    };
    const rows = new Uint8Array(pitch.width * pitch.height);
    for (let y = 0; y < pitch.height; y++) {
      const start = y * pitch.rowStride;
      rows.set(data.subarray(start, start + pitch.width), y * pitch.width);
    }
    const figure = await measure(from.pitched(pitch), to.pitched(pitch), rows);
    report(`copy ${sizeName(rows.length)} in 4 KiB rows, padded by ${padding}`, figure, target);
  }

  const bytes = data.subarray(0, size / 4);
  const floats = to.cast(Float32Array);
  const widened = await measure(from.subarray(0, bytes.length), floats, Float32Array.from(bytes));
  report(`convert \`Uint8\` to ${sizeName(size)} of \`Float32\``, widened, 0.5);

  const doubles = new Float64Array(new Int32Array(data.buffer, 0, size / 8)).map((x) => x / 3);
  copy(doubles, from.cast(Float64Array));
  const half = floats.subarray(0, doubles.length);
  const narrowed = await measure(from.cast(Float64Array), half, new Float32Array(doubles));
  report(`convert ${sizeName(size)} of \`Float64\` to \`Float32\``, narrowed, 0.5);
}
