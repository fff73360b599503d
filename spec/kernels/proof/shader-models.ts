// What each copy shader does with its parameters, restated on the host with the same 32-bit
// arithmetic. The sweep on the device tests the shaders themselves. A new kernel needs a model here:
// the proof fails on a shader that it does not know.

import { VEC4, WORD } from '../../../lib/core/alignment.js';
import { ELEMENT_TYPES } from '../../../lib/core/element-types.js';
import type { Limits } from '../../../lib/device/limits.js';
import type { Conversion } from '../../../lib/kernels/kernel.js';
import type { Shader } from '../../../lib/kernels/pipelines.js';
import type { Moves } from './copy-check.js';
import { readShuffle } from './shuffle-reader.js';

export interface Binding {
  readonly offset: number;
  readonly size: number;
}

/** One side's parameters. */
export interface Rows {
  readonly start: number;
  readonly step: number;
  readonly width: number;
  readonly stride: number;
  readonly column: number;
}

/** What a shader sees of a dispatch. */
export interface Launch {
  readonly from: Rows;
  readonly to: Rows;
  readonly count: number;
  readonly invocations: number;
  readonly source: Binding;
  readonly destination: Binding;
  readonly moves: Moves;
}

type Model = (launch: Launch) => void;

/** By name, as a device keeps its pipelines. So two shaders that share a name fail here too. */
const models = new Map<string, Model>();

export function modelOf(shader: Shader): Model {
  if (!models.has(shader.name)) models.set(shader.name, newModel(shader));
  return models.get(shader.name);
}

function newModel(shader: Shader): Model {
  const { code } = shader.describe({ workgroupSize: 1, maxImmediateSize: 0 } as Limits);
  const names = /(\w+Array) to (\w+Array)/.exec(shader.name)?.slice(1);
  const [from, to] = names?.map((name) => ELEMENT_TYPES.find((type) => type.name === name)) ?? [];
  const kernel = /^\w+/.exec(shader.name)[0];
  const unit = kernel === from?.name ? 'u32' : 'vec4u';
  if (!code.includes(`destination: array<${unit}>`)) {
    throw new Error(`${shader.name} does not store a ${unit} at a time`);
  }
  if (!code.includes('fn run(')) throw new Error(`${shader.name} has no body`);
  if (kernel === 'vectors') return vectors;
  if (kernel === 'rows') return rows;
  if (kernel === 'shuffle') return shuffle(code, names ? { from, to } : null);
  if (kernel === from?.name) return elements(code, { from, to });
  throw new Error(`The proof has no model of the shader ${shader.name}`);
}

function addressIn({ start, step, width, stride, column }: Rows, index: number) {
  const place = (column + index) >>> 0;
  const row = width === 0 ? 0 : Math.floor(place / width);
  return (start + Math.imul(row, stride) + Math.imul(place - row * width, step)) >>> 0;
}

/** How many elements of `size` bytes follow each other without a gap from `index` on. */
function runFrom({ step, width, column }: Rows, size: number, index: number) {
  if (step !== size) return 1;
  return width === 0 ? 2 ** 32 : width - ((column + index) % width);
}

/** A binding is an array of whole units, and an access outside it may land anywhere in the buffer. */
function access(verb: string, { size }: Binding, unit: number, end: number) {
  if (end > size - (size % unit)) {
    throw new Error(`The shader ${verb} up to byte ${end} of a binding of ${size} bytes`);
  }
}

function aligned(address: number, multiple: number) {
  if (address % multiple !== 0) throw new Error(`${address} is no multiple of ${multiple}`);
}

function move(launch: Launch, from: number, to: number, bytes: number, how: Conversion | null) {
  launch.moves.move(launch.source.offset + from, launch.destination.offset + to, bytes, how);
}

