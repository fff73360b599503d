// A safetensors file has 8 bytes that give the length of a JSON header, that header, and then the
// bytes of each tensor, with no alignment.
import { makeUnique, openStream } from 'gpu-ptr';
import type { ByteStream, CopyToOptions, MemorySource, UniqueDevicePtr } from 'gpu-ptr';

/** The types that are loaded. A tensor of any other is listed and passed over. */
const FLOATS = new Map<string, CopyToOptions & { size: number }>([
  ['F32', { from: Float32Array, size: 4 }],
  ['F16', { from: 'float16', size: 2 }],
  ['BF16', { from: 'bfloat16', size: 2 }],
]);

const MAX_HEADER = 100_000_000;

export interface Tensor {
  readonly name: string;
  readonly dtype: string;
  readonly shape: readonly number[];
  /** Where its bytes are, counted from the end of the header. */
  readonly begin: number;
  readonly end: number;
  values?: UniqueDevicePtr<Float32Array>;
}

/** Loads each tensor of floats as float32. The file never has to be in host memory. */
export async function loadTensors(source: ByteStream, memory: MemorySource) {
  const tensors: Tensor[] = [];
  const dispose = () => tensors.forEach(({ values }) => values?.dispose());
  try {
    await using stream = openStream(source);
    const headerLength = new DataView((await stream.read(8)).buffer).getBigUint64(0, true);
    if (headerLength > MAX_HEADER) throw new Error('It does not start as a safetensors file does.');
    const header = parseHeader(await stream.read(Number(headerLength)));
    const start = stream.position;
    for (const tensor of header) {
      const { name, dtype, begin, end } = tensor;
      tensors.push(tensor);
      const float = FLOATS.get(dtype);
      await stream.skip(start + (float ? begin : end) - stream.position);
      if (!float) continue;
      const length = (end - begin) / float.size;
      tensor.values = makeUnique(memory, Float32Array, length, { label: name });
      await stream.copyTo(tensor.values, { from: float.from });
    }
  } catch (error) {
    dispose();
    throw error;
  }
  return Object.assign(tensors, { [Symbol.dispose]: dispose });
}

/** The tensors in the order of their bytes. The header comes from a file, so all of it is checked. */
function parseHeader(bytes: Uint8Array): Tensor[] {
  const header: unknown = JSON.parse(new TextDecoder().decode(bytes));
  if (typeof header !== 'object' || !header || Array.isArray(header))
    throw new Error('The header is no JSON object.');
  const tensors = Object.entries(header)
    .filter(([name]) => name !== '__metadata__')
    .map(([name, entry]) => parseEntry(name, entry ?? {}))
    .sort((a, b) => a.begin - b.begin || a.end - b.end);
  const overlapping = tensors.find(({ begin }, at) => begin < (tensors[at - 1]?.end ?? 0));
  if (overlapping) throw new Error(`The tensor "${overlapping.name}" overlaps another.`);
  return tensors;
}

function parseEntry(name: string, { dtype, shape, data_offsets }: Record<string, unknown>): Tensor {
  if (typeof dtype !== 'string' || !areCounts(shape) || !areCounts(data_offsets))
    throw new Error(`The tensor "${name}" needs a dtype, a shape and data_offsets.`);
  const [begin, end] = data_offsets;
  const float = FLOATS.get(dtype);
  const byteLength = float && shape.reduce((product, side) => product * side, float.size);
  if (!(begin <= end) || (float && byteLength !== end - begin))
    throw new Error(`The data_offsets of the tensor "${name}" do not fit its shape.`);
  return { name, dtype, shape, begin, end };
}

function areCounts(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((each) => Number.isSafeInteger(each) && each >= 0);
}
