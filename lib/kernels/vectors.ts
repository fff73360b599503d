// The fast kernel: each invocation writes one whole `vec4u`. It serves layouts that are aligned to
// 16 bytes throughout, and the body of a long copy without gaps, however that is aligned.

import { roundDown, roundUp, VEC4 } from '../core/alignment.js';
import { Layout } from '../core/layout.js';
import { CopyShader } from './copy-shader.js';
import { commonUnit, isLong, type Copy, type Kernel, type Planner } from './kernel.js';

export const vectors: Kernel = {
  applies: (copy, { limits }) =>
    !copy.conversion &&
    (commonUnit(copy) === VEC4 || (copy.from.packed && copy.to.packed && isLong(copy, limits))),

  plan(copy, planner) {
    if (commonUnit(copy) < VEC4) return planBodyAndEdges(copy, planner);
    const to = copy.to.regrouped(VEC4);
    planner.dispatch(VECTORS_SHADER, copy.from.regrouped(VEC4), to, to.length);
  },
};

function planBodyAndEdges({ from, to }: Copy, planner: Planner): void {
  // A shifted source is read two vectors at a time. The margin keeps those reads inside it.
  const margin = (from.byteOffset - to.byteOffset) % VEC4 === 0 ? 0 : VEC4;
  const start = roundUp(to.byteOffset, VEC4) + margin;
  const head = start - to.byteOffset;
  const bodyBytes = roundDown(to.end, VEC4) - margin - start;
  const body = ({ byteOffset }: Layout): Layout =>
    new Layout(VEC4, byteOffset + head, bodyBytes / VEC4);
  planner.dispatch(VECTORS_SHADER, body(from), body(to), bodyBytes / VEC4);

  // Both edges fit in one layout: the end of one row and the start of the next, with the body between.
  const width = 2 * VEC4;
  const edges = ({ byteOffset, byteLength }: Layout): Layout =>
    head === 0
      ? new Layout(1, byteOffset + bodyBytes, byteLength - bodyBytes)
      : new Layout(
          1,
          byteOffset,
          byteLength - bodyBytes,
          1,
          width,
          width + bodyBytes,
          width - head,
        );
  planner.plan({ from: edges(from), to: edges(to), conversion: null });
}

/** Defines `shifted`: the 16 bytes that start `bytes` bytes into two consecutive vectors. */
export const SHIFTED = /* wgsl */ `
fn shifted(a: vec4u, b: vec4u, bytes: u32) -> vec4u {
  var low = a;
  var next = b.x;
  switch bytes / 4 {
    case 1 { low = vec4u(a.yzw, b.x); next = b.y; }
    case 2 { low = vec4u(a.zw, b.xy); next = b.z; }
    case 3 { low = vec4u(a.w, b.xyz); next = b.w; }
    default {}
  }
  let bits = bytes % 4 * 8;
  // Two steps, because WGSL takes a shift by 32 as a shift by 0.
  return (low >> vec4u(bits)) | ((vec4u(low.yzw, next) << vec4u(1)) << vec4u(31 - bits));
}
`;

export const VECTORS_SHADER = new CopyShader(
  'vectors',
  'vec4u',
  () => /* wgsl */ `
${SHIFTED}

fn run(index: u32) {
  if index >= parameters.count { return; }
  let vector = sourceAddress(index) / 16;
  let shift = parameters.source.start % 16;
  if shift == 0 {
    destination[destinationAddress(index) / 16] = load(vector);
  } else {
    destination[destinationAddress(index) / 16] = shifted(load(vector), load(vector + 1), shift);
  }
}
`,
);
