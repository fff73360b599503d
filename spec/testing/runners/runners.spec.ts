import { node, root, script } from '../../support/child.js';
import {
  expectJestReport,
  expectOutcomes,
  expectTapReport,
  failuresIn,
  failuresInTap,
} from '../expectations.js';
import { expectOnlyLeaksToFail, underJest, underNodeTest } from '../forms.js';

// Jest 29, Vitest and Mocha run the same fixtures from an installed package, in spec/package.

test('under Jest, a test that leaks fails and its neighbours pass', () => {
  const config = JSON.stringify({
    rootDir: `${root}/spec/testing/fixtures`,
    testMatch: ['**/*.test.cjs'],
    transform: {},
    setupFilesAfterEnv: [`${root}/dist/cjs/testing/jest.js`],
  });
  const { stdout, status } = node([require.resolve('jest/bin/jest'), '--json', '--config', config]);
  expect(status).toBe(1);
  expectJestReport(stdout);
});

test('under node:test, a test that leaks fails and its neighbours pass', () => {
  const { stdout } = node(['--test-reporter=tap', 'spec/testing/fixtures/node.test.mjs']);
  expectTapReport(stdout);
  expect(stdout).toContain('The top-level hook has run.');
});

describe("on a device that gpu-ptr did not open, the program's own buffer", () => {
  const fixture = 'spec/testing/fixtures/own-device';

  test('fails its test under the hooks, and checkLeaks too', () => {
    const { stdout } = node(['--test-reporter=tap', `${fixture}.mjs`]);
    expect(stdout.match(/^(not )?ok .*/gm)).toEqual(['not ok 1 - leaks', 'ok 2 - is checked']);
    expect(stdout).toMatch(/1 leak, 4 bytes.*"forgotten"/s);
  });

  test.each([
    ['fails the file and a concurrent test under Jest', '', 'failed'],
    ['fails neither with raw: false', 'false', 'passed'],
  ])('%s', (_, RAW, status) => {
    const config = JSON.stringify({
      testMatch: [`**/${fixture}.cjs`],
      roots: ['spec/testing/fixtures'],
      transform: {},
      setupFilesAfterEnv: [`${root}/dist/cjs/testing/jest.js`],
    });
    const args = [require.resolve('jest/bin/jest'), '--json', '--config', config];
    const [file] = JSON.parse(node(args, { env: { ...process.env, RAW } }).stdout).testResults;
    expect(file.assertionResults.map((it) => it.status)).toEqual([status, status]);
    expect(/outside any test.*"from beforeAll"/s.test(file.message)).toBe(status === 'failed');
  });
});

describe('with sanitize: true, a test that misuses memory fails, through a group from beforeAll too', () => {
  const fixture = 'spec/testing/fixtures/sanitized.cjs';
  const misuse = /overwritten, 1 time: the buffer "params".*overwritten at \S*sanitized\.cjs:\d+/s;
  const outcomes = {
    ...{ 'passes before': null, 'is ignored': null, 'passes after': null },
    ...{ overwrites: misuse, 'overwrites concurrently': misuse },
  };

  test('under Jest', () => {
    const config = JSON.stringify({
      testMatch: [`**/${fixture}`],
      roots: ['spec/testing/fixtures'],
      transform: {},
      setupFilesAfterEnv: [`${root}/dist/cjs/testing/jest.js`],
    });
    const { stdout } = node([require.resolve('jest/bin/jest'), '--json', '--config', config]);
    expectOutcomes(failuresIn(stdout).failures, outcomes);
  });

  test('under node:test', () => {
    expectOutcomes(failuresInTap(node(['--test-reporter=tap', fixture]).stdout), outcomes);
  });
});

describe('of every form of test, a check fails those that leak and changes no other', () => {
  const here = { cwd: root, forms: 'spec/testing/fixtures/forms' };

  test('under Jest', () => {
    const without = underJest(here, 30, 0);
    expectOnlyLeaksToFail(without, underJest(here, 30, 0, `${root}/dist/cjs/testing/jest.js`));
  });

  test("under Jest's hooks alone, which do not run for a concurrent test", () => {
    const serialLeaks = /^leaks(?!.*(concurrent|beside))/;
    expectOnlyLeaksToFail(underJest(here, 30, 0), underJest(here, 30, 1), serialLeaks);
  });

  test('under node:test', () => {
    expectOnlyLeaksToFail(underNodeTest(here, 0), underNodeTest(here, 1));
  });
});

test("checks restore what they patched, and find TypeGPU's buffer at the user's line", () => {
  expect(script('spec/testing/fixtures/unwatched.mts')).toMatch(
    /^restored\n1 leak, 4 bytes.*"counter"\s+made at \S*unwatched\.mts:\d+/s,
  );
});
