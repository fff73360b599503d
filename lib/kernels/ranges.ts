// The kernel for a table of short copies and fills. The scheduler builds the table, out of ranges
// between as many buffers as one dispatch can bind. Each workgroup takes one row of it.

import type { CommandLog } from '../commands/command-log.js';
import type { PassEncoder } from '../commands/pass-encoder.js';
import { tableBytes } from '../commands/range-list.js';
import { NO_SOURCE, type RangeTable } from '../commands/range-table.js';
import type { Region } from '../commands/region.js';
import { VEC4, WORD } from '../core/alignment.js';
import { BufferUsage } from '../core/buffer-usage.js';
import { THRESHOLDS } from '../core/thresholds.js';
import type { DeviceState } from '../device/device-state.js';
import type { Limits } from '../device/limits.js';
import type { DeviceBuffer } from '../lifetime/device-buffer.js';
import { ScratchPool } from '../staging/scratch-pool.js';
import { KernelGroups } from './kernel-groups.js';
import { Pipelines, type BindingType, type Shader } from './pipelines.js';

/** How many words each invocation takes of a long row. More workgroups take the rest. */
const TURNS = 4;

/** The kernel takes a few bytes without gaps, which lie in one window. This many of a region's first are. */
export function longestRange({ buffer, byteOffset, byteLength, isPacked }: Region): number {
  const { windowSize } = buffer.device.limits;
  const inWindow = windowSize - (byteOffset < windowSize ? byteOffset : byteOffset % windowSize);
  return isPacked ? Math.min(byteLength, THRESHOLDS.range, inWindow) : 0;
}

export function isRange(region: Region): boolean {
  return longestRange(region) === region.byteLength;
}

/** The table shares the buffers' bind group, so that a dispatch takes only two calls. */
export function encodeTable(pass: PassEncoder, log: CommandLog, table: RangeTable): void {
  const { device, uniforms } = pass;
  const { limits } = device;
  const { count, bindingCount, slots, windows, isSequential } = table;
  const bindingSize = tableBytes(limits);
  const byteOffset = uniforms.reserve((1 + count) * VEC4, bindingSize);
  const longest = table.writeRows(log.work.ranges.numbers, uniforms.words, byteOffset / WORD);

  const shader = shaderFor(isSequential, bindingCount);
  const { pipeline, layouts } = device.get(Pipelines).get(shader);
  const spare = shader.bindings(limits) - bindingCount;
  const filler = spare > 0 ? fillerOf(device, log) : null;
  const groups = device.get(KernelGroups);
  groups.start(layouts[0]!);
  for (let at = 0; at < bindingCount; at++)
    groups.addWindow(log.bufferAt(slots[at]!), windows[at]!);
  // Writable bindings may not overlap, so each stand-in is a word of its own.
  for (let part = 0; part < spare; part++)
    groups.add(filler!, part * limits.storageAlignment, WORD);
  groups.add(uniforms.page.buffer, 0, bindingSize);
  pass.compute(pipeline);
  pass.bindAt(0, groups.finish(), byteOffset);
  if (isSequential) return pass.dispatch(1);
  const parts = Math.ceil(longest / (TURNS * WORD * shader.workgroupSize(limits)));
  const { maxWorkgroups } = limits;
  pass.dispatch(Math.min(count, maxWorkgroups), Math.min(parts, maxWorkgroups));
}

/** Stands in for the bindings that a table does not need. It is never written, so it is shared. */
function fillerOf(device: DeviceState, log: CommandLog): DeviceBuffer {
  const { storageBindings, storageAlignment } = device.limits;
  const scratch = device.get(ScratchPool);
  const filler = scratch.take(storageBindings * storageAlignment, BufferUsage.STORAGE);
  log.slotOf(filler.buffer.tracked, filler.buffer);
  log.scope?.count(filler.tracked, false);
  scratch.put(filler);
  return filler.buffer;
}

/**
 * A table's shader is compiled for two bindings, which is the commonest case, and for all that the
 * device allows. A shader for each count between would save little, and each compile stalls a frame.
 */
class RangesShader implements Shader {
  readonly name: string;

  /** A sequential table runs as one workgroup, with a barrier between its rows. */
  constructor(
    readonly sequential: boolean,
    readonly wide: boolean,
  ) {
    this.name = `${sequential ? 'chain' : 'table'} of ${wide ? 'many buffers' : 'two buffers'}`;
  }

