// A small model with random weights, and its safetensors file.

export const WIDTH = 64;
export const LAYERS = ['layer0', 'layer1'];
const VOCABULARY = 100;

let seed = 1;

/** Its values are odd multiples of 1/256 below 1/4, which each of the three types holds exactly. */
function matrix(dtype: keyof typeof ENCODERS, rows: number, columns: number) {
  const random = () => (2 * ((seed = (seed * 48271) % 2147483647) % 64) - 63) / 256;
  return {
    dtype,
    shape: [rows, columns],
    values: Float32Array.from({ length: rows * columns }, random),
  };
}

export const SAMPLE = new Map([
  ['embedding', matrix('F32', VOCABULARY, WIDTH)],
  ...LAYERS.flatMap((layer) => [
    ...['query', 'key', 'value', 'output'].map(
      (name) => [`${layer}.${name}`, matrix('F16', WIDTH, WIDTH)] as const,
    ),
    [`${layer}.up`, matrix('BF16', 2 * WIDTH, WIDTH)] as const,
    [`${layer}.down`, matrix('BF16', WIDTH, 2 * WIDTH)] as const,
  ]),
  ['head', matrix('F32', VOCABULARY, WIDTH)],
]);

/** These take the bits of float32 values. They serve only values that need no rounding. */
const ENCODERS = {
  F32: (bits: Uint32Array) => bits,
  BF16: (bits: Uint32Array) => Uint16Array.from(bits, (each) => each >>> 16),
  F16: (bits: Uint32Array) =>
    Uint16Array.from(
      bits,
      (each) => ((each >>> 31) << 15) | (((each & 0x7fffffff) >>> 13) - 0x1c000),
    ),
};

export function sampleFile(): Buffer {
  // This first byte puts every other tensor at an odd offset.
  const data: Uint8Array[] = [Uint8Array.of(1)];
  const header: Record<string, object> = {
    version: { dtype: 'U8', shape: [1], data_offsets: [0, 1] },
  };
  let end = 1;
  for (const [name, { dtype, shape, values }] of SAMPLE) {
    const bytes = new Uint8Array(ENCODERS[dtype](new Uint32Array(values.buffer)).buffer);
    header[name] = { dtype, shape, data_offsets: [end, (end += bytes.length)] };
    data.push(bytes);
  }
  const json = JSON.stringify(header);
  const padded = Buffer.from(json.padEnd(8 * Math.ceil(json.length / 8)));
  const length = new Uint8Array(BigUint64Array.of(BigInt(padded.length)).buffer);
  return Buffer.concat([length, padded, ...data]);
}
