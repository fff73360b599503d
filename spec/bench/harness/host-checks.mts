// Test data, and checks that read results back with plain WebGPU and compare them on the host.
import { downloadStaging, readThrough } from '../by-hand.mjs';
import type { Outcome } from './rows.mjs';

/** The byte that a destination is filled with before the run that is checked. */
export const SPOILED = 0xee;

export function ensure(condition: unknown, expectation: string) {
  if (!condition) throw new Error(`Wrong result: expected ${expectation}.`);
}

/** A hash, which gives every word of a seed another value. device-checks.mts has it in WGSL. */
export function noiseWord(seed: number, index: number): number {
  const mixed = Math.imul(index + 1 + Math.imul(seed, 0x3c6ef373), 0x9e3779b1);
  return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b);
}

export const wordsOf = ({ buffer, byteOffset, byteLength }: ArrayBufferView) =>
  new Int32Array(buffer, byteOffset, byteLength / 4);

export function fillNoise(bytes: Uint8Array, seed: number) {
  const words = wordsOf(bytes);
  const { length } = words;
  for (let index = 0; index < length; index++) words[index] = noiseWord(seed, index);
}

/** Data is noise, since equal bytes hide a misplaced copy, and zeros can move faster than data. */
export function noise(byteLength: number, seed = 0) {
  const bytes = new Uint8Array(byteLength);
  fillNoise(bytes, seed);
  return bytes;
}

export const spoiled = (byteLength: number) => new Uint8Array(byteLength).fill(SPOILED);

/** Views of `bytes`, one for each `size` of them. */
export const split = (bytes: Uint8Array<ArrayBuffer>, size: number) =>
  Array.from({ length: bytes.length / size }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  );

export function ensureSame(actual: ArrayBufferView, expected: ArrayBufferView) {
  const [got, wanted] = [wordsOf(actual), wordsOf(expected)];
  ensure(got.length === wanted.length, `${expected.byteLength} bytes, not ${actual.byteLength}`);
  const { length } = got;
  let index = 0;
  while (index < length && got[index] === wanted[index]) index++;
  ensure(index === length, `${wanted[index]} in word ${index}, not ${got[index]}`);
}

/** The bytes of buffers of one size, end to end. */
export async function readBack(device: GPUDevice, buffers: GPUBuffer[]) {
  const staging = downloadStaging(device, buffers.length * buffers[0].size);
  try {
    return await readThrough(device, buffers, staging);
  } finally {
    staging.destroy();
  }
}

export function spoilBuffers(device: GPUDevice, buffers: GPUBuffer[]) {
  const bytes = spoiled(buffers[0].size);
  for (const buffer of buffers) device.queue.writeBuffer(buffer, 0, bytes);
}

/** After a run, buffers of one size have to hold `expected`, end to end. */
export function mustHold(device: GPUDevice, buffers: GPUBuffer[], expected: Uint8Array): Outcome {
  return {
    device,
    spoil: () => spoilBuffers(device, buffers),
    check: async () => ensureSame(await readBack(device, buffers), expected),
  };
}
