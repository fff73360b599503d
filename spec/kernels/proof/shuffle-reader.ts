// Finds out what a shuffle shader does from its WGSL, since its plan is written there as constants.
// The expressions are almost JavaScript. They are run once for each phase on loads in which every byte
// holds its own address plus 1, so the result says where each of its bytes came from.

import { VEC4, WORD } from '../../../lib/core/alignment.js';
import type { Conversion } from '../../../lib/kernels/kernel.js';

/** Bytes that one phase writes. `from` counts from its first load, and `to` from its vector. */
interface Run {
  readonly from: number;
  readonly to: number;
  byteLength: number;
}

/** No load has a byte with this value. */
const JUNK = 0xff;

export function readShuffle(code: string, conversion: Conversion | null) {
  const body = code.slice(code.indexOf('fn run(index'));
  const [, count, sourceAdvance, firstLoad] = /index \/ (\d+) \* (\d+) \+ (.*);/.exec(body);
  const loads = body.match(/let v\d+ = load/g).length;
  const keepsOld = body.includes('let old = destination[at]');
  const statements = body
    .slice(body.indexOf('let v0'), body.indexOf('destination[at] ='))
    .replace(/let old.*/, '')
    .replace(/case (\d+) \{([^}]*)\}/g, 'case $1: $2 break;')
    .replace(/switch phase/, 'switch (phase)')
    .replace(/default \{\}/, '');
  const script = `'use strict'; const first = 0; ${statements}; return [${firstLoad}, bits, kept];`
    .replace(/\b(0x[\da-f]+|\d+)u\b/g, '$1')
    .replace(/>>/g, '>>>');
  const scope = { ...BUILT_INS, convert: (bits) => converted(bits, conversion) };
  const run = new Function(...Object.keys(scope), 'phase', script);
  const phases = Array.from({ length: Number(count) }, (_, phase) => {
    const [firstLoad, bits, kept] = run(...Object.values(scope), phase);
    if (firstLoad < 0) throw new Error('WGSL has no negative u32');
    const keptBytes = bytesOf(keepsOld ? kept : [0, 0, 0, 0]);
    const result = bytesOf(bits.map((word, at) => word & ~kept[at]));
    return { firstLoad, runs: runsOf(result, keptBytes, conversion) };
  });
  return { phases, loads, sourceAdvance: Number(sourceAdvance) };
}

const bytesOf = (words: number[]) => new Uint8Array(Uint32Array.from(words).buffer);
const wordsOf = (bytes: Uint8Array) => [...new Uint32Array(bytes.buffer)];
const countUp = (first: number, length: number) =>
  new Uint8Array(length).map((_, at) => first + at);
const countsUp = (bytes: Uint8Array) => bytes.every((byte, at) => byte === bytes[0] + at);

const BUILT_INS = {
  load: (index: number) => wordsOf(countUp(index * VEC4 + 1, VEC4)),
  vec2u: (low: number, high: number) => [low, high],
  vec4u(...words: number[]) {
    if (words.length !== 0 && words.length !== 4) throw new Error('A vec4u takes four words');
    return words.length === 0 ? [0, 0, 0, 0] : words;
  },
  select: (no: number, yes: number, condition: boolean) => (condition ? yes : no),
  extractBits: (word: number, offset: number, count: number) => (word >>> offset) % 2 ** count,
};

/** Stands in for `convert`. Its result counts up from the first byte of a whole element. */
function converted(bits: number[], { from, to }: Conversion) {
  const bytes = bytesOf(bits);
  const isElement =
    countsUp(bytes.subarray(0, from.size)) && !bytes.subarray(from.size).some(Boolean);
  const result = new Uint8Array(2 * WORD).fill(JUNK);
  if (isElement) result.set(countUp(bytes[0], to.size));
  const words = wordsOf(result);
  return Object.assign(words, { x: words[0] });
}

function runsOf(result: Uint8Array, kept: Uint8Array, conversion: Conversion | null) {
  const size = conversion?.to.size ?? 1;
  const ratio = (conversion?.from.size ?? 1) / size;
  const runs: Run[] = [];
  for (let to = 0; to < VEC4; to += size) {
    const [bytes, masks] = [result.subarray(to, to + size), kept.subarray(to, to + size)];
    if (masks.every((mask) => mask === 0xff)) continue;
    if (masks.some(Boolean) || !countsUp(bytes) || bytes[0] === 0 || bytes[0] === JUNK) {
      throw new Error(`A shuffle shader writes no whole element to byte ${to} of its vector`);
    }
    const [from, last] = [bytes[0] - 1, runs.at(-1)];
    const follows =
      last?.to + last?.byteLength === to && last.from + last.byteLength * ratio === from;
    if (follows) last.byteLength += size;
    else runs.push({ from, to, byteLength: size });
  }
  return runs;
}