  bindings({ storageBindings }: Limits): number {
    return this.wide ? storageBindings : 2;
  }

  workgroupSize({ workgroupSize }: Limits): number {
    return this.sequential ? workgroupSize : Math.min(workgroupSize, 64);
  }

  describe(limits: Limits): ReturnType<Shader['describe']> {
    const operands = new Array<BindingType>(this.bindings(limits)).fill('storage');
    return { code: wgsl(this, limits), groups: [[...operands, 'uniform']], immediateSize: 0 };
  }
}

export const RANGES_SHADERS = [false, true].flatMap((sequential) =>
  [false, true].map((wide) => new RangesShader(sequential, wide)),
);

function shaderFor(sequential: boolean, bufferCount: number): RangesShader {
  return RANGES_SHADERS[2 * Number(sequential) + Number(bufferCount > 2)]!;
}

/**
 * Every buffer is bound for writing, so that any can be a source or a destination. Stores are of
 * words: a store to part of a vector may touch all of it, and the rest may be another row's.
 */
function wgsl(shader: RangesShader, limits: Limits): string {
  // A lone workgroup has no others to hide its waits for memory, so it loads four words at a time.
  const parts = shader.sequential ? ['.x', '.y', '.z', '.w'] : [''];
  const eachBinding = (line: (binding: number) => string): string =>
    Array.from({ length: shader.bindings(limits) }, (_, binding) => line(binding)).join('\n');
  const loads = (n: number): string => parts.map((part) => `buffer${n}[at${part}]`).join(', ');
  const stores = (n: number): string =>
    parts.map((k) => `if at${k} == words${k} { buffer${n}[at${k}] = bits${k}; }`).join(' ');
  return /* wgsl */ `
alias Words = ${shader.sequential ? 'vec4u' : 'u32'};
const WORKGROUP_SIZE = ${shader.workgroupSize(limits)}u;
const OFFSETS = Words(${parts.map((_, index) => index).join(', ')}) * WORKGROUP_SIZE;
const TURN = ${parts.length} * WORKGROUP_SIZE;

${eachBinding((n) => `@group(0) @binding(${n}) var<storage, read_write> buffer${n}: array<u32>;`)}

// The first row holds the number of ranges. Each of the others is a range: the source's address (for
// a fill, the word to repeat), the destination's address, the byte length, and the two bindings.
@group(0) @binding(${shader.bindings(limits)}) var<uniform> table: array<vec4u, ${tableBytes(limits) / VEC4}>;

fn load(binding: u32, at: Words) -> Words {
  switch binding {
${eachBinding((n) => `    case ${n} { return Words(${loads(n)}); }`)}
    default { return Words(); }
  }
}

// Writes some words of a range. Any that lie past its end are loaded as its last, and not stored.
fn copyWords(range: vec4u, words: Words) {
  let source = range.w & 0xff;
  let destination = range.w >> 8;
  let end = range.y + range.z;
  let at = min(words, Words((end - 1) / 4));
  // In each word, the range has count bytes from the address first on.
  let first = max(at * 4, Words(range.y));
  let count = min(at * 4 + 4, Words(end)) - first;

  var bits = Words(range.x);
  if source != ${NO_SOURCE} {
    let address = first + (range.x - range.y);
    bits = load(source, address / 4);
    if ((range.x | range.y) & 3) != 0 {
      // The bytes may go on in the next word. Its shift is in two steps, because it can be 32.
      let next = load(source, (address + count - 1) / 4);
      let shift = address % 4 * 8;
      bits = ((bits >> shift) | ((next << Words(1)) << (31 - shift))) << (first % 4 * 8);
    }
  }
  if any(count < Words(4)) {
    let mask = (Words(0xffffffff) >> (32 - count * 8)) << (first % 4 * 8);
    bits = (bits & mask) | (load(destination, at) & ~mask);
  }
  switch destination {
${eachBinding((n) => `    case ${n} { ${stores(n)} }`)}
    default {}
  }
}

@compute @workgroup_size(WORKGROUP_SIZE)
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) local: u32,
) {
  for (var row = 1 + group.x; row <= table[0].x; row += groups.x) {
    let range = table[row];
    var word = range.y / 4 + group.y * TURN + local;
    for (; word * 4 < range.y + range.z; word += groups.y * TURN) {
      copyWords(range, word + OFFSETS);
    }
    ${shader.sequential ? 'storageBarrier();' : ''}
  }
}
`;
}
