import { WORD } from '../../core/alignment.js';
import type { ElementInfo } from '../../core/element-types.js';
import { TASKS_PER_INVOCATION } from '../dispatch.js';
import { bindings, grid, type ShaderOptions } from './bindings.wgsl.js';
import { conversion } from './conversion.wgsl.js';

/** Moves and converts elements between any two layouts. An element's bits travel as a `vec2u`. */
export function elementsShader(from: ElementInfo, to: ElementInfo, options: ShaderOptions): string {
  return /* wgsl */ `
${bindings('u32', options)}
${grid(TASKS_PER_INVOCATION, options)}
${conversion(from, to)}

fn fetch(index: u32) -> vec2u {
  let address = sourceAddress(index);
  let low = ${from.size < WORD ? `(load(address / 4) >> (address % 4 * 8)) & ${maskOf(from)}` : 'load(address / 4)'};
  return vec2u(low, ${from.size > WORD ? 'load(address / 4 + 1)' : '0'});
}

${to.size < WORD ? storeSharedWords(to) : storeWholeWords(to)}
`;
}

function maskOf({ size }: ElementInfo): string {
  return `0x${'ff'.repeat(size)}u`;
}

/** An invocation fetches all of its elements before it stores any, so that the loads overlap. */
function storeWholeWords({ size }: ElementInfo): string {
  const each = (line: (turn: number) => string): string =>
    Array.from({ length: TASKS_PER_INVOCATION }, (_, turn) => line(turn)).join('\n  ');
  return /* wgsl */ `
fn store(index: u32, fetched: vec2u) {
  if index >= parameters.count { return; }
  let bits = convert(fetched);
  let word = destinationAddress(index) / 4;
  destination[word] = bits.x;
  ${size > WORD ? 'destination[word + 1] = bits.y;' : ''}
}

fn run(first: u32) {
  let last = parameters.count - 1;
  ${each((turn) => `let bits${turn} = fetch(min(first + ${turn} * WORKGROUP_SIZE, last));`)}
  ${each((turn) => `store(first + ${turn} * WORKGROUP_SIZE, bits${turn});`)}
}
`;
}

/**
 * Small elements share words. The task of a word's first element writes all that fall in it, so no
 * two invocations race. Without gaps those first elements are known, and each task is a word.
 */
function storeSharedWords(type: ElementInfo): string {
  return /* wgsl */ `
fn store(task: u32) {
  let rows = parameters.destination;
  var index = task;
  if rows.width == 0 && rows.step == ${type.size} {
    let skipped = rows.start % 4 / ${type.size};
    index = max(task * ${WORD / type.size}, skipped) - skipped;
  }
  if index >= parameters.count { return; }
  let word = destinationAddress(index) / 4;
  if index > 0 && destinationAddress(index - 1) / 4 == word { return; }

  var bits = 0u;
  var kept = 0xffffffffu;
  for (; index < parameters.count; index++) {
    let address = destinationAddress(index);
    if address / 4 != word { break; }
    let shift = address % 4 * 8;
    bits |= (convert(fetch(index)).x & ${maskOf(type)}) << shift;
    kept &= ~(${maskOf(type)} << shift);
  }
  if kept != 0 { bits |= destination[word] & kept; }
  destination[word] = bits;
}

fn run(first: u32) {
  for (var turn = 0u; turn < TASKS; turn++) { store(first + turn * WORKGROUP_SIZE); }
}
`;
}
