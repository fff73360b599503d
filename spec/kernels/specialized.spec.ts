import { convert, copy, fill, makeUnique, type DevicePtr } from 'gpu-ptr';
import { roundUp, VEC4 } from '../../lib/core/alignment.js';
import { THRESHOLDS } from '../../lib/core/thresholds.js';
import { DeviceState } from '../../lib/device/device-state.js';
import { Pipelines, type Shader } from '../../lib/kernels/pipelines.js';
import { samples } from '../conformance/conversions.js';
import { assertSameBytes, bytesOf, INTEGER_TYPES } from '../support/bytes.js';
import { device, strictDevice } from '../support/device.js';
import { Dice } from '../support/dice.js';
import { macrotask } from '../support/gc.js';
import { KiB, MiB, shrink, wrap } from '../support/wrappers.js';

/** Rows of `width` elements that start `stride` elements apart, from element `offset` on. */
interface Side {
  Type?: any;
  offset?: number;
  width?: number;
  stride?: number;
}

interface Case {
  /** The source's layout, or the pattern of a fill. */
  from: Side | Uint8Array;
  to: Side;
  /** How many elements there are. By default, just enough for a specialized shader. */
  length?: number;
  /** The source's first elements. The rest are noise. */
  values?: ArrayBufferView;
  oneBuffer?: boolean;
  /** Whether each buffer ends with its last element's word, at no multiple of 16 bytes. */
  ragged?: boolean;
}

const NOISE = new Dice(7).bytes(100_003);

function noise(byteLength: number, skip: number) {
  const bytes = new Uint8Array(byteLength);
  for (let at = 0; at < byteLength; at += NOISE.length - skip) {
    bytes.set(NOISE.subarray(skip, skip + byteLength - at), at);
  }
  return bytes;
}

/** Logs the labels of the pipelines that a device compiles and runs. */
function watchPipelines(gpu: GPUDevice) {
  const log = { ran: [] as string[], atOnce: [] as string[], background: [] as string[] };
  const pending: Promise<unknown>[] = [];
  const wrappers = [
    wrap(gpu, 'createComputePipeline', (create, descriptor) => {
      log.atOnce.push(descriptor.label);
      return create(descriptor);
    }),
    wrap(gpu, 'createComputePipelineAsync', (create, descriptor) => {
      log.background.push(descriptor.label);
      pending.push(create(descriptor));
      return pending.at(-1);
    }),
    wrap(gpu, 'createCommandEncoder', (create) => {
      const encoder = create();
      wrap(encoder, 'beginComputePass', (begin) => {
        const pass = begin();
        wrap(pass, 'setPipeline', (set, pipeline) => (log.ran.push(pipeline.label), set(pipeline)));
        return pass;
      });
      return encoder;
    }),
  ];
  return {
    ...log,
    /** Waits for the background compiles, and says whether there were any. */
    async compiled() {
      const done = await Promise.all(pending.splice(0));
      await macrotask();
      return done.length > 0;
    },
    [Symbol.dispose]: () => wrappers.forEach((wrapper) => wrapper[Symbol.dispose]()),
  };
}

const only = (kernel: string, labels: string[]) =>
  labels.filter((label) => label.startsWith(`gpu-ptr ${kernel}`));

/** A side with its defaults, and with the room that `length` elements take. */
function placed(
  { Type = Uint8Array, offset = 0, width = 1, stride = width }: Side,
  length: number,
) {
  const height = length / width;
  const end = offset + (height - 1) * stride + width;
  return {
    byteLength: end * Type.BYTES_PER_ELEMENT,
    indexOf: (at: number) => offset + Math.floor(at / width) * stride + (at % width),
    array: (bytes: Uint8Array) => new Type(bytes.buffer, bytes.byteOffset, end),
    pointer(bytes: DevicePtr<Uint8Array>): any {
      const all = bytes.subarray(0, this.byteLength).cast(Type).subarray(offset, end);
      return width === 1 ? all.strided(stride) : all.pitched({ width, height, rowStride: stride });
    },
  };
}

/**
 * Runs a case until nothing more is compiled for it, and holds every byte of both buffers against
 * typed arrays each time. Gives the labels of the pipelines that ran the last time.
 */
