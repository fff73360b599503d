import { node, root, script } from '../../support/child.js';
import { expectJestReport, expectTapReport } from '../expectations.js';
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
  expectTapReport(node(['--test-reporter=tap', 'spec/testing/fixtures/node.test.mjs']).stdout);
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
