// Fills and checks large buffers with kernels of the benchmark's own, since taking gigabytes to the
// host would last far longer than the timing does. Every byte is still compared.
//
// Contents are given as a pattern: WGSL that defines `fn word(at: u32) -> u32`, the buffer's word at
// each index. A pattern may use `noiseWord`, `noiseByte` and `SPOILED`.
import { bind, compile, rawBuffer, submitPass } from '../by-hand.mjs';
import { ensure, readBack, SPOILED, wordsOf } from './host-checks.mjs';
import type { Outcome } from './rows.mjs';

/** A pattern from the body of a function that returns the word at the index `at`. */
export const byWord = (body: string) => `fn word(at: u32) -> u32 { ${body} }`;

/** A pattern from the body of a function that returns the byte at the offset `at`. */
export const byByte = (body: string) => `
  fn byte(at: u32) -> u32 { ${body} }
  fn word(at: u32) -> u32 {
    let first = at * 4;
    return byte(first) | (byte(first + 1) << 8) | (byte(first + 2) << 16) | (byte(first + 3) << 24);
  }`;

/** The same bytes as `noise` makes on the host. */
export const NOISE = byWord('return noiseWord(at);');

export const everyByte = (value: number) => byWord(`return ${value}u * 0x01010101u;`);

const WORKGROUPS = 1024;

const kernel = (pattern: string, step: string) => `
  struct State { seed: u32, firstWord: u32, wrongWords: atomic<u32> }
  @group(0) @binding(0) var<storage, read_write> state: State;
  @group(0) @binding(1) var<storage, read_write> words: array<u32>;

  const SPOILED = ${SPOILED}u;
  fn noiseWord(at: u32) -> u32 {
    let mixed = (at + 1 + state.seed * 0x3c6ef373u) * 0x9e3779b1u;
    return (mixed ^ (mixed >> 15)) * 0x85ebca6bu;
  }
  fn noiseByte(at: u32) -> u32 { return (noiseWord(at / 4) >> (at % 4 * 8)) & 255; }
  ${pattern}

  @compute @workgroup_size(128) fn main(@builtin(global_invocation_id) id: vec3u) {
    var wrong = 0u;
    for (var index = id.x; index < arrayLength(&words); index += ${WORKGROUPS} * 128) {
      let wanted = word(state.firstWord + index);
      ${step}
    }
    if wrong > 0 { atomicAdd(&state.wrongWords, wrong); }
  }`;

const pipelines = new WeakMap<GPUDevice, Map<string, GPUComputePipeline>>();

/** Runs a kernel over a buffer, a binding at a time, and gives the state buffer of each binding. */
function sweep(device: GPUDevice, buffer: GPUBuffer, code: string, seed: number): GPUBuffer[] {
  if (!pipelines.has(device)) pipelines.set(device, new Map());
  const pipeline = pipelines.get(device).get(code) ?? compile(device, code);
  pipelines.get(device).set(code, pipeline);

  const states: GPUBuffer[] = [];
  const most = device.limits.maxStorageBufferBindingSize;
  submitPass(device, (pass) => {
    pass.setPipeline(pipeline);
    for (let offset = 0; offset < buffer.size; offset += most) {
      const state = rawBuffer(device, 12);
      device.queue.writeBuffer(state, 0, Uint32Array.of(seed, offset / 4));
      const part = { buffer, offset, size: Math.min(most, buffer.size - offset) };
      pass.setBindGroup(0, bind(device, pipeline.getBindGroupLayout(0), [{ buffer: state }, part]));
      pass.dispatchWorkgroups(WORKGROUPS);
      states.push(state);
    }
  });
  return states;
}

export function writePattern(device: GPUDevice, buffer: GPUBuffer, pattern: string, seed = 0) {
  const states = sweep(device, buffer, kernel(pattern, 'words[index] = wanted;'), seed);
  for (const state of states) state.destroy();
}

export async function ensurePattern(
  device: GPUDevice,
  buffer: GPUBuffer,
  pattern: string,
  seed = 0,
) {
  const code = kernel(pattern, 'wrong += u32(words[index] != wanted);');
  const states = sweep(device, buffer, code, seed);
  const counts = wordsOf(await readBack(device, states)).filter((_, index) => index % 3 === 2);
  for (const state of states) state.destroy();
  const wrong = counts.reduce((sum, count) => sum + count);
  ensure(wrong === 0, `other values in ${wrong} of ${buffer.size / 4} words`);
}

/** After a run, each buffer has to hold `pattern`, with its index among them as the seed. */
export function mustMatch(device: GPUDevice, buffers: GPUBuffer[], pattern: string): Outcome {
  return {
    device,
    spoil: () => buffers.forEach((buffer) => writePattern(device, buffer, everyByte(SPOILED))),
    async check() {
      for (const [seed, buffer] of buffers.entries()) {
        await ensurePattern(device, buffer, pattern, seed);
      }
    },
  };
}