async function check(spec: Case, gpu: GPUDevice = device) {
  const pattern = spec.from instanceof Uint8Array ? spec.from : null;
  const fromSide = pattern ? { Type: spec.to.Type } : (spec.from as Side);
  const [From, To] = [fromSide.Type ?? Uint8Array, spec.to.Type ?? Uint8Array];
  const unit = (fromSide.width ?? 1) * (spec.to.width ?? 1) * (pattern?.length ?? 1);
  const size = Math.max(From.BYTES_PER_ELEMENT, To.BYTES_PER_ELEMENT);
  const length = unit * Math.ceil((spec.length ?? (257 * KiB) / size + 5) / unit);
  const [from, to] = [placed(fromSide, length), placed(spec.to, length)];

  const room = (byteLength: number) => {
    const words = Math.ceil(byteLength / 4);
    return spec.ragged ? 4 * (words + Number(words % 4 === 0)) : 16 * Math.ceil(words / 4 + 2);
  };
  const base = spec.oneBuffer ? 16 * Math.ceil(from.byteLength / 16) : 0;
  const before = noise(room(base + to.byteLength), 0);
  const sourceBytes = spec.oneBuffer ? before : noise(room(from.byteLength), 11);
  if (spec.values) sourceBytes.set(bytesOf(spec.values));
  const expected = before.slice();
  const [input, output] = [from.array(sourceBytes), to.array(expected.subarray(base))];
  if (pattern) bytesOf(input).forEach((_, at) => (sourceBytes[at] = pattern[at % pattern.length]));
  for (let at = 0; at < length; at++) output[to.indexOf(at)] = input[from.indexOf(at)];

  using destination = makeUnique(gpu, before);
  using other = spec.oneBuffer ? null : makeUnique(gpu, sourceBytes);
  const [source, target] = [from.pointer(other ?? destination), to.pointer(destination.add(base))];
  using watch = watchPipelines(gpu);
  for (;;) {
    watch.ran.length = 0;
    if (pattern) fill(target, pattern);
    else (From === To ? copy : convert)(source, target);
    const ran = [...watch.ran];
    assertSameBytes(await destination.read(), expected, `after ${ran.join(' and ')}`);
    if (!(await watch.compiled())) {
      if (other) assertSameBytes(await other.read(), sourceBytes, 'the source');
      return ran;
    }
    gpu.queue.writeBuffer(destination.buffer, 0, before);
  }
}

async function expectKernel(kernel: string, spec: Case, gpu: GPUDevice = device) {
  const ran = await check(spec, gpu);
  expect(ran).toContainEqual(expect.stringMatching(`^gpu-ptr ${kernel}`));
  return only(kernel, ran);
}

const RGB_OF_RGBA = { width: 3, stride: 4 };
const [THREE_BYTES, TWELVE_BYTES] = [NOISE.slice(0, 3), NOISE.slice(3, 15)];

