// The general kernel: it copies or converts elements between any two layouts, a word at a time.

import { roundUp, WORD } from '../core/alignment.js';
import { ELEMENT_TYPES, type ElementInfo } from '../core/element-types.js';
import { conversion } from './conversion.wgsl.js';
import { CopyShader } from './copy-shader.js';
import { commonUnit, type Conversion, type Kernel } from './kernel.js';

/** A task is one element, or one word of small elements. */
const TASKS_PER_INVOCATION = 4;

export const elements: Kernel = {
  applies: () => true,

  plan(copy, planner) {
    // Without a conversion the types do not matter, so the widest unit that fits is copied.
    const unit = copy.conversion ? 0 : commonUnit(copy);
    const from = unit ? copy.from.regrouped(unit) : copy.from;
    const to = unit ? copy.to.regrouped(unit) : copy.to;
    const byWord = to.size < WORD && to.width === 0 && to.step === to.size;
    const tasks = byWord ? Math.ceil(((to.byteOffset % WORD) + to.byteLength) / WORD) : to.length;
    const invocations =
      roundUp(tasks, TASKS_PER_INVOCATION * planner.limits.workgroupSize) / TASKS_PER_INVOCATION;
    const shader = copy.conversion ? elementsShader(copy.conversion) : plainShader(unit);
    planner.dispatch(shader, from, to, invocations);
  },
};

const plainShaders: CopyShader[] = [];

/** The shader that leaves elements of `size` bytes as they are. */
export function plainShader(size: number): CopyShader {
  if (plainShaders[size]) return plainShaders[size];
  const type = ELEMENT_TYPES.find((each) => each.size === size)!;
  return (plainShaders[size] = elementsShader({ from: type, to: type }));
}

const shaders = new Map<string, CopyShader>();

export function elementsShader({ from, to }: Conversion): CopyShader {
  const name = `${from.name} to ${to.name}`;
  let shader = shaders.get(name);
  if (!shader) shaders.set(name, (shader = new CopyShader(name, 'u32', () => wgsl(from, to))));
  return shader;
}

/** An element's bits travel as a `vec2u`, which holds the largest. */
function wgsl(from: ElementInfo, to: ElementInfo): string {
  return /* wgsl */ `
const TASKS = ${TASKS_PER_INVOCATION}u;

${conversion(from, to)}

// An invocation's tasks are WORKGROUP_SIZE apart, so that its neighbours touch neighbouring words.
fn run(invocation: u32) {
  let local = invocation % WORKGROUP_SIZE;
  runTasks((invocation - local) * TASKS + local);
}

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

fn runTasks(first: u32) {
  let last = parameters.count - 1;
  ${each((turn) => `let bits${turn} = fetch(min(first + ${turn} * WORKGROUP_SIZE, last));`)}
  ${each((turn) => `store(first + ${turn} * WORKGROUP_SIZE, bits${turn});`)}
}
`;
}

/**
 * Elements of 1 or 2 bytes share words, and a shader can store only whole words. So that no two
 * invocations race, the task of a word's first element writes all the elements in that word. Where
 * the destination has no gaps, tasks are numbered by word, so that none of them is idle.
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

fn runTasks(first: u32) {
  for (var turn = 0u; turn < TASKS; turn++) { store(first + turn * WORKGROUP_SIZE); }
}
`;
}
