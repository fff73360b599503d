// The kernel for a table of short copies and fills. The scheduler builds the table, out of ranges
// between as many buffers as one dispatch can bind. Each workgroup takes one row of it.

import type { PassEncoder } from '../commands/pass-encoder.js';
import { tableBytes, type RangeTable } from '../commands/ranges.js';
import type { Region } from '../commands/region.js';
import { KiB, roundDown, VEC4, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import type { DeviceBuffer } from '../device/device-buffer.js';
import type { DeviceState } from '../device/device-state.js';
import type { Limits } from '../device/limits.js';
import { ScratchPool } from '../execution/scratch-pool.js';
import { BindGroups } from './bind-groups.js';
import { Pipelines, type BindingType, type Shader } from './pipelines.js';

/** A longer copy is worth a dispatch of its own. */
const LONGEST_RANGE = 64 * KiB;
const ROW_WORDS = VEC4 / WORD;
/** How many words an invocation loads before it stores any, so that the loads overlap. */
const WORDS_PER_TURN = 4;
/** In place of a source's binding, this marks a fill. */
const FILL = 0xffff;

/** Whether the kernel applies to a region: a few bytes without gaps, which lie in one window. */
export function isRange({ buffer, layout }: Region): boolean {
  const { byteOffset, byteLength } = layout;
  const { windowSize } = buffer.device.limits;
  const end = byteOffset + byteLength;
  // The first test of the last pair spares the usual case a division.
  return (
    byteLength <= LONGEST_RANGE &&
    layout.packed &&
    (end <= windowSize || end <= roundDown(byteOffset, windowSize) + windowSize)
  );
}

export function encodeTable(pass: PassEncoder, table: RangeTable): void {
  const { device } = pass;
  const { limits } = device;
  const { ranges, bindings, buffers, windows, sequential } = table;
  const slot = pass.uniforms.reserve((1 + ranges.length) * VEC4, tableBytes(limits));
  const { words } = slot;
  let at = slot.byteOffset / WORD;
  let longest = 0;
  words[at] = ranges.length;
  for (let row = 0; row < ranges.length; row++) {
    const { from, to, byteLength } = ranges[row]!;
    const source = bindings[2 * row]!;
    const destination = bindings[2 * row + 1]!;
    at += ROW_WORDS;
    words[at] = source < 0 ? from : from - windows[source]! * limits.windowSize;
    words[at + 1] = to - windows[destination]! * limits.windowSize;
    words[at + 2] = byteLength;
    words[at + 3] = (destination << 16) | (source < 0 ? FILL : source);
    if (byteLength > longest) longest = byteLength;
  }

  const { pipeline, layouts } = device.get(Pipelines).get(sequential ? CHAIN_SHADER : TABLE_SHADER);
  const groups = device.get(BindGroups);
  const filler = buffers.length < limits.storageBindings ? fillerOf(device) : undefined;
  const compute = pass.compute(pipeline);
  pass.bind(0, groups.ofWindows(layouts[0]!, buffers, windows, filler));
  const tableGroup = groups.ofUniform(layouts[1]!, slot.buffer, tableBytes(limits));
  pass.bindAtOffset(1, tableGroup, slot.byteOffset);
  if (sequential) return compute.dispatchWorkgroups(1);
  const turns = Math.ceil(longest / (WORDS_PER_TURN * WORD * tableWorkgroupSize(limits)));
  const { maxWorkgroups } = limits;
  compute.dispatchWorkgroups(
    Math.min(ranges.length, maxWorkgroups),
    Math.min(turns, maxWorkgroups),
  );
}

/** Stands in for the bindings that a table does not need. It is never written, so it is shared. */
function fillerOf(device: DeviceState): DeviceBuffer {
  const { storageBindings, storageAlignment } = device.limits;
  const scratch = device.get(ScratchPool);
  const filler = scratch.take(storageBindings * storageAlignment, BufferUsage.STORAGE);
  scratch.put(filler);
  return filler.buffer;
}

function tableWorkgroupSize({ workgroupSize }: Limits): number {
  return Math.min(workgroupSize, 64);
}

/** Runs independent rows side by side. */
export const TABLE_SHADER = rangesShader('table', tableWorkgroupSize, '');

/** Runs as one workgroup, in which a barrier makes each row see what the rows before it wrote. */
export const CHAIN_SHADER = rangesShader(
  'chain',
  ({ workgroupSize }) => workgroupSize,
  'storageBarrier();',
);

function rangesShader(name: string, sizeOf: (limits: Limits) => number, afterRow: string): Shader {
  return {
    name,
    describe: (limits) => ({
      code: wgsl(limits, sizeOf(limits), afterRow),
      groups: [new Array<BindingType>(limits.storageBindings).fill('storage'), ['uniform']],
      immediateSize: 0,
    }),
  };
}

/**
 * Every buffer is bound for writing, so that any can be a source or a destination. Stores are of
 * words: a store to part of a vector may touch all of it, and the rest may be another row's.
 */
function wgsl(limits: Limits, workgroupSize: number, afterRow: string): string {
  const lines = (count: number, indent: string, line: (index: number) => string): string =>
    Array.from({ length: count }, (_, index) => line(index)).join(`\n${indent}`);
  const eachBinding = (indent: string, line: (binding: number) => string): string =>
    lines(limits.storageBindings, indent, line);
  const fourWords = (binding: number): string =>
    [...'xyzw'].map((part) => `buffer${binding}[at.${part}]`).join(', ');
  return /* wgsl */ `
const WORKGROUP_SIZE = ${workgroupSize}u;

${eachBinding('', (n) => `@group(0) @binding(${n}) var<storage, read_write> buffer${n}: array<u32>;`)}

// The first row holds the number of ranges. Each of the others is a range: the source's address (for
// a fill, the word to repeat), the destination's address, the byte length, and the two bindings.
@group(1) @binding(0) var<uniform> table: array<vec4u, ${tableBytes(limits) / VEC4}>;

fn load(binding: u32, at: vec4u) -> vec4u {
  switch binding {
    ${eachBinding('    ', (n) => `case ${n} { return vec4u(${fourWords(n)}); }`)}
    default { return vec4u(); }
  }
}

fn store(binding: u32, at: vec4u, bits: vec4u, wanted: vec4<bool>) {
  switch binding {
    ${eachBinding(
      '    ',
      (n) => `case ${n} {
      ${lines(WORDS_PER_TURN, '      ', (k) => `if wanted[${k}] { buffer${n}[at[${k}]] = bits[${k}]; }`)}
    }`,
    )}
    default {}
  }
}

// Writes four words of a range. Any that lie past its end are loaded as its last, and not stored.
fn copyWords(range: vec4u, words: vec4u) {
  let source = range.w & 0xffff;
  let destination = range.w >> 16;
  let end = range.y + range.z;
  let at = min(words, vec4u((end - 1) / 4));
  // In each word, the range has count bytes from the address first on.
  let first = max(at * 4, vec4u(range.y));
  let count = min(at * 4 + 4, vec4u(end)) - first;

  var bits = vec4u(range.x);
  if source != ${FILL} {
    let address = first + (range.x - range.y);
    bits = load(source, address / 4);
    if ((range.x | range.y) & 3) != 0 {
      // The bytes may go on in the next word. Its shift is in two steps, because it can be 32.
      let next = load(source, (address + count - 1) / 4);
      let shift = address % 4 * 8;
      bits = ((bits >> shift) | ((next << vec4u(1)) << (31 - shift))) << (first % 4 * 8);
    }
  }
  if any(count < vec4u(4)) {
    let mask = (vec4u(0xffffffff) >> (32 - count * 8)) << (first % 4 * 8);
    bits = (bits & mask) | (load(destination, at) & ~mask);
  }
  store(destination, at, bits, at == words);
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) local: u32,
) {
  const TURN = ${WORDS_PER_TURN} * WORKGROUP_SIZE;
  for (var row = 1 + group.x; row <= table[0].x; row += groups.x) {
    let range = table[row];
    var word = range.y / 4 + group.y * TURN + local;
    for (; word * 4 < range.y + range.z; word += groups.y * TURN) {
      copyWords(range, word + vec4u(0, 1, 2, 3) * WORKGROUP_SIZE);
    }
    ${afterRow}
  }
}
`;
}