describe('the shuffle kernel', () => {
  test.each<[string, Case]>([
    ['copies RGB to RGBA', { from: {}, to: RGB_OF_RGBA }],
    ['copies RGBA to RGB', { from: RGB_OF_RGBA, to: {} }],
    ['extracts one byte channel', { from: { offset: 2, stride: 4 }, to: {} }],
    [
      'copies a channel to another',
      { from: { offset: 1, stride: 4 }, to: { offset: 3, stride: 4 } },
    ],
    ['fills one byte channel', { from: Uint8Array.of(255), to: { offset: 3, stride: 4 } }],
    ['fills with a 3-byte pattern', { from: THREE_BYTES, to: { offset: 5 } }],
    ['fills RGB and leaves alpha', { from: THREE_BYTES, to: RGB_OF_RGBA, ragged: true }],
    ['fills with a 12-byte pattern', { from: TWELVE_BYTES, to: { Type: Uint32Array, offset: 1 } }],
    ['copies at odd offsets', { from: { offset: 7 }, to: { ...RGB_OF_RGBA, offset: 13 } }],
    ['reaches the end of a ragged destination', { from: {}, to: RGB_OF_RGBA, ragged: true }],
    ['reaches the end of a ragged source', { from: RGB_OF_RGBA, to: {}, ragged: true }],
    ['copies within one buffer', { from: { offset: 1 }, to: RGB_OF_RGBA, oneBuffer: true }],
  ])('%s', async (_, spec) => void (await expectKernel('shuffle', spec)));

  // A store past the end of a binding may land on its last vector, and undo what was written there.
  test.each([
    ['every third double', Float64Array, 3],
    ['every eighth float', Float32Array, 8],
  ])('writes the last of %s where the buffer ends with it', async (_, Type: any, step) => {
    const length = THRESHOLDS.shuffle / Type.BYTES_PER_ELEMENT + 4;
    const last = (length - 1) * step;
    using owner = makeUnique(device, Type, roundUp(last + 1, VEC4 / Type.BYTES_PER_ELEMENT));
    using watch = watchPipelines(device);
    for (const value of [1, 2]) {
      fill(owner.strided(step), value);
      expect([...(await owner.subarray(last, last + 1).read())]).toEqual([value]);
      await watch.compiled();
    }
    expect(only('shuffle', watch.ran)).not.toEqual([]);
  });

  const values = samples(Float32Array);
  test.each(INTEGER_TYPES.map((Type) => [Type.name, Type] as const))(
    'converts the edge values of Float32Array to %s',
    async (_, Type) => {
      const length = values.length + 40;
      await expectKernel('shuffle', { from: { Type: Float32Array }, to: { Type }, values, length });
    },
  );

  const conversions: [any, any][] = [
    [Uint8Array, Float32Array],
    [Int8Array, Int16Array],
    [Int8Array, Float64Array],
    [Int16Array, Uint8ClampedArray],
    [Uint16Array, Int32Array],
    [Int32Array, Float64Array],
    [Float64Array, Uint8Array],
    [Float64Array, Int32Array],
  ];
  test.each(conversions.map(([From, To]) => [From.name, To.name, From, To]))(
    'converts %s to %s at odd offsets',
    async (_, __, From, To) => {
      const [from, to] = [
        { Type: From, offset: 2 },
        { Type: To, offset: 1 },
      ];
      await expectKernel('shuffle', { from, to, ragged: true });
    },
  );

  test('matches typed arrays on random shapes', async () => {
    // RUNS=100 tries a hundred times as many.
    const count = 8 * Number(process.env.RUNS ?? 1);
    const dice = new Dice(5);
    let specialized = 0;
    for (let turn = 0; turn < count; turn++) {
      const Type = dice.pick([Uint8Array, Uint8Array, Uint16Array, Uint32Array, BigUint64Array]);
      const side = () => {
        const width = dice.pick([1, 1, 2, 3, 4, 6]);
        return { Type, offset: dice.below(20), width, stride: width + dice.below(4) };
      };
      const spec = { from: side(), to: side(), ragged: dice.oneIn(2), oneBuffer: dice.oneIn(4) };
      if (only('shuffle', await check(spec)).length > 0) specialized++;
    }
    expect(specialized).toBeGreaterThanOrEqual(count / 4);
  }, 600_000);
});

describe('the rows kernel', () => {
  const length = 70 * KiB;
  const odd = { width: 301, stride: 333, offset: 3 };

  test.each<[string, Case]>([
    ['packs rows with an odd stride', { from: odd, to: {} }],
    ['unpacks rows to an odd stride', { from: { offset: 9 }, to: odd }],
    ['copies between two odd strides', { from: { width: 35, stride: 41, offset: 1 }, to: odd }],
    ['keeps gaps of one byte', { from: odd, to: { width: 32, stride: 33, offset: 15 } }],
    ['keeps gaps of many vectors', { from: {}, to: { width: 50, stride: 199 } }],
    ['fills rows with an odd stride', { from: Uint8Array.of(9), to: odd }],
    ['fills rows with a 4-byte pattern', { from: Uint8Array.of(1, 2, 3, 4), to: odd }],
    [
      'copies rows of wider elements',
      { from: { ...odd, Type: Uint16Array }, to: { Type: Uint16Array, width: 17, stride: 19 } },
    ],
    ['reaches the end of a ragged destination', { from: {}, to: odd, ragged: true }],
    ['reaches the end of a ragged source', { from: odd, to: { offset: 1 }, ragged: true }],
    ['copies within one buffer', { from: odd, to: { width: 43, stride: 45 }, oneBuffer: true }],
  ])('%s', async (_, spec) => void (await expectKernel('rows', { length, ...spec })));

  test('matches typed arrays on random shapes', async () => {
    const dice = new Dice(6);
    for (let turn = 0; turn < 10 * Number(process.env.RUNS ?? 1); turn++) {
      const side = () => {
        const width = 32 + dice.size(200);
        return { offset: dice.below(40), width, stride: (width + 1 + dice.size(2 * width)) | 1 };
      };
      const [ragged, oneBuffer] = [dice.oneIn(2), dice.oneIn(4)];
      await expectKernel('rows', { from: side(), to: side(), length, ragged, oneBuffer });
    }
  }, 600_000);
});

