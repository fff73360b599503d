import { expectJestReport, expectOutcomes, expectTapReport } from '../testing/expectations.js';
import { failuresIn, UNDER_HOOKS } from '../testing/expectations.js';
import { NODES, Project } from './project.js';

const TYPED_TEST = `import { makeUnique } from 'gpu-ptr';
import { openDevice } from 'gpu-ptr/node';

test('frees', async () => {
  using device = await openDevice();
  using owner = makeUnique(device, Uint8Array.of(1, 2));
  expect([...(await owner.read())]).toEqual([1, 2]);
});

test('leaks', async () => {
  using device = await openDevice();
  makeUnique(device, Uint8Array, 32);
});
`;

describe.each([
  ['29.7.0', '5.9.3'],
  ['30.5.2', '6.0.3'],
])('a CommonJS project with Jest %s and TypeScript %s', (version, typescript) => {
  const major = parseInt(version);
  const project = new Project([
    `jest@${version}`,
    `@types/jest@${major}`,
    `typescript@${typescript}`,
    'ts-jest@29.4.15',
  ]);
  const jest = (node: string, pattern: string) => {
    const config = {
      preset: 'ts-jest',
      testMatch: [pattern],
      setupFilesAfterEnv: ['gpu-ptr/jest'],
    };
    project.write('jest.config.json', JSON.stringify(config));
    return project.runFailing(node, 'node_modules/jest/bin/jest.js', '--json');
  };

  test.each(NODES)('needs no flag, and reports a leak at its TypeScript line, on %s', (node) => {
    const compilerOptions = {
      target: 'es2022',
      module: 'commonjs',
      strict: true,
      esModuleInterop: true,
      types: ['jest'],
    };
    project.write('tsconfig.json', JSON.stringify({ compilerOptions }));
    project.write('typed.test.ts', TYPED_TEST);
    const { failures } = failuresIn(jest(node, '**/typed.test.ts'));
    expectOutcomes(failures, { frees: null, leaks: /32 bytes.*made at \S*typed\.test\.ts:12:/s });
  });

  test('fails the tests that leak, and no others', () => {
    project.bring('testing/fixtures/leaky.test.cjs');
    expectJestReport(jest('node', '**/leaky.test.cjs'));
  });
});

describe('setupLeakChecks', () => {
  const project = new Project(['vitest@4.1.12', 'mocha@11.8.0']);
  const declareIn = (runner: string) => {
    project.bring('testing/fixtures/hooks.mjs');
    const source = `import * as runner from '${runner}';
      import { declareTests } from './testing/fixtures/hooks.mjs';
      declareTests(runner);`;
    project.write('hooks.test.mjs', source);
  };

  test('fails the tests that leak under Vitest', () => {
    declareIn('vitest');
    const report = project.runFailing('npx', '--no', '--', 'vitest', 'run', '--reporter=json');
    expectOutcomes(failuresIn(report).failures, UNDER_HOOKS);
  });

  test.each(NODES)('fails the tests that leak under node:test, on %s', (node) => {
    declareIn('node:test');
    expectTapReport(project.runFailing(node, '--test-reporter=tap', 'hooks.test.mjs'));
  });

  test('reports the first leak under Mocha, which stops at a failing hook', () => {
    declareIn('mocha');
    const { failures } = JSON.parse(
      project.runFailing('npx', '--no', '--', 'mocha', '--reporter=json', 'hooks.test.mjs'),
    );
    expect(failures.map(({ err }) => err.message)).toEqual([
      'its own failure',
      expect.stringMatching(UNDER_HOOKS['leaks an owner']),
    ]);
  });
});
