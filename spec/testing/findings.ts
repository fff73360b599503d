import { readFileSync } from 'node:fs';
import { BufferUsage } from 'gpu-ptr';
import { sanitize, type SanitizeOptions } from 'gpu-ptr/testing';
import { device, lateErrors } from '../support/device.js';
import { collect } from '../support/gc.js';
import { leak } from './litter.js';

const { UNIFORM, STORAGE, COPY_SRC, COPY_DST, VERTEX, INDEX, INDIRECT } = BufferUsage;
export const ANY_USE = UNIFORM | STORAGE | COPY_SRC | COPY_DST | VERTEX | INDEX | INDIRECT;

export const rawBuffer = (label = '', size = 1024, on: GPUDevice = device) =>
  leak(on.createBuffer({ label, size, usage: ANY_USE }));

export const rawTexture = (label = '', size = [4, 4], format: GPUTextureFormat = 'rgba8unorm') =>
  leak(device.createTexture({ label, size, format, usage: 1 | 2 | 4 | 16 }));

export const groupOf = (layout: GPUBindGroupLayout, ...resources) =>
  device.createBindGroup({
    layout,
    entries: resources.map((resource, binding) => ({ binding, resource })),
  });

/** The comment at the end of the line that a stack starts at. Tests mark the lines that they expect. */
export function markAt(stack: string): string {
  const [, file, line] = /([^\s(]+):(\d+):\d+/.exec(stack);
  return readFileSync(file, 'utf8').split('\n')[Number(line) - 1].split(' // ')[1] ?? '';
}

/** Each finding of a rejection, with the mark of each event's line in place of its stack. */
export function marked(error) {
  if (!error?.findings) throw error;
  return error.findings.map(({ stacks, ...rest }) => ({
    ...rest,
    ...Object.fromEntries(Object.entries<string>(stacks).map(([event, at]) => [event, markAt(at)])),
  }));
}

/** WebGPU refuses whatever uses a destroyed resource, so those errors are expected here. */
export async function findingsOf(body: () => unknown, options?: SanitizeOptions) {
  const findings = await sanitize(body, options).then(() => [], marked);
  const others = lateErrors
    .splice(0)
    .filter((error) => findings.length === 0 || !/destroyed/i.test(error));
  expect(others).toEqual([]);
  return findings;
}

/** For a test of what is older than the check. A dropped encoder keeps the file's device observed. */
export async function unobserved() {
  await collect();
  expect(Object.hasOwn(device, 'createBindGroup')).toBe(false);
}

/** Loads the library again, as an app's bundle does beside a checker's. */
export function secondCopy(): typeof import('gpu-ptr') & typeof import('gpu-ptr/testing') {
  let copy;
  jest.isolateModules(() => {
    copy = { ...jest.requireActual('gpu-ptr'), ...jest.requireActual('gpu-ptr/testing') };
  });
  return copy;
}

/** A device that this copy of gpu-ptr has never seen, as an engine's is. */
export async function enginesDevice(): Promise<GPUDevice & Disposable> {
  let opened;
  await jest.isolateModulesAsync(async () => {
    opened = await jest.requireActual('gpu-ptr/node').openDevice();
  });
  return opened;
}
