// The kernel for long rows at any alignment, such as an image whose row stride is odd. Each invocation
// makes one `vec4u` of the destination. Mostly that lies within one row on each side, and is a single
// shifted load. At the ends of rows it is put together from several runs.

import { roundDown, roundUp, VEC4 } from '../core/alignment.js';
import type { Layout } from '../core/layout.js';
import { CopyShader } from './copy-shader.js';
import { isLong, type Kernel } from './kernel.js';
import { SHIFTED } from './vectors.js';

/** With shorter rows, most vectors would take several runs. */
const SHORTEST_ROW = 2 * VEC4;
/** The gaps of the destination get invocations too, so they may not be much longer than its rows. */
const MAX_STRIDE_PER_WIDTH = 4;

export const rows: Kernel = {
  applies(copy, { limits }) {
    const { from, to, conversion } = copy;
    const isDense = to.rowStride <= MAX_STRIDE_PER_WIDTH * to.width * to.size;
    return !conversion && isLong(copy, limits) && hasLongRows(from) && hasLongRows(to) && isDense;
  },

  plan(copy, planner) {
    const [from, to] = [copy.from.regrouped(1), copy.to.regrouped(1)];
    // A buffer's last vector may be incomplete, and out of the shader's reach.
    const length = to.length - (planner.hasWholeVectors ? 0 : VEC4);
    const body = to.slice(0, length);
    const count = (roundUp(body.end, VEC4) - roundDown(body.byteOffset, VEC4)) / VEC4;
    planner.dispatch(ROWS_SHADER, from.slice(0, length), body, count);
    planner.plan({ from: from.slice(length), to: to.slice(length), conversion: null });
  },
};

function hasLongRows({ size, step, width, rowStride }: Layout): boolean {
  return step === size && (width === 0 || (width * size >= SHORTEST_ROW && rowStride > 0));
}

export const ROWS_SHADER = new CopyShader(
  'rows',
  'vec4u',
  () => /* wgsl */ `
${SHIFTED}

const ENDLESS = 0xffffffffu;

// A mask of a vector's first bytes. The shift is in two steps, because it can be 32.
fn firstBytes(count: u32) -> vec4u {
  let inWord = vec4u(clamp(vec4i(i32(count)) - vec4i(0, 4, 8, 12), vec4i(0), vec4i(4)));
  return ~((vec4u(0xffffffff) << (inWord * 4)) << (inWord * 4));
}

fn run(invocation: u32) {
  let into = parameters.destination;
  let outOf = parameters.source;
  let firstAddress = into.start + parameters.destinationColumn;
  let vector = firstAddress / 16 + invocation;
  var bits = vec4u();
  var written = vec4u();

  var byte = max(firstAddress, vector * 16) - vector * 16;
  while byte < 16 {
    // Which element goes at this byte, and how many follow it in its row.
    var place = vector * 16 + byte - into.start;
    var leftInRow = ENDLESS;
    if into.width != 0 {
      let row = place / into.stride;
      let column = place - row * into.stride;
      if column >= into.width {
        byte += into.stride - column;
        continue;
      }
      place = row * into.width + column;
      leftInRow = into.width - column;
    }
    let index = place - parameters.destinationColumn;
    if index >= parameters.count { break; }

    // The same for the source.
    var offset = parameters.sourceColumn + index;
    if outOf.width != 0 {
      let row = offset / outOf.width;
      let column = offset - row * outOf.width;
      offset = row * outOf.stride + column;
      leftInRow = min(leftInRow, outOf.width - column);
    }
    let length = min(min(leftInRow, parameters.count - index), 16 - byte);

    // The run lies in one source vector or two, and is shifted to its place in this one.
    let address = outOf.start + offset;
    let a = load(address / 16);
    let b = load((address + length - 1) / 16);
    let loaded = shifted(a, b, (address - byte) % 16);
    if length == 16 {
      destination[vector] = loaded;
      return;
    }
    let mask = firstBytes(byte + length) & ~firstBytes(byte);
    bits |= loaded & mask;
    written |= mask;
    byte += length;
  }

  if all(written == vec4u()) { return; }
  if any(~written != vec4u()) { bits |= destination[vector] & ~written; }
  destination[vector] = bits;
}
`,
);
