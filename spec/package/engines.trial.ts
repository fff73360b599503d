// Each engine runs a correct load-and-unload step, and then the same with one dispose() left out. A
// steady scene then has to give no finding, and each bug that is planted in it one, with its line.
import { buildSync } from 'esbuild';
import type { Page } from 'playwright-core';
import type { WatchedPage } from '../../lib/playwright/index.js';
import { failuresIn } from '../testing/expectations.js';
import { serve, withPage } from './chromium.js';
import { markedLine } from './marked-line.js';
import { Project } from './project.js';

function expectReport(
  report: string,
  fixture: string,
  engine: string,
  kind: string,
  bytes: string,
) {
  expect(report).toContain(`It grows by ${bytes} bytes per run`);
  const madeAt = new RegExp(`made at \\S*${markedLine(`engines/${fixture}`)}`);
  expect(report).toMatch(madeAt);
  const group = report.split('\n\n').find((paragraph) => madeAt.test(paragraph));
  expect(group).toMatch(new RegExp(`through .*node_modules/${engine}`));
  expect(group).toContain(`kind: ${kind}, `);
}

describe('in Chromium, from a minified build', () => {
  const project = new Project([
    'three@0.188',
    '@babylonjs/core@9.37',
    'playcanvas@2.24',
    'onnxruntime-web@1.31',
  ]);
  const app = project.path('package/fixtures/engines');
  beforeAll(() => {
    project.bring('package/fixtures/engines');
    project.build(app, '--sourcemap');
  });

  async function visit(name: string, use: (page: Page, gpu: WatchedPage) => Promise<unknown>) {
    const { watchPage } = require(project.path('node_modules/gpu-ptr/dist/cjs/playwright'));
    using server = await serve(project.folder, 'preview', app);
    await withPage(async (page) => {
      const gpu = await watchPage(page);
      await page.goto(`${server.url}?${name}`);
      await use(page, gpu);
    });
  }

  test.each([
    ['three', 'three', 'texture', '16,384'],
    // A box has 840 bytes of vertices and indices, and 1,152 of uniforms.
    ['@babylonjs/core', 'babylon', 'buffer', '1,992'],
    ['onnxruntime-web', 'onnx', 'buffer', '4,096'],
  ])('%s grows only when a dispose() is missing', async (engine, name, kind, bytes) => {
    await visit(name, async (page, gpu) => {
      // With buffers to spare, the first rounds of the leak make none.
      if (name === 'onnx') await page.evaluate("step('warm the pool')");
      await gpu.checkGrowth(() => page.evaluate('step(false)'));
      const error = await gpu.checkGrowth(() => page.evaluate('step(true)')).catch((is) => is);
      expect(error?.code).toBe('leak');
      expectReport(error.message, `${name}.ts`, engine, kind, bytes);
    });
  });

  test.each(['three', 'babylon', 'playcanvas', 'onnx'])(
    'on %s, steady frames give no misuse, and each planted bug is found with its line',
    (name) =>
      visit(name, async (page, gpu) => {
        const frames = (count: number, bug?: string) => async () => {
          for (let at = 0; at < count; at++) await page.evaluate(`frame(${JSON.stringify(bug)})`);
        };
        const findingsOf = (check: Promise<unknown>) =>
          check.then(
            () => [],
            ({ findings }) => findings,
          );
        const planted = (kind: string, event: string) => {
          const line = expect.stringMatching(`^.*${markedLine(`engines/${name}.ts`, kind)}`);
          return expect.objectContaining({
            kind,
            stacks: expect.objectContaining({ [event]: line }),
          });
        };
        const churnOf = (bug?: string) =>
          findingsOf(gpu.checkChurn(frames(1, bug), { warmUp: 1, runs: 1 }));

        await gpu.sanitize(frames(6));
        // The runtime makes a bind group for each dispatch, and cannot be called between two of them.
        if (name !== 'onnx') {
          expect(await churnOf()).toEqual([]);
          expect(await findingsOf(gpu.sanitize(frames(2, 'overwritten')))).toEqual([
            planted('overwritten', 'overwritten'),
          ]);
        }
        expect(await churnOf('churn')).toContainEqual(planted('churn', 'made'));
        expect(await findingsOf(gpu.sanitize(frames(1, 'use-after-free')))).toEqual([
          planted('use-after-free', 'freed'),
        ]);
      }),
  );

  test('onnxruntime-web also runs in Node, through installGpu', () => {
    const outfile = project.path('onnx-in-node.mjs');
    const entryPoints = [`${app}/onnx-in-node.ts`];
    buildSync({
      entryPoints,
      outfile,
      bundle: true,
      packages: 'external',
      format: 'esm',
      target: 'es2022',
    });
    expect(JSON.parse(project.run('node', outfile))).toEqual({
      outputs: [
        [0, 2, 0, 4],
        [1, 0, 3, 0],
      ],
      correct: 'passed',
      leaking: 'leak',
    });
  });
});

describe('in Node, through installGpu', () => {
  const project = new Project([
    '@tensorflow/tfjs-core@4.22',
    '@tensorflow/tfjs-backend-webgpu@4.22',
    'jest@30',
    'ts-jest@29',
    'typescript@6.0',
  ]);

  test('tfjs under Jest grows only when a dispose() is missing', () => {
    project.bring('package/fixtures/engines/tfjs.test.ts');
    const compilerOptions = { target: 'ES2022', module: 'CommonJS', isolatedModules: true };
    project.write('tsconfig.json', JSON.stringify({ compilerOptions }));
    const report = project.runFailing(project.bin('jest'), '--preset=ts-jest', '--json');
    const { failures, message } = failuresIn(report);
    expect({ failures, message }).toMatchObject({ failures: { correct: '' } });
    expectReport(failures.leaking, 'tfjs.test.ts', '@tensorflow', 'buffer', '16,384');
  });
});
