// The kernel for short rows, strides and conversions, such as RGB to RGBA or floats to bytes.
//
// Such a copy repeats itself: after some number of elements, its period, both sides have advanced by
// whole `vec4u`s. Which source byte goes where in a period is worked out here and written into the
// shader as constants. Each invocation then makes one `vec4u` of the destination with a few loads and
// shifts. That takes a shader for each shape, so it is used only where the planner says it is ready.

import { roundDown, roundUp, VEC4, WORD } from '../core/alignment.js';
import { Layout } from '../core/layout.js';
import { THRESHOLDS } from '../core/thresholds.js';
import { conversion as conversionWgsl } from './conversion.wgsl.js';
import { CopyShader } from './copy-shader.js';
import type { Conversion, Copy, Kernel, Planner } from './kernel.js';

/** The most vectors that a period writes, and that one invocation loads. These bound the shader. */
const MAX_PHASES = 8;
const MAX_LOADS = 9;

export const shuffle: Kernel = {
  applies(copy, planner) {
    const shape = shapeOf(copy);
    return shape !== null && planner.isReady(shaderOf(shape), copy);
  },

  plan(copy, planner) {
    const shape = shapeOf(copy)!;
    const { head, period, phases } = shape;
    const periods = periodsOf(copy, shape, planner);
    const count = periods * phases.length;
    const [from, to] = [shape.sourceStart, shape.destinationStart];
    planner.dispatch(
      shaderOf(shape),
      new Layout(VEC4, from, count),
      new Layout(VEC4, to, count),
      count,
    );
    planner.plan(partOf(copy, 0, head));
    planner.plan(partOf(copy, head + periods * period));
  },
};

/** How one vector of the destination is made. */
interface Phase {
  /** The first source vector that it loads, counted from the start of the period. */
  readonly firstLoad: number;
  /** For each place of an element in the vector, its source's address in the loads; -1 in a gap. */
  readonly addresses: readonly number[];
}

interface Shape {
  /** The elements before the first whole vector of the destination. */
  readonly head: number;
  readonly period: number;
  /** The addresses at which the first period starts. */
  readonly sourceStart: number;
  readonly destinationStart: number;
  /** How many source vectors there are from one period to the next. */
  readonly sourceAdvance: number;
  readonly loads: number;
  readonly phases: readonly Phase[];
  readonly sourceSize: number;
  readonly conversion: Conversion | null;
}

function shapeOf({ from, to, conversion }: Copy): Shape | null {
  if (Math.max(from.byteLength, to.byteLength) < THRESHOLDS.shuffle) return null;
  const [sourcePeriod, destinationPeriod] = [periodOf(from), periodOf(to)];
  const period = (sourcePeriod / gcd(sourcePeriod, destinationPeriod)) * destinationPeriod;
  const phaseCount = (to.addressOf(period) - to.byteOffset) / VEC4;
  if (phaseCount > MAX_PHASES) return null;

  const destinationStart = roundUp(to.byteOffset, VEC4);
  const head = to.indexFrom(destinationStart);
  const sources = Array.from({ length: period }, (_, at) => from.addressOf(head + at));
  const sourceStart = roundDown(Math.min(...sources), VEC4);
  const vectorOf = (address: number): number => Math.floor((address - sourceStart) / VEC4);

  const places = Array.from({ length: phaseCount }, () => Array<number>(VEC4 / to.size).fill(-1));
  sources.forEach((source, at) => {
    const offset = to.addressOf(head + at) - destinationStart;
    places[Math.floor(offset / VEC4)]![(offset % VEC4) / to.size] = source;
  });
  const needed = places.map((addresses) => addresses.filter((each) => each >= 0).map(vectorOf));
  const loads = Math.max(...needed.map((each) => Math.max(...each) - Math.min(...each) + 1));
  if (loads > MAX_LOADS) return null;

  // Every phase loads as many vectors, so one near the end starts early to stay inside the period.
  const lastStart = vectorOf(Math.max(...sources)) - loads + 1;
  const phases = places.map((addresses, phase) => {
    const firstLoad = Math.min(...needed[phase]!, lastStart);
    const origin = sourceStart + firstLoad * VEC4;
    return { firstLoad, addresses: addresses.map((each) => (each < 0 ? -1 : each - origin)) };
  });
  const sourceAdvance = (from.addressOf(period) - from.byteOffset) / VEC4;
  const sourceSize = from.size;
  // prettier-ignore
  return {
    head, period, sourceStart, destinationStart, sourceAdvance, loads, phases, sourceSize, conversion,
  };
}

/** The fewest elements after which a layout repeats, a whole number of vectors further on. */
function periodOf({ step, width, rowStride }: Layout): number {
  return width === 0 ? VEC4 / gcd(step, VEC4) : (width * VEC4) / gcd(rowStride, VEC4);
}

function gcd(a: number, b: number): number {
  return a === 0 ? b : gcd(b % a, a);
}

function periodsOf({ to }: Copy, shape: Shape, planner: Planner): number {
  const { head, period, phases, destinationStart } = shape;
  const whole = Math.floor((to.length - head) / period);
  // A buffer's last vector may be incomplete, and out of the shader's reach.
  if (!planner.hasWholeVectors) return whole - 1;
  // The shader stores the gap at the end of a period too, and the binding may end before that does.
  const vectors = (roundUp(to.end, VEC4) - destinationStart) / VEC4;
  return Math.min(whole, Math.floor(vectors / phases.length));
}

