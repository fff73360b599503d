import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from '../support/child.js';
import { FIRST_EXAMPLE, Project, TARBALL } from './project.js';

const PAGE = readFileSync(join(root, 'docs/lint.md'), 'utf8');
const PACKAGES = /npm install --save-dev (.*)/.exec(PAGE)[1].split(' ');
const CONFIG = /```js\n(.*?)```/s.exec(PAGE)[1];

const MISTAKES = `import { Batch, DeviceVector, fill, makeUnique, UniqueHandle } from 'gpu-ptr';
export function forget(device: GPUDevice) {
  const batch = new Batch(device);
  using data = makeUnique(device, Float32Array, 4);
  fill(data, 1, batch);
}
export function reuse(points: DeviceVector<Float32Array>) {
  using moved = points.move();
  moved.append(points);
}
export function escape(device: GPUDevice, texture: GPUTexture) {
  using image = UniqueHandle.adopt(device, texture);
  return image;
}`;

const REPORTS = [
  [3, 'gpu-ptr/require-using'],
  [9, 'gpu-ptr/no-use-after-move'],
  [13, 'gpu-ptr/no-escaping-owner'],
];

/** The docs' config as CommonJS, without the `defineConfig` that the first ESLint 9 lacks. */
const OLD_CONFIG = CONFIG.replace(/import \{ defineConfig.*/, '')
  .replace(/import (\w+) from (.*);/g, 'const $1 = require($2);')
  .replace('export default defineConfig', 'module.exports = tseslint.config');

describe.each([
  ['as the docs say', PACKAGES, 'eslint.config.mjs', CONFIG],
  [
    'with the oldest releases that the docs allow',
    [
      'eslint@9.0.0',
      'typescript@5.2.2',
      'typescript-eslint@8.0.0',
      '@typescript-eslint/utils@8.0.0',
    ],
    'eslint.config.cjs',
    OLD_CONFIG,
  ],
])('the plugin, installed %s', (_, packages, configFile, config) => {
  const project = new Project(packages);
  const eslint = [project.bin('eslint'), '--format', 'json'] as const;

  beforeAll(() => {
    const compilerOptions = { strict: true, target: 'es2022', module: 'node16', noEmit: true };
    project.write('tsconfig.json', JSON.stringify({ compilerOptions }));
    project.write(configFile, config);
    project.write('first.mts', FIRST_EXAMPLE);
  });

  test("passes the README's first example", () => {
    const results = JSON.parse(project.run(...eslint, '.'));
    expect(results.map(({ filePath }) => filePath)).toContain(project.path('first.mts'));
    expect(results.flatMap(({ messages }) => messages)).toEqual([]);
  });

  test('reports a mistake of each kind, and suggests code that compiles and passes', () => {
    const lint = () => JSON.parse(project.runFailing(...eslint, 'mistakes.ts'))[0].messages;
    project.write('mistakes.ts', MISTAKES);
    const reports = lint();
    expect(reports.map(({ line, ruleId }) => [line, ruleId])).toEqual(REPORTS);

    const fixed = reports
      .flatMap(({ suggestions = [] }) => suggestions)
      .reduceRight(
        (code, { fix: { range, text } }) => code.slice(0, range[0]) + text + code.slice(range[1]),
        MISTAKES,
      );
    project.write('mistakes.ts', fixed);
    expect(lint().map(({ line, ruleId }) => [line, ruleId])).toEqual([REPORTS[1]]);
    expect(project.run(project.bin('tsc'))).toBe('');
  });

  if (config !== CONFIG) return;
  test("has types that fit ESLint's own, and is one object by import and by require", () => {
    project.write('typed/config.mts', CONFIG);
    const flags = '--ignoreConfig --strict --noEmit --skipLibCheck --module node16'.split(' ');
    expect(project.run(project.bin('tsc'), ...flags, 'typed/config.mts')).toBe('');
    const same = `import('gpu-ptr/eslint').then((it) => console.log(it.default === require('gpu-ptr/eslint') && it.configs === it.default.configs))`;
    expect(project.run('node', '-e', same)).toBe('true\n');
  });
});

describe('without the plugin', () => {
  const project = new Project(
    ['eslint@8.50.0', 'typescript@5.2.2', '@typescript-eslint/utils@6'],
    TARBALL,
  );

  test('gpu-ptr installs beside a linter that is too old for it, and loads none of it', () => {
    const loaded = `require('gpu-ptr'); require('gpu-ptr/testing');
      console.log(Object.keys(require.cache).filter((it) => /eslint|typescript/.test(it)))`;
    expect(project.run('node', '-e', loaded)).toBe('[]\n');
  });
});
