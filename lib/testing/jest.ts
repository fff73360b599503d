/**
 * Fails each test that leaks GPU memory. List it in Jest's `setupFilesAfterEnv`.
 */

import type { Scope } from './async-scope.js';
import { runChecked } from './check-leaks.js';
import { Check } from './check.js';
import { circusState, runLast, testsIn } from './circus.js';
import { assertNoLeaks } from './report.js';

type Hooks = Record<`${'before' | 'after'}${'All' | 'Each'}`, (hook: () => void) => void>;

const { rootDescribeBlock: root } = circusState();
// Jest always provides this module, also with `injectGlobals: false`, and never from node_modules.
// eslint-disable-next-line @typescript-eslint/no-require-imports
const { beforeAll, beforeEach, afterEach, afterAll } = require('@jest/globals') as Hooks;

// Each allocation is the business of one check: a concurrent test's, the serial test's or the file's.
const concurrentTests = new WeakSet<object>();
const isSerial = (scope: Scope): boolean => !scope.some((mark) => concurrentTests.has(mark));
let testCheck: Check | undefined;
const fileCheck = new Check({
  openedDevices: true,
  sees: (scope) => !testCheck && isSerial(scope),
});

function endTest(): void {
  const check = testCheck;
  const test = circusState().currentlyRunningTest;
  testCheck = undefined;
  check?.end();
  if (check && !test?.failing && !test?.errors.length) assertNoLeaks(check.ledger);
}

function endFile(): void {
  fileCheck.end();
  assertNoLeaks(fileCheck.ledger, 'Made outside any test, and not freed by afterAll.');
}

// By now the file's own tests and hooks have been declared.
beforeAll(() => {
  runLast(root, endTest);
  runLast(root, endFile);
  for (const test of testsIn(root).filter(({ concurrent, failing }) => concurrent && !failing)) {
    const { fn } = test;
    concurrentTests.add(test);
    test.fn = async () => {
      const [, ledger] = await runChecked(fn, { openedDevices: true }, test);
      assertNoLeaks(ledger);
    };
  }
});

beforeEach(() => {
  testCheck = new Check({ openedDevices: true, sees: isSerial });
});
afterEach(endTest);
afterAll(endFile);
