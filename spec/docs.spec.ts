import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as core from 'gpu-ptr';
import * as testing from 'gpu-ptr/testing';
import { node, root } from './support/child.js';

const pages = ['README.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(join(root, path), 'utf8') }));

/** What a snippet may use without importing or declaring it. */
const CONTEXT = `
  ${Object.keys(core)
    .map((name) => `declare const ${name}: typeof import('gpu-ptr').${name};`)
    .join('')}
  ${Object.keys(testing)
    .map((name) => `declare const ${name}: typeof import('gpu-ptr/testing').${name};`)
    .join('')}
  declare const device: GPUDevice, buffer: GPUBuffer;
  declare const pool: import('gpu-ptr').PoolResource;
  declare const a: import('gpu-ptr').DevicePtr<Float32Array>, b: typeof a;
  declare function myPass(encoder: GPUCommandEncoder, data: GPUBufferBinding): void;
  declare module 'vitest' { export { afterEach, beforeEach } from 'node:test'; }`;

test('every snippet and example compiles', () => {
  const folder = join(root, '.snippets');
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
  writeFileSync(join(folder, 'context.d.ts'), CONTEXT);
  for (const { path, text } of pages) {
    [...text.matchAll(/```ts\n(.*?)```/gs)].forEach(([, code], at) => {
      writeFileSync(join(folder, `${path.replace(/\W/g, '-')}-${at}.mts`), code);
    });
  }
  const written = readdirSync(folder).map((name) => join(folder, name));
  const listed = node([require.resolve('typescript/bin/tsc'), '-p', 'docs', '--listFilesOnly']);
  const result = node([require.resolve('typescript/bin/tsc'), '-p', 'docs']);
  rmSync(folder, { recursive: true });
  expect(written.length).toBeGreaterThan(pages.length);
  // The compiler says nothing when a pattern in `include` matches no file.
  expect(listed.stdout.split('\n')).toEqual(expect.arrayContaining(written));
  expect(result).toMatchObject({ status: 0, output: '' });
});

test('every link leads to a file', () => {
  const targets = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https:|#)([^)#]+)/g)].map(([, link]) =>
      join(root, dirname(path), link),
    ),
  );
  expect(targets.length).toBeGreaterThan(0);
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});