function vectors(launch: Launch) {
  const { from, to } = launch;
  const reached = Math.min(launch.count, launch.invocations);
  for (let index = 0, run; index < reached; index += run) {
    run = Math.min(reached - index, runFrom(from, VEC4, index), runFrom(to, VEC4, index));
    const source = (addressIn(from, index) >>> 4) * VEC4 + (from.start % VEC4);
    const destination = (addressIn(to, index) >>> 4) * VEC4;
    access('loads', launch.source, VEC4, source + run * VEC4);
    access('stores', launch.destination, VEC4, destination + run * VEC4);
    move(launch, source, destination, run * VEC4, null);
  }
}

function elements(code: string, types: Conversion): Model {
  const tasksPerInvocation = Number(/const TASKS = (\d+)u/.exec(code)[1]);
  const [fromSize, toSize] = [types.from.size, types.to.size];
  for (const size of [fromSize, toSize].filter((each) => each < WORD)) {
    const mask = `& 0x${(256 ** size - 1).toString(16)}u`;
    if (!code.includes(mask)) throw new Error(`The shader does not cut out elements by ${mask}`);
  }
  const conversion = types.from === types.to ? null : types;
  return (launch) => {
    const { from, to } = launch;
    const tasks = launch.invocations * tasksPerInvocation;
    const byWord = toSize < WORD && to.width === 0 && to.step === toSize;
    const covered = byWord ? (tasks * WORD - (to.start % WORD)) / toSize : tasks;
    const reached = Math.min(launch.count, covered);
    for (let index = 0, run; index < reached; index += run) {
      run = Math.min(reached - index, runFrom(from, fromSize, index), runFrom(to, toSize, index));
      const source = addressIn(from, index);
      const destination = addressIn(to, index);
      aligned(source, Math.min(fromSize, WORD));
      aligned(destination, Math.min(toSize, WORD));
      access('loads', launch.source, WORD, source + run * fromSize);
      access('stores', launch.destination, WORD, destination + run * toSize);
      move(launch, source, destination, run * toSize, conversion);
    }
  };
}

function rows(launch: Launch) {
  const { from, to, count } = launch;
  const firstAddress = (to.start + to.column) >>> 0;
  for (let invocation = 0; invocation < launch.invocations; invocation++) {
    const vector = ((firstAddress >>> 4) + invocation) * VEC4;
    for (let byte = Math.max(firstAddress - vector, 0), length; byte < VEC4; byte += length) {
      let place = (vector + byte - to.start) >>> 0;
      length = VEC4 - byte;
      if (to.width !== 0) {
        const column = place % to.stride;
        if (column >= to.width) {
          length = to.stride - column;
          continue;
        }
        place = Math.floor(place / to.stride) * to.width + column;
        length = Math.min(length, to.width - column);
      }
      const index = (place - to.column) >>> 0;
      if (index >= count) break;
      let offset = from.column + index;
      if (from.width !== 0) {
        const column = offset % from.width;
        offset = Math.imul(Math.floor(offset / from.width), from.stride) + column;
        length = Math.min(length, from.width - column);
      }
      length = Math.min(length, count - index);
      const source = (from.start + offset) >>> 0;
      access('loads', launch.source, VEC4, source + length);
      access('stores', launch.destination, VEC4, vector + VEC4);
      move(launch, source, vector + byte, length, null);
    }
  }
}

function shuffle(code: string, conversion: Conversion | null): Model {
  const { phases, loads, sourceAdvance } = readShuffle(code, conversion);
  return (launch) => {
    const reached = Math.min(launch.count, launch.invocations);
    for (let index = 0; index < reached; index++) {
      const { firstLoad, runs } = phases[index % phases.length];
      const periods = Math.floor(index / phases.length);
      const first =
        (((launch.from.start >>> 4) + periods * sourceAdvance + firstLoad) >>> 0) * VEC4;
      const vector = ((launch.to.start >>> 4) + index) * VEC4;
      access('loads', launch.source, VEC4, first + loads * VEC4);
      access('stores', launch.destination, VEC4, vector + VEC4);
      for (const run of runs) {
        move(launch, first + run.from, vector + run.to, run.byteLength, conversion);
      }
    }
  };
}
