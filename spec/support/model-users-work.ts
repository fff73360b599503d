import { bindGroup, dispatch } from 'gpu-ptr';
import type { Dice } from './dice.js';
import { copySpan, cut, type Context, type Span } from './model-bursts.js';

/** Where each variant of the kernel finds its source and its salt. The target is at binding 0. */
const VARIANTS = {
  oneGroup: `
    @group(0) @binding(1) var<storage, read_write> source: array<u32>;
    @group(0) @binding(2) var<uniform> salt: vec2u;`,
  twoGroups: `
    @group(1) @binding(0) var<uniform> salt: vec2u;
    @group(1) @binding(2) var<storage, read_write> source: array<u32>;`,
  noUniform: `
    @group(0) @binding(1) var<storage, read_write> source: array<u32>;
    const salt = vec2u(3, 1);`,
};

const pipelines = new WeakMap<GPUDevice, Record<string, GPUComputePipeline>>();

/** A kernel whose result shows in which order it ran. Its source may share the target's buffer. */
function mixer(device: GPUDevice, variant: keyof typeof VARIANTS) {
  if (!pipelines.has(device)) pipelines.set(device, {});
  const code = `
    @group(0) @binding(0) var<storage, read_write> words: array<u32>;
    ${VARIANTS[variant]}
    @compute @workgroup_size(1)
    fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) count: vec3u) {
      for (var i = id.x; i < arrayLength(&words); i += count.x) {
        words[i] = words[i] * salt.x + salt.y + source[i % arrayLength(&source)];
      }
    }`;
  return (pipelines.get(device)[variant] ??= device.createComputePipeline({
    layout: 'auto',
    compute: { module: device.createShaderModule({ code }) },
  }));
}

function mix(target: Span, source: Span, [factor, term]: number[]) {
  const [words, others] = [target, source].map(
    ({ bytes }) => new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4),
  );
  words.forEach((word, at) => {
    words[at] = Math.imul(word, factor) + term + others[at % others.length];
  });
}

/** Whole words from a multiple of `alignment`, few enough for the smallest limits to bind. */
function wordsOf(span: Span, alignment: number, dice: Dice): Span | undefined {
  const count = Math.floor(span.bytes.length / 4);
  if (count === 0) return undefined;
  const begin = alignment * dice.size(Math.floor((4 * count - 4) / alignment));
  return cut(span, begin, 4 + 4 * dice.size(Math.min(count - begin / 4, 256) - 1));
}

/** WebGPU refuses two writable bindings that overlap. */
function twoBindings({ pick }: Context, dice: Dice): Span[] {
  const [a, b] = [wordsOf(pick(), 256, dice), wordsOf(pick(), 256, dice)];
  return a && b && a.bytes.buffer !== b.bytes.buffer ? [a, b] : [];
}

/** Copies what the user's commands wrote, which shows whether the copy waited for them. */
function copyOut({ lane, pick }: Context, written: Span, dice: Dice) {
  if (!dice.oneIn(4)) copySpan(lane, written, cut(pick(), 0, written.bytes.length));
}

/** Each does something of the user's own, to the GPU and to the oracle. */
export const USERS_WORK: Record<string, (context: Context, dice: Dice) => void> = {
  encode(context, dice) {
    const { lane, pick } = context;
    const span = pick();
    const { pointer, bytes } = span;
    const size = 4 * dice.size(Math.floor(bytes.length / 4));
    lane.encode((encoder) => encoder.clearBuffer(pointer.buffer, pointer.offset, size));
    lane.apply(() => bytes.fill(0, 0, size));
    copyOut(context, span, dice);
  },

  dispatch(context, dice) {
    const { device, lane } = context;
    for (let turn = dice.size(6); turn >= 0; turn--) {
      const [target, source] = twoBindings(context, dice);
      if (!target) continue;
      const salt = [1 + 2 * dice.below(1000), dice.below(2 ** 32)];
      const uniform = Uint32Array.from(salt);
      const [variant, resources] = dice.pick<[keyof typeof VARIANTS, any[]]>([
        ['oneGroup', [target.pointer, source.pointer, uniform]],
        ['twoGroups', [[target.pointer], [uniform, undefined, source.pointer]]],
      ]);
      dispatch(device, mixer(device, variant), resources, 1 + dice.below(3), lane.policy);
      uniform.fill(0xee);
      lane.apply(() => mix(target, source, salt));
    }
  },

  pass(context, dice) {
    const { device, lane } = context;
    const [target, source] = twoBindings(context, dice);
    if (!target) return;
    const pipeline = mixer(device, 'noUniform');
    lane.encode((encoder) => {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, bindGroup(device, pipeline, [target.pointer, source.pointer]));
      pass.dispatchWorkgroups(1);
      pass.end();
    });
    lane.apply(() => mix(target, source, [3, 1]));
    copyOut(context, target, dice);
  },
};

/** It takes effect at once, whichever lanes are open. */
export function writeBuffer({ device, pick }: Context, dice: Dice) {
  const span = wordsOf(pick(), 4, dice);
  if (!span) return;
  const data = dice.bytes(span.bytes.length);
  device.queue.writeBuffer(span.pointer.buffer, span.pointer.offset, data as BufferSource);
  span.bytes.set(data);
}