function partOf({ from, to, conversion }: Copy, first: number, length?: number): Copy {
  return { from: from.slice(first, length), to: to.slice(first, length), conversion };
}

function shaderOf(shape: Shape): CopyShader {
  const { sourceSize, conversion, sourceAdvance, phases } = shape;
  const types = conversion ? `${conversion.from.name} to ${conversion.to.name}` : sourceSize;
  const places = phases.map(({ firstLoad, addresses }) => `${firstLoad}:${addresses.join()}`);
  const name = `shuffle ${types} ${sourceAdvance} ${places.join(' ')}`;
  return new CopyShader(name, 'vec4u', () => wgsl(shape), true);
}

function wgsl({ phases, loads, sourceAdvance, sourceSize, conversion }: Shape): string {
  const range = (count: number): number[] => [...Array(count).keys()];
  const placeCount = phases[0]!.addresses.length;
  const gathered = range(Math.ceil((placeCount * sourceSize) / WORD));
  const hasGaps = phases.some(({ addresses }) => addresses.includes(-1));
  const firstLoad = phases.reduce(
    (rest, { firstLoad }, phase) => `select(${rest}, ${firstLoad}u, phase == ${phase})`,
    '0u',
  );
  const cases = phases.map(({ addresses }, phase) => {
    const bytes = addresses.flatMap((at) => range(sourceSize).map((n) => (at < 0 ? -1 : at + n)));
    const words = gathered.map(
      (word) => `g${word} = ${gatherWord(bytes.slice(4 * word, 4 * word + 4))};`,
    );
    return `case ${phase} {
      ${words.join('\n      ')}
      kept = vec4u(${gapMasks(addresses).join(', ')});
    }`;
  });
  const result = conversion ? convertedWords(conversion) : gathered.map((word) => `g${word}`);
  return /* wgsl */ `
${conversion ? conversionWgsl(conversion.from, conversion.to) : ''}

fn run(index: u32) {
  if index >= parameters.count { return; }
  let phase = index % ${phases.length};
  let first = parameters.source.start / 16 + index / ${phases.length} * ${sourceAdvance} + ${firstLoad};
  let at = parameters.destination.start / 16 + index;
  ${range(loads)
    .map((load) => `let v${load} = load(first + ${load});`)
    .join('\n  ')}
  let old = ${hasGaps ? 'destination[at]' : 'vec4u()'};

  // The source's elements, packed in the order of their places, and the bits that stay as they are.
  ${gathered.map((word) => `var g${word} = 0u;`).join('\n  ')}
  var kept = vec4u();
  switch phase {
    ${cases.join('\n    ')}
    default {}
  }
  let bits = vec4u(
    ${result.join(',\n    ')},
  );
  destination[at] = (bits & ~kept) | (old & kept);
}
`;
}

const hex = (bits: number): string => `0x${(bits >>> 0).toString(16)}u`;

/** A word of up to four loaded bytes. Those that need the same word and shift are moved together. */
function gatherWord(addresses: readonly number[]): string {
  const masks = new Map<string, number>();
  addresses.forEach((address, byte) => {
    if (address < 0) return;
    const word = `v${Math.floor(address / VEC4)}[${Math.floor(address / WORD) % 4}]`;
    const shift = 8 * ((address % WORD) - byte);
    const term = shift < 0 ? `(${word} << ${-shift})` : `(${word} >> ${shift})`;
    masks.set(term, (masks.get(term) ?? 0) | (0xff << (8 * byte)));
  });
  return [...masks].map(([term, mask]) => `(${term} & ${hex(mask)})`).join(' | ') || '0u';
}

/** For each word of a vector, the bits that belong to no element. */
function gapMasks(addresses: readonly number[]): string[] {
  const masks = [0, 0, 0, 0];
  for (let byte = 0; byte < VEC4; byte++) {
    const inGap = addresses[Math.floor((byte * addresses.length) / VEC4)] === -1;
    if (inGap) masks[byte >> 2]! |= 0xff << (8 * (byte % WORD));
  }
  return masks.map(hex);
}

/** The four words of the result, each made of the gathered elements that fall in it. */
function convertedWords({ from, to }: Conversion): string[] {
  const converted = (place: number): string => {
    const byte = place * from.size;
    const word = Math.floor(byte / WORD);
    const low =
      from.size < WORD
        ? `extractBits(g${word}, ${8 * (byte % WORD)}, ${8 * from.size})`
        : `g${word}`;
    return `convert(vec2u(${low}, ${from.size > WORD ? `g${word + 1}` : 0}))`;
  };
  return [0, 1, 2, 3].map((word) => {
    if (to.size > WORD) return `${converted(word >> 1)}[${word & 1}]`;
    const perWord = WORD / to.size;
    const mask = hex(2 ** (8 * to.size) - 1);
    const parts = Array.from(
      { length: perWord },
      (_, at) => `((${converted(word * perWord + at)}.x & ${mask}) << ${8 * to.size * at})`,
    );
    return parts.join(' | ');
  });
}
