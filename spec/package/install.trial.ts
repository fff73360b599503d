import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { root } from '../support/child.js';
import { pages } from '../support/snippets.js';
import { FIRST_EXAMPLE, FIRST_OUTPUT, NODES, Project, TARBALL } from './project.js';

const compile = (project: Project, source: string, outfile: string, options = {}) =>
  buildSync({
    stdin: { contents: source, loader: 'ts', resolveDir: project.folder },
    outfile: project.path(outfile),
    target: 'es2022',
    platform: 'node',
    format: 'esm',
    ...options,
  });

/** The first example with no top-level await, which CommonJS lacks. */
const WRAPPED = FIRST_EXAMPLE.replace(/^((?:import .*\n)+)([^]*)$/, '$1(async () => {$2})();');

const BOTH_WAYS = `
  import { createRequire } from 'node:module';
  import { makeUnique } from 'gpu-ptr';
  import { openDevice } from 'gpu-ptr/node';
  import { checkLeaks } from 'gpu-ptr/testing';
  const require = createRequire(import.meta.url);
  const device = await openDevice();
  const pairs = [[makeUnique, require('gpu-ptr/testing').checkLeaks], [require('gpu-ptr').makeUnique, checkLeaks]];
  for (const [make, check] of pairs) {
    await check(() => make(device, Uint8Array, 4)).catch(({ code }) => console.log(code));
  }`;

describe.each([
  ['npm pack', undefined],
  ['a git URL', `git+${pathToFileURL(root).href}`],
])('installed from %s', (_, source) => {
  const project = new Project([], source);

  test('npx gpu-ptr setup names an adapter', () => {
    expect(project.run('npx', '--no', 'gpu-ptr', 'setup')).toMatch(/^WebGPU adapter: /);
  });

  describe.each(NODES)('on %s', (node) => {
    test("the README's first example runs by import and by require", () => {
      compile(project, FIRST_EXAMPLE, 'first.mjs');
      compile(project, WRAPPED, 'first.cjs', { format: 'cjs' });
      expect(['first.mjs', 'first.cjs'].map((file) => project.run(node, file))).toEqual([
        FIRST_OUTPUT,
        FIRST_OUTPUT,
      ]);
    });

    test('a leak made through import or require is seen through the other', () => {
      project.write('both.mjs', BOTH_WAYS);
      expect(project.run(node, 'both.mjs')).toBe('leak\nleak\n');
    });
  });

  test('esbuild bundles it for Node', () => {
    compile(project, WRAPPED, 'bundle.cjs', { format: 'cjs', bundle: true });
    expect(project.run('node', 'bundle.cjs')).toBe(FIRST_OUTPUT);
  });
});

const versions = { ts52: '5.2.2', ts59: '5.9.3', ts6: '6.0.3', ts7: '7.1.2' };
const compilers = Object.entries(versions).map(([name, is]) => `${name}@npm:typescript@${is}`);

describe('with TypeScript', () => {
  const project = new Project(compilers);
  const tsc = (name: string, flags: string) =>
    project.run(
      'node',
      `node_modules/${name}/bin/tsc`,
      ...`--strict --skipLibCheck false --target es2022 ${flags}`.split(' '),
    );

  test.each(Object.keys(versions))('%s compiles the example and the type tests', (name) => {
    project.write('first.mts', FIRST_EXAMPLE);
    project.write('wrapped.cts', WRAPPED);
    project.bring('types/usage.mts');
    tsc(name, `--module node16 --rootDir . --outDir ${name} first.mts wrapped.cts types/usage.mts`);
    tsc(name, '--noEmit --module esnext --moduleResolution bundler types/usage.mts');
    for (const file of ['first.mjs', 'wrapped.cjs']) {
      expect(project.run('node', `${name}/${file}`)).toBe(FIRST_OUTPUT);
    }
  });

  test.each(['ts52', 'ts59'])('%s compiles it with the old module resolution', (name) => {
    project.write('old.ts', WRAPPED);
    expect(tsc(name, '--noEmit --module commonjs old.ts')).toBe('');
  });

  // This comes last, since the tests above show that the package's types need no others.
  describe("and the manual's tsconfig.json", () => {
    const { text } = pages.find(({ path }) => path === 'docs/setup.md');
    beforeAll(() => project.run('npm', 'install', '--no-audit', '--no-fund', '@types/node'));

    test.each(Object.keys(versions))("%s compiles the example, and WebGPU's flags", (name) => {
      project.write(
        'manual/tsconfig.json',
        /```json\n(\{\s*"compilerOptions".*?)```/s.exec(text)[1],
      );
      const usage = 'export const usage = GPUTextureUsage.COPY_SRC;';
      project.write('manual/first.mts', FIRST_EXAMPLE + usage);
      expect(project.run('node', `node_modules/${name}/bin/tsc`, '--noEmit', '-p', 'manual')).toBe(
        '',
      );
    });
  });
});

describe('the tarball', () => {
  const project = new Project();

  test('has nothing that publint or attw objects to', () => {
    const bin = `${root}/node_modules/.bin`;
    expect(project.run(`${bin}/publint`, '--strict', TARBALL)).not.toMatch(/Errors|Warnings/);
    expect(project.run(`${bin}/attw`, TARBALL)).toContain('No problems found');
  });
});
