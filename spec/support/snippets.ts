import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as core from 'gpu-ptr';
import * as testing from 'gpu-ptr/testing';
import { root } from './child.js';

const filesIn = (folder: string, extension: string) =>
  readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith(extension))
    .map((name) => `${folder}/${name}`);
const read = (path: string) => readFileSync(join(root, path), 'utf8');

/** The README and every page of the manual, at any depth. The reference is generated. */
export const pages = ['README.md', ...filesIn('docs', '.md')]
  .filter((path) => !path.startsWith('docs/api/'))
  .map((path) => ({ path, text: read(path) }));

/** The library's source files, with the stars taken off their comments' lines. */
export const comments = filesIn('lib', '.ts').map((path) => ({
  path,
  text: read(path).replace(/^ *\* ?/gm, ''),
}));

export const snippetsIn = (text: string) =>
  [...text.matchAll(/```ts\n(.*?)```/gs)].map(([, code]) => code);

/** A snippet that starts with a file's name is a whole module, which a package trial runs. */
export const fileNameOf = (code: string) => /^\/\/ ([\w.-]+\.m?ts)\n/.exec(code)?.[1];

const globalsOf = (entry: string, exports: object) =>
  Object.keys(exports).map((name) => `declare const ${name}: typeof import('${entry}').${name};`);

/** Declares the library's exports as globals. */
export const LIBRARY = [
  ...globalsOf('gpu-ptr', core),
  ...globalsOf('gpu-ptr/testing', testing),
].join('\n');

/** What a snippet may use without importing or declaring it. */
export const CONTEXT = `${LIBRARY}
  declare const device: GPUDevice, buffer: GPUBuffer;
  declare const pipeline: GPUComputePipeline, pass: GPUComputePassEncoder;
  type DevicePtr<T extends import('gpu-ptr').TypedArray> = import('gpu-ptr').DevicePtr<T>;
  type ReadonlyDevicePtr<T extends import('gpu-ptr').TypedArray> = import('gpu-ptr').ReadonlyDevicePtr<T>;
  declare const pool: import('gpu-ptr').PoolResource;
  declare const a: import('gpu-ptr').DevicePtr<Float32Array>, b: typeof a, particles: typeof a;
  declare const meshes: { matrix: Float32Array; buffer: GPUBuffer; uniforms: typeof a }[];
  declare function myPass(encoder: GPUCommandEncoder, data: GPUBufferBinding): void;
  declare module 'vitest' { export { afterEach, beforeEach } from 'node:test'; }`;
