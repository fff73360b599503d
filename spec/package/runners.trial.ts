import { expectJestReport, expectOutcomes, expectTapReport } from '../testing/expectations.js';
import { failuresIn, UNDER_HOOKS } from '../testing/expectations.js';
import { expectOnlyLeaksToFail, underJest, underMocha } from '../testing/forms.js';
import { underNodeTest, underVitest } from '../testing/forms.js';
import { OLDEST_AND_NEWEST_NODE, Project } from './project.js';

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

/** Brings the files that hold every form of test. */
function formsIn(project: Project, executable?: string) {
  project.bring('testing/fixtures/forms');
  return { cwd: project.folder, forms: 'testing/fixtures/forms', executable };
}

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

  test.each(OLDEST_AND_NEWEST_NODE)(
    'needs no flag, and reports a leak at its TypeScript line, on %s',
    (node) => {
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
    },
  );

  test('fails the tests that leak, and no others', () => {
    project.bring('testing/fixtures/leaky.test.cjs');
    expectJestReport(jest('node', '**/leaky.test.cjs'));
  });

  test.each(OLDEST_AND_NEWEST_NODE)(
    'of every form of test, fails just those that leak, on %s',
    (node) => {
      const place = formsIn(project, node);
      expectOnlyLeaksToFail(underJest(place, major, 0), underJest(place, major, 0, 'gpu-ptr/jest'));
    },
  );

  test('does the same beside setupLeakChecks, whose options then hold for both', () => {
    const place = formsIn(project);
    expectOnlyLeaksToFail(underJest(place, major, 0), underJest(place, major, 1, 'gpu-ptr/jest'));
  });
});

describe('setupLeakChecks', () => {
  const project = new Project(['vitest@4.1.12', 'mocha@11.8.0']);
  const declareIn = (runner: string) => {
    project.bring('testing/fixtures/hooks.mjs');
    const source = `import * as runner from '${runner}';
      import { declareTests } from './testing/fixtures/hooks.mjs';
      declareTests(runner);
      // On Node 20, the context of a top-level hook throws if it is asked for its name.
      runner.after?.(() => {});`;
    project.write('hooks.test.mjs', source);
  };

  test('fails the tests that leak under Vitest', () => {
    declareIn('vitest');
    const report = project.runFailing(project.bin('vitest'), 'run', '--reporter=json');
    expectOutcomes(failuresIn(report).failures, UNDER_HOOKS);
  });

  test.each(OLDEST_AND_NEWEST_NODE)('fails the tests that leak under node:test, on %s', (node) => {
    declareIn('node:test');
    expectTapReport(project.runFailing(node, '--test-reporter=tap', 'hooks.test.mjs'));
  });

  test('fails the tests that leak under Mocha', () => {
    declareIn('mocha');
    const { tests } = JSON.parse(
      project.runFailing(project.bin('mocha'), '--reporter=json', 'hooks.test.mjs'),
    );
    const failures = Object.fromEntries(tests.map(({ title, err }) => [title, err.message ?? '']));
    expectOutcomes(failures, UNDER_HOOKS);
  });

  test("fails the tests that leak under Mocha's root hooks, in parallel mode", () => {
    const plugin = `exports.mochaHooks = { beforeEach: [], afterEach: [] };
      require('gpu-ptr/testing').setupLeakChecks({
        beforeEach: (hook) => exports.mochaHooks.beforeEach.push(hook),
        afterEach: (hook) => exports.mochaHooks.afterEach.push(hook),
      });`;
    project.write('root-hooks.cjs', plugin);
    const place = formsIn(project);
    const flags = ['--parallel', '--jobs=2', '--grep=checked as a whole', '--invert'];
    const checked = underMocha(place, 0, ...flags, '--require=./root-hooks.cjs');
    expectOnlyLeaksToFail(underMocha(place, 0, ...flags), checked);
  });

  describe.each([
    ['Vitest', underVitest],
    ['node:test', underNodeTest],
    ['Mocha', underMocha],
  ])('under %s', (_, under) => {
    test.each(OLDEST_AND_NEWEST_NODE)('fails just the forms of test that leak, on %s', (node) => {
      const place = formsIn(project, node);
      expectOnlyLeaksToFail(under(place, 0), under(place, 1));
    });

    test('reports a leak once when it was set up twice', () => {
      const place = formsIn(project);
      expectOnlyLeaksToFail(under(place, 0), under(place, 2));
    });
  });
});

describe.each([
  ['3.2.7', '10.8.2'],
  ['5.1.2', '12.0.3'],
])('setupLeakChecks with Vitest %s and Mocha %s', (vitest, mocha) => {
  const project = new Project([`vitest@${vitest}`, `mocha@${mocha}`]);

  // The last is the newest in CI, and Vitest 5 asks for Node 22.
  test.each([underVitest, underMocha])('fails just the forms of test that leak: %p', (under) => {
    const place = formsIn(project, OLDEST_AND_NEWEST_NODE.at(-1));
    expectOnlyLeaksToFail(under(place, 0), under(place, 1));
  });
});
