import { RANGE_WORKGROUP_SIZE } from '../dispatch.js';
import { bindings, type ShaderOptions } from './bindings.wgsl.js';

/**
 * Moves or fills a table of byte ranges, no two of which write one word. It stores words, not lanes:
 * a store to part of a vector may touch all of it, and the rest may be another range's.
 */
export function rangesShader(options: ShaderOptions): string {
  return /* wgsl */ `
${bindings('u32', options)}

struct Range { source: u32, destination: u32, byteLength: u32, unused: u32 }

@group(${options.immediates ? 1 : 2}) @binding(0) var<storage, read> ranges: array<Range>;

// The bytes of a range that go from the address \`first\` on, placed as they are in their word.
fn bytesFor(range: Range, first: u32, count: u32) -> u32 {
  ${options.source === 'pattern' ? 'return range.source;' : GATHER}
}

@compute @workgroup_size(${RANGE_WORKGROUP_SIZE})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
  @builtin(local_invocation_index) local: u32,
) {
  let range = ranges[parameters.firstRange + group.x];
  let end = range.destination + range.byteLength;
  var word = range.destination / 4 + group.y * ${RANGE_WORKGROUP_SIZE} + local;
  for (; word * 4 < end; word += groups.y * ${RANGE_WORKGROUP_SIZE}) {
    let first = max(word * 4, range.destination);
    let count = min(word * 4 + 4, end) - first;
    var bits = bytesFor(range, first, count);
    if count < 4 {
      let mask = ((1u << (count * 8)) - 1) << (first % 4 * 8);
      bits = (bits & mask) | (destination[word] & ~mask);
    }
    destination[word] = bits;
  }
}
`;
}

const GATHER = /* wgsl */ `let address = range.source + (first - range.destination);
  let skipped = address % 4;
  var bits = load(address / 4) >> (skipped * 8);
  if skipped + count > 4 { bits |= load(address / 4 + 1) << (32 - skipped * 8); }
  return bits << (first % 4 * 8);`;
