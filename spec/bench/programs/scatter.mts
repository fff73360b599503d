// Small uploads to scattered places of one large buffer, where no copy of the whole on the host would pay.
import { copy, makeUnique } from 'gpu-ptr';
import { bind, compile, rawBuffer, submitPass } from '../by-hand.mjs';
import { ensureSame, readBack } from '../harness/host-checks.mjs';
import type { Bench, Contender, Row } from '../harness/rows.mjs';
import { counted, MiB } from '../harness/units.mjs';

const RECORD_WORDS = 16;
/** In the log, each record follows its place. */
const ENTRY_WORDS = 1 + RECORD_WORDS;

const KERNEL = `
  @group(0) @binding(0) var<storage, read> log: array<u32>;
  @group(0) @binding(1) var<storage, read_write> words: array<u32>;
  @compute @workgroup_size(${RECORD_WORDS})
  fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let entry = id.x * ${ENTRY_WORDS};
    words[log[entry] + lane] = log[entry + 1 + lane];
  }`;

/** The least that a library needs in order to refuse a bad call. */
class CheckedView {
  readonly Type = Uint32Array;
  readonly length = RECORD_WORDS;

  constructor(
    readonly block: { id: number; isFreed: boolean },
    readonly place: number,
  ) {}
}

export function scatter({ device, attached, own, cutCount, cutSize }: Bench): Row[] {
  const count = cutCount(4000);
  const length = cutSize(16 * MiB) / 4;
  const slots = length / RECORD_WORDS;
  const places = Array.from(
    { length: count },
    (_, at) => ((at * 40503 + 7) % slots) * RECORD_WORDS,
  );
  const record = new Uint32Array(RECORD_WORDS);
  let tick = 0;
  const next = () => ((record[0] = ++tick), record);

  const frame = (on: GPUDevice, buffer: GPUBuffer, run: () => void): Contender => ({
    device: on,
    operations: count,
    isFrame: true,
    run,
    spoil: () => (tick += count),
    async check() {
      const expected = new Uint32Array(length);
      places.forEach((place, at) => (expected[place] = tick - count + 1 + at));
      ensureSame(await readBack(on, [buffer]), expected);
    },
  });

  const { queue } = device;
  const buffer = own(rawBuffer(device, 4 * length));
  const log = new Uint32Array(count * ENTRY_WORDS);
  const page = own(rawBuffer(device, log.byteLength));
  const pipeline = compile(device, KERNEL);
  const group = bind(device, pipeline.getBindGroupLayout(0), [{ buffer: page }, { buffer }]);
  function submitLog() {
    queue.writeBuffer(page, 0, log);
    submitPass(device, (pass) => {
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(count);
    });
  }

  const expert = frame(device, buffer, () => {
    for (let at = 0; at < count; at++) {
      log[at * ENTRY_WORDS] = places[at];
      log.set(next(), at * ENTRY_WORDS + 1);
    }
    submitLog();
  });

  const block = { id: 1, isFreed: false };
  const checkedViews = places.map((place) => new CheckedView(block, place));
  // A key sorts by block and place, and has the length in its low bits.
  const [keys, LENGTHS] = [new Float64Array(count), 2 ** 14];
  const checked = frame(device, buffer, () => {
    for (let at = 0; at < count; at++) {
      const data = next();
      const view = checkedViews[at];
      const isLive = view instanceof CheckedView && !view.block.isFreed;
      if (!isLive || data.constructor !== view.Type || data.length > view.length) throw new Error();
      keys[at] = (view.block.id * 2 ** 28 + view.place) * LENGTHS + data.length;
      log[at * ENTRY_WORDS] = view.place;
      log.set(data, at * ENTRY_WORDS + 1);
    }
    keys.sort();
    for (let at = 1; at < count; at++) {
      const end = Math.floor(keys[at - 1] / LENGTHS) + (keys[at - 1] % LENGTHS);
      if (end > Math.floor(keys[at] / LENGTHS)) throw new Error('Two records overlap.');
    }
    device.pushErrorScope('validation');
    submitLog();
    void device.popErrorScope();
  });

  const typical = frame(device, buffer, () => {
    for (let at = 0; at < count; at++) queue.writeBuffer(buffer, 4 * places[at], next());
    queue.submit([]);
  });

  const whole = own(makeUnique(attached, Uint32Array, length));
  const views = places.map((place) => whole.subarray(place, place + RECORD_WORDS));
  const ours = frame(attached, whole.buffer, () => {
    for (let at = 0; at < count; at++) copy(next(), views[at]);
  });

  const work = `scatter: ${counted(count)} uploads of 64 B`;
  return [
    { work, ours, baseline: 'expert: a flat log and a kernel', theirs: expert },
    { work, ours, baseline: 'that log, with checks and an overlap test', theirs: checked },
    { work, ours, baseline: 'typical: a `writeBuffer` each', theirs: typical },
  ];
}