describe('across binding windows', () => {
  let windowed;
  beforeAll(async () => {
    windowed = shrink(await strictDevice(), { maxStorageBufferBindingSize: 512 * KiB });
  });
  afterAll(() => windowed.dispose());

  test('the shuffle kernel has a shader for each long piece', async () => {
    const spec = { from: { offset: 1 }, to: { ...RGB_OF_RGBA, offset: 2 }, length: 1150 * KiB };
    const ran = await expectKernel('shuffle', { ...spec, ragged: true }, windowed);
    expect(ran.length).toBeGreaterThan(1);
  });

  test('the shuffle kernel copies from one window of a buffer to another', async () => {
    const spec = { from: RGB_OF_RGBA, to: {}, length: 400 * KiB, oneBuffer: true };
    await expectKernel('shuffle .*otherWindow', spec, windowed);
  });

  test('the rows kernel serves pieces that start in the middle of a row', async () => {
    const [from, to] = [
      { width: 301, stride: 333, offset: 3 },
      { width: 77, stride: 101 },
    ];
    for (const oneBuffer of [false, true]) {
      await expectKernel(
        'rows',
        { from, to, length: 700 * KiB, oneBuffer, ragged: true },
        windowed,
      );
    }
  });
});

describe('compiling', () => {
  test('a short copy compiles nothing specialized', async () => {
    using watch = watchPipelines(device);
    await check({ from: { stride: 3 }, to: {}, length: 255 * KiB });
    expect(only('shuffle', [...watch.atOnce, ...watch.background, ...watch.ran])).toEqual([]);
  });

  test('the general kernel serves a long copy while one shader at a time is compiled', async () => {
    using watch = watchPipelines(device);
    using source = makeUnique(device, Uint32Array, MiB / 4);
    using destination = makeUnique(device, Uint32Array, MiB / 4);
    for (const step of [2, 3]) copy(source.strided(step), destination);
    expect(only('shuffle', [...watch.atOnce, ...watch.ran])).toEqual([]);
    expect(only('shuffle', watch.background)).toHaveLength(1);
    await watch.compiled();
    copy(source.strided(2), destination);
    expect(only('shuffle', watch.ran)).toEqual(watch.background);
  });

  test('a copy of 32 MiB waits for its shader', async () => {
    using source = makeUnique(device, Uint32Array, 8 * MiB);
    using destination = makeUnique(device, Uint8Array, 8 * MiB);
    fill(source.subarray(8 * MiB - 2), 0x1234);
    using watch = watchPipelines(device);
    convert(source, destination);
    expect(only('shuffle', watch.atOnce)).toHaveLength(1);
    expect(only('shuffle', watch.ran)).toEqual(only('shuffle', watch.atOnce));
    expect([...(await destination.add(8 * MiB - 3).read())]).toEqual([0, 0x34, 0x34]);
  });

  const trivial = (name: string, specialized = true): Shader => ({
    name,
    specialized,
    describe: () => ({
      code: '@compute @workgroup_size(1) fn main() {}',
      groups: [],
      immediateSize: 0,
    }),
  });

  test('after precompile, no copy waits for its shader', async () => {
    const pipelines = new Pipelines(DeviceState.of(device));
    using watch = watchPipelines(device);
    await pipelines.precompile([]);
    expect(pipelines.isReady(trivial('long'), 1024 * MiB)).toBe(false);
    await watch.compiled();
    expect(pipelines.isReady(trivial('long'), 1024 * MiB)).toBe(true);
    expect(watch.atOnce).toEqual([]);
  });

  test('the 64 specialized pipelines that were used last are kept, and all general ones', () => {
    const pipelines = new Pipelines(DeviceState.of(device));
    const general = trivial('general', false);
    const shapes = Array.from({ length: 65 }, (_, at) => trivial(`shape ${at}`));
    for (const shader of [general, ...shapes.slice(0, 64), shapes[0], shapes[64]]) {
      pipelines.get(shader);
    }
    using watch = watchPipelines(device);
    for (const shader of [general, shapes[0], ...shapes.slice(2), shapes[1]]) pipelines.get(shader);
    expect(watch.atOnce).toEqual(['gpu-ptr shape 1']);
  });
});
